# Add it to shipped.yaml or latent.yaml: -c configs/shipped.yaml -c configs/gpu.yaml
# It is for 16 cores and one GPU of 80 GB. Lower batch_size on a smaller one.
model:
  learning_rate: 0.003
data:
  fresh_walks: true
  uses: 11  # With 15, the loss on other worlds stopped falling.
  batch_size: 256
  streams: 120
  workers: 15
save_every: 500
validation_trajectories: 0
trainer:
  accelerator: gpu
  benchmark: true
  max_time: "00:00:08:00"  # with starting and saving, a stage stays under ten minutes
  log_every_n_steps: 50
