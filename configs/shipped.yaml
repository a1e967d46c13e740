# One stage of the shipped weights' training; checkpoints/README.md lists the stages.
output: runs/shipped
model:
  stage: refiner
  start_from: shipped
  learning_rate: 0.003
data:
  folder: datasets/shipped_5  # generated if it is missing
  starter:
    trajectories: 2000
    steps: 50
    seed: 5
    moving_share: 0.45
    # The default mix, with more edges and holes.
    families: [stairs, plazas, mixed, ledges, blocks, rooms, boxes, plazas, pits, rough, stairs, overhangs,
               polyhedra, plazas, mixed, poles, paper_parkour, ramps, stairs, plazas, flat, boxes, ledges,
               blocks, paper_boxes, mixed, stairs, rooms, plazas, boxes, paper_line, stairs, overhangs, ramps,
               plazas, blocks, stairs]
  streams: 96  # With few, guesses about hidden ground swing with the latest worlds.
  longest_rollout: 1000
  held_out_families: [paper_boxes, paper_parkour]
validate_every: 100000  # only at the end
trainer:
  max_time: "00:00:55:00"  # days:hours:minutes:seconds
