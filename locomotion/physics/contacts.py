"""Capsules against boxes: one point each, with MuJoCo's soft contact and elliptic cone of friction."""

from typing import Any

import numpy as np

from locomotion.physics.dynamics import DAMPING, cross, force_at, motion_at, resistance, symmetric
from locomotion.physics.lanes import lanewise, layout, maximum, minimum, where
from locomotion.physics.mjcf import GRIP

_REACH = 0.12  # m: no shape moves farther in a control step
_BISECTIONS = 9

CAPSULE = layout(start=3, end=3, radius=(), mass=())
BOX = layout(centre=3, half=3, rotation=(3, 3), distance=())
# A capsule about the base's position, with the forces that it has met during the control step.
SHAPE = layout(start=3, end=3, radius=(), force=3, total=3, peak=())
# `miss` is by how much the point's acceleration missed what was `wanted`, and `way` where it slid, if it did.
CONTACT = layout(centre=3, normal=3, distance=(), point=3, wanted=3, mass=(), miss=3, way=3, inertia=(3, 3))


def _outward(point: np.ndarray, half: np.ndarray) -> tuple[np.ndarray, Any]:
    """In a box's frame: the way out to a point, not of unit length, and its depth if inside, or else 0."""
    beyond = abs(point) - half
    depth = minimum(maximum(maximum(beyond[0], beyond[1]), beyond[2]), 0)
    sizes = [maximum(distance - depth + 1e-6, 0) for distance in beyond]
    return np.array([where(x < 0, -size, size) for x, size in zip(point, sizes, strict=True)]), depth


def _measure(point: np.ndarray, box: Any, shape: Any, contact: Any) -> Any:
    outward, depth = _outward(point, box.half)
    length = (outward @ outward).sqrt()
    contact.normal = box.rotation @ (outward * (1 / length))
    contact.distance = length + depth - shape.radius
    return contact.distance < 0


@lanewise
def place_shape(capsule: Any, link: Any, shape: Any) -> None:
    shape.start = link.origin + link.rotation @ capsule.start
    shape.end = link.origin + link.rotation @ capsule.end
    shape.radius, shape.force = capsule.radius, 0


@lanewise
def sphere_meets(base: Any, shape: Any, box: Any, contact: Any) -> Any:
    contact.centre = shape.start
    return _measure((base.position - box.centre + shape.start) @ box.rotation, box, shape, contact)


@lanewise
def capsule_meets(base: Any, shape: Any, box: Any, contact: Any) -> Any:
    """The signed distance to a box is convex along the capsule, so bisect for where it stops falling."""
    axis = shape.end - shape.start
    start, along = (base.position - box.centre + shape.start) @ box.rotation, axis @ box.rotation
    share: Any = 0.5
    for n in range(_BISECTIONS):
        rising = _outward(start + along * share, box.half)[0] @ along > 0
        share = share + where(rising, -(0.5 ** (n + 2)), 0.5 ** (n + 2))
    contact.centre = shape.start + axis * share
    return _measure(start + along * share, box, shape, contact)


@lanewise
def may_reach(base: Any, shape: Any, box: Any) -> Any:
    """Whether the capsule's bounds, along the box's axes, come within reach of the box."""
    middle = (base.position - box.centre + (shape.start + shape.end) * 0.5) @ box.rotation
    apart = abs(middle) - abs((shape.end - shape.start) @ box.rotation) * 0.5 - box.half
    return maximum(maximum(apart[0], apart[1]), apart[2]) < shape.radius + _REACH


@lanewise
def forget(nearby: Any) -> None:
    nearby.distance = 1e6


@lanewise
def is_in_reach(nearby: Any) -> Any:
    return nearby.distance < _REACH


@lanewise
def rank(box: Any, contact: Any, nearest: Any, second: Any) -> None:
    """Keep the two nearest boxes."""
    is_nearest, is_second = contact.distance < nearest.distance, contact.distance < second.distance
    for name in ("centre", "half", "rotation", "distance"):
        new, best = getattr(contact if name == "distance" else box, name), getattr(nearest, name)
        setattr(second, name, where(is_nearest, best, where(is_second, new, getattr(second, name))))
        setattr(nearest, name, where(is_nearest, new, best))


@lanewise
def aim(capsule: Any, contact: Any, link: Any) -> None:
    """What acceleration a contact wants of its point, and with what mass it insists. It begins as stuck."""
    normal, depth = contact.normal, maximum(-contact.distance, 0)
    out, firmness = resistance(depth)
    contact.point = point = contact.centre - normal * (capsule.radius - depth * 0.5)
    wanted = normal * out - motion_at(point, link.v) * DAMPING
    contact.wanted = wanted + motion_at(point, link.drift)
    contact.mass = capsule.mass * firmness
    contact.miss = -normal


@lanewise
def press(base: Any, contact: Any, link: Any) -> None:
    """The force is `-inertia @ miss`, with the inertia of the last miss: stuck, sliding or lifting off."""
    normal, point, friction = contact.normal, contact.point, base.friction
    rise = normal @ contact.miss
    slip = contact.miss - normal * rise
    size = (slip @ slip + 1e-12).sqrt()
    way = slip * (1 / size)
    lean, side = normal - way * friction, cross(normal, way)
    load = friction * size - rise
    sliding = (np.outer(lean, lean) + np.outer(side * (load * friction / size), side)) * (
        1 / (1 + friction * friction / GRIP)
    )
    stuck = np.eye(3) * GRIP + np.outer(normal * (1 - GRIP), normal)
    is_stuck = size * GRIP + friction * rise < 0
    contact.inertia = lower = symmetric(
        where(np.array(is_stuck), stuck, sliding) * where(load > 0, contact.mass, 0)
    )
    contact.way = way * where(is_stuck, 0, 1)
    corner = np.array([cross(point, column) for column in lower]).T
    upper = np.array([cross(point, row) for row in corner])
    link.IA = symmetric(link.IA + np.block([[upper, corner], [corner.T, lower]]))
    link.pA = link.pA - force_at(point, lower @ contact.wanted)


@lanewise
def reconsider(contact: Any, link: Any) -> None:
    """A slide that has turned round has passed through rest."""
    miss, normal = motion_at(contact.point, link.a) - contact.wanted, contact.normal
    contact.miss = where(np.array(miss @ contact.way < 0), normal * (normal @ miss), miss)


@lanewise
def read_force(contact: Any, link: Any, shape: Any) -> None:
    shape.force = shape.force + contact.inertia @ (contact.wanted - motion_at(contact.point, link.a))


@lanewise
def clear_tally(shape: Any) -> None:
    shape.total, shape.peak = 0, 0


@lanewise
def tally(shape: Any) -> None:
    shape.total = shape.total + shape.force
    shape.peak = maximum(shape.peak, (shape.force @ shape.force).sqrt())
