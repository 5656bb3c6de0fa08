import pytest

from tests.run.configuration import Configuration


@pytest.fixture
def new_configuration(world, tmp_path):
    """`new_configuration(text)` is an initialised folder whose state is in the world's bucket."""
    return lambda text, program="terraform", **backend: Configuration(world, tmp_path, text, program, backend)


@pytest.fixture(params=["terraform", "tofu"])
def program(request):
    return request.param
