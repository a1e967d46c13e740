# The ERFI paper's perceptive, velocity-commanded walker. For the others, set task.erfi.variant and seed.
# From here on, success in the paper's test no longer grows.
steps: 16_000_000
learning: {hidden: [192, 128], discount: 0.97, gae_lambda: 0.92, entropy: 0.005, first_std: 0.5}
task:
  senses: {command: velocity, scan: [17, 11]}
  courses: {flat: 1.5, stairs_up: 5, stairs_down: 2, obstacles: 1.5}
  speed: [0.2, 1.0]
  takeover: 0
  dynamics: {friction: [0.5, 0.5]}
  erfi: {variant: erfi_50, limit: 20}
  curriculum: {first: 0.1, up: 0.16, down: 0.12, lenient_steps: 2_000_000}
  rewards:
    tracking: 3
    turn_tracking: 1.5
    alive: 1
    fall: -2
    joint_speed: -0.0005
    overspeed: -0.5
    torque: -0.00002
    action_rate: -0.02
    base_acceleration: -0.0005
    rocking: -0.03
    sag: -20
    posture: -0.05
    fidgeting: -0.15
    foot_acceleration: -0.0005
    foot_force: -0.000003
    landing: -0.012
    slip: -0.1
    collision: -0.5
    stumble: -1
    out_of_step: -1.5
    low_swing: -1
