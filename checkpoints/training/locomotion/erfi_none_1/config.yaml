task:
  senses:
    robot: anymal_d
    command: velocity
    history: 2
    period: 0.64
    scan:
    - 17
    - 11
    footing: false
    ceiling: false
  courses:
    flat: 1.5
    stairs_up: 5.0
    stairs_down: 2.0
    obstacles: 1.5
  rewards:
    tracking: 3.0
    turn_tracking: 1.5
    alive: 1.0
    fall: -2.0
    joint_speed: -0.0005
    overspeed: -0.5
    torque: -2.0e-05
    action_rate: -0.02
    base_acceleration: -0.0005
    rocking: -0.03
    sag: -20.0
    posture: -0.05
    fidgeting: -0.15
    foot_acceleration: -0.0005
    foot_force: -3.0e-06
    landing: -0.012
    slip: -0.1
    collision: -0.5
    stumble: -1.0
    out_of_step: -1.5
    low_swing: -1.0
  speed:
  - 0.2
  - 1.0
  flat_speed: 2.0
  turn: 3.1416
  takeover: 0.0
  noise:
    velocity: 0.1
    spin: 0.2
    gravity: 0.05
    angle: 0.01
    speed: 1.5
    scan: 0.1
    scan_shift: 0.075
  dynamics:
    friction:
    - 0.5
    - 0.5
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
    first: 0.1
    last: 1.0
    up: 0.16
    down: 0.12
    review: 0.25
    lenient_steps: 2000000.0
navigation: null
learning:
  robots: 512
  rollout: 24
  epochs: 2
  minibatches: 8
  hidden:
  - 192
  - 128
  symmetric: true
  first_std: 0.5
  entropy: 0.005
  discount: 0.97
  gae_lambda: 0.92
  kl: 0.02
  cut_short: 0.0
  optimiser: soap
  bfloat16: true
simulator: stepper
seed: 1
steps: 16000000
