import faulthandler
import importlib.util
import os
import sys
import types
import unittest

import pytest

import rushlight
from rushlight.cuda import _devices

SECONDS_FOR_A_TEST = 30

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


@pytest.fixture(autouse=True)
def no_race_and_no_hang(simulator):
    if not simulator:
        # A kernel that spins cannot be interrupted. xdist reports the test and starts a new worker.
        faulthandler.dump_traceback_later(SECONDS_FOR_A_TEST, exit=True, file=sys.__stderr__)
        yield
        faulthandler.cancel_dump_traceback_later()
        return
    with simulator.ordering.races_found() as races:
        yield
        for index in range(rushlight.cuda.device_count()):
            rushlight.cuda.synchronize(index)
    assert not races
