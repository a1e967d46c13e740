"""A GIF of one run in MuJoCo: the robot on its course, beside the map that it sees. It needs no display."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from data_gen.geometry.rays import RayCaster, ray_caster
from locomotion.courses.boxes import ground_and_ceiling, triangles
from locomotion.courses.kinds import Kind
from locomotion.evaluation.perception import MappedSight, make_sight
from locomotion.evaluation.piloted import Piloted, controller
from locomotion.evaluation.runs import play, stage
from locomotion.navigation.navigator import Agent
from locomotion.physics.interface import STEP_SECONDS, State
from locomotion.robots import AXES, PARENTS, Robot
from locomotion.tasks.commands import NEAR, Goal
from locomotion.tasks.environment import Environment, Outcome
from locomotion.tasks.observation import scan_points
from locomotion.tasks.sight import Sight

_SIZE = np.array([400, 300])
_SCALE = 105  # pixels a metre
_STEPS_A_FRAME = 4
_BACKGROUND, _INK = (244, 246, 248), (30, 30, 30)
_COLOURS = {"base": (200, 45, 40), "thigh": (70, 74, 82), "knee": (50, 53, 60), "shank": _INK, "foot": _INK}
# Rows: right, down and forward, for a camera to the right of the course, a little behind and above.
_VIEW = Rotation.from_euler("zx", (20, 112), degrees=True).as_matrix()


def show(policy: Agent, path: Path, *, course: Kind, difficulty: float, seed: int, perception: str) -> bool:
    """Returns whether the run succeeded."""
    sight = make_sight(perception, policy.task.senses, 1, np.random.default_rng([seed, 0]))
    environment = stage(policy, [course], difficulty, sight, np.random.default_rng([seed, 1, 0]))
    driver = controller(policy, environment, sight)

    def titles() -> tuple[str, str]:
        skill = f": {driver.skills.names[driver.skills.active[0]]}" if isinstance(driver, Piloted) else ""
        return course + skill, f"sees: {perception}"

    outcomes = (outcome for outcome, _ in play(driver, environment, sight))
    return film(path, environment, outcomes, lambda: _seen(sight, environment), titles)


def film(
    path: Path,
    environment: Environment,
    outcomes: Iterable[Outcome],
    seen: Callable[[], np.ndarray],
    titles: Callable[[], tuple[str, str]],
) -> bool:
    """Draw one robot's run beside the (N, 3) points of the world that it sees. Returns its success."""
    caster, frames = ray_caster(triangles(environment.boxes[0])), []
    focus = environment.state.position[0]
    for step, outcome in enumerate(outcomes):
        focus = focus + 0.1 * (environment.state.position[0] - focus)
        ended = outcome.fell[0] or outcome.timed_out[0]
        if step % _STEPS_A_FRAME == 0 or ended:
            result = "fell" if outcome.fell[0] else "success" if outcome.succeeded[0] else "missed"
            left, right = titles()
            captions = f"{left}, {step * STEP_SECONDS:.1f} s  {result if ended else ''}", right
            panels = _course(caster, focus, environment), (_map(seen(), focus), np.array(np.inf))
            frames.append(Image.new("RGB", (2 * _SIZE[0], _SIZE[1])))
            for n, ((panel, depths), caption) in enumerate(zip(panels, captions, strict=True)):
                _draw_robot(panel, depths, focus, environment.robot, environment.state)
                ImageDraw.Draw(panel).text((8, 6), caption, _INK, font_size=14)
                frames[-1].paste(panel, (n * _SIZE[0], 0))
    durations = [round(1000 * _STEPS_A_FRAME * STEP_SECONDS)] * (len(frames) - 1) + [1000]
    first, *rest = (frame.quantize(96, Image.Quantize.FASTOCTREE) for frame in frames)
    first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return bool(outcome.succeeded[0])


def _project(points: np.ndarray, focus: np.ndarray) -> np.ndarray:
    """(N, 3) pixel columns, rows and depths."""
    return (points - focus) @ _VIEW.T * _SCALE + [*(_SIZE * (0.5, 0.42)), 0]


