# The 6.25 cm refiner, together with the coarse network. `lightning fit --help` lists every key.
output: runs/refiner
model:
  stage: refiner
  start_from: [runs/coarse, shipped]  # the newest coarse run, or else the shipped weights
  learning_rate: 0.003
data:
  folder: datasets/starter  # generated if it is missing
  held_out_families: []
trainer:
  max_time: "00:01:00:00"  # days:hours:minutes:seconds
