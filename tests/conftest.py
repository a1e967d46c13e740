import os
from pathlib import Path

import pytest

# OpenMP's threads spin while they wait for each other, so two are far slower than one on a shared machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and yardstick sequences beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the ../shared folder")
    return folder
