task:
  senses:
    robot: anymal_d
    command: goal
    history: 2
    period: 0.64
    scan:
    - 21
    - 11
    footing: true
    ceiling: false
  courses:
    flat: 0.5
    stairs_up: 3.5
    stairs_down: 3.0
    slope_up: 1.0
    slope_down: 0.5
    obstacles: 2.5
  rewards:
    position: 5.0
    heading: 1.0
    arrival: 12.0
    progress: 4.0
    turning: 1.0
    sideways: -1.5
    waiting: -0.5
    alive: 4.0
    fall: -10.0
    joint_speed: -0.0005
    overspeed: -2.0
    torque: -2.0e-05
    overload: -4.0
    action_rate: -0.04
    base_acceleration: -0.0005
    rocking: -0.03
    sag: -20.0
    posture: -0.05
    fidgeting: -0.15
    foot_acceleration: -0.0005
    foot_force: -0.0003
    landing: -0.1
    slip: -0.1
    collision: -1.5
    stumble: -1.0
    out_of_step: -1.5
    low_swing: -0.7
  speed:
  - 0.6
  - 1.1
  flat_speed: 2.0
  turn: 3.1416
  takeover: 0.25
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
    variant: erfi_50
    limit: 10.0
  curriculum:
    first: 0.0
    last: 0.95
    up: 0.16
    down: 0.12
    review: 0.25
    lenient_steps: 4000000.0
navigation: null
learning:
  robots: 512
  rollout: 24
  epochs: 2
  minibatches: 8
  hidden:
  - 256
  - 128
  symmetric: true
  first_std: 0.5
  entropy: 0.0005
  discount: 0.98
  gae_lambda: 0.92
  kl: 0.015
  cut_short: 0.5
  optimiser: soap
  bfloat16: true
simulator: both
seed: 0
steps: 150000000
