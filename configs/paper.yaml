# The paper's own design: no skip connections, no evidence memory, and a 2×2×2×64 bottleneck.
output: runs/paper
model:
  stage: refiner
  architecture:
    widths: [32, 48, 64, 64]
    skips: false
    evidence: false
  learning_rate: 0.003
data:
  folder: datasets/paper_starter  # generated if it is missing
  starter:
    families: [paper]
    robots: [anymal]
    trajectories: 120
    steps: 100
trainer:
  max_time: "00:01:00:00"  # days:hours:minutes:seconds
