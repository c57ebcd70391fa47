import importlib.util
import os
import sys
import types
import unittest

import pytest

import rushlight
from rushlight.cuda import _devices

# PyTorch's operator samples import this without using it, and a machine with a GPU may lack it.
if importlib.util.find_spec("expecttest") is None:
    sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)


@pytest.fixture(scope="package", autouse=True)
def simulator(request, tmp_path_factory):
    """The module that stands in for the driver; None with --gpu."""
    if request.config.getoption("--gpu"):
        rushlight.cuda.init()
        return None
    from . import simulator

    simulator.checks_every_kernel = request.config.getoption("--full")
    own = tmp_path_factory.getbasetemp()
    of_this_run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ.setdefault("RUSHLIGHT_CACHE", str(of_this_run / "kernels"))
    sys.modules["rushlight.cuda._driver"] = simulator
    _devices._driver_or_absence.cache_clear()
    return simulator
