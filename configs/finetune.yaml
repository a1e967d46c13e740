# Both networks, from the shipped weights. Point data.folder at a dataset of your robot and your terrain.
output: runs/finetune
model:
  stage: refiner
  start_from: shipped
  learning_rate: 0.0005
data:
  folder: datasets/starter  # generated if it is missing
trainer:
  max_time: "00:00:15:00"  # days:hours:minutes:seconds
