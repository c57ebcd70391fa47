"""The engine, modes, hooks and custom functions, beside PyTorch's."""

import gc
import threading
import weakref

import pytest

import rushlight
from tests.oracle import agrees, compared, refuses, table


def ramp(torch, *shape):
    return (torch.rand(*shape, dtype=torch.float64) + 0.5).requires_grad_()


@table("""
    x = leaf(4); y = x * 2; y[1:3].mul_(x[:2]); y[::2][0] = x[3]; y
    x = leaf(2, 3); y = x.exp() + 0; v = y.T[1]; y.mul_(x); v
    x = leaf(4); y = torch.zeros(4, dtype=x.dtype); y[torch.tensor([0, 3])] = x[:2] ** 2; y
    x = leaf(3); y = x.clone(); y[x > 0] *= 3; y
    x = leaf(3, dtype=torch.cdouble); y = x.clone(); y.imag.mul_(x.real); y.conj() * x
    x = leaf(3); y = (x * 2).detach_(); z = x * x; z.data.add_(1); y * z
    x = leaf(3); y = x * 2; y.retain_grad(); (y * y).sum().backward(retain_graph=True); y.grad
    x, w = leaf(2), leaf(2); (x * w).sum().backward(inputs=[w]); x.grad, w.grad
    x, w = leaf(2), leaf(2); torch.autograd.grad(x.sum(), [x, w], allow_unused=True)
    x = leaf(3); torch.autograd.grad(x**2, x, torch.eye(3).double(), is_grads_batched=True)
    x = leaf(); y = x**5; [y := torch.autograd.grad(y, x, create_graph=True)[0] for _ in range(4)]
    y = leaf(2) * leaf(2) + 1; [(f and f.name(), i) for f, i in y.grad_fn.next_functions]
    x = leaf(2); (x * 2).grad_fn.next_functions[0][0].variable is x, x.exp().grad_fn._saved_result
    torch.autograd.functional.jacobian(lambda a, b: (a * b, a.sum()), (floats(2), floats(2)))
    torch.autograd.functional.hessian(lambda a: (a**3).sum(), floats(3), vectorize=True)
    torch.autograd.functional.jvp(torch.sin, floats(3), floats(3))
    torch.autograd.functional.vjp(torch.sin, leaf(3), leaf(3), create_graph=True)
    f = torch.autograd.functional; [g(torch.prod, floats(3), floats(3)) for g in (f.hvp, f.vhp)]
    torch.autograd.gradcheck(torch.mul, (leaf(2, dtype=torch.cdouble), leaf(2)))
    torch.autograd.gradgradcheck(torch.tanh, leaf(3))
    torch.autograd.gradcheck(lambda x: x * x.detach(), leaf(2), raise_exception=False)
""")
def test_agrees(code, both_paths):
    agrees(code, strides=False)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("y = leaf(2).exp().sum(); y.backward(); y.backward()", ["second time", "retain_graph"]),
        ("leaf(2).add_(1)", ["leaf", "add_"]),
        ("leaf(2)[0].zero_()", ["leaf"]),
        ("(leaf(2) * 2).backward(floats(3))", ["[3]", "[2]"]),
        ("(leaf(2) * 2).backward()", ["scalar"]),
        ("floats(2).sum().backward()", ["require grad"]),
        ("torch.autograd.grad(leaf(2).sum(), leaf(2))", ["allow_unused"]),
        ("x = leaf(2) * 1; y = x.sin(); x.zero_(); y.sum().backward()", ["sin", "input"]),
        ("(leaf(2) * 1).unbind()[0].zero_()", ["view"]),
        ("ints(9, 2).requires_grad_()", ["int64"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)


@compared
def test_modes(torch):
    x, seen = ramp(torch, 2), []

    @torch.no_grad()
    def steps():
        yield (x * 2).requires_grad
        with torch.enable_grad():
            yield (x * 2).requires_grad

    seen += [(flag, torch.is_grad_enabled()) for flag in steps()]
    with torch.set_grad_enabled(False):
        thread = threading.Thread(target=lambda: seen.append(torch.is_grad_enabled()))
        thread.start()
        thread.join()
        seen.append(torch.is_grad_enabled())
    with torch.inference_mode():
        frozen = x * 2
    with pytest.raises(RuntimeError):
        frozen * x
    return seen, frozen.is_inference(), frozen


@compared
def test_hooks_run_in_order(torch):
    x, order = ramp(torch, 2), []
    y = x * 3
    y.retain_grad()
    y.register_hook(lambda g: (order.append("tensor"), g * 2)[1])
    y.register_hook(lambda g: order.append("removed")).remove()
    y.grad_fn.register_prehook(lambda gs: (order.append("before"), (gs[0] + 1,))[1])
    y.grad_fn.register_hook(lambda ins, outs: order.append(("after", ins, outs)))
    x.register_hook(lambda g: order.append(("leaf", x.grad)))
    x.register_post_accumulate_grad_hook(lambda t: order.append(("added", t.grad.clone())))
    y.sum().backward()
    return order, y.grad, x.grad


@compared
def test_saved_tensor_hooks(torch):
    x, calls = ramp(torch, 3), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: (calls.append("pack"), t.tolist())[1],
        lambda values: (calls.append("unpack"), torch.tensor(values, dtype=x.dtype))[1],
    ):
        y = x.sin().exp()
    return torch.autograd.grad(y.sum(), x), calls


