"""The faults of real sensors and odometry, applied when a trajectory is read."""

from data_gen.corruptions.settings import CorruptionSettings

__all__ = ["CorruptionSettings"]
