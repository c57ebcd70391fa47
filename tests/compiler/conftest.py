import pytest

from rushlight import _core


@pytest.fixture
def any_size():
    """Fuses small tensors too."""
    before = _core.fewest_deferred(1)
    yield
    _core.fewest_deferred(before)
