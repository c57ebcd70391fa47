"""Every operator, on a seeded slice of its samples; with --full, on all of them in every dtype."""

import random
from types import SimpleNamespace

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

from rushlight import _core

from .cases import Skip, cases
from .scope import CHECKS, DTYPES, LEFT_OUT, key_for
from .sides import Side
from .trial import Trial, describe

pytestmark = pytest.mark.filterwarnings("ignore")

# By operator: the checks on which rushlight differs on purpose, and why.
DIFFERENCES = {
    "masked_scatter": ("errors", "the old torch.uint8 masks are accepted"),
    "as_strided_scatter": ("grad gradgrad", "PyTorch's gradient is not that of its own function"),
    "fft.ihfft2": ("forms", "over one dim, PyTorch leaves `out` unwritten"),
    "fft.ihfftn": ("forms", "over one dim, PyTorch leaves `out` unwritten"),
    "cov": ("values forms grad gradgrad", "float32 weights round in another order; 0 / 0 is NaN"),
    "nextafter": ("grad gradgrad", "compared exactly, but broadcasting sums in another order"),
    "nn.functional.linear_cross_entropy.chunked": (
        "gradgrad",
        "PyTorch's chunks have no second derivative, and give zeros",
    ),
    "nn.functional.multi_head_attention_forward": (
        "values forms",
        "a few saturated samples magnify the rounding",
    ),
    "svd_lowrank": ("gradgrad", "ill-conditioned samples magnify the rounding past 1e-7"),
}
OPERATORS = [op for op in op_db if not key_for(op, LEFT_OUT)]
SLICE = 12  # cases for each check


def chosen_cases(op, check, full):
    everything = DTYPES.split()
    chance = random.Random(f"{op.full_name} {check}")
    dtypes = everything if full else ["float32", "complex128", *chance.sample(everything, 2)]
    options = SimpleNamespace(dtypes=dtypes, thorough=False, seed=0, sample_every=1)
    found = list(cases(op, check, options))
    return found if full else chance.sample(found, min(len(found), SLICE))


def faults(trial, check, chosen):
    for index, case in enumerate(chosen):
        before = _core.shortcuts_enabled(index % 3 > 0)
        try:
            getattr(trial, check)(case)
        except Skip:
            pass
        except Exception as error:
            yield f"{check} {case}: {describe(error)}"
        finally:
            _core.shortcuts_enabled(before)


@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.full_name)
def test_operator(op, full):
    torch.set_num_threads(1)
    trial = Trial(op, Side("rushlight"), seed=0)
    excused = DIFFERENCES.get(op.full_name, ("",))[0].split()
    found = [
        fault
        for check in CHECKS
        if check not in excused
        for fault in faults(trial, check, chosen_cases(op, check, full))
    ]
    assert not found, "\n".join([f"{len(found)} cases differ", *found[:4]])
