"""Map a bag into a run folder, and check on the way whether the map can be trusted."""

from neural_scene.replay.pipeline import replay as replay
