# From a box to the floor, without hard landings.
base: skill
steps: 150_000_000
task:
  courses: {flat: 1, box_down: 6, leg_climb_down: 9}
  curriculum: {first: 0.35}
  rewards: {sag: -2, collision: -0.2, stumble: 0, foot_force: -0.0001, landing: -0.02}
