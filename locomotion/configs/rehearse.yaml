# A teacher's skills, trained together at its orders. A step is a control step.
base: skill
pilot: runs/navigate
steps: 285_000_000
learning:
  robots: 1024
  rollout: 64
  epochs: 1
  minibatches: 4
  first_std: 0.13
  entropy: 0
  discount: 0.99
  cut_short: 1
  retries: 25
  rewind: 3.6
  averaging: 8_000_000
  # Larger steps add more noise than they gain.
  # Leave bfloat16 off: its rounding holds the rate near its floor.
  kl: 0.003
task:
  courses: {scenario_a: 1.5, scenario_b: 5, scenario_c: 3.5}
  takeover: 0
  erfi: {limit: 10}
  noise: {scan: 0.04, scan_shift: 0.04, order: 0.1}
  curriculum:
    # Start near full size: a skill forgets a height that it does not meet, and does not find it again.
    first: 1
    last: 1.01
    # With full size on every course, the skills get worse at 0.8.
    last_of: {scenario_a: 0.92, scenario_b: 0.87}
    up: 0.03
    down: 0.02
    review: 0.12
  rewards:
    # An order's timer never runs out, so nothing is paid at it.
    position: 0
    heading: 0
    arrival: 0
    # Each new order pays this anew, which would reward haste.
    turning: 0.15
    progress: 6
    # Where waiting costs little, a climber learns to lean on a high box rather than risk a fall.
    waiting: -12
    fall: -20
    sag: 0
    collision: -0.15
    stumble: -0.3
    foot_force: -0.0001
    landing: -0.012
