"""torch.compile on a GPU, whose fused formulas are compiled as any other."""

import pytest

import rushlight as torch
from rushlight import _core


@pytest.fixture
def one_stream():
    """As in a process that has made no other; no test leaves another one current."""
    before = _core.note_stream(None)
    yield
    _core.note_stream(_core.note_stream() or before)


def on(device, code):
    torch.manual_seed(0)
    x, w = torch.randn(400, 192).to(device), torch.randn(192).to(device)
    return eval(
        f"lambda: {code}", {"torch": torch, "x": x, "w": w, "v": x.clone().requires_grad_()}
    )


@pytest.mark.parametrize(
    "code",
    [
        "0.5 * x * (1 + (x + 0.04 * x**3).tanh())",
        "(x.T[::2] * 2 + w[:96, None]).masked_fill(x.T[1::2] > 1, 0).i0() * torch.tensor(2.0)",
        "((x.bfloat16() + 256) - 256).float() + (x * 9).to(torch.int8) * 2",
        "(lambda y: (y.exp(), y > 0, y.half()))(x * w)",
        "(x * w).view(-1, 3).sum(1).abs().sqrt().max()",
        "torch.cat((x + 1, -x * 2)).softmax(1)",
        "torch.autograd.grad(((v * w).sigmoid() * v @ x.T).sum(), v)",
    ],
)
def test_is_fused_and_agrees(code, one_stream, simulator, monkeypatch):
    if simulator:
        monkeypatch.setattr(simulator, "checks_every_kernel", True)  # by NVRTC too
    explanation = torch.compiler.explain(on("cuda", code))()
    assert max(len(loop.operators) for loop in explanation.loops) > 1
    torch.testing.assert_close(
        explanation.result, on("cpu", code)(), check_device=False, rtol=1e-3, atol=1e-3
    )


def test_a_second_stream_sees_what_was_put_off(one_stream):
    def work(x):
        y = x * 2 + 1
        (side := torch.cuda.Stream(priority=-1)).wait_stream(torch.cuda.current_stream())
        with side:
            z = y * y + 1
        torch.cuda.current_stream().wait_stream(side)
        return z

    assert torch.compile(work)(torch.ones(100_000, device="cuda")).sum().item() == 1_000_000
