# A teacher's last stages, in turns with those of `rehearse`. They go on in the folder of `navigate`.
base: navigate
steps: 50_000_000
navigation: {skills: runs/rehearse, difficulty: [0.6, 0.92]}
learning: {retries: 8, rewind: 5, averaging: 2_500_000}
task:
  courses: {flat: 0.1, scenario_a: 2, scenario_b: 6, scenario_c: 2.5}
  # Tighter deadlines than in a test, and a dearer miss, work against hesitation.
  speed: [0.75, 1.15]
  rewards: {reached: 0.25}
