"""From point clouds and a goal to joint targets, with no simulator."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from locomotion.navigation.navigator import load_navigator
from locomotion.navigation.skills import DECISION_STEPS, Orders, Skills, load_skills
from locomotion.physics.interface import STEP_SECONDS, State
from locomotion.robots import JOINTS, load_robot
from locomotion.tasks.commands import Goal
from locomotion.tasks.observation import Observer, scan_points
from locomotion.tasks.sight import MapReader
from neural_scene import InputError, Scene, SceneModel

__all__ = ["Pipeline"]

# Metres. The map reaches about 2 m and the scan 1 m, and the rest is for braking.
_BLIND_WALK, _MAP_REACH = 0.6, 2.0
_OVERSHOOT = 0.5  # radians past a joint's limit that a soft stop or an encoder's offset might explain


class Pipeline:
    """One robot's map and skills. Without a navigator it heads straight for its goal, by the skill you name.

    Args:
        skills: Policies' files or runs' folders by name, beside the shipped skills or in their place.
        navigator: A navigator that reads the latent: its name, file or run's folder. It has its own skills.
        model: The mapper; one with the default settings if None.

    Attributes:
        scene: The newest map, or None before the first cloud.
        skill: The name of the one that acted last.
        is_holding: Whether the last `act` told the robot to stay where it is, for want of a good map.

    Raises:
        InputError: If the navigator was trained on the latent of other weights than the model's.
    """

    def __init__(
        self,
        skills: Mapping[str, str | Path] | None = None,
        navigator: str | Path | None = None,
        model: SceneModel | None = None,
    ) -> None:
        if not isinstance(skills, Mapping | None):
            raise InputError(
                f'skills must be names with their places, as in {{"walk": "runs/walk"}}, not {skills!r}'
            )
        if model is not None and not hasattr(model, "reset"):
            raise InputError(f"model must be a SceneModel, not {type(model).__name__}")
        if skills and navigator:
            raise InputError("a navigator has its own skills; give skills or a navigator")
        self._navigator = load_navigator(navigator) if navigator else None
        self._policies = self._navigator.skills if self._navigator else load_skills(skills)
        self._model = model or SceneModel()
        if self._navigator and not self._navigator.weights_id:
            raise InputError(f"{navigator} is a teacher, which reads a simulator's geometry; distil it first")
        if self._navigator:
            self._navigator.check_perception(self._model.weights_id)
        self._forget()

    def _forget(self) -> None:
        self._reader: MapReader | None = None
        self._seen_from: np.ndarray | None = None  # the base's x and y at the last cloud that reached the map
        self.is_holding = False
        self._skills, self._goal, self._steps = Skills(self._policies, 1), Goal(1), 0
        self._observer, self._points = Observer(self._skills.senses, 1), scan_points(self._skills.senses)
        self._limits = np.array([link.limits for link in load_robot(self._skills.senses.robot).links[1:]])

    @property
    def skill(self) -> str:
        return self._skills.names[self._skills.active[0]]

    @property
    def scene(self) -> Scene | None:
        return self._reader.map if self._reader else None

    def see(self, points: Any, pose: Any, origins: Any = None, *, feet: Any = None) -> None:
        """Add a cloud, as to `SceneModel.update`. Another thread may call `act` meanwhile."""
        scene = self._model.update(points, pose, origins, feet=feet)
        if self._navigator:
            self._latent = scene.latent  # Here, so that `act` stays quick.
        self._reader = MapReader(scene, self._skills.senses.ceiling)
        if not scene.health.updates_since_points and _reaches_map(points):
            self._seen_from = scene.pose[:2, 3]

    def act(
        self,
        pose: Any,
        twist: Any,
        angles: Any,
        speeds: Any,
        goal: Any,
        seconds: float,
        skill: str | None = None,
    ) -> np.ndarray:
        """(12,) joint angles for the PD controllers. Call it every 20 ms.

        The robot is told to stay where it is while the map has lost track, and once it has gone 0.6 m
        without a cloud that has a point within 2 m.

        Args:
            pose: (4, 4) from the base to the odometry frame, whose z is up.
            twist: (6,) the base's linear and angular velocity, in its own frame.
            angles: (12,) radians, in the order of `locomotion.robots.JOINTS`.
            speeds: (12,) of the joints.
            goal: (3,) x, y and heading in the odometry frame. A navigator ignores the heading.
            seconds: Left to get there.
            skill: Which acts, from this step on; "walk" if None. A navigator chooses for itself.

        Raises:
            InputError: Before the first cloud; for a pose over 2 m from the last cloud's; or for an unknown
                skill, a wrong shape, a value not finite, or an angle that its joint cannot reach.
        """
        if (reader := self._reader) is None:
            raise InputError("there is no map yet; call `see` with a cloud before `act`")
        pose, twist = _checked_pose(pose, reader.map), _checked("twist", twist, 6)
        goal, seconds = _checked("goal", goal, 3), float(_checked("seconds", seconds))
        if skill and self._navigator:
            raise InputError("the navigator chooses the skill; leave it out")
        rotation, index = pose[:3, :3], self._skills.index(skill or "walk")
        state = State(
            position=pose[None, :3, 3],
            rotation=rotation[None],
            velocity=(rotation @ twist[:3])[None],
            spin=(rotation @ twist[3:])[None],
            angles=_checked_angles(angles, self._limits)[None],
            speeds=_checked("speeds", speeds, 12)[None],
            feet=np.empty((1, 0, 3)),
        )
        self._goal.target[0], self._goal.steps_left[0] = goal[:2], np.clip(seconds, 0, 1e6) / STEP_SECONDS
        self._goal.follow(state)
        parts = self._observer.observe(state, self._goal.encoded(), reader.scan(pose, self._points)[:, None])
        if self._seen_from is not None and np.hypot(*(pose[:2, 3] - self._seen_from)) > _BLIND_WALK:
            self._seen_from = None  # Or a step back would set it going again.
        self.is_holding = self._seen_from is None or not reader.map.health.tracking
        if self.is_holding:
            self._skills.order(
                Orders(self._skills.active, state.position[:, :2], state.yaw, np.array([seconds]))
            )
        elif not self._navigator:
            self._skills.order(Orders(np.array([index]), goal[None, :2], goal[2:], np.array([seconds])))
        elif self._steps % DECISION_STEPS == 0:
            self._skills.order(self._navigator.decide(parts, state, self._goal, self._latent[None]))
        self._steps += 1
        self._observer.actions = self._skills.act(parts, state)
        return self._observer.targets()[0]

    def reset(self) -> None:
        """Forget the map and the last motion."""
        self._model.reset()
        self._forget()


def _reaches_map(points: Any) -> bool:
    """A cloud in millimetres is valid, but leaves the map a guess. A tensor stays on its device."""
    xyz = (points if hasattr(points, "detach") else np.asarray(points, float))[:, :3]
    squares = (xyz**2).sum(1)
    return bool(((squares > 0) & (squares < _MAP_REACH**2)).any())


def _checked_pose(values: Any, scene: Scene) -> np.ndarray:
    pose = _checked("pose", values, 4, 4)
    rotation = pose[:3, :3]
    is_turn = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) and np.linalg.det(rotation) > 0
    if not is_turn or pose[3, :3].any():
        raise InputError("pose must be a rigid transform, with the position in its last column")
    if (distance := np.linalg.norm(pose[:3, 3] - scene.pose[:3, 3])) > _MAP_REACH:
        raise InputError(
            f"pose is {distance:.1f} m from the last cloud's, and so off the map; "
            "call `see` with a new cloud, and give both calls poses in one odometry frame"
        )
    return pose


def _checked_angles(values: Any, limits: np.ndarray) -> np.ndarray:
    angles = _checked("angles", values, 12)
    excess = np.abs(angles - angles.clip(*limits.T))
    if excess[joint := excess.argmax()] > _OVERSHOOT:
        raise InputError(
            f"{JOINTS[joint]} cannot reach {angles[joint]:.3g} rad; "
            "give the angles in radians, in the order of locomotion.robots.JOINTS"
        )
    return angles


def _checked(name: str, values: Any, *shape: int) -> np.ndarray:
    wanted = f"{name} must be {f'finite numbers of shape {shape}' if shape else 'a finite number'}"
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{wanted}, not {type(values).__name__}") from None
    if array.shape != shape:
        raise InputError(f"{wanted}, not of shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{wanted}, without NaN or infinity")
    return array
