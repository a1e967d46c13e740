"""Where the robot has been: the base's path, and the places where its feet stood."""

import math

import numpy as np

from neural_scene.base.compiled import brief
from neural_scene.grids.lattice import COARSE_INSET, COLUMNS, FINE_VOXEL

_POSES, _STRIDE = 64, 0.125  # 8 m of walking, after which the evidence is forgotten too
_FOOTFALLS, _SAME_FOOTFALL = 96, 0.04
_CORE, _EDGE = 0.15 / FINE_VOXEL, 0.35 / FINE_VOXEL  # how far to its sides the path counts in full; at all
_STRAIGHT = 0.5 / FINE_VOXEL  # between poses that are farther apart, the robot may have gone round something
_LONGEST_LEG = 4.0 / FINE_VOXEL


class Trail:
    """All in metres in the map frame, oldest first.

    Attributes:
        poses: (P, 3, 4) of the base, a stride apart.
        looks: (P, 2) each pose's frame number, and a bit for each sensor that had returns in that frame.
        footfalls: (F, 3).
    """

    def __init__(self) -> None:
        self.poses, self.looks = np.empty((0, 3, 4)), np.empty((0, 2), np.int64)
        self.footfalls = np.empty((0, 3))

    def follow(self, to_map: np.ndarray, frame: int, sensors: int) -> None:
        """Note the base's (3, 4) pose."""
        if not len(self.poses) or math.dist(to_map[:, 3], self.poses[-1, :, 3]) > _STRIDE:
            self.poses = np.concatenate([self.poses[1 - _POSES :], to_map[None]])
            self.looks = np.concatenate([self.looks[1 - _POSES :], [[frame, sensors]]])

    def stand_on(self, feet: np.ndarray) -> None:
        """Note (K, 3) soles on the ground. A new footfall replaces an old one in its place."""
        apart = np.linalg.norm(self.footfalls[:, None, :2] - feet[:, :2], axis=2) > _SAME_FOOTFALL
        self.footfalls = np.concatenate([self.footfalls[apart.all(1)], feet])[-_FOOTFALLS:]


@brief
def draw_path(out: np.ndarray, path: np.ndarray) -> None:
    """Fill (2, 64, 64) with how surely the base passed over each fine column of the coarse grid, up to 1,
    and at what height. `path` is (P, 3), oldest first, and all is in window coordinates."""
    out[:] = 0
    for n in range(len(path)):
        before = max(n - 1, 0)
        ax, ay, az = path[before, 0] - COARSE_INSET, path[before, 1] - COARSE_INSET, path[before, 2]
        dx, dy, dz = path[n, 0] - path[before, 0], path[n, 1] - path[before, 1], path[n, 2] - az
        length = math.hypot(dx, dy) + 1e-6
        if length > _LONGEST_LEG or not max(abs(ax), abs(ay)) < COLUMNS + _LONGEST_LEG + _EDGE:
            continue
        for i in range(max(int(ax + min(dx, 0) - _EDGE), 0), min(int(ax + max(dx, 0) + _EDGE) + 1, COLUMNS)):
            for j in range(
                max(int(ay + min(dy, 0) - _EDGE), 0), min(int(ay + max(dy, 0) + _EDGE) + 1, COLUMNS)
            ):
                x, y = i + 0.5 - ax, j + 0.5 - ay
                share = min(max((x * dx + y * dy) / length**2, 0.0), 1.0)
                aside = math.sqrt((x - share * dx) ** 2 + (y - share * dy) ** 2)
                from_a_pose = min(share, 1 - share) * length
                sureness = min((_EDGE - aside) / (_EDGE - _CORE), 1.0, _STRAIGHT / (from_a_pose + 1e-6))
                if sureness > 0 and sureness >= out[0, i, j]:
                    out[0, i, j], out[1, i, j] = sureness, az + share * dz
