import pytest

from tests.export.walks import UTM, write_run


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"), odom_frame="vision", base_frame="body")


@pytest.fixture(scope="session")
def utm_folder(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("utm"), shift=UTM)
