"""autocast and GradScaler."""

import random
import threading

import pytest
import torch
import torch.utils.checkpoint
from torch.testing._internal.common_methods_invocations import op_db

import rushlight
from rushlight.amp._policies import POLICIES
from tests.conformance.cases import Case
from tests.conformance.scope import LEFT_OUT, key_for
from tests.conformance.sides import TORCH, Side
from tests.oracle import compared

pytestmark = pytest.mark.filterwarnings("ignore")
# PyTorch's choice for these depends on which of its inner operators a call reaches.
UNEVEN = ("linalg.lu_solve", "nn.functional.max_pool3d", "tensordot")
LISTED = [
    op
    for op in op_db
    if op.name.rpartition(".")[2] in POLICIES["cpu"] | POLICIES["cuda"]
    and op.name not in UNEVEN
    and not key_for(op, LEFT_OUT)
]


@pytest.mark.parametrize("op", LISTED, ids=lambda op: op.full_name)
def test_results_have_pytorchs_dtypes(op):
    sample = random.Random(0).choice(list(op.sample_inputs("cpu", torch.float32)))
    case = Case("", (sample.input, *sample.args), dict(sample.kwargs), None)
    for dtype in (torch.float32, torch.bfloat16):
        given = case.map(lambda x: x.to(dtype) if getattr(x, "dtype", None) is torch.float32 else x)  # noqa: B023
        found = []
        for side in (TORCH, Side("rushlight")):
            try:
                with side.lib.autocast("cpu"):
                    found.append([str(x.dtype) for x in side.tensors(side.bind(op, given)[0]())])
            except Exception:
                if side is not TORCH:
                    raise
                break
        assert found[:1] == found[1:]


@compared
def test_blocks_nest_and_belong_to_a_thread(torch):
    x, found = torch.ones(2, 2), []

    def note():
        found.append(
            (
                str((x @ x).dtype),
                torch.is_autocast_enabled("cpu"),
                str(torch.get_autocast_dtype("cpu")),
            )
        )

    with torch.autocast("cpu", torch.float16):
        torch.autocast("cpu", enabled=False)(note)()
        (thread := threading.Thread(target=note)).start(), thread.join(), note()
        found.append(
            (torch.mm(x, x, out=torch.empty(2, 2)), x.clone().addmm_(x, x), x.double() @ x.double())
        )
    return found, note()


@compared
def test_training_with_a_scaler(torch):
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.Flatten(), nn.LayerNorm(9), nn.Linear(9, 4)
    )
    optimizer, scaler, history = (
        torch.optim.SGD(model.parameters(), 0.01),
        torch.amp.GradScaler("cpu", 2.0**19, growth_interval=2),
        [],
    )
    for _ in range(9):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            logits = torch.utils.checkpoint.checkpoint(
                model, torch.randn(5, 2, 4), use_reentrant=False
            )
            loss = nn.functional.cross_entropy(logits, torch.randint(4, (5,)))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer), scaler.step(optimizer), scaler.update()
        history.append((str(logits.dtype), str(loss.dtype), scaler.state_dict()))
    return history, model[-1].weight.detach().half()


def test_a_weight_that_changes_within_a_block_is_cast_again():
    layer, x = rushlight.nn.Linear(2, 2, bias=False), rushlight.ones(2)
    with rushlight.autocast("cpu"):
        layer(x), rushlight.nn.init.ones_(layer.weight)
        assert layer(x).tolist() == [2, 2]


@compared
def test_custom_functions(torch):
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append(torch.is_autocast_enabled("cpu"))
            return grad

    with torch.autocast("cpu"):
        (
            result := Square.apply(torch.ones(2, 2, dtype=torch.bfloat16, requires_grad=True))
        ).sum().backward()
    return result, seen
