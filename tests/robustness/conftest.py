import pytest

from neural_scene import SceneModel


@pytest.fixture(scope="package")
def warm_models():
    return SceneModel(), SceneModel()


@pytest.fixture
def twins(warm_models):
    """Two fresh models, so that one can show what the other should have done."""
    for model in warm_models:
        model.reset()
    return warm_models


@pytest.fixture
def model(twins):
    return twins[0]
