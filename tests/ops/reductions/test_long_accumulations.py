"""What piles up many terms keeps its digits, in the 16-bit floats too."""

import pytest

import rushlight as torch
from tests.oracle import Inputs, evaluate, table


class Rounded(Inputs):
    """Leaves whose numbers `narrow` holds exactly, stored as `dtype`."""

    def __init__(self, narrow, dtype):
        super().__init__(torch)
        self.narrow, self.dtype = narrow, dtype

    def leaf(self, *shape):
        self.leaves.append((self.floats(*shape) + 0.5).to(self.narrow).to(self.dtype))
        return self.leaves[-1].requires_grad_()


def with_gradients(code, inputs):
    result = evaluate(code, inputs)
    return result, *torch.autograd.grad(result, inputs.leaves, torch.full_like(result, 0.5))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@table("""
    leaf(5000).logcumsumexp(0)
    leaf(5000).cummax(0)[0]
    leaf(200_000).log_softmax(0)
    leaf(4).scatter_add(0, ints(4, 900), leaf(900))
    leaf(4).scatter_reduce(0, ints(4, 900), leaf(900), "mean")
    leaf(4, 32).index_add(0, ints(4, 900), leaf(900, 32))
    leaf(9000, 2).index_add(0, ints(4, 900), leaf(900, 2))[:4]
    leaf(4, 32).index_select(0, ints(4, 5000))
    leaf(9000, 2).gather(0, ints(2, 2000, 2))
    leaf(4).index_put((ints(4, 3000),), leaf(3000), True)
    leaf(9000, 2).index_put((ints(4, 900), ints(2, 900)), leaf(900), True)[:4]
    leaf(4, 3)[ints(4, 5000)]
    leaf(4, 3)[ints(4, 5000), ints(3, 5000)]
    leaf(4).take(ints(4, 5000))
    leaf(2, 3).repeat(50, 50)
    leaf(3).repeat_interleave(2000)
    leaf(2000).unfold(0, 1000, 1)
    leaf(5000).cumsum(0)
    leaf(200_000).var() * 4096
    leaf(2, 200_000).cov() * 4096
    leaf(3000).norm(7)
    torch.cdist(leaf(30, 3) * 256, leaf(30, 3) * 256)
    torch.nn.functional.embedding(ints(4, 5000), leaf(4, 32))
    torch.nn.functional.fold(leaf(1, 900, 900), 59, 30)
    torch.nn.functional.unfold(leaf(1, 1, 59, 59), 30)
    torch.nn.functional.lp_pool1d(leaf(1, 40) * 512, 2, 4)
    torch.nn.functional.interpolate(leaf(1, 1, 2), 4000)
    torch.nn.functional.pad(leaf(1, 3), (2000, 2000), "replicate")
""")
def test_within_a_few_roundings(code, dtype):
    found, exact = (with_gradients(code, Rounded(dtype, own)) for own in (dtype, torch.double))
    allowed = torch.finfo(dtype).eps * (8 if dtype is torch.float32 else 3)
    for ours, right in zip(found, exact, strict=True):
        assert (ours - right).norm() <= allowed * right.norm()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_multinomial_reaches_every_category(dtype):
    torch.manual_seed(0)
    assert torch.ones(3000, dtype=dtype).multinomial(90_000, True).unique().numel() == 3000


def test_a_scattered_mean_of_more_than_float16_counts():
    values = torch.full((70_000,), 2.0, dtype=torch.float16)
    places = torch.zeros(70_000, dtype=torch.int64)
    assert values[:1].scatter_reduce(0, places, values, "mean").item() == 2


@table("""
    nn.GRU(2, 3), torch.randn(600, 1, 2)
    nn.RNN(2, 3), torch.randn(600, 1, 2)
    nn.LSTM(2, 3, proj_size=2), torch.randn(600, 1, 2)
""")
def test_weights_that_every_step_uses(code):
    torch.manual_seed(0)
    layer, steps = eval(code, {"nn": torch.nn, "torch": torch})
    found, exact = (
        torch.autograd.grad(layer.to(dtype)(steps.to(dtype))[0].sum(), list(layer.parameters()))
        for dtype in (torch.bfloat16, torch.double)
    )
    for ours, right in zip(found, exact, strict=True):
        assert (ours - right).norm() <= 0.03 * right.norm()


def test_counts_beyond_float16():
    table = torch.ones(1, 1, dtype=torch.float16, requires_grad=True)
    rows = torch.nn.functional.embedding(torch.zeros(70_000).long(), table, scale_grad_by_freq=True)
    assert torch.autograd.grad(rows, table, torch.ones_like(rows))[0].item() == pytest.approx(
        1, 0.01
    )
    assert torch.arange(1000.0).half().histc(100, 0, 1000).unique().tolist() == [10]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("use", [lambda x: x * 1, lambda x: x[0]], ids=["whole", "part"])
def test_the_gradient_of_a_tensor_that_is_used_many_times(dtype, use):
    weight = torch.zeros(2, 3, dtype=dtype, requires_grad=True)
    inner, seen = weight * 1, []
    inner.register_hook(lambda grad: seen.append(grad.dtype))
    torch.stack([use(inner) for _ in range(4096)]).sum().backward()
    assert weight.grad[0].tolist() == [4096] * 3 and seen == [dtype]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_sum_whose_parts_overflow(dtype):
    large = torch.finfo(dtype).max
    terms = torch.tensor([large] * 128 + [-large] * 128 + [large], dtype=dtype)
    for found in terms.sum(), *terms.expand(9, -1).T.contiguous().sum(0):
        assert found.item() == pytest.approx(large, rel=1e-2)
