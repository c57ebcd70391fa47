"""What is fused, and that the queue is never seen half done."""

import ctypes
import io
import pickle
import threading
import weakref

import numpy as np
import pytest

import rushlight as torch
from tests.processes import printed_by

F = torch.nn.functional


def explained(code):
    torch.manual_seed(0)
    names = {"x": torch.randn(300, 256), "w": torch.randn(256), "p": torch.randn(400, 3), "F": F}
    function = eval(f"lambda: {code}", {"torch": torch, **names})
    explanation = torch.compiler.explain(function)()
    torch.testing.assert_close(explanation.result, function(), rtol=1e-5, atol=1e-4, equal_nan=True)
    return explanation


@pytest.mark.parametrize(
    "code",
    [
        "0.5 * x * (1 + (x + 0.04 * x**3).tanh())",
        "w * x * (x.pow(2).mean(-1, True) + 1e-6).rsqrt()",
        "(lambda e: e / e.sum(-1, True))((x - x.amax(-1, True)).exp())",
        "(x / 8).masked_fill(x > 1, -1e9).softmax(-1)",
        "x * w + torch.cat((-x[:, 128:], x[:, :128]), -1)",
        "x[2:, 1:-1] + x[:-2, 1:-1] - 2 * x[1:-1, 1:-1]",
        "(x * 2).T[::2] + 1",
        "(x.bfloat16() * 3 + 1).float().sum(0)",
        "(x - w).square().mean()",
        "(p[:, None] - p).norm(dim=-1).add(1).reciprocal().sum(1)",
        "((x[:, None, :16] - x[:32, :16]) ** 2).sum(-1).amin(1)",
        "F.gelu(x @ x.T + 1) + x[:, :1]",
        "(lambda y: (y.exp(), y.sum(0), y.amax(1)))(x * w)",
        "(x * 2).add_(1).relu_()",
    ],
)
def test_takes_one_loop(code):
    (loop,) = explained(code).loops
    assert len(loop.operators) > 1 and loop.tensors == 1 + 2 * ("amax(1)" in code)


def test_says_what_stopped_it():
    assert str(explained("(x + 1).exp().cumsum(1) * 2")).splitlines() == [
        "the queue ran for cumsum, since it is not fused",
        "  fused: add, exp (76,800 elements, 1 written)",
        "the queue ran, since the call returned",
        "  alone: mul (76,800 elements, 1 written)",
    ]


def test_backward_is_fused_outside_the_call():
    x = torch.randn(300, 256, requires_grad=True)
    loss = torch.compile(lambda: (x.sigmoid() * x).log1p().sum())()
    uncompiled = torch.compiler.disable(loss.backward)
    assert [len(loop.operators) > 3 for loop in torch.compiler.explain(uncompiled)().loops] == [
        True
    ]


@pytest.mark.parametrize(
    "code",
    [
        "(x.sign() * 3e38).mean()",
        "(x.sign() * 3e38).mean(0)",
        "(x.sign() * 3e38).mean(1)",
        "(x.sign() * 3e38).view(-1, 4).mean(1)",
        "(x * 1e-30).norm(dim=1) * 1e30",
        "(x * 1e-30).view(-1, 2).norm(dim=1) * 1e30",
        "(x * 1e25).norm()",
    ],
)
def test_totals_that_leave_the_range_are_rescued(code):
    assert explained(f"({code}) / 3e38" if "3e38" in code else code).result.isfinite().all()


@pytest.mark.parametrize(
    "read",
    [
        lambda y: y[5].item(),
        lambda y: y.tolist()[5],
        lambda y: y.numpy()[5],
        lambda y: np.from_dlpack(y)[5],
        lambda y: ctypes.c_float.from_address(y.data_ptr() + 20).value,
        lambda y: ctypes.c_float.from_address(y.untyped_storage().data_ptr() + 20).value,
        lambda y: pickle.loads(pickle.dumps(y))[5],
        lambda y: (torch.save(y, file := io.BytesIO()), torch.load(io.BytesIO(file.getvalue())))[1][
            5
        ],
        lambda y: y.resize_(200_000)[5],
        lambda y: y.share_memory_()[5],
        lambda y: weakref.ref(y.untyped_storage())() and y[5],
    ],
)
def test_every_way_to_the_bytes_waits(read):
    assert torch.compile(lambda x: read(x * 2 + 1))(torch.arange(100_000.0)) == 11


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.zero_(),
        lambda x: x[:8].mul_(0),
        lambda x: x.numpy().fill(0),
        lambda x: ctypes.memset(x.data_ptr(), 0, 64),
        lambda x: x.uniform_(),
        lambda x: x.untyped_storage().resize_(0),
        lambda x: [(thread := threading.Thread(target=x.zero_)).start(), thread.join()],
    ],
)
def test_a_later_write_to_an_input_is_not_seen(write):
    assert torch.compile(lambda x: (x * 2 + 1, write(x))[0])(torch.arange(100_000.0))[5] == 11


def test_an_address_that_was_given_out_counts_as_shared():
    address = (x := torch.arange(100_000.0)).data_ptr()
    assert torch.compile(lambda: (x * 2 + 1, ctypes.memset(address, 0, 64))[0])()[5] == 11


def test_what_a_failed_call_left_is_still_computed():
    kept = []
    with pytest.raises(ZeroDivisionError):
        torch.compile(lambda x: kept.append(x * 2) or 1 / 0)(torch.ones(100_000))
    assert kept[0].sum() == 200_000


def test_a_result_that_did_not_fit_raises_when_used():
    kept = []
    with pytest.raises(RuntimeError, match="not enough memory"):
        torch.compile(lambda x: kept.append(x.expand(2**39) + 1))(torch.ones(1))
    with pytest.raises(RuntimeError, match="compiled computation failed"):
        kept[0][:3].tolist()


def test_threads_share_the_queue():
    weight, found = torch.randn(500, 200), {}

    @torch.compile
    def work(number):
        return [((weight * number).tanh() + i).sum(1).max().item() for i in range(30)]

    threads = [threading.Thread(target=lambda n=n: found.update({n: work(n)})) for n in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert all(found[n] == pytest.approx(work.__wrapped__(n)) for n in range(4))


@pytest.mark.parametrize(
    "body",
    [
        "p = torch.rand(20_000, 3); return (p[:, None] - p).square().sum(-1).amax(1)",
        "return sum(torch.rand(1 << 20) * 2 for _ in range(100))",
    ],
)
def test_needs_little_memory(body):
    code = f"""
import rushlight as torch
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
@torch.compile
def f(): {body}
before = peak(); f(); print(peak() - before)
"""
    assert int(printed_by(code)) < 50_000
