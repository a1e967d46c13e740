import re

import numpy as np
import pytest

from data_gen.generate import generate
from data_gen.settings import DatasetSettings
from data_gen.terrain.course import Course
from tests.examples.pages import run_python, text_of


def test_the_controller_page_runs_and_its_table_is_true():
    names = run_python("controllers.md")
    table = re.findall(r"^\| `(\w+)`.*?(\d+)×(\d+).* ([\d.]+) \|$", text_of("controllers.md"), re.M)
    assert len(table) == 4
    for preset, nx, ny, value in table:
        scan = names["scene"].height_scan(preset=preset)
        assert len(scan) == int(nx) * int(ny) and scan.mean() == pytest.approx(float(value), rel=0.1)


def test_the_runs_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_python("runs.md")
    assert capsys.readouterr().out.startswith("3 0.2 ")


def test_the_api_page_runs():
    assert run_python("api.md")["scene"].stamp == 12.5


def test_the_datasets_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate("datasets/mix", DatasetSettings(trajectories=1, steps=2, families=("flat",)), progress=False)
    names = run_python("datasets.md", np=np, Course=Course)
    assert names["seen"].frame == 1 and names["solids"].shape[1:] == (3, 3)
