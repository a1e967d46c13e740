from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and yardstick sequences beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the ../shared folder")
    return folder
