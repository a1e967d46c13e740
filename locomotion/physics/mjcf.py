"""A robot's table as MuJoCo's XML."""

from typing import Any
from xml.etree import ElementTree

import numpy as np

from locomotion.physics.interface import GRAVITY, SUBSTEP_SECONDS
from locomotion.robots import AXES, JOINTS, PARENTS, Robot

GRIP = 10.0  # how much firmer a contact is across than along its normal, so that feet hardly creep


def mjcf(robot: Robot, *, boxes: int = 0, gravity: float = GRAVITY) -> str:
    """With `boxes` movable boxes and a force sensor on each shape; or else alone on a floor, with servos."""
    root = ElementTree.Element("mujoco", model=robot.name)
    _add(root, "compiler", angle="radian", inertiafromgeom="false")
    option = _add(
        root, "option", timestep=SUBSTEP_SECONDS, gravity=(0, 0, gravity), cone="elliptic", impratio=GRIP
    )
    world = _add(root, "worldbody")
    _add_robot(world, robot)
    if boxes:
        _add(option, "flag", midphase="disable")  # Its tree would not follow the boxes' sizes.
        for n in range(boxes):
            body = _add(world, "body", name=f"box{n}", mocap="true")
            _add(body, "geom", name=f"box{n}", type="box", size=(1, 1, 1), contype=0, friction=0)
        sensors = _add(root, "sensor")
        for n in range(len(robot.shapes)):
            _add(sensors, "contact", geom2=f"shape{n}", data="force", reduce="netforce")
    else:
        _add(world, "geom", name="floor", type="plane", size=(0, 0, 1), contype=0)
        _add(world, "light", pos=(0, 0, 4), directional="true")
        actuators, motor = _add(root, "actuator"), robot.motor
        servo = {
            "kp": motor.stiffness,
            "kv": motor.damping,
            "forcerange": (-motor.max_torque, motor.max_torque),
        }
        for joint in JOINTS:
            _add(actuators, "position", name=joint, joint=joint, **servo)
        standing = (0, 0, robot.standing_height, 1, 0, 0, 0, *robot.rest)
        _add(_add(root, "keyframe"), "key", name="standing", qpos=standing, ctrl=robot.rest)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode")


def _add_robot(world: ElementTree.Element, robot: Robot) -> None:
    bodies: list[ElementTree.Element] = []
    for n, link in enumerate(robot.links):
        if n == 0:
            body = _add(world, "body", name="base", pos=(0, 0, robot.standing_height))
            _add(body, "freejoint")
        else:
            body = _add(bodies[PARENTS[n]], "body", name=JOINTS[n - 1], pos=link.offset)
            limits = {"range": link.limits, "armature": robot.motor.armature}
            _add(body, "joint", name=JOINTS[n - 1], axis=AXES[n - 1], **limits)
        _add(body, "inertial", mass=link.mass, pos=link.centre, fullinertia=link.inertia)
        bodies.append(body)
    for n, (owner, shape) in enumerate(robot.shapes):
        place = {"type": "capsule", "fromto": shape.start + shape.end} if shape.end else {"pos": shape.start}
        _add(bodies[owner], "geom", name=f"shape{n}", size=shape.radius, conaffinity=0, **place)


def _add(parent: ElementTree.Element, tag: str, **attributes: Any) -> ElementTree.Element:
    texts = {
        name: value if isinstance(value, str) else " ".join(f"{number:.7g}" for number in np.ravel(value))
        for name, value in attributes.items()
    }
    return ElementTree.SubElement(parent, tag, texts)
