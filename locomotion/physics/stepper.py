"""The fast simulator for training: a floating base with four legs among boxes, 16 robots at a time."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable

from locomotion.courses.boxes import MAX_BOXES
from locomotion.physics import contacts, dynamics
from locomotion.physics.interface import GRAVITY, SUBSTEPS, Loads, Start, State
from locomotion.physics.lanes import WIDTH
from locomotion.physics.reference import apparent_masses
from locomotion.robots import AXES, PARENTS, Robot

_LINKS = len(PARENTS)
_NEAREST = 2  # boxes that one shape can touch at a time
_ROUNDS = 6  # of Newton's method; more hardly bring it nearer to MuJoCo


class _World(NamedTuple):
    """Arrays of records. The first axis of those that differ by robot is over groups of `WIDTH`."""

    bases: np.ndarray  # (G,)
    bodies: np.ndarray  # (G, links)
    joints: np.ndarray  # (G, 12)
    drives: np.ndarray  # (G, SUBSTEPS, 12)
    boxes: np.ndarray  # (G, MAX_BOXES)
    shapes: np.ndarray  # (G, shapes)
    motor: np.ndarray  # (1,)
    capsules: np.ndarray  # (shapes,)
    owners: np.ndarray  # (shapes,) the index of each one's link
    is_sphere: np.ndarray  # (shapes,)
    links: np.ndarray  # (links,) working space, as are the rest
    nearby: np.ndarray  # (shapes, _NEAREST)
    contacts: np.ndarray  # (shapes * _NEAREST,)
    touching: np.ndarray  # the index of each contact's shape


class Stepper:
    """A `Simulator`. Unlike in MuJoCo, a capsule that lies along a box touches it at one point."""

    def __init__(self, robot: Robot, count: int, gravity: float = GRAVITY) -> None:
        groups, shapes = -(-count // WIDTH), len(robot.shapes)
        self.robot, self._count, self._feet = robot, count, robot.shapes_of("foot")
        self._world = world = _World(
            bases=_records(dynamics.BASE, groups),
            bodies=_records(dynamics.BODY, groups, _LINKS),
            joints=_records(dynamics.JOINT, groups, 12),
            drives=_records(dynamics.DRIVE, groups, SUBSTEPS, 12),
            boxes=_records(contacts.BOX, groups, MAX_BOXES),
            shapes=_records(contacts.SHAPE, groups, shapes),
            motor=_records(dynamics.MOTOR, 1),
            capsules=_records(contacts.CAPSULE, shapes),
            owners=np.array([link for link, _ in robot.shapes]),
            is_sphere=np.array([shape.end is None for _, shape in robot.shapes]),
            links=_records(dynamics.LINK, _LINKS),
            nearby=_records(contacts.BOX, shapes, _NEAREST),
            contacts=_records(contacts.CONTACT, shapes * _NEAREST),
            touching=np.zeros(shapes * _NEAREST, int),
        )
        masses, stop_masses = apparent_masses(robot)
        bodies = [
            (link.mass, link.centre, link.inertia_matrix, link.offset, axis, *link.limits, stop_mass)
            for link, axis, stop_mass in zip(robot.links, (AXES[0], *AXES), stop_masses, strict=True)
        ]
        _fill(world.bodies, bodies)
        _fill(world.capsules, [(s.start, s.end or s.start, s.radius, masses[n]) for n, s in robot.shapes])
        _fill(world.motor, [tuple(getattr(robot.motor, name) for name in dynamics.MOTOR.names or ())])
        # The lanes that no robot uses float in place.
        world.bases["wxyz"][:, 0], world.boxes["centre"] = 1, -100
        world.boxes["rotation"] = np.eye(3)[..., None]
        self._write(world.bases["gravity"], np.full(count, gravity))

    def reset(self, robots: np.ndarray, start: Start) -> None:
        world = self._world
        for field, values in (
            (world.bases["position"], start.position),
            (world.bases["wxyz"], start.wxyz),
            (world.bases["twist"], np.hstack([start.spin, start.velocity])),
            (world.bases["friction"], start.friction),
            (world.bases["strength"], start.strength),
            (world.bodies["mass"][:, 0], self.robot.base.mass + start.payload),
            (world.joints["angle"], start.angles),
            (world.joints["speed"], start.speeds),
            *((world.boxes[name], start.boxes[name]) for name in ("centre", "half", "rotation")),
        ):
            field[robots // WIDTH, ..., robots % WIDTH] = values
        _advance(world, np.unique(robots // WIDTH), 0)

    def step(self, targets: np.ndarray, disturbance: np.ndarray, wrench: np.ndarray) -> Loads:
        world = self._world
        self._write(world.drives["target"], targets)
        self._write(world.drives["disturbance"], disturbance)
        self._write(world.bases["wrench"], wrench)
        _advance(world, np.arange(len(world.bases)), SUBSTEPS)
        return Loads(
            torques=self._read(world.drives["torque"]),
            forces=self._read(world.shapes["total"]) / SUBSTEPS,
            peaks=self._read(world.shapes["peak"]),
        )

    def state(self) -> State:
        world = self._world
        position, twist = self._read(world.bases["position"]), self._read(world.bases["twist"])
        return State(
            position=position,
            rotation=self._read(world.bases["rotation"]),
            velocity=twist[:, 3:],
            spin=twist[:, :3],
            angles=self._read(world.joints["angle"]),
            speeds=self._read(world.joints["speed"]),
            feet=position[:, None] + self._read(world.shapes["start"][:, self._feet]),
        )

    def _read(self, field: np.ndarray) -> np.ndarray:
        by_robot = field.transpose(0, -1, *range(1, field.ndim - 1)).copy()
        return by_robot.reshape(-1, *field.shape[1:-1])[: self._count]

    def _write(self, field: np.ndarray, values: np.ndarray) -> None:
        padded = np.zeros((len(field) * WIDTH, *values.shape[1:]), np.float32)
        padded[: self._count] = values
        field[...] = np.moveaxis(padded.reshape(len(field), WIDTH, *values.shape[1:]), 1, -1)


def _records(layout: np.dtype, *shape: int) -> np.ndarray:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * layout.itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(layout).reshape(shape)


def _fill(records: np.ndarray, rows: list[Any]) -> None:
    """Give every robot the same rows, whose values are in the order of the fields."""
    for name, values in zip(records.dtype.names or (), zip(*rows, strict=True), strict=True):
        records[name] = np.array(values)[..., None]


@numba.njit(error_model="numpy")
def _advance(world: _World, groups: np.ndarray, substeps: int) -> None:
    """With no substeps, this only brings the shapes' places up to date."""
    links, touching = world.links, world.touching
    for group in groups:
        base, bodies, joints = world.bases[group], world.bodies[group], world.joints[group]
        shapes = world.shapes[group]
        for substep in range(substeps + 1):
            dynamics.place_base(base, links[0])
            for n in range(1, _LINKS):
                dynamics.place_link(bodies[n], joints[n - 1], links[PARENTS[n]], links[n])
            for s in range(len(shapes)):
                contacts.place_shape(world.capsules[s], links[world.owners[s]], shapes[s])
            if substep == substeps:
                break

            count = _find_contacts(world, group, substep == 0)
            for _ in range(_ROUNDS):
                _accelerate(world, group, substep, count)
            for k in range(count):
                s = touching[k]
                contacts.read_force(world.contacts[k], links[world.owners[s]], shapes[s])
            for s in range(len(shapes)):
                contacts.tally(shapes[s])
            dynamics.move_base(base, links[0])
            for n in range(1, _LINKS):
                dynamics.move_joint(joints[n - 1], links[n])


