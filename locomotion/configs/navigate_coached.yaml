# A teacher's first stage: it imitates the coach, on whole routes. `navigate` goes on in its folder.
base: navigate
steps: 3_500_000
navigation: {teacher: coach, replays: 6}
learning: {rollout: 8, epochs: 1, retries: 0, averaging: 0}
task:
  speed: [0.6, 1.1]
  curriculum: {first: 1, down: 0}
