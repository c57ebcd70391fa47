"""3x3 convolutions that are large enough for Winograd's method, against float64's direct one."""

import pytest

import rushlight as torch
from rushlight.nn import functional as F
from rushlight.nn.functional import _convolution

# batch, channels in and out, height, width, padding
SHAPES = [
    (1, 64, 64, 28, 28, 1),
    (3, 19, 70, 13, 10, 0),
    (2, 130, 33, 7, 7, 2),
    (9, 32, 16, 40, 90, (0, 1)),
]


def results(x, weight, bias, padding):
    leaves = [part.detach().requires_grad_() for part in (x, weight, bias)]
    y = F.conv2d(*leaves, padding=padding)
    seed = torch.arange(y.numel()).double().sin().view(y.shape).to(y.dtype)
    return y.detach(), *torch.autograd.grad(y, leaves[:2], seed)


def operands(count, taken, made, height, width):
    torch.manual_seed(0)
    return (
        torch.randn(count, taken, height, width),
        torch.randn(made, taken, 3, 3),
        torch.randn(made),
    )


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_error_stays_near_rounding(shape, layout, monkeypatch):
    x, weight, bias = operands(*shape[:-1])
    x, weight = (part.contiguous(memory_format=layout) for part in (x, weight))
    wanted = results(x.double(), weight.double(), bias.double(), shape[-1])
    monkeypatch.setattr(_convolution, "_contract", None)  # the direct method
    for found, exact in zip(results(x, weight, bias, shape[-1]), wanted):
        assert (found - exact).norm() / exact.norm() < 2e-6
        assert (found - exact).abs().max() < 1e-5 * exact.abs().max()


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 3e38])
def test_a_value_that_is_not_finite_reaches_only_its_windows(value):
    x, weight, bias = operands(1, 64, 64, 28, 28)
    x[0, 5, 9, 9], weight = value, weight.clamp(-1, 1)
    found, wanted = (
        F.conv2d(x.to(t), weight.to(t), bias.to(t)) for t in (torch.float, torch.double)
    )
    torch.testing.assert_close(found, wanted.float(), rtol=1e-4, atol=1e-3, equal_nan=True)
