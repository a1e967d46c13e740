# Add it to shipped.yaml, for a last stage that unlearns what many uses of few frames taught by heart.
output: runs/finish
model:
  total_frames: null
  learning_rate: 0.0005
data:
  uses: 2
  batch_size: 32
  streams: 16
