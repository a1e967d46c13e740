"""The articulated-body algorithm (Featherstone, Rigid Body Dynamics Algorithms, table 9.4).

Spatial vectors are (angular, linear), all in world axes about the base's position, so that nothing needs
transforming from link to link.

Contacts and the joints' stops are MuJoCo's: each wants an acceleration, and insists on it like a mass. With
those masses added to the inertias, one pass of the algorithm is a step of Newton's method on them.
"""

from typing import Any

import numpy as np

from locomotion.physics.interface import SUBSTEP_SECONDS as DT
from locomotion.physics.interface import motor_torque
from locomotion.physics.lanes import lanewise, layout, maximum, minimum, where

_SOFTEST, _HARDEST, _WIDTH, _SECONDS = 0.9, 0.95, 0.001, 0.02  # MuJoCo's default solimp and solref
DAMPING = 2 / (_HARDEST * _SECONDS)

BASE = layout(position=3, wxyz=4, rotation=(3, 3), twist=6, wrench=6, gravity=(), friction=(), strength=())
MOTOR = layout(stiffness=(), damping=(), max_torque=(), stall_torque=(), max_speed=(), armature=())
DRIVE = layout(target=(), disturbance=(), torque=())
JOINT = layout(angle=(), speed=())
# What a link is made of, in its own frame.
BODY = layout(mass=(), centre=3, inertia=(3, 3), offset=3, axis=3, low=(), high=(), stop_mass=())
# The algorithm's working values, under the textbook's letters where it has them.
# `drift` is the acceleration that a link would have from the speeds alone.
LINK = layout(
    rotation=(3, 3), origin=3, S=6, v=6, c=6, a=6, IA=(6, 6), pA=6, U=6, D_inverse=(), u=(), qdd=(), drift=6
)


def cross(a: Any, b: Any) -> np.ndarray:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def skew(a: Any) -> np.ndarray:
    return np.array([[0, -a[2], a[1]], [a[2], 0, -a[0]], [-a[1], a[0], 0]])


def symmetric(matrix: np.ndarray) -> np.ndarray:
    """The upper triangle, mirrored. The compiler then drops the work behind the lower one."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix.T, matrix)


def force_at(point: Any, force: Any) -> np.ndarray:
    return np.concatenate([cross(point, force), force])


def motion_at(point: Any, motion: Any) -> np.ndarray:
    return motion[3:] + cross(motion[:3], point)


def resistance(depth: Any) -> tuple[Any, Any]:
    """The acceleration out that a contact or a stop wants at this depth, and a factor on its mass."""
    share = minimum(depth / _WIDTH, 1)
    ramp = where(share < 0.5, 2 * share * share, 1 - 2 * (1 - share) * (1 - share))
    impedance = _SOFTEST + (_HARDEST - _SOFTEST) * ramp
    return impedance * depth / (_HARDEST * _SECONDS) ** 2, where(depth > 0, impedance / (1 - impedance), 0)


def _rotation(w: Any, xyz: Any) -> np.ndarray:
    return 2 * (np.outer(xyz, xyz) + skew(xyz * w)) + np.eye(3) * (2 * w * w - 1)


def _half_cos_sin(angle: Any) -> tuple[Any, Any]:
    """Of half the angle: Taylor's series at an eighth of it, doubled twice. LLVM has no vector sine."""
    x = angle / 8
    xx = x * x
    cos, sin = 1 + xx * (xx * (1 / 24 - xx * (1 / 720)) - 1 / 2), x * (1 + xx * (xx * (1 / 120) - 1 / 6))
    for _ in range(2):
        cos, sin = cos * cos - sin * sin, 2 * sin * cos
    return cos, sin


@lanewise
def place_base(base: Any, link: Any) -> None:
    link.rotation = base.rotation = _rotation(base.wxyz[0], base.wxyz[1:])
    link.origin, link.v = 0, base.twist
    link.drift = np.array([0, 0, 0, *cross(base.twist[3:], base.twist[:3])])


