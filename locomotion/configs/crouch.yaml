# Through a low passage, whose ceiling it reads.
base: skill
steps: 60_000_000
learning: {entropy: 0.0005}
task:
  senses: {ceiling: true}
  courses: {flat: 1, passage: 5, leg_crouch: 10}
  curriculum: {first: 0.4, down: 0.04}
  rewards: {out_of_step: -0.7, sag: 0, headroom: -25}
