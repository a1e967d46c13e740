# The ERFI paper's blind A1 on the flat. It gives no limit for this robot; this is ANYmal's, scaled by the gains.
base: erfi
steps: 8_000_000
task:
  senses: {robot: a1, scan: null, history: 7, period: 0.44}
  courses: {flat: 1}
  dynamics: {friction: [0.8, 0.8]}
  erfi: {limit: 3.75}
  rewards: {torque: -0.0003, joint_speed: -0.0002, sag: -80, tilt: -3}
