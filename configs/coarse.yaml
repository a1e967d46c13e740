# The autoregressive 12.5 cm network, from random weights. `lightning fit --help` lists every key.
output: runs/coarse
model:
  stage: coarse
  learning_rate: 0.004
data:
  folder: datasets/starter  # generated if it is missing
  held_out_families: []
trainer:
  max_time: "00:00:30:00"  # days:hours:minutes:seconds