def _course(caster: RayCaster, focus: np.ndarray, environment: Environment) -> tuple[Image.Image, np.ndarray]:
    """Its picture, and each pixel's depth as `_project` gives it."""
    pixels = np.dstack(np.meshgrid(*map(np.arange, _SIZE + 1))) - _SIZE * (0.5, 0.42)
    origins = pixels / _SCALE @ _VIEW[:2] + focus - 8 * _VIEW[2]
    depths = caster.distances(origins.reshape(-1, 3), np.tile(_VIEW[2], (origins.size // 3, 1)))
    hits = origins + np.minimum(depths, 50).reshape(*pixels.shape[:2], 1) * _VIEW[2]
    here = hits[:-1, :-1]
    normals = np.cross(hits[1:, :-1] - here, hits[:-1, 1:] - here)
    light = 0.62 + 0.33 * (normals @ (-0.35, -0.2, 0.9)) / np.linalg.norm(normals, axis=2)
    chequer = np.floor(here[..., :2] * 2 + 0.013).sum(axis=2) % 2 * (here[..., 2] < 1e-3)
    image = Image.fromarray(((light - 0.05 * chequer)[..., None] * (235, 238, 240)).astype(np.uint8))
    if isinstance(goal := environment.command, Goal):
        x, y = goal.target.T[..., None]
        height = ground_and_ceiling(environment.boxes, x, y, np.array([9.0]))[0, 0, 0]
        angles = goal.heading[0] + np.linspace(0, 2 * np.pi, 33)
        ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) * NEAR
        outline = _project(np.vstack([(0, 0, 0), ring]) + np.append(goal.target[0], height), focus)
        ImageDraw.Draw(image).line(outline[:, :2].ravel().tolist(), (20, 150, 70), 2)
    return image, (here - focus) @ _VIEW[2] * _SCALE


def map_points(ground: Any, pose: np.ndarray, state: State) -> np.ndarray:
    """(N, 3) of a map about the robot, moved from the (4, 4) pose that it believes in to its true one."""
    xy = np.mgrid[-1.7:1.7:0.04, -1.7:1.7:0.04].reshape(2, -1).T + pose[:2, 3]
    points = np.column_stack([xy, ground.heights_at(xy), np.ones(len(xy))])
    return (points @ (state.pose(0) @ np.linalg.inv(pose)).T)[:, :3]


def _seen(sight: Sight, environment: Environment) -> np.ndarray:
    """The map; without one, the scan."""
    state = environment.state
    if isinstance(sight, MappedSight):
        return map_points(sight.readers[0].map, sight.poses[0], state)
    scan = scan_points(environment.task.senses)
    local = np.column_stack([scan, sight.look(state, environment.boxes, scan)[0, 0]])
    return local @ Rotation.from_rotvec([0, 0, state.yaw[0]]).as_matrix().T + state.position[0]


def _map(points: np.ndarray, focus: np.ndarray) -> Image.Image:
    image = Image.new("RGB", tuple(_SIZE), _BACKGROUND)
    pen, projected = ImageDraw.Draw(image), _project(points, focus)
    colours = colormaps["viridis"]((points[:, 2] - focus[2] + 1.2) / 1.4, bytes=True)
    for n in np.argsort(-projected[:, 2]):
        x, y = projected[n, :2]
        pen.rectangle((x - 2, y - 2, x + 2, y + 2), tuple(colours[n, :3]))
    return image


def _draw_robot(
    image: Image.Image, depths: np.ndarray, focus: np.ndarray, robot: Robot, state: State
) -> None:
    """Its collision shapes, far to near. They are faint where the image's `depths` are nearer."""
    poses = [state.pose(0)]
    for link, parent, axis, angle in zip(robot.links[1:], PARENTS[1:], AXES, state.angles[0], strict=True):
        joint = np.eye(4)
        joint[:3, :3], joint[:3, 3] = Rotation.from_rotvec(np.multiply(axis, angle)).as_matrix(), link.offset
        poses.append(poses[parent] @ joint)
    drawn = []
    for owner, shape in robot.shapes:
        ends = (
            np.array([shape.start, shape.end or shape.start]) @ poses[owner][:3, :3].T + poses[owner][:3, 3]
        )
        drawn.append((_project(ends, focus), shape))
    painted, nearest = image.copy(), Image.new("F", image.size, np.inf)
    for ends, shape in sorted(drawn, key=lambda item: -item[0][:, 2].mean()):
        radius = shape.radius * _SCALE
        for layer, ink in (painted, _COLOURS[shape.part]), (nearest, ends[:, 2].min() - 2 * radius):
            pen = ImageDraw.Draw(layer)
            pen.line(ends[:, :2].ravel().tolist(), ink, round(2 * radius))
            for x, y, _ in ends:
                pen.ellipse((x - radius, y - radius, x + radius, y + radius), ink)
    image.paste(
        painted, mask=Image.fromarray(np.where(np.asarray(nearest) > depths, 70, 255).astype(np.uint8))
    )
