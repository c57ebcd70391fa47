"""Every operator under vmap and jvp, on a seeded slice of its samples; with --full, on all."""

import dataclasses
import random
from types import SimpleNamespace

import pytest
import torch

from .cases import cases
from .scope import key_for
from .sides import Side
from .test_operators import OPERATORS, faults
from .transforms import TransformTrial

pytestmark = pytest.mark.filterwarnings("ignore")

# By check: how many cases.
SLICES = {"vmap": 6, "jvp": 6, "jvp_at_zero": 2, "vmap_of_vjp": 2, "jvp_of_vjp": 2}
# By what the error says: the operators that may raise under vmap, as they do in PyTorch.
REFUSED = {
    "depend on each sample's data": """argwhere nonzero unique* masked_s* repeat_interleave
        index_put __getitem__ bincount *.embedding *.embedding_bag""",
    "reading data": "narrow tensor_split histogram* *.one_hot *.ctc_loss resize_* addbmm",
    "cannot be written": "*.batch_norm *.instance_norm",
}
# By reason: the operators whose tangents differ on purpose.
DIFFERENCES = {
    "PyTorch gives zeros": "scatter_reduce.prod *.chunked *.chunked_none",
    "finite differences refute PyTorch": "cholesky_inverse triangular_solve as_strided_scatter",
    "float32 weights round in another order": "cov",
}


def chosen_cases(op, check, full):
    dtypes = ["float64", "complex128", "int64"]
    options = SimpleNamespace(dtypes=dtypes, thorough=False, seed=0, sample_every=1)
    found = list(cases(op, "values" if check == "vmap" else "grad", options))
    if op.inplace_variant:
        on_tensors = [case for case in found if isinstance(case.args[0], torch.Tensor)]
        found += [dataclasses.replace(case, form="in-place") for case in on_tensors]
    chance = random.Random(f"{op.full_name} {check}")
    return found if full else chance.sample(found, min(len(found), SLICES[check]))


@pytest.mark.parametrize("check", SLICES)
@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.full_name)
def test_operator(op, check, full):
    torch.set_num_threads(1)
    if check.startswith("jvp") and (reason := key_for(op, DIFFERENCES)):
        pytest.skip(reason)
    trial = TransformTrial(op, Side("rushlight"), seed=0)
    found = list(faults(trial, check, chosen_cases(op, check, full)))
    if check.startswith("vmap") and (refusal := key_for(op, REFUSED)):
        found = [fault for fault in found if refusal not in fault]
    assert not found, "\n".join([f"{len(found)} cases differ", *found[:2]])
