# From the floor onto a box. The knees may help.
base: skill
steps: 200_000_000
task:
  courses: {flat: 1, box_up: 7, leg_climb_up: 8}
  curriculum: {first: 0.25, up: 0.04, down: 0.02}
  # If staying alive pays well, it stops at a high box with its front feet up.
  rewards: {alive: 1.2, fall: -1.5, progress: 5, waiting: -2, sag: -2, collision: -0.1, stumble: 0}
