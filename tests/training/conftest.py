import pytest

from data_gen.generate import generate
from data_gen.settings import DatasetSettings


@pytest.fixture(scope="package")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "set"
    settings = DatasetSettings(
        trajectories=6, steps=12, families=("stairs", "boxes", "flat"), max_points=2000
    )
    generate(folder, settings, progress=False)
    return folder


@pytest.fixture
def quick(dataset, tmp_path):
    """Options that shrink any shipped config to seconds."""
    return [
        *("--output", str(tmp_path / "runs"), "--data.folder", str(dataset), "--data.workers", "0"),
        *("--data.batch_size", "2", "--data.streams", "2", "--validation_trajectories", "0"),
        *("--trainer.max_steps", "2", "--trainer.log_every_n_steps", "1"),
    ]
