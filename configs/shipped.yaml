# One stage of the shipped weights' training; checkpoints/README.md lists the stages.
output: runs/shipped
model:
  stage: refiner
  start_from: shipped
  learning_rate: 0.003
data:
  folder: datasets/shipped  # generated if it is missing
  starter: {trajectories: 2400, steps: 50, seed: 2}
  held_out_families: [paper_boxes, paper_parkour]
validate_every: 100000  # only at the end
trainer:
  max_time: "00:00:55:00"  # days:hours:minutes:seconds