@compared
def test_functions_in_both_styles(torch):
    seen = []

    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor, label):
            ctx.save_for_backward(x, factor)
            ctx.mark_non_differentiable(rank := x.argsort())
            ctx.set_materialize_grads(False)
            return x * factor, rank, x + 1

        @staticmethod
        def backward(ctx, grad, by_rank, unused):
            seen.append((ctx.needs_input_grad, by_rank, unused))
            return grad * ctx.saved_tensors[1], None, None

    class Square(torch.autograd.Function):
        @staticmethod
        def forward(x):
            return x * x

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            return grad * 2 * ctx.saved_tensors[0]

    x = ramp(torch, 3)
    scaled, rank, _ = Scale.apply(x, torch.tensor(3.0), "label")
    y = Square.apply(scaled)
    (first,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    return y.grad_fn.name(), rank, first, torch.autograd.grad(first.sum(), x), seen


@compared
def test_function_that_writes_into_a_view(torch):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(3)

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx, grad):
            return grad * 3

    x = ramp(torch, 4)
    y = x * x
    Triple.apply(y[1:3])
    (first,) = torch.autograd.grad((y * y).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        first.sum().backward()
    return y, first


@compared
def test_checkpointing(torch):
    from importlib import import_module

    checkpoint, found = import_module(f"{torch.__name__}.utils.checkpoint").checkpoint, []
    for reentrant in (True, False):
        x = ramp(torch, 5)
        y = checkpoint(lambda a: (a * torch.rand(5)).sin(), x * 2, use_reentrant=reentrant)
        y.sum().backward()
        found += [y, x.grad, torch.rand(1)]
    return found


def test_the_engine_survives_exceptions():
    class Wrong(rushlight.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 1

        @staticmethod
        def backward(ctx, grad):
            return grad, grad

    x = ramp(rushlight, 2)
    with pytest.raises(RuntimeError, match=r"WrongBackward.*number of gradients"):
        Wrong.apply(x).sum().backward()
    y = x * 2
    y.register_hook(lambda grad: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()
    (x * 3).sum().backward()
    assert rushlight.is_grad_enabled() and x.grad.tolist() == [3, 3]


@pytest.mark.filterwarnings("ignore")
def test_anomaly_mode_gives_the_line_that_overwrote():
    with rushlight.autograd.detect_anomaly():
        x = ramp(rushlight, 2) * 1
        y = x.sin()
        x.mul_(7)
        with pytest.raises(RuntimeError, match=r"x\.mul_\(7\)"):
            y.sum().backward()
        with pytest.raises(RuntimeError, match=r"SqrtBackward0.*nan"):
            (-ramp(rushlight, 2)).sqrt().sum().backward()


def test_backward_in_several_threads():
    weight = rushlight.zeros(40_000, requires_grad=True)

    def work():
        for _ in range(50):
            (weight * 2).sum().backward()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (weight.grad == 400).all()


def test_a_million_nodes():
    y = x = rushlight.zeros((), dtype=rushlight.float64, requires_grad=True)
    for _ in range(1_000_000):
        y = y + x
    y.backward()
    del y
    assert x.grad == 1_000_001


def test_saved_tensors_are_freed_as_backward_passes_them():
    gc.disable()
    try:
        x, freed = ramp(rushlight, 2), []
        early, factor = x * 1, rushlight.ones(2)
        loss, alive = (early * factor).sum(), weakref.ref(factor)
        del factor
        early.register_hook(lambda grad: freed.append(alive() is None))
        loss.backward()
    finally:
        gc.enable()
    assert freed == [True]
