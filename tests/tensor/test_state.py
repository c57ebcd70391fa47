"""Nothing that a program sets is ignored, and nothing is shared or written that should not be."""

import sys
import weakref

import pytest

import rushlight
from tests.oracle import agrees, compared, refuses, table
from tests.processes import printed_by


@table("""
    x = leaf(2); x._grad = floats(2).double(); x.grad.clone(), x._grad.clone()
    x = leaf(2) * 2; x._grad_fn = None; x
    x = leaf(2); x.grad_dtype = torch.float64; x.volatile = True; x.grad_dtype, x.volatile
    x = leaf(2); x.register_hook(abs); x._backward_hooks.clear(); -x
    x = leaf(2); x._backward_hooks = __import__("collections").OrderedDict({0: abs}); -x
    torch.autograd.Variable(floats(2), volatile=True)
    x = floats(3, 4); torch.arange(1, 7, out=x[:, :2]); x
    x = floats(3, 4); torch.range(1, 6, out=x[:, :2]); x
    x = floats(3, 4); torch.linspace(1, 6, 6, out=x[:, :2]); x
    x = floats(3, 4); torch.logspace(0, 5, 6, base=2, out=x[:, 2:]); x
    torch.arange(5, out=torch.empty(2, 2))
    floats(1).new(size=(2, 5)).shape, torch.Tensor(size=[2, 3]).shape
    torch.tensor(floats(2).untyped_storage(), dtype=torch.float32)
    torch.as_tensor(floats(2).storage())
    floats(1).new_tensor(floats(3).untyped_storage())
    x = ints(9, 2, 3); x[1] = x[1][0]; x
    x = leaf(2, 3) * 1; x.fill_(x[1, 1])
    x = floats(2, 3); x.masked_fill_(mask(2, 3), x[1, 1])
    x = floats(2, 3); x[mask(2, 3)] = x[1, 1]; x
    z = floats(2, dtype=torch.cfloat); z.real = floats(2); z.imag *= 2; z
    z = leaf(2, dtype=torch.cdouble) * 1; z.imag = 3; z
    leaf(2, 3).roll(1, dims=None)
    torch.bernoulli(floats(9).sigmoid(), out=torch.empty(9, dtype=torch.bool))
    torch.add(leaf(2), 2, leaf(2)), leaf(2).sub(3, leaf(2)), floats(2).add_(2, floats(2))
    torch.addcmul(leaf(2), 2, leaf(2), leaf(2)), floats(2).addcdiv_(2, floats(2), floats(2))
    torch.addmm(2, leaf(2, 2), 3, leaf(2, 2), leaf(2, 2))
    torch.addr(2, leaf(2, 2), leaf(2), leaf(2))
    leaf(2).addmv(2, 3, leaf(2, 2), leaf(2)), floats(1, 2, 2).baddbmm_(2, *floats(2, 1, 2, 2))
    a, b = (leaf(4) * 1).unsafe_chunk(2); a.mul_(b), a._base
    a, b = (leaf(4) * 1).unsafe_split(2); a.tanh_() * b.sigmoid_()
    (leaf(2, 1) * 1)[0].tanh_()
    x = leaf(3) * 1; y = x[1:]; x.mul_(2); x.detach_(); y * 3
""")
def test_agrees(code):
    agrees(code)


@table("""
    torch.tensor(floats(2).storage(), dtype=torch.float64)
    x = floats(2); x.imag = x; x
    (leaf(2) * 2).grad_dtype
    torch.add(2, floats(2), floats(2))
    floats(4)[:2].requires_grad_()[0].mul_(2)
""")
def test_refuses(code):
    refuses(code)


def test_another_grad_dtype_is_refused():
    with pytest.raises(NotImplementedError, match="grad_dtype"):
        rushlight.ones(1, requires_grad=True).grad_dtype = rushlight.float64


def test_a_storage_is_weighed_and_weakly_referenced():
    storage = rushlight.zeros(1000).untyped_storage()
    watcher = weakref.ref(storage)
    assert sys.getsizeof(storage) >= 4000 and watcher() is storage
    del storage
    assert watcher() is None


@compared
def test_hooks_of_the_node_of_an_inner_input(torch):
    inner, seen = torch.ones(2, requires_grad=True) * 2, []
    inner.grad_fn.register_prehook(lambda grads: (grads[0] * 3,))
    inner.grad_fn.register_hook(lambda *grads: seen.append(grads))
    (inner * 5).sum().backward(inputs=[inner])
    return seen, inner.grad


@compared
def test_a_function_that_returns_one_tensor_twice(torch):
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: (x + 1,) * 2)
        backward = staticmethod(lambda ctx, first, second: first + 10 * second)

    first, second = Twice.apply(x := torch.zeros(2, requires_grad=True))
    return first is second, torch.autograd.grad((first + 2 * second).sum(), x)


@compared
def test_a_penalty_on_the_gradient_through_a_written_view(torch):
    start = torch.tensor([[0.5], [2.0]], requires_grad=True)
    loss = (start * 1)[0].tanh_().sum()
    (slope,) = torch.autograd.grad(loss, start, create_graph=True)
    (loss + slope.sum()).backward()
    return start.grad


@compared
def test_deterministic_mode_fills_new_memory(torch):
    torch.empty(3)
    torch.use_deterministic_algorithms(True)
    try:
        dtypes = torch.float32, torch.int8, torch.uint8, torch.bool, torch.int64, torch.half
        found = [torch.empty(3, dtype=dtype) for dtype in dtypes]
        found += [torch.ones(1).resize_(3), torch.Tensor(2), torch.empty_like(found[1])]
        return found, torch.utils.deterministic.fill_uninitialized_memory
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("size", [2, 20, 200])
def test_subnormal_pivots(size):
    matrix = rushlight.eye(size)
    matrix[0, 0], matrix[1, 0] = 2.0**-130, 2.0**-131
    assert rushlight.linalg.lu(matrix)[1][1, 0] == 0.5
    for solve in rushlight.linalg.solve, rushlight.linalg.solve_triangular:
        options = {} if solve is rushlight.linalg.solve else {"upper": False}
        assert rushlight.equal(solve(matrix, matrix, **options), rushlight.eye(size))


def test_a_view_of_a_leaf_that_is_a_view_keeps_its_gradient_through_a_write():
    weight = rushlight.zeros(4)[:2].requires_grad_()
    flipped = weight[::-1]
    with rushlight.no_grad():
        weight += 1
    (flipped * rushlight.tensor([1.0, 2.0])).sum().backward()
    assert weight.grad.tolist() == [2, 1]


def test_unseeded_programs_draw_other_numbers():
    code = "import rushlight as t; print(t.initial_seed(), t.rand(4, dtype=t.float64).tolist())"
    first, second = printed_by(code).split(), printed_by(code).split()
    assert all(a != b for a, b in zip(first, second))
    assert rushlight.Generator().initial_seed() == 67280421310721
