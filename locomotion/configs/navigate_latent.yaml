# The student, which reads the latent. It imitates navigation.teacher, or without one learns by PPO.
base: navigate
steps: 280_000
navigation: {sees: latent, teacher: runs/navigate, views: 6, replays: 25}
learning: {robots: 64, rollout: 16, minibatches: 2, epochs: 1, retries: 0, averaging: 0}
task:
  speed: [0.6, 1.1]
  curriculum: {first: 1, down: 0}
