"""Depth rendered by MuJoCo goes through SceneModel to the height scan that an mjlab policy reads.

    pip install ".[mujoco]"
    python examples/mujoco_scan.py      # without a display, set MUJOCO_GL=egl or MUJOCO_GL=osmesa

The base is carried over the terrain; in your simulation, call `mujoco.mj_step` in place of `carry`.
"""

from collections.abc import Iterator

import numpy as np

from neural_scene import SceneModel

try:
    import mujoco
except ModuleNotFoundError:
    raise SystemExit('This example needs MuJoCo; in a checkout, run: pip install ".[mujoco]"') from None

WORLD = """
<mujoco>
  <visual><map znear="0.01"/><quality offsamples="0"/></visual>
  <worldbody>
    <geom type="plane" size="10 10 1"/>
    <geom type="box" size="1.4 0.9 0.05" pos="2.6 0 0.05" euler="0 0 10"/>
    <geom type="box" size="1.0 0.9 0.10" pos="2.6 0 0.10" euler="0 0 10"/>
    <geom type="box" size="0.6 0.9 0.15" pos="2.6 0 0.15" euler="0 0 10"/>
    <geom type="box" size="0.25 0.2 0.1" pos="0.6 -0.5 0.1"/>
    <body name="base" mocap="true">
      <geom type="box" size="0.25 0.1 0.05" group="1"/>
      <camera name="front" pos="0.27 0 0.05" xyaxes="0 -1 0 0.7 0 0.7" fovy="75"/>
      <camera name="rear" pos="-0.27 0 0.05" xyaxes="0 1 0 -0.7 0 0.7" fovy="75"/>
    </body>
  </worldbody>
</mujoco>
"""
HEIGHT, WIDTH, MAX_DEPTH = 90, 120, 5.0
TERRAIN_ONLY = np.array([1, 0, 0, 0, 0, 0], np.uint8)  # geom groups


def carry(world: mujoco.MjModel, data: mujoco.MjData, time: float) -> None:
    x = -0.6 + 0.7 * time
    data.mocap_pos[0] = x, 0.15 * np.sin(time), 0.5 + np.interp(x, [1.0, 2.2], [0, 0.3])
    mujoco.mju_euler2Quat(data.mocap_quat[0], [0.05 * np.sin(3 * time), -0.1, 0.3 * np.cos(time)], "XYZ")
    mujoco.mj_forward(world, data)


def base_pose(data: mujoco.MjData) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = data.body("base").xmat.reshape(3, 3), data.body("base").xpos
    return pose


def measure(renderer: mujoco.Renderer, data: mujoco.MjData, camera: int) -> tuple[np.ndarray, np.ndarray]:
    """One camera's points, and its position for each of them: both (N, 3) in the base frame."""
    renderer.update_scene(data, camera)
    depth = renderer.render()
    rows, columns = np.nonzero(depth < MAX_DEPTH)
    focal = HEIGHT / 2 / np.tan(np.radians(renderer.model.cam_fovy[camera]) / 2)
    # A MuJoCo camera looks along -z, with y up.
    rays = np.column_stack([columns + 0.5 - WIDTH / 2, HEIGHT / 2 - rows - 0.5, np.full(len(rows), -focal)])
    offsets = (rays * depth[rows, columns, None] / focal) @ data.cam_xmat[camera].reshape(3, 3).T
    pose = base_pose(data)
    origin = (data.cam_xpos[camera] - pose[:3, 3]) @ pose[:3, :3]
    return origin + offsets @ pose[:3, :3], np.tile(origin, (len(rows), 1))


def true_scan(world: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """mjlab's observation, from MuJoCo's own rays."""
    pose = base_pose(data)
    forward = np.append(pose[:2, 0], 0) / np.linalg.norm(pose[:2, 0])
    left, down, hit = np.cross([0, 0, 1], forward), np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    starts = [pose[:3, 3] + x / 10 * forward + y / 10 * left for y in range(-5, 6) for x in range(-8, 9)]
    return (
        np.array([mujoco.mj_ray(world, data, start, down, TERRAIN_ONLY, True, -1, hit) for start in starts])
        / 5
    )


def walk(steps: int = 45) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Our scan and the true one, at 10 Hz."""
    world = mujoco.MjModel.from_xml_string(WORLD)
    data, model = mujoco.MjData(world), SceneModel()
    with mujoco.Renderer(world, HEIGHT, WIDTH) as renderer:
        renderer.enable_depth_rendering()
        for step in range(steps):
            carry(world, data, step / 10)
            points, origins = np.concatenate([measure(renderer, data, each) for each in range(world.ncam)], 1)
            scene = model.update(points, base_pose(data), origins)
            yield scene.height_scan(preset="mjlab"), true_scan(world, data)


if __name__ == "__main__":
    errors = np.array([5 * np.abs(ours - true) for ours, true in walk()])
    print(
        f"{len(errors)} scans against MuJoCo's rays: median error {100 * np.median(errors):.2f} cm, ", end=""
    )
    print(f"{np.mean(errors < 0.05):.1%} within 5 cm")
