"""Each operator's samples, with their gradients, give in a compiled call what they do outside."""

import random
from types import SimpleNamespace

import pytest

import rushlight as torch
from tests.conformance.cases import Skip, cases
from tests.conformance.sides import Side
from tests.dispatch.test_every_call import SAMPLED, outcome

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    "op", [op for op in SAMPLED if "empty" not in op.name], ids=lambda op: op.full_name
)
def test_operator(op, any_size, full):
    side = Side("rushlight")
    options = SimpleNamespace(dtypes=["float64"], thorough=False, seed=0, sample_every=1)
    found = list(cases(op, "grad", options)) or list(cases(op, "values", options))
    for case in found if full else random.Random(1).sample(found, min(len(found), 4)):
        try:
            expected = outcome(side, op, case)
        except (Skip, RuntimeError):
            continue
        torch.testing.assert_close(torch.compile(outcome)(side, op, case), expected, equal_nan=True)
