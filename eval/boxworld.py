"""Staged scenes of boxes, seen by simple rigs. It shares no code with the simulator that we train on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from neural_scene import Scene, SceneModel

Box = tuple[float, float, float, float, float, float]  # xmin, ymin, zmin, xmax, ymax, zmax
FLOOR: Box = (-20, -20, -3, 20, 20, 0)
_FARTHEST = 6.0


@dataclass(frozen=True)
class Sensor:
    position: tuple[float, float, float]
    pitch: float  # degrees, down
    yaw: float = 0.0
    rays: int = 1200
    dome: bool = False

    def directions(self, rng: np.random.Generator, density: int) -> np.ndarray:
        count = self.rays * density
        if self.dome:
            rays = rng.normal(size=(count, 3))
            rays[:, 0] = np.abs(rays[:, 0])
        else:
            rays = np.column_stack([np.ones(count), rng.uniform(-1, 1, (count, 2)) * (0.95, 0.55)])
        turn = Rotation.from_euler("ZY", [self.yaw, self.pitch], degrees=True)
        return turn.apply(rays / np.linalg.norm(rays, axis=1, keepdims=True))


@dataclass(frozen=True)
class Rig:
    height: float
    sensors: tuple[Sensor, ...]


RIGS = {
    "six cameras": Rig(
        0.55,
        (
            *(Sensor((x, 0, -0.02), 15, yaw) for x, yaw in ((0.4, 0), (-0.4, 180))),
            *(Sensor((x, 0, -0.06), 60, yaw) for x, yaw in ((0.37, 0), (-0.37, 180))),
            *(Sensor((0, y, 0.01), 42, yaw) for y, yaw in ((0.09, 90), (-0.09, -90))),
        ),
    ),
    "one camera": Rig(0.45, (Sensor((0.3, 0, 0.1), 35, rays=4000),)),
    "chin LiDAR": Rig(0.33, (Sensor((0.29, 0, -0.047), 75, rays=1400, dome=True),)),
}


def distances(boxes: Sequence[Box], origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Along each unit ray to the first box; inf for a miss."""
    corners, entry, leave = np.array(boxes, float).reshape(-1, 2, 3) - origin, -np.inf, np.inf
    for axis in range(3):
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = corners[:, :, axis].T[:, :, None] / np.ascontiguousarray(rays[:, axis])
        entry, leave = np.maximum(entry, np.minimum(low, high)), np.minimum(leave, np.maximum(low, high))
    return np.where((entry <= leave) & (entry > 0), entry, np.inf).min(0, initial=np.inf)


def stairs_down(edge: float, tread: float, rise: float) -> list[Box]:
    """A floor that ends at x = `edge`, and eleven steps down from it."""
    steps: list[Box] = [(edge, -1, -3, edge + n * tread, 1, -n * rise) for n in range(1, 12)]
    return [(*FLOOR[:3], edge, *FLOOR[4:]), *steps]


def patch(xs: tuple[float, float], ys: tuple[float, float]) -> np.ndarray:
    """(K, 2) points about 3 cm apart."""
    axes = [np.linspace(low, high, int((high - low) / 0.03) + 2) for low, high in (xs, ys)]
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)


@dataclass
class Walker:
    """A robot, at first facing +x, in a world of boxes. The seed draws sizes and its odometry frame."""

    model: SceneModel
    rig: Rig
    seed: int
    boxes: list[Box] = field(default_factory=lambda: [FLOOR])
    slabs: list[tuple[Box, Rotation]] = field(default_factory=list)  # boxes turned about their centres
    x: float = 0.0
    noise: float = 0.005  # metres of range
    density: int = 1
    with_origins: bool = True
    mounting_error: float = 0.0  # degrees of pitch, of the first sensor

    def __post_init__(self) -> None:
        self.model.reset()
        self.rng = np.random.default_rng(self.seed)
        self.y, self.z, self.pitch, self.yaw = 0.0, self.rig.height, 0.0, 0.0
        self.to_odometry = np.eye(4)
        self.to_odometry[:3, :3] = Rotation.from_euler("z", self.rng.uniform(0, 2 * np.pi)).as_matrix()
        self.to_odometry[:3, 3] = self.rng.uniform(-1, 1, 3)

    def size(self, low: float, high: float) -> float:
        """A length for the scene to be built with, the same for every rig."""
        return float(np.random.default_rng([self.seed, round(1000 * low)]).uniform(low, high))

    def pose(self) -> np.ndarray:
        """From the base to the odometry frame."""
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = self._lean().as_matrix(), (self.x, self.y, self.z)
        return self.to_odometry @ pose

    def _lean(self) -> Rotation:
        return Rotation.from_euler("ZY", (self.yaw, self.pitch))

    def ranges(self, origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """As `distances`, in this world."""
        ranges = distances(self.boxes, origin, rays)
        for box, turn in self.slabs:
            centre, matrix = np.reshape(box, (2, 3)).mean(0), turn.as_matrix()
            ranges = np.minimum(ranges, distances([box], (origin - centre) @ matrix + centre, rays @ matrix))
        return ranges

    def measure(self) -> tuple[np.ndarray, np.ndarray]:
        """Noisy points and their origins, in the base frame."""
        points, origins, lean = [], [], self._lean()
        for number, sensor in enumerate(self.rig.sensors):
            rays = sensor.directions(self.rng, self.density)
            origin = np.add(lean.apply(sensor.position), (self.x, self.y, self.z))
            ranges = self.ranges(origin, lean.apply(rays))
            ranges += self.rng.normal(0, self.noise, len(rays))
            error = Rotation.from_euler("y", self.mounting_error * (number == 0), degrees=True)
            points.append(sensor.position + (error.apply(rays) * ranges[:, None])[ranges < _FARTHEST])
            origins.append(np.broadcast_to(sensor.position, points[-1].shape))
        return np.concatenate(points), np.concatenate(origins)

    def feed(self, points: np.ndarray, origins: np.ndarray | None, pose: np.ndarray | None = None) -> Scene:
        pose = self.pose() if pose is None else pose
        self.scene = self.model.update(points, pose, origins if self.with_origins else None)
        return self.scene

    def stand(self, updates: int) -> Scene:
        for _ in range(updates):
            self.feed(*self.measure())
        return self.scene

    def walk_to(self, x: float, stride: float = 0.08) -> Scene:
        for self.x in np.linspace(self.x, x, int(abs(x - self.x) / stride) + 2)[1:]:  # noqa: B020
            self.stand(1)
        return self.scene

    def in_odometry(self, xy: np.ndarray) -> np.ndarray:
        return xy @ self.to_odometry[:2, :2].T + self.to_odometry[:2, 3]

    def heights(self, xy: np.ndarray) -> np.ndarray:
        """The map's heights at (K, 2) points, all in the world frame."""
        return self.scene.heights_at(self.in_odometry(xy)) - self.to_odometry[2, 3]

    def deviations(self, xy: np.ndarray) -> np.ndarray:
        return np.sqrt(self.scene.variance_at(self.in_odometry(xy)))

    def points(self) -> np.ndarray:
        """The map's points in the world frame."""
        return (self.scene.points - self.to_odometry[:3, 3]) @ self.to_odometry[:3, :3]

    def scan(self) -> np.ndarray:
        """The world's (K, 2) points under a walking policy's scan."""
        turn = Rotation.from_euler("z", self.yaw).as_matrix()[:2, :2]
        return patch((-0.8, 0.8), (-0.5, 0.5)) @ turn.T + (self.x, self.y)
