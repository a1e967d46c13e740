"""The map is right again within ten updates, with no `reset()`."""

import numpy as np
import pytest

from eval.boxworld import RIGS, Rig, Sensor, Walker, patch, stairs_down
from eval.registration_courses import shift_odometry

HEAD_LIDAR = Rig(0.79, (Sensor((0, 0, 0.47), 20, rays=3000, dome=True),))


def relocalise(walker):
    shift_odometry(walker, (0.6, -0.35, 0.05), 0.3)


def restart_from_zero(walker):
    walker.to_odometry = np.linalg.inv(walker.pose()) @ walker.to_odometry


def carry(walker):
    walker.x, walker.z = walker.x + 1.5, walker.z + walker.boxes[-1][5]
    shift_odometry(walker, (-1.5, 0, -walker.boxes[-1][5]))


@pytest.mark.parametrize(("seed", "rig"), list(enumerate(RIGS)))
@pytest.mark.parametrize("accident", [relocalise, restart_from_zero, carry])
def test_after_a_loss_of_track_the_scan_is_as_right_as_a_new_models(request, twins, rig, seed, accident):
    """Neither can know ground that the sensors have not seen since."""
    walker = Walker(twins[0], RIGS[rig], seed, x=0.3)
    height = walker.size(0.12, 0.2)
    walker.boxes.append((1.6, -3, 0, 9, 3, height))
    walker.walk_to(1.0)
    accident(walker)
    flags = []
    for _ in range(10):
        points, origins = walker.measure()
        flags.append(walker.feed(points, origins).health.tracking)
        new = twins[1].update(points, walker.pose(), origins)
    xy = walker.scan()
    xy = xy[np.abs(xy[:, 0] - 1.6) > 0.05]
    truth = height * (xy[:, 0] > 1.6) + walker.to_odometry[2, 3]
    ours, theirs = (np.abs(each.heights_at(walker.in_odometry(xy)) - truth) for each in (walker.scene, new))
    assert (ours < 0.04)[new.observed_at(walker.in_odometry(xy))].mean() > 0.95
    if (accident, rig) == (relocalise, "one camera"):
        assert not all(flags) and flags[-1]
        request.applymarker(pytest.mark.xfail(strict=True, reason="both guess wrongly before the riser"))
    assert ours.mean() < theirs.mean() + 0.01
    if (accident, rig) == (carry, "chin LiDAR"):
        request.applymarker(
            pytest.mark.xfail(strict=True, reason="only a low face vanishes, as a door's would")
        )
    assert not all(flags) and flags[-1]


@pytest.mark.parametrize(
    ("seed", "rig"), list(enumerate([RIGS["six cameras"], RIGS["one camera"], HEAD_LIDAR]))
)
@pytest.mark.parametrize("closed_for", [0, 6])
def test_stairs_down_replace_the_floor_that_was_there(model, rig, seed, closed_for):
    walker = Walker(model, rig, seed + closed_for)
    edge, tread, rise = walker.size(0.55, 0.62), walker.size(0.28, 0.34), walker.size(0.1, 0.15)
    walker.stand(8)
    walker.boxes.append((edge, -3, 0, edge + 0.05, 3, 2.5))
    walker.stand(closed_for)
    walker.boxes = stairs_down(edge, tread, rise)
    walker.stand(10)
    for n in (1, 2, 3):
        far_half = patch((edge + (n - 0.4) * tread, edge + (n - 0.15) * tread), (-0.4, 0.4))
        assert np.percentile(np.abs(walker.heights(far_half) + n * rise), 90) < 0.04, n


@pytest.mark.parametrize(("seed", "rig"), list(enumerate(RIGS)))
def test_frames_that_do_not_fit_leave_no_trace_in_a_map_that_is_kept(model, rig, seed):
    """For two frames the ground is seen too high, as if the robot had fallen and its odometry not."""
    walker = Walker(model, RIGS[rig], seed)
    seen = walker.scan()[walker.stand(6).observed_at(walker.in_odometry(walker.scan()))]
    for offset in (0.2, 0.2, 0):
        points, origins = walker.measure()
        health = walker.feed(np.add(points, (0, 0, offset)), origins).health
        assert health.tracking == (offset == 0) and health.updates_since_points == 0
        assert np.abs(walker.heights(seen)).max() < 0.03
