import ctypes.util
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "mujoco_scan.py"


def test_the_scan_from_rendered_depth_matches_mujocos_rays():
    if not importlib.util.find_spec("mujoco"):
        pytest.skip('needs MuJoCo: pip install ".[mujoco]"')
    if not ctypes.util.find_library("OSMesa"):
        pytest.skip("needs OpenGL without a display: apt install libosmesa6")
    environment = os.environ | {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "osmesa"}
    result = subprocess.run([sys.executable, EXAMPLE], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    scans, median_cm, percent = re.search(r"(\d+) scans.* ([\d.]+) cm, ([\d.]+)%", result.stdout).groups()
    assert int(scans) == 45 and float(median_cm) < 1 and float(percent) > 93


def test_without_mujoco_it_names_the_command():
    code = "import runpy, sys; sys.modules['mujoco'] = None; runpy.run_path(sys.argv[1])"
    result = subprocess.run([sys.executable, "-c", code, EXAMPLE], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.endswith('pip install ".[mujoco]"\n')
