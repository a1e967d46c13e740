# The teacher, on true geometry. A step is a decision, and a level a share of the route.
steps: 55_000_000
navigation: {sees: truth, difficulty: [0.6, 1.02]}
learning:
  rollout: 64
  minibatches: 4
  hidden: [512, 256, 128]
  first_std: 0.1
  discount: 0.998
  gae_lambda: 0.9
  entropy: 0
  cut_short: 0.6
  retries: 8
  rewind: 5
  averaging: 2_500_000
  # Larger steps add more noise than they gain.
  # Leave bfloat16 off: its rounding holds the rate at its floor.
  kl: 0.004
task:
  senses: {command: destination}
  courses: {flat: 0.1, scenario_a: 2, scenario_b: 5.5, scenario_c: 3}
  speed: [0.75, 1.15]  # Tighter deadlines than a skill's work against hesitation.
  takeover: 0
  erfi: {variant: none}
  # Nearer to a map's errors than the skills' own training, whose falls would drown the navigator's part.
  noise: {scan: 0.04, scan_shift: 0.03}
  curriculum: {up: 0.15, down: 0.1, review: 0.1}
  # `reached` is the paper's at 0.15. Where a fall costs little, PPO trades safety for haste.
  rewards: {reached: 0.25, fall: -12, advance: 1, straying: -1, foot_force: -0.000001}
