import errno
import gzip
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neural_scene import InputError, SceneModel
from neural_scene.export import Run, RunWriter
from neural_scene.export.staged_file import StagedFile
from tests.export.walks import START, UTM, height, measurements_at, pose_at, scene_at, write_run

ROOT = Path(__file__).parents[2]


def assert_holds_the_walk(path, at_least, shift=(0, 0, 0)):
    with Run(path) as run:
        assert len(run) >= at_least
        for index, frame in enumerate(run):
            scene = scene_at(index, shift)
            assert frame.stamp == scene.stamp
            np.testing.assert_array_equal(frame.pose, scene.pose)
            np.testing.assert_allclose(frame.points, scene.points, rtol=0, atol=1e-6)
            grid = scene.elevation_map(run.resolution)
            np.testing.assert_allclose(frame.elevation_map.elevation, grid.elevation, rtol=0, atol=1e-4)
            np.testing.assert_array_equal(frame.elevation_map.origin, grid.origin)
        return len(run)


def test_a_run_reads_back_exactly_at_utm_coordinates(utm_folder):
    assert assert_holds_the_walk(utm_folder, 12, UTM) == 12
    with Run(utm_folder) as run:
        measured = run[-1].measurements - UTM
    assert len(measured) == len(measurements_at(11))
    np.testing.assert_allclose(measured[:, 2], height(measured), atol=1e-6)


def test_plain_h5py_finds_the_documented_layout(run_folder):
    with h5py.File(run_folder / "maps.h5") as file:
        assert (file.attrs["resolution"], file.attrs["format_version"]) == (0.04, 1)
        assert (file.attrs["odom_frame"], file.attrs["base_frame"]) == ("vision", "body")
        assert file["stamp"][3] == START + 0.3
        assert (file["pose"].shape, file["origin"].shape) == ((12, 4, 4), (12, 2))
        assert {file[name].shape for name in ("elevation", "variance", "observed", "ceiling")} == {
            (12, 90, 90)
        }
        cell = file["origin"][3] + 0.04 * np.array([80, 5])
        assert file["elevation"][3, 80, 5] == pytest.approx(height(cell))
        start, end = file["points/end"][2:4]
        points = file["points/offsets"][start:end] + file["pose"][3, :3, 3]
    np.testing.assert_allclose(points, scene_at(3).points, atol=1e-6)


def test_the_models_scenes_are_stored(tmp_path):
    scene = SceneModel().update(measurements_at(0), pose_at(0))
    with RunWriter(tmp_path, resolution=0.1) as writer:
        writer.append(scene, measurements_at(0))
    with Run(tmp_path) as run:
        frame = run[0]
        assert np.isnan(frame.stamp) and run.times().tolist() == [1]
    np.testing.assert_allclose(frame.points, scene.points, atol=1e-6)
    np.testing.assert_allclose(frame.coarse, scene.coarse.points(scene.occupancy_threshold), atol=1e-6)
    np.testing.assert_allclose(frame.fine, scene.fine.points(scene.occupancy_threshold), atol=1e-6)
    for layer in ("elevation", "variance", "observed", "ceiling"):
        expected = getattr(scene.elevation_map(0.1), layer)
        np.testing.assert_allclose(getattr(frame.elevation_map, layer), expected, rtol=1e-6)


def test_measurements_are_bounded_and_cleaned(tmp_path):
    many = np.random.default_rng(0).uniform(-3, 3, (200_000, 4))
    many[::5], many[1::50], many[2::50] = np.nan, 0, np.inf
    with RunWriter(tmp_path) as writer:
        writer.append(scene_at(0), many)
        writer.append(scene_at(1), np.empty((0, 3)))
    with Run(tmp_path) as run:
        distances = np.linalg.norm(run[0].measurements - run[0].pose[:3, 3], axis=1)
        assert 3000 < len(distances) <= 5000 and 0.01 < distances.min() < distances.max() < 3.5
        assert run[1].measurements.shape == (0, 3)


@pytest.mark.parametrize("name", ["maps.h5", "report.json", "summary.png"])
def test_an_earlier_run_is_replaced_only_by_force_and_by_a_frame(tmp_path, name):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError, match=f"{name} already exists.*--force"):
        RunWriter(tmp_path)
    write_run(tmp_path, frames=0, force=True)
    assert (tmp_path / name).read_text() == "earlier"
    write_run(tmp_path, frames=1, force=True)
    assert [path.name for path in tmp_path.iterdir()] == ["maps.h5"]
    assert_holds_the_walk(tmp_path, 1)


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(InputError, match="notes is a file"):
        RunWriter(tmp_path / "notes" / "run")


def test_ctrl_c_keeps_every_frame(tmp_path):
    with pytest.raises(KeyboardInterrupt), RunWriter(tmp_path) as writer:
        for index in range(11):
            writer.append(scene_at(index), measurements_at(index))
        raise KeyboardInterrupt
    assert assert_holds_the_walk(tmp_path, 11) == 11


