"""The operator samples on a GPU, against the CPU's results."""

import random
from types import SimpleNamespace

import pytest

import rushlight
from tests.conformance.cases import Skip, cases
from tests.conformance.scope import DTYPES, entry_for
from tests.conformance.sides import Side
from tests.conformance.test_operators import OPERATORS, faults
from tests.conformance.trial import Trial, describe

pytestmark = pytest.mark.filterwarnings("ignore")

HOST = Side("rushlight")
# By operator: the checks on which the devices may differ, and why.
DIFFERENCES = {
    "nextafter": ("grad", "compared exactly, but broadcasting sums in another order"),
    "cov": ("grad", "float32 weights are summed in another order"),
    "tensor_split": ("values forms grad", "its indices must stay on the CPU"),
}


def multiplied(permutation, lower, upper):
    return permutation @ lower @ upper


# Other pivots give other factors, just as right, so gradients are compared through the product.
LOSSES = {
    "linalg.lu": lambda found: multiplied(*found),
    "lu linalg.lu_factor*": lambda found: multiplied(*rushlight.lu_unpack(*found[:2])),
}


class AgainstTheCpu(Trial):
    def __init__(self, op):
        super().__init__(op, Side("rushlight", "cuda"), seed=0)
        self.loss = entry_for(op, LOSSES) or self.loss

    def reference(self, action):
        state = rushlight.manual_seed(self.seed).get_state()
        try:
            found = action(HOST)
        except Exception as error:
            raise Skip(describe(error)) from error
        if not state.equal(rushlight.get_rng_state()):
            raise Skip("the devices draw from different streams")
        return found, False


def chosen_cases(op, check, thorough):
    """Each new dtype and layout is another kernel to compile, so CI takes few."""
    chance = random.Random(f"{op.full_name} {check}")
    dtypes = DTYPES.split() if thorough else ["float32"]
    options = SimpleNamespace(dtypes=dtypes, thorough=False, seed=0, sample_every=1)
    found = [case for case in cases(op, check, options) if case.form != "out"]
    return chance.sample(found, min(len(found), 24 if thorough else 2))


@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.full_name)
def test_operator(op, full, simulator):
    trial, thorough = AgainstTheCpu(op), full or not simulator
    excused = DIFFERENCES.get(op.full_name, ("",))[0].split()
    checks = [check for check in ("values", "forms", "grad") if check not in excused]
    found = [
        fault
        for check in checks
        if thorough or check != "forms"
        for fault in faults(trial, check, chosen_cases(op, check, thorough))
    ]
    assert not found, "\n".join([f"{len(found)} cases differ", *found[:4]])
