"""How often each fault occurs, and how bad it gets."""

import dataclasses
from dataclasses import dataclass

from neural_scene.base.config_files import check_range


@dataclass(frozen=True, kw_only=True)
class CorruptionSettings:
    """Each `_share` is the share of streams that have a fault. The other numbers are its worst level.

    Args:
        enabled: False gives clean clouds, true poses, and no turn or mirroring.
        clean_share: Streams with no fault but range noise. The other shares are of the rest.
        range_noise: Standard deviation along a ray, in metres.
        range_noise_growth: What a camera adds to it for each square metre of range.
        warp_share: Sensors whose depth is biased, warped and rippled.
        warp: That error in metres at a range of 1 m; it grows with range.
        outliers: The share of points at a random range.
        min_outliers: The least that a stream has, unless it is clean.
        flying_pixels_share: Points between a near edge and what is behind it.
        blobs_share: Clusters of false points, for a frame or two.
        patches_share: Parts of a sensor's view that return nothing.
        patchy_share: Sensors that drop large patches all walk long, as stereo does on plain floors.
        cropped_share: Views that end at a short range, a box or a sector.
        black_floor_share: Floor that stops returning.
        wet_floor_share: Floor that mirrors points below itself.
        dropout_share: Sensors that are off, for a while or for good.
        blackout_share: No points at all, for a while.
        legs_share: The robot's own legs in view.
        sparse_share: Thinned clouds.
        voxel_share: Clouds thinned to one point a voxel.
        low_rate_share: Sparse clouds, far apart in time, fused from all sensors, with one origin or none.
        low_rate_seconds: The time between them; the shortest is a sixth of this.
        dense_share: Several noisy returns for each ray.
        no_origins_share: Streams that do not say where their points were seen from.
        wrong_origins_share: Streams that give one origin for all sensors, or misplaced ones.
        mounting_share: Sensors that are not where the rig says.
        mounting_degrees: Their error; they are also up to 1 cm off for each degree.
        lag_share: Late sensors, or a late pose.
        lag_seconds: Their delay.
        odometry_share: Noisy, drifting odometry.
        pose_noise: Standard deviation of its position in metres, and half of that in radians.
        drift: Its drift on each axis in m/s, and a third of that in rad/s of yaw.
        tilt_degrees: Its error in roll and pitch.
        jumps_share: Odometry that jumps.
        jump: Its jump in metres; the smallest is a quarter of this.
        feet_share: Streams that report their footfalls, a centimetre or two off.
        mirror_share: Streams with left and right swapped.
        turn: Turn and shift the odometry frame at random.
        square_share: Streams whose frame is only shifted, as when a robot starts square to a building.
    """

    enabled: bool = True
    clean_share: float = 0.15
    range_noise: float = 0.03
    range_noise_growth: float = 0.005
    warp_share: float = 0.25
    warp: float = 0.025
    outliers: float = 0.02
    min_outliers: float = 0.0
    flying_pixels_share: float = 0.35
    blobs_share: float = 0.35
    patches_share: float = 0.35
    patchy_share: float = 0.18
    cropped_share: float = 0.12
    black_floor_share: float = 0.1
    wet_floor_share: float = 0.08
    dropout_share: float = 0.25
    blackout_share: float = 0.08
    legs_share: float = 0.4
    sparse_share: float = 0.15
    voxel_share: float = 0.06
    low_rate_share: float = 0.1
    low_rate_seconds: float = 3.0
    dense_share: float = 0.06
    no_origins_share: float = 0.12
    wrong_origins_share: float = 0.07
    mounting_share: float = 0.2
    mounting_degrees: float = 2.0
    lag_share: float = 0.15
    lag_seconds: float = 0.05
    odometry_share: float = 0.45
    pose_noise: float = 0.01
    drift: float = 0.04
    tilt_degrees: float = 1.5
    jumps_share: float = 0.12
    jump: float = 0.2
    feet_share: float = 0.33
    mirror_share: float = 0.5
    turn: bool = True
    square_share: float = 0.0

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            is_wide = field.name.endswith("_degrees") or field.name == "low_rate_seconds"
            check_range(self, field.name, 0, 20 if is_wide else 1)

    @classmethod
    def only(cls, **levels: float) -> "CorruptionSettings":
        """Every fault off, but for those named. Levels that need a share keep their defaults."""
        off = {field.name: 0.0 for field in dataclasses.fields(cls) if field.name.endswith("_share")}
        always_on = {"range_noise": 0.0, "range_noise_growth": 0.0, "outliers": 0.0, "turn": False}
        return cls(**{**off, **always_on, **levels})  # type: ignore[arg-type]