def in_a_process(code, folder):
    prelude = "import sys; from tests.export.walks import *; folder = sys.argv[1]\n"
    command = [sys.executable, "-c", prelude + code, str(folder)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_kill_keeps_the_frames_of_five_seconds_before_even_if_no_more_came(tmp_path):
    code = """
import os, signal, time
with RunWriter(folder) as writer:
    for index in range(12):
        writer.append(scene_at(index), measurements_at(index))
    time.sleep(5)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert in_a_process(code, tmp_path).returncode == -signal.SIGKILL
    assert_holds_the_walk(tmp_path, 12)


def test_the_file_is_readable_after_each_single_write(tmp_path, monkeypatch):
    """So it is, wherever a kill falls."""
    store, copies = StagedFile._store, []

    def store_and_copy(self, offset, data):
        store(self, offset, data)
        copies.append(shutil.copy(tmp_path / "maps.h5", tmp_path / f"{len(copies)}.h5"))

    monkeypatch.setattr(StagedFile, "_store", store_and_copy)
    write_run(tmp_path, frames=10, resolution=0.2)
    counts = [assert_holds_the_walk(copy, 1) for copy in copies]
    assert len(counts) > 20 and counts == sorted(counts) and counts[-1] == 10


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
def test_a_full_disk_keeps_the_frames_so_far_and_says_so(tmp_path):
    code = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
try:
    write_run(folder, frames=200)
except OSError as error:
    print(error)
"""
    result = in_a_process(code, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert f"{assert_holds_the_walk(tmp_path, 17)} maps are saved" in result.stdout


def test_a_disk_that_is_full_from_the_start_leaves_no_file_in_the_way(tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(StagedFile, "_store", no_room)
    with pytest.raises(OSError, match=r"maps\.h5: No space left on device\. 0 maps"):
        write_run(tmp_path, frames=40)
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_the_run(tmp_path):
    scene, measurements = scene_at(0), measurements_at(0)
    tracemalloc.start()
    with RunWriter(tmp_path) as writer:
        for _ in range(400):
            writer.append(scene, measurements)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6 < (tmp_path / "maps.h5").stat().st_size / 1.5


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 60), st.binary(min_size=1, max_size=30), st.booleans()), max_size=12)
)
def test_a_staged_file_reads_as_written_and_stores_only_commits(tmp_path_factory, writes):
    path = tmp_path_factory.mktemp("staged") / "file"
    written, committed = bytearray(), b""
    with StagedFile(path) as staged:
        for offset, data, commit in writes:
            written = written.ljust(offset, b"\0")
            written[offset : offset + len(data)] = data
            staged.seek(offset)
            staged.write(data)
            if commit:
                staged.commit()
                committed = bytes(written)
            assert staged.seek(0, os.SEEK_END) == len(written)
            staged.seek(offset // 2)
            assert staged.read(len(written) - offset // 2) == written[offset // 2 :]
    assert path.read_bytes() == committed


@pytest.mark.parametrize("name", ["run_version_1", "run_version_1_without_checksums"])
def test_a_version_1_file_still_opens(tmp_path, name):
    packed = Path(__file__).with_name(f"{name}.h5.gz").read_bytes()
    (tmp_path / "maps.h5").write_bytes(gzip.decompress(packed))
    assert assert_holds_the_walk(tmp_path, 2) == 2


def newer(file):
    file.attrs["format_version"] = 2


def foreign(file):
    del file.attrs["format"]


def without_poses(file):
    del file["pose"]


def with_absurd_points(file):
    file["points/end"][0] = 2**50


def with_a_nan_pose(file):
    file["pose"][0, 1, 3] = np.nan


def with_absurd_length(file):
    file["stamp"].resize((2**40,))


def with_a_raised_floor(file):
    file["elevation"][0] += 0.3


def with_a_moved_point(file):
    file["fine/offsets"][0] += 0.3


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (newer, "format 2.*upgrade"),
        (foreign, "not a run"),
        (without_poses, "damaged"),
        (with_a_nan_pose, "damaged"),
        (with_absurd_points, "damaged"),
        (with_absurd_length, "damaged"),
        (with_a_raised_floor, "checksum of elevation"),
        (with_a_moved_point, "checksum of fine"),
    ],
)
def test_a_changed_file_is_refused_in_one_line(run_folder, tmp_path, change, words):
    shutil.copy(run_folder / "maps.h5", tmp_path)
    with h5py.File(tmp_path / "maps.h5", "r+") as file:
        change(file)
    with pytest.raises(InputError, match=rf"^[^\n]*maps\.h5[^\n]*{words}[^\n]*$"), Run(tmp_path) as run:
        run[0]


def test_an_edited_file_opens_once_its_checksums_are_deleted(run_folder, tmp_path):
    shutil.copy(run_folder / "maps.h5", tmp_path)
    with h5py.File(tmp_path / "maps.h5", "r+") as file:
        file["elevation"][0] = 7
        with_a_nan_pose(file)
        del file["crc32"]
    with Run(tmp_path) as run:
        assert (run.read("elevation", 0) == 7).all()
        with pytest.raises(InputError, match="pose is NaN"):
            run[0]


def everything_in(path):
    with Run(path) as run:
        return [vars(frame) | {"elevation_map": vars(frame.elevation_map)} for frame in run]


def test_a_zeroed_block_is_refused_or_harmless(tmp_path):
    write_run(tmp_path, frames=3, resolution=0.2)
    whole, expected, refused = (tmp_path / "maps.h5").read_bytes(), everything_in(tmp_path), 0
    for start in range(0, len(whole), 4096):
        (tmp_path / "maps.h5").write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        try:
            np.testing.assert_equal(everything_in(tmp_path), expected, err_msg=f"block at {start}")
        except InputError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("kept", [0, 100, 200_000])
def test_a_cut_file_is_refused(run_folder, tmp_path, kept):
    (tmp_path / "maps.h5").write_bytes((run_folder / "maps.h5").read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        Run(tmp_path)


def test_a_folder_without_a_run_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"maps\.h5 does not exist"):
        Run(tmp_path)
