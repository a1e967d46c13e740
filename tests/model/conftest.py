import pytest

from neural_scene import SceneModel


@pytest.fixture(scope="package")
def warm_model():
    return SceneModel()


@pytest.fixture
def model(warm_model):
    warm_model.reset()
    return warm_model
