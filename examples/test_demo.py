"""A pass and a caught fault, on generated data. Run with: pytest --biasgate examples"""

import pytest

from pytest_biasgate.demo import generate


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    generate(folder)
    return folder


@pytest.fixture
def biasgate_dataset(request, demo):
    """With data on disk you would write @pytest.mark.biasgate("data/parts") and need no fixture."""
    return demo / request.param


@pytest.mark.parametrize("biasgate_dataset", ["fair"], indirect=True)
def test_parts_shot_with_one_camera_pass(biasgate):
    biasgate.check()


@pytest.mark.parametrize("biasgate_dataset", ["two-cameras"], indirect=True)
def test_a_class_from_another_camera_is_caught(biasgate):
    # In your project this failure would stop the build. Here it is what we want to see.
    with pytest.raises(pytest.fail.Exception, match=r"biased.*nut has added noise"):
        biasgate.check()
