import pytest

import rushlight
from rushlight import _core

rushlight.manual_seed(0)  # for the tables that are built at import


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run whole checks, not seeded slices")
    parser.addoption("--hub", action="store_true", help="run tests that download pretrained models")
    parser.addoption(
        "--libraries", metavar="PYTHON", help="run tests/libraries on this interpreter"
    )
    parser.addoption("--gpu", action="store_true", help="run tests/cuda on a GPU, not a simulator")


@pytest.fixture
def full(request):
    return request.config.getoption("--full")


@pytest.fixture(params=[True, False], ids=["shortcuts", "general"])
def both_paths(request):
    """Runs a test with the call path's shortcuts on, and again with them off."""
    before = _core.shortcuts_enabled(request.param)
    yield
    _core.shortcuts_enabled(before)


@pytest.fixture(autouse=True)
def seeded():
    rushlight.manual_seed(0)
