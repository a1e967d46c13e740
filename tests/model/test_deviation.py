import numpy as np

from neural_scene import SceneModel, Settings

FLOOR = np.mgrid[-1.5:1.5:0.04, -1.5:1.5:0.04, -0.5:0].reshape(3, -1).T


def deviations(heights, stride):
    """The scan's median after each of the clouds, whose poses are wrong by `heights`."""
    model, pose, found = SceneModel(Settings(align=False)), np.eye(4), []
    for height, step in zip(heights, stride, strict=True):
        pose[0, 3], pose[2, 3] = pose[0, 3] + step, height
        scene = model.update(FLOOR, pose, origins=(0.3, 0, 0))
        found.append(np.median(np.sqrt(scene.height_scan_variance(preset="isaac_lab"))))
    return found


def test_errors_seen_on_the_way_are_not_forgotten_while_standing():
    found = deviations([*[0.02, -0.02] * 10, *[-0.02] * 20], [0.1] * 20 + [0] * 20)
    assert found[19] > 0.015
    assert found[-1] > 0.7 * found[19]


def test_errors_that_begin_while_standing_widen_the_deviation():
    found = deviations([*[0] * 20, *[0.02, -0.02] * 10], [0.1] * 20 + [0] * 20)
    assert found[19] < 0.01 < 0.015 < found[-1]
