# The shipped weights' training. The same command runs one stage after another, also after a kill.
output: runs/shipped
model:
  stage: refiner
  start_from: [runs/shipped, shipped]
  architecture: {feedback: false}
  grow: true
  normalise: true
  total_frames: 3300000
  learning_rate: 0.0015
data:
  folder: datasets/validation  # generated if it is missing
  starter: {trajectories: 64, steps: 50, seed: 7, moving_share: 0.3}
  corruptions: {square_share: 0.15, blobs_share: 0.6}
  fresh_walks: true
  uses: 4  # Making a frame costs more than training on it, and far more on a GPU.
  batch_size: 8
  streams: 24
  longest_rollout: 1000
  held_out_families: [paper_boxes, paper_parkour]
validate_every: 1000000  # only at the end of a stage
trainer:
  max_time: "00:00:55:00"  # of a stage, as days:hours:minutes:seconds
