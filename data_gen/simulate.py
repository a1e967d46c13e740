"""From settings and an index to a trajectory."""

import dataclasses
import functools

import numpy as np

from data_gen.chance import chance, log_uniform, pick
from data_gen.geometry.materials import MaterialCaster
from data_gen.geometry.rays import RayCaster, ray_caster
from data_gen.geometry.surface import surface_along
from data_gen.meshes import load_terrain, mesh_world
from data_gen.motion import Pace, Track, Walk, plan_walk
from data_gen.movers import plan_movers
from data_gen.rigs import random_robot
from data_gen.sensing import Rig
from data_gen.settings import MESH_FAMILY, RANDOM_ROBOT, DatasetSettings
from data_gen.terrain import Brief, World, build_world
from data_gen.terrain.world import SPARE_ROUTE
from data_gen.trajectory import POINT_UNIT, Trajectory
from neural_scene.base.errors import InputError
from neural_scene.robots.rigs import PRESETS, Robot, load_robot

REVISION = 3  # rises whenever the same settings come to give other walks
TRUTH_RADIUS = 3.0
TRUTH_HEIGHTS = (-2.4, 2.0)
_ATTEMPTS = 40
_LONGEST_ROUTE = 30.0  # longer walks turn back at its ends

_load_preset = functools.cache(load_robot)


def simulate(settings: DatasetSettings, index: int) -> Trajectory:
    """Trajectory `index` of a dataset. The same arguments give the same result."""
    rng = np.random.default_rng([settings.seed, index])
    family = settings.family_cycle[index % len(settings.family_cycle)]
    name = pick(rng, settings.robot_choices)
    robot = random_robot(rng, family) if name == RANDOM_ROBOT else sensing_robot(name)
    pace = _pace(settings, rng)
    world, caster, walk = _walk_a_world(settings, family, robot, pace, rng)
    moving = chance(rng, settings.moving_share)
    movers = plan_movers(walk, robot, pace.rate, world.columns(), rng) if moving else []
    if world.veils or world.grass:
        caster = MaterialCaster(ray_caster(world.triangles), world.veils, world.grass, rng)
    fewest = min(settings.min_points, settings.max_points)
    rig = Rig(robot, round(rng.uniform(fewest, settings.max_points)), caster, movers)
    clouds, counts = [], []
    for frame, pose in enumerate(walk.poses):
        points, count = rig.measure(frame, pose, rng)
        clouds.append(np.rint(points / POINT_UNIT).astype(np.int16))
        counts.append(count)
    return Trajectory(
        family=family,
        robot=robot,
        rate=pace.rate,
        poses=walk.poses,
        heights=walk.heights,
        packed_points=np.concatenate(clouds),
        counts=np.array(counts, np.int32),
        static_triangles=world.solids,
        static_surface=surface_along(world.solids, walk.poses[:, :3, 3], TRUTH_RADIUS, TRUTH_HEIGHTS),
        movers=tuple(movers),
    )


def sensing_robot(name: str) -> Robot:
    """A preset or a user's robot, which must have something to simulate."""
    robot = _load_preset(name) if name in PRESETS else load_robot(name)
    if not robot.sensors:
        raise InputError(f"{name} has no sensors; list at least one under `sensors`")
    return robot


def _pace(settings: DatasetSettings, rng: np.random.Generator) -> Pace:
    low, high = settings.rates
    rate = log_uniform(rng, low, high if chance(rng, 0.35) else min(high, 2.5 * low))
    return Pace(rate=rate, steps=settings.steps, speed=rng.uniform(*settings.speeds))


def _walk_a_world(
    settings: DatasetSettings, family: str, robot: Robot, pace: Pace, rng: np.random.Generator
) -> tuple[World, RayCaster, Walk]:
    length = min(pace.distance + SPARE_ROUTE, _LONGEST_ROUTE)
    brief = Brief(length=length, headroom=robot.headroom, half_width=robot.reach[1] + 0.12)
    mesh = pick(rng, settings.meshes) if family == MESH_FAMILY else None
    for _ in range(_ATTEMPTS):
        if mesh is None:
            world: World | None = build_world(family, brief, rng)
        else:
            solids = load_terrain(mesh, settings)
            world = mesh_world(solids, brief, rng, floor=settings.mesh_floor)
        if world is None:
            continue
        world = dataclasses.replace(world, triangles=world.triangles.astype(np.float32))
        columns, caster = world.columns(), ray_caster(world.solids)
        walk = plan_walk(Track(world, columns, robot), robot, pace, columns, caster, rng)
        if walk is not None:
            return world, caster, walk
    remedy = "mesh_unit, mesh_up and the robot's size" if mesh else "its sensors' positions"
    raise InputError(f"robot {robot.name!r} finds no room to walk in {mesh or family}; check {remedy}")