@register_jitable
def _find_contacts(world: _World, group: int, begins_step: bool) -> int:
    """Fill the first of `contacts` and `touching`, and return how many."""
    base, count = world.bases[group], 0
    for s in range(len(world.owners)):
        shape, is_sphere, nearby = world.shapes[group, s], world.is_sphere[s], world.nearby[s]
        if begins_step:
            contacts.clear_tally(shape)
            _find_nearest(base, shape, is_sphere, world.boxes[group], nearby, world.contacts[count])
        for k in range(_NEAREST):
            box, contact = nearby[k], world.contacts[count]
            if contacts.is_in_reach(box) and _meets(base, shape, is_sphere, box, contact):
                contacts.aim(world.capsules[s], contact, world.links[world.owners[s]])
                world.touching[count] = s
                count += 1
    return count


@register_jitable
def _accelerate(world: _World, group: int, substep: int, count: int) -> None:
    """One step of Newton's method on the first `count` contacts."""
    base, bodies, joints, links = world.bases[group], world.bodies[group], world.joints[group], world.links
    for n in range(_LINKS):
        dynamics.weigh(base, bodies[n], links[n])
    for k in range(count):
        contacts.press(base, world.contacts[k], links[world.owners[world.touching[k]]])
    for n in range(_LINKS - 1, 0, -1):
        drive, parent = world.drives[group, substep, n - 1], links[PARENTS[n]]
        dynamics.articulate(base, world.motor[0], drive, bodies[n], joints[n - 1], links[n], parent)
    dynamics.accelerate_base(base, bodies[0], links[0])
    for n in range(1, _LINKS):
        dynamics.accelerate_joint(links[PARENTS[n]], links[n])
    for k in range(count):
        contacts.reconsider(world.contacts[k], links[world.owners[world.touching[k]]])


@register_jitable
def _find_nearest(base: Any, shape: Any, is_sphere: bool, boxes: Any, nearby: Any, contact: Any) -> None:
    contacts.forget(nearby[0])
    contacts.forget(nearby[1])
    for b in range(len(boxes)):
        if contacts.may_reach(base, shape, boxes[b]):
            _meets(base, shape, is_sphere, boxes[b], contact)
            contacts.rank(boxes[b], contact, nearby[0], nearby[1])


@register_jitable
def _meets(base: Any, shape: Any, is_sphere: bool, box: Any, contact: Any) -> bool:
    if is_sphere:
        return contacts.sphere_meets(base, shape, box, contact)
    return contacts.capsule_meets(base, shape, box, contact)
