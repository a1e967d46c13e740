# The autoencoder behind scene.latent. The other networks stay as they are.
output: runs/latent
model:
  stage: latent
  start_from: [runs/refiner, shipped]  # the newest refiner run, or else the shipped weights
  learning_rate: 0.004
data:
  folder: datasets/starter  # generated if it is missing
validation_trajectories: 0  # the map does not change
trainer:
  max_time: "00:00:15:00"  # days:hours:minutes:seconds
