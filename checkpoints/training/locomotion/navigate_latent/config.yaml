task:
  senses:
    robot: anymal_d
    command: destination
    history: 2
    period: 0.64
    scan:
    - 21
    - 11
    footing: false
    ceiling: false
  courses:
    flat: 0.1
    scenario_a: 2.0
    scenario_b: 5.0
    scenario_c: 3.0
  rewards:
    advance: 1.0
    fall: -12.0
    foot_force: -1.0e-06
    reached: 0.15
    straying: -1.0
  speed:
  - 0.6
  - 1.1
  flat_speed: 2.0
  turn: 3.1416
  takeover: 0.0
  noise:
    velocity: 0.1
    spin: 0.2
    gravity: 0.05
    angle: 0.01
    speed: 1.5
    scan: 0.04
    scan_shift: 0.03
    order: 0.0
  dynamics:
    friction:
    - 0.8
    - 1.2
    delay:
    - 0.0
    - 0.02
    payload: 0.0
    strength:
    - 1.0
    - 1.0
    shove: 0.0
  erfi:
    variant: none
    limit: 20.0
  curriculum:
    first: 1.0
    last: 1.0
    last_of: {}
    up: 0.15
    down: 0.0
    review: 0.1
    lenient_steps: 0.0
navigation:
  sees: latent
  teacher: checkpoints/training/locomotion/navigate
  views: 7
  replays: 20
  skills: {}
  difficulty:
  - 0.6
  - 1.02
  skill_entropy: 3.0
pilot: null
learning:
  robots: 64
  rollout: 16
  epochs: 1
  minibatches: 2
  hidden:
  - 512
  - 256
  - 128
  symmetric: true
  first_std: 0.1
  entropy: 0.0
  discount: 0.998
  gae_lambda: 0.9
  kl: 0.004
  cut_short: 0.6
  retries: 0
  rewind: 2.0
  averaging: 0.0
  optimiser: soap
  bfloat16: true
simulator: stepper
seed: 0
steps: 640000
