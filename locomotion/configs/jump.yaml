# From box to box, over a gap.
base: skill
steps: 200_000_000
task:
  courses: {flat: 1, gap: 6, leg_jump: 9}
  flat_speed: 1.5
  speed: [0.8, 1.3]
  # The scan can miss a narrower gap, so robots that sink to one learn only to hope.
  curriculum: {first: 0.25, up: 0.03, down: 0.01}
  rewards: {sag: -5, misstep: -3}
