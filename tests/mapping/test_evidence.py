import numpy as np
import pytest

from neural_scene.base.checks import checked_frame
from neural_scene.grids import features
from neural_scene.grids.lattice import COARSE_VOXEL, FINE_VOXEL, GRID, Placement, overlap
from neural_scene.mapping.directions import no_directions, sensors_by_origin
from neural_scene.registration.registrar import RegisteredMapper

SENSOR = (0.0, 0.0, 0.0)


class Probe:
    """Reads the fine input at a point of the odometry frame."""

    def __init__(self, **options):
        self.mapper = RegisteredMapper(**{"align": False, **options})
        self.coarse, self.fine = features.empty_features()

    def add(self, points, base=(0, 0, 0), times=1, origins=SENSOR, sensor_ids=None):
        pose = np.eye(4)
        pose[:3, 3] = base
        points = np.array(points, float).reshape(-1, 3)
        for _ in range(times):
            usable = self.mapper.update(*checked_frame(points, pose, origins, sensor_ids))
        self.mapper.fill_features(self.coarse, self.fine)
        return usable

    def at(self, point):
        return self.fine[tuple(((point - self.mapper.placement.fine_corner) // FINE_VOXEL).astype(int))]

    def centroids(self, grid, corner, voxel):
        measured = grid[..., features.MEASURED] > 0
        within = 0.5 + grid[measured][:, features.CENTROID : features.CENTROID + 3] / 2
        return corner + (np.argwhere(measured) + within) * voxel


def test_both_grids_hold_the_centroid_of_a_voxels_points():
    probe = Probe()
    probe.add([(0.50, 0.25, -0.50), (0.51, 0.26, -0.48)])
    placement = probe.mapper.placement
    for grid in (
        (probe.fine, placement.fine_corner, FINE_VOXEL),
        (probe.coarse, placement.coarse_corner, COARSE_VOXEL),
    ):
        np.testing.assert_allclose(probe.centroids(*grid), [(0.505, 0.255, -0.49)], atol=1e-6)


def test_density_does_not_change_the_evidence():
    sparse, dense = Probe(), Probe()
    sparse.add([(0.8, 0.1, -0.5)])
    dense.add([(0.8, 0.1, -0.5)] * 50)
    np.testing.assert_allclose(sparse.fine, dense.fine, atol=1e-5)


def test_invalid_points_and_those_in_a_body_box_are_dropped():
    probe = Probe(body_boxes=((-0.4, -0.2, -0.3, 0.4, 0.2, 0.1),))
    bad = [(np.nan, 0, 1), (np.inf, 0, 1), (0, 0, 0), (0.5, 0, 0), (0.3, 0.1, -0.2)]
    assert not probe.add(bad, origins=(0.5, 0, 0))
    assert probe.add([*bad, (0.7, 0, -0.5)], origins=(0.5, 0, 0))
    assert probe.fine[..., features.MEASURED].sum() == 1


@pytest.mark.parametrize(("height", "survives"), [(0.02, True), (-0.02, False)])
def test_only_rays_below_a_centroid_wear_it_away(height, survives):
    probe, surface = Probe(), np.array([0.5, 0, 0])
    probe.add([surface], times=10)
    probe.add([(1.5, 0, height)], times=5, origins=(0, 0, height))
    assert probe.at(surface)[features.MEASURED] == survives
    assert probe.at(surface)[features.PASSES] > 0


def test_returns_beyond_the_window_still_mark_free_space():
    probe = Probe()
    probe.add([(30.0, 0, 0)])
    assert probe.at(np.array([0.8, 0, 0]))[features.PASSES] > 0
    assert not probe.coarse[..., features.MEASURED].any()


def test_evidence_stays_within_the_window_and_never_wraps_around():
    probe, point = Probe(), np.array([0.5, 0, -0.5])
    probe.add([point])
    probe.add([], base=(3.5, 0, 0))
    probe.add([], times=300)
    assert probe.at(point)[features.MEASURED] == 1
    assert probe.at(point)[features.HIT] == 0
    probe.add([], base=(8, 0, 0))
    assert not probe.coarse[..., features.MEASURED].any()


def test_space_behind_a_surface_that_arrives_is_no_longer_free():
    probe, behind = Probe(), np.array([0.95, 0, 0])
    probe.add([(1.9, 0, 0)], times=12)
    assert probe.at(behind)[features.PASSES] == 1
    probe.add([(0.8, 0, 0)], times=2)
    assert probe.at(behind)[features.PASSES] == 0


def test_a_standing_robot_forgets_a_stray_point_and_keeps_what_it_glimpsed_on_the_way():
    probe, floor = Probe(), (0, 0.5, -0.5)
    glimpsed, stray = np.array([0.5, -0.5, -0.5]), np.array([0.8, 0, 0.3])
    probe.add([np.add(glimpsed, (0.3, 0, 0))], base=(-0.3, 0, 0))
    probe.add([floor], times=3)
    probe.add([stray])
    probe.add([], times=500)
    assert probe.at(stray)[features.MEASURED] == 1
    probe.add([floor], times=500)
    assert probe.at(stray)[features.MEASURED] == 0
    assert probe.at(glimpsed)[features.MEASURED] == 1


def test_a_glimpse_is_neither_new_nor_forgotten_when_its_frame_number_comes_round_again():
    probe, floor, glimpsed = Probe(), (0, 0.5, -0.5), np.array([0.5, -0.5, -0.5])
    probe.add([np.add(glimpsed, (0.3, 0, 0))], base=(-0.3, 0, 0))
    for _ in range(2**8):  # As if only one frame in 256 had points.
        probe.mapper._frame += 2**8 - 1
        probe.add([floor])
        assert probe.at(glimpsed)[[features.MEASURED, features.HIT]].tolist() == [1, 0]


@pytest.mark.parametrize(("laps", "remembered"), [(7, True), (20, False)])
def test_a_pacing_robot_forgets_what_it_never_sees_again_unless_it_stands_on_it(laps, remembered):
    probe, aside, underfoot = Probe(), np.array([0, 0.9, -0.5]), np.array([0.1, 0, -0.5])
    probe.add([aside, underfoot], times=10)
    for _ in range(laps):
        for x in (0.26, 0):
            probe.add([(0, -0.5, -0.5)], base=(x, 0, 0), times=4)
    assert probe.at(aside)[features.MEASURED] == remembered
    assert probe.at(underfoot)[features.MEASURED] == 1


def test_a_rays_depth_is_forgotten_where_it_outlasts_the_surface_beside_it():
    probe, stray = Probe(), np.array([0.8, 0, 0])
    probe.add([stray, 2 * stray])
    assert probe.at(stray)[features.PASS_DEPTH] > 0 == probe.at(stray)[features.PASSES]
    for x in (0.26, 0) * 20:
        probe.add([(0, -0.5, -0.5)], base=(x, 0, 0), times=8)
    assert probe.at(stray)[features.PASS_DEPTH] == 0


@pytest.mark.parametrize(("still_reporting", "silent"), [(0, True), (1, False)])
def test_a_direction_falls_silent_unless_its_whole_sensor_is_absent(still_reporting, silent):
    probe, ahead, aside = Probe(), (1.6, 0, -0.8), (0, 1.0, -0.5)
    probe.add([ahead, aside], times=8, sensor_ids=np.array([0, still_reporting]))
    probe.add([aside], times=3, sensor_ids=still_reporting)
    assert probe.fine[..., features.SILENCE].any() == silent


@pytest.mark.parametrize("frames", [1, 2])
def test_stray_returns_from_where_a_sensor_cannot_see_never_become_silence(frames):
    probe, stray, aside = Probe(), (1.6, 0, -0.8), (0, 1.0, -0.5)
    for _ in range(10):
        probe.add([stray, aside], times=frames)
        probe.add([aside], times=100)
    assert not probe.coarse[..., features.SILENCE].any()


def test_a_direction_stays_silent_along_a_cliff_of_any_length():
    probe, over_the_edge, aside = Probe(), (0, -1.6, -0.8), (0, 1.0, -0.5)
    probe.add([over_the_edge, aside], times=8)
    probe.add([aside], base=(10, 0, 0), times=1200)
    probe.add([aside], base=(20, 0, 0))
    assert probe.fine[..., features.SILENCE].max() == 1


@pytest.mark.parametrize(("laps", "share_of_the_new"), [(0, 16 / (128 + 16)), (8, 16 / (128 / np.e + 16))])
def test_a_new_look_counts_for_more_after_four_metres_of_walking(laps, share_of_the_new):
    probe = Probe()
    probe.add([(0.8, 0, -0.52)], times=10)
    for x in (-0.26, 0) * laps:
        probe.add([], base=(x, 0, 0))
    probe.add([(0.8, 0, -0.48)])
    heights = probe.centroids(probe.fine, probe.mapper.placement.fine_corner, FINE_VOXEL)[:, 2]
    np.testing.assert_allclose(heights, [-0.52 + 0.04 * share_of_the_new], atol=3e-4)


def test_a_cliff_is_not_forgotten_while_the_robot_paces_without_looking():
    probe, ahead, aside = Probe(), (1.6, 0, -0.8), (0, 1.0, -0.5)
    probe.add([ahead, aside], times=8, sensor_ids=0)
    probe.add([aside], times=3, sensor_ids=0)
    silence = probe.coarse[..., features.SILENCE].copy()
    for x in (-0.26, 0) * 25:
        probe.add([aside], base=(x, 0, 0), times=2, sensor_ids=1)
    assert silence[24:].any()
    np.testing.assert_array_equal(probe.coarse[..., features.SILENCE], silence)


def test_any_number_of_origins_maps_to_sixteen_sensors():
    origins = np.random.default_rng(0).uniform(-1, 1, (500, 3)).astype(np.float32)
    positions = no_directions().positions
    sensors = sensors_by_origin(positions, origins)
    assert list(sensors[:16]) == list(range(16))
    assert sensors.max() == 15
    assert list(sensors_by_origin(positions, origins[[3, 1]] + np.float32(0.005))) == [3, 1]


def test_the_fine_grid_is_centred_25_cm_below_the_base():
    base = np.array([500_000.3, -5_000_000.7, 12.4])
    centre = Placement.around(base, np.array([0.1, 0.2, 0.3])).fine_corner + 1
    assert np.abs(centre - (base - (0, 0, 0.25))).max() <= COARSE_VOXEL / 2


def test_overlap_pairs_voxels_that_cover_the_same_space():
    index = np.moveaxis(np.indices((GRID,) * 3), 0, -1)
    new, old = overlap(np.array([3, -2, 0]))
    np.testing.assert_array_equal(index[new] + (3, -2, 0), index[old])
    assert index[new].shape == (29, 30, 32, 3)
    assert index[overlap(np.array([99, 0, 0]))[0]].size == 0
