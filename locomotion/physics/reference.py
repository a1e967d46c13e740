"""The reference simulator, MuJoCo. Every published figure comes from it."""

import mujoco
import numpy as np
from mujoco.batch import Batch
from scipy.spatial.transform import Rotation

from locomotion.courses.boxes import MAX_BOXES
from locomotion.physics.interface import GRAVITY, SUBSTEPS, Loads, Start, State, motor_torque
from locomotion.physics.mjcf import mjcf
from locomotion.robots import Robot


class MuJoCo:
    """A `Simulator`."""

    def __init__(self, robot: Robot, count: int, gravity: float = GRAVITY, threads: int = 1) -> None:
        model = mujoco.MjModel.from_xml_string(mjcf(robot, boxes=MAX_BOXES, gravity=gravity))
        self.robot, self._batch = robot, Batch(model, count, threads)
        self._base = model.body("base").id
        self._boxes = [model.geom(f"box{n}").id for n in range(MAX_BOXES)]
        self._shapes = np.array([model.geom(f"shape{n}").id for n in range(len(robot.shapes))])
        self._feet = self._shapes[robot.shapes_of("foot")]
        self._strength = np.ones((count, 1))
        self.moving = np.arange(count)  # The others cost no time, and stay as they are.
        self._sensors, self._places = self._batch.bind("sensordata"), self._batch.bind("geom_xpos")

    def reset(self, robots: np.ndarray, start: Start) -> None:
        batch, boxes, half = self._batch, np.ix_(robots, self._boxes), start.boxes["half"]
        batch.expand("geom_size")[boxes] = half
        batch.expand("geom_rbound")[boxes] = np.linalg.norm(half, axis=-1)
        batch.expand("geom_aabb")[boxes] = np.concatenate([np.zeros_like(half), half], axis=-1)
        batch.expand("geom_friction")[robots[:, None], self._shapes, 0] = start.friction[:, None]
        batch.expand("body_mass")[robots, self._base] = self.robot.base.mass + start.payload
        batch.set_const(robots)
        batch.reset(robots, stage=mujoco.mjtStage.mjSTAGE_NONE)
        xyzw = Rotation.from_matrix(start.boxes["rotation"].reshape(-1, 3, 3)).as_quat()
        batch.mocap_pos[robots] = start.boxes["centre"]
        batch.mocap_quat[robots] = np.roll(xyzw, 1, axis=1).reshape(len(robots), -1, 4)
        own_spin = _rotation(start.wxyz).inv().apply(start.spin)
        batch.qpos[robots] = np.hstack([start.position, start.wxyz, start.angles])
        batch.qvel[robots] = np.hstack([start.velocity, own_spin, start.speeds])
        self._strength[robots, 0] = start.strength
        batch.forward(robots, stage=mujoco.mjtStage.mjSTAGE_POS)

    def step(self, targets: np.ndarray, disturbance: np.ndarray, wrench: np.ndarray) -> Loads:
        batch, torques, forces = self._batch, [], []
        batch.xfrc_applied[:, self._base] = wrench
        for substep in range(SUBSTEPS):
            error = targets[:, substep] - batch.qpos[:, 7:]
            torques.append(motor_torque(self.robot.motor, self._strength, error, batch.qvel[:, 6:]))
            batch.qfrc_applied[:, 6:] = torques[-1] + disturbance[:, substep]
            batch.step(self.moving)
            forces.append(self._sensors.reshape(len(targets), -1, 3).astype(np.float32))
        return Loads(
            torques=np.stack(torques, axis=1, dtype=np.float32),
            forces=np.mean(forces, axis=0),
            peaks=np.linalg.norm(forces, axis=-1).max(axis=0),
        )

    def state(self) -> State:
        """The feet are as MuJoCo leaves them, one substep behind."""
        qpos, qvel = self._batch.qpos.astype(np.float32), self._batch.qvel.astype(np.float32)
        rotation = _rotation(qpos[:, 3:7]).as_matrix().astype(np.float32)
        return State(
            position=qpos[:, :3],
            rotation=rotation,
            velocity=qvel[:, :3],
            spin=np.einsum("nij,nj->ni", rotation, qvel[:, 3:6]),
            angles=qpos[:, 7:],
            speeds=qvel[:, 6:],
            feet=self._places[:, self._feet].astype(np.float32),
        )


def apparent_masses(robot: Robot) -> tuple[np.ndarray, np.ndarray]:
    """(links,) that a push on each link meets, and a torque in its joint. They scale contacts and stops."""
    model = mujoco.MjModel.from_xml_string(mjcf(robot))
    return 1 / model.body_invweight0[1:, 0], 1 / model.dof_invweight0[5:]


def _rotation(wxyz: np.ndarray) -> Rotation:
    return Rotation.from_quat(np.roll(wxyz, -1, axis=1))
