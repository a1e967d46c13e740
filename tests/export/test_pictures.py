import shutil
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from neural_scene.export import RunWriter
from neural_scene.export.rendering import Camera, Cubes, render
from neural_scene.export.summary import draw_summary
from tests.export.walks import measurements_at, scene_at

RED, BLUE = np.array([1.0, 0, 0]), np.array([0, 0, 1.0])
REPORT = {
    "bag": "walk $1_$.bag",
    "warnings": ["/front is mounted 3° off"],
    "timings": {"update_ms": {"median": 21.2, "p99": 33.0}},
    "drift_m": [0.01, -0.001, -0.12],
    "trust": {
        "/front": {"observed": {"median_cm": 0.84, "within_5cm": 0.97, "points": 9}, "inferred": None},
        "/rear": {"observed": None, "inferred": {"median_cm": None, "within_5cm": None, "points": 0}},
    },
}


def test_left_is_drawn_left_and_the_nearer_cube_hides_the_farther():
    camera = Camera.framing(np.array([[0, -1.0, -1], [0, 1, 1]]), (100, 100), heading=0, pitch=0)
    near, far = Cubes(np.array([[0, 0.5, 0.6]]), RED, 0.2), Cubes(np.array([[1, 0.5, 0.7]]), BLUE, 0.4)
    for cubes in ([near, far], [far, near]):
        picture = render(cubes, camera)
        assert picture[28, 28].argmax() == 0 and picture[28, 21].argmax() == 2
        assert (picture[:, 50:] == 255).all() and (picture[50:] == 255).all()


def draw(folder, report):
    with Image.open(draw_summary(folder, report)) as picture:
        return np.asarray(picture.convert("RGB")).astype(int)


def test_the_summary_states_the_report_whatever_matplotlibs_settings(run_folder, tmp_path, monkeypatch):
    shutil.copy(run_folder / "maps.h5", tmp_path)
    texts, write = [], Figure.text
    monkeypatch.setattr(
        Figure, "text", lambda *words, **style: texts.append(words[3]) or write(*words, **style)
    )
    cameras = {f"/spot/depth/front{side}/image": None for side in ("left", "right")}
    with matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 10}):
        assert draw(tmp_path, REPORT | {"trust": REPORT["trust"] | cameras}).shape == (1200, 1800, 3)
    assert all(any(name in text for text in texts) for name in ("frontleft", "frontright"))
    for words in ("walk $1_$.bag", "0.8 cm, 97%", "no points", "z -12 cm", "21 ms", "12 maps", "3° off"):
        assert any(words in text for text in texts), words


def test_the_picture_is_the_same_at_utm_coordinates(run_folder, utm_folder, tmp_path):
    pictures = []
    for folder in (run_folder, utm_folder):
        shutil.copy(folder / "maps.h5", tmp_path)
        pictures.append(draw(tmp_path, REPORT))
    assert (np.ptp(pictures[0], axis=2) > 40).mean() > 0.15
    assert (np.abs(pictures[0] - pictures[1]).max(axis=2) > 60).mean() < 0.01


def test_a_ceiling_does_not_hide_the_ground(tmp_path):
    pictures = []
    for roofed in (False, True):
        scene = scene_at(0)
        if roofed:
            scene.points = np.concatenate([scene.points, scene.points * (1, 1, 0) + (0, 0, 1.8)])
        with RunWriter(tmp_path, force=True) as writer:
            writer.append(scene, measurements_at(0))
        pictures.append(draw(tmp_path, REPORT))
    np.testing.assert_array_equal(*pictures)


@pytest.mark.filterwarnings("error")
def test_an_empty_map_and_an_unruly_report_are_drawn(tmp_path):
    scene = scene_at(0, stamped=False)
    scene.points = np.empty((0, 3))
    scene.coarse = scene.fine = SimpleNamespace(points=lambda threshold: scene.points)
    with RunWriter(tmp_path) as writer:
        writer.append(scene, scene.points)
    trust = {f"/a/long/name/of/a/depth/camera/{number}": REPORT["trust"]["/front"] for number in range(20)}
    report = {"bag": "楼梯\udcff" * 90, "warnings": ["Something is wrong. " * 20] * 9, "trust": trust}
    picture = draw(tmp_path, report)
    assert (picture[:, -10:] == 255).all() and (picture[-10:] == 255).all()
