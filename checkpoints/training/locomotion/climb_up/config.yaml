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
    flat: 1.0
    box_up: 7.0
    leg_climb_up: 8.0
  rewards:
    position: 2.0
    heading: 1.0
    arrival: 3.0
    progress: 5.0
    turning: 1.2
    sideways: -1.5
    waiting: -2.0
    alive: 1.2
    fall: -9.0
    joint_speed: -0.0005
    overspeed: -0.5
    torque: -1.0e-05
    overload: -0.5
    action_rate: -0.02
    base_acceleration: -0.0005
    rocking: -0.01
    sag: -2.0
    posture: -0.02
    fidgeting: -0.15
    foot_acceleration: -0.0005
    foot_force: -3.0e-05
    landing: -0.01
    slip: -0.1
    collision: -0.1
    stumble: 0.0
    out_of_step: -0.3
    low_swing: -0.1
  speed:
  - 0.6
  - 1.15
  flat_speed: 1.1
  turn: 3.1416
  takeover: 0.35
  noise:
    velocity: 0.1
    spin: 0.2
    gravity: 0.05
    angle: 0.01
    speed: 1.5
    scan: 0.06
    scan_shift: 0.04
    order: 0.25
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
    first: 0.93
    last: 1.01
    up: 0.03
    down: 0.05
    review: 0.3
    lenient_steps: 0.0
navigation: null
learning:
  robots: 512
  rollout: 48
  epochs: 1
  minibatches: 8
  hidden:
  - 256
  - 128
  symmetric: true
  first_std: 0.15
  entropy: 0.0001
  discount: 0.985
  gae_lambda: 0.93
  kl: 0.015
  cut_short: 0.75
  optimiser: soap
  bfloat16: true
simulator: both
seed: 0
steps: 400000000
