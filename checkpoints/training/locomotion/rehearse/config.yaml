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
    scenario_a: 1.5
    scenario_b: 5.0
    scenario_c: 3.5
  rewards:
    action_rate: -0.02
    alive: 2.5
    arrival: 0.0
    base_acceleration: -0.0005
    collision: -0.15
    fall: -20.0
    fidgeting: -0.15
    foot_acceleration: -0.0005
    foot_force: -0.0001
    heading: 0.0
    joint_speed: -0.0005
    landing: -0.012
    low_swing: -0.1
    out_of_step: -0.3
    overload: -0.5
    overspeed: -0.5
    position: 0.0
    posture: -0.02
    progress: 6.0
    rocking: -0.01
    sag: 0.0
    sideways: -1.5
    slip: -0.1
    stumble: -0.3
    torque: -1.0e-05
    turning: 0.15
    waiting: -12.0
  speed:
  - 0.6
  - 1.1
  flat_speed: 1.1
  turn: 3.1416
  takeover: 0.0
  noise:
    velocity: 0.1
    spin: 0.2
    gravity: 0.05
    angle: 0.01
    speed: 1.5
    scan: 0.04
    scan_shift: 0.04
    order: 0.1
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
    first: 0.82
    last: 1.01
    last_of:
      scenario_a: 0.92
      scenario_b: 0.87
    up: 0.03
    down: 0.02
    review: 0.12
    lenient_steps: 0.0
navigation: null
pilot: navigate
learning:
  robots: 1024
  rollout: 64
  epochs: 1
  minibatches: 4
  hidden:
  - 256
  - 128
  symmetric: true
  first_std: 0.13
  entropy: 0.0
  discount: 0.99
  gae_lambda: 0.93
  kl: 0.003
  cut_short: 1.0
  retries: 25
  rewind: 3.6
  averaging: 14000000.0
  optimiser: soap
  bfloat16: false
simulator: stepper
seed: 0
steps: 600000000