@lanewise
def place_link(body: Any, joint: Any, parent: Any, link: Any) -> None:
    """First pass, outward: poses and velocities."""
    cos, sin = _half_cos_sin(joint.angle)
    turned, axis = parent.rotation, body.axis
    origin = parent.origin + turned @ body.offset
    S = np.concatenate([turned @ axis, cross(origin, turned @ axis)])
    vJ = S * joint.speed
    v = parent.v + vJ
    link.rotation, link.origin, link.S, link.v = turned @ _rotation(cos, axis * sin), origin, S, v
    link.c = np.concatenate([cross(v[:3], vJ[:3]), cross(v[:3], vJ[3:]) + cross(v[3:], vJ[:3])])
    link.drift = parent.drift + link.c
    link.qdd = where(
        joint.angle > body.high, 1e6, -1e6
    )  # The first guess is that a joint presses on its stop.


@lanewise
def weigh(base: Any, body: Any, link: Any) -> None:
    """A link's own inertia, and the force that would keep it from accelerating."""
    rotation, mass, v = link.rotation, body.mass, link.v
    centre = link.origin + rotation @ body.centre
    moment = centre * mass
    about_origin = rotation @ body.inertia @ rotation.T - skew(moment) @ skew(centre)
    inertia = symmetric(np.block([[about_origin, skew(moment)], [skew(moment).T, np.eye(3) * mass]]))
    h = inertia @ v
    gyroscopic = np.concatenate([cross(v[:3], h[:3]) + cross(v[3:], h[3:]), cross(v[:3], h[3:])])
    link.IA, link.pA = inertia, gyroscopic - force_at(centre, np.array([0, 0, mass * base.gravity]))


@lanewise
def articulate(base: Any, motor: Any, drive: Any, body: Any, joint: Any, link: Any, parent: Any) -> None:
    """Second pass, inward: hand the parent what it feels of this link through the joint."""
    angle, speed, IA, pA, S = joint.angle, joint.speed, symmetric(link.IA), link.pA, link.S
    drive.torque = motor_torque(motor, base.strength, drive.target - angle, speed)
    excess = angle - minimum(maximum(angle, body.low), body.high)
    back, firmness = resistance(abs(excess))
    wanted = where(excess > 0, -back, back) - DAMPING * speed
    stop = where((link.qdd - wanted) * excess > 0, body.stop_mass * firmness, 0)
    torque = drive.torque + drive.disturbance + stop * wanted
    U, u = IA @ S, torque - S @ pA
    D_inverse = 1 / (S @ U + motor.armature + stop)
    Ia = symmetric(IA - np.outer(U * D_inverse, U))
    link.U, link.u, link.D_inverse = U, u, D_inverse
    parent.pA = parent.pA + pA + Ia @ link.c + U * (u * D_inverse)
    parent.IA = symmetric(parent.IA + Ia)


@lanewise
def accelerate_base(base: Any, body: Any, link: Any) -> None:
    push = force_at(link.rotation @ body.centre, base.wrench[:3]) + np.array([*base.wrench[3:], 0, 0, 0])
    link.a = _solve(symmetric(link.IA), push - link.pA)


@lanewise
def accelerate_joint(parent: Any, link: Any) -> None:
    """Third pass, outward: accelerations."""
    a = parent.a + link.c
    link.qdd = (link.u - link.U @ a) * link.D_inverse
    link.a = a + link.S * link.qdd


@lanewise
def move_base(base: Any, link: Any) -> None:
    """A semi-implicit Euler step."""
    a, twist, w, xyz = link.a, base.twist, base.wxyz[0], base.wxyz[1:]
    spin, velocity = twist[:3] + a[:3] * DT, twist[3:] + (a[3:] + cross(twist[:3], twist[3:])) * DT
    turn = spin * (DT / 2)
    wxyz = np.array([w - turn @ xyz, *(xyz + turn * w + cross(turn, xyz))])
    base.twist, base.position = np.concatenate([spin, velocity]), base.position + velocity * DT
    base.wxyz = wxyz * (1 / (wxyz @ wxyz).sqrt())


@lanewise
def move_joint(joint: Any, link: Any) -> None:
    joint.speed = joint.speed + link.qdd * DT
    joint.angle = joint.angle + joint.speed * DT


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination. A positive definite matrix needs no pivoting."""
    rows = np.column_stack([matrix, vector])
    for n in range(len(rows)):
        pivot = rows[n] * (1 / rows[n, n])
        rows = rows - np.outer(rows[:, n], pivot)
        rows[n] = pivot
    return rows[:, -1]
