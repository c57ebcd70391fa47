"""Dual tensors, and users' own rules for the transforms."""

import pytest

import rushlight
from tests.oracle import agrees, compared, refuses, table

NAMES = """import torch.autograd.forward_ad as _; ad = torch.autograd.forward_ad
def level(function):
    with ad.dual_level(): return function()
def both(y): return tuple(ad.unpack_dual(y))
def dual(*shape): return ad.make_dual(leaf(*shape), leaf(*shape))
def into_plain():
    out = torch.zeros(2, 3, dtype=torch.float64); row = out[1]
    out[1] = dual(3).sin(); out.mul_(2)
    return both(out * out) + both(row)
def over_reverse():
    x = dual(3)
    return both(torch.autograd.grad(x.sigmoid().exp().sum() * x[0], x, create_graph=True)[0])
def without_a_graph():
    x = dual(2, 3)
    y = torch.nn.functional.layer_norm(x, [3]).softmax(1).square().sum()
    return [part.detach() for part in both(torch.autograd.grad(y, x, create_graph=torch.__name__ == "torch")[0])]
""".replace("import torch.autograd.forward_ad as _; ", "")


@table("""
    level(lambda: both(dual(3).sin() * dual(3) + leaf(3)))
    level(lambda: both(dual(2, 3) @ leaf(3)))
    level(lambda: both(floats(3)))
    level(lambda: both(dual(3).detach()))
    level(lambda: both(dual(3).clone().mul_(dual(3))[1:]))
    level(lambda: dual(3).exp()) * 2
    both(level(lambda: dual(3).exp()))
    level(into_plain)
    level(over_reverse)
    level(without_a_graph)
    x = floats(3); torch.vmap(lambda t: level(lambda: both(ad.make_dual(x, t).sin())[1]))(floats(2, 3)) if torch.__name__ != "torch" else x.cos() * floats(2, 3)
""")
def test_agrees(code):
    agrees(NAMES + code, strides=False)


@table("""
    dual(3)
    level(lambda: level(lambda: 1))
    level(lambda: ad.make_dual(floats(3), floats(2)))
    level(lambda: ad.make_dual(ints(3, 3), floats(3)))
    level(lambda: ad.make_dual(dual(3), floats(3)))
""")
def test_refuses(code):
    refuses(NAMES + code)


def cube(torch, batches):
    """Its derivatives are doubled, so that a transform which went round them would show."""

    class Cube(torch.autograd.Function):
        generate_vmap_rule = batches == "generated"

        @staticmethod
        def forward(x, scale):
            return x**3 * scale

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            x, scale = ctx.saved_tensors
            return grad * 6 * x**2 * scale, (grad * 2 * x**3).sum()

        @staticmethod
        def jvp(ctx, tangent, of_scale):
            x, scale = ctx.saved_tensors
            return tangent * 6 * x**2 * scale + of_scale * 2 * x**3

    if batches == "own":
        Cube.vmap = staticmethod(lambda info, dims, x, scale: (Cube.apply(x, scale), dims[0]))
    return Cube.apply


@pytest.mark.parametrize("batches", ["generated", "own"])
@table("""
    func.vmap(f, (0, None))(x, s)
    func.vmap(func.vmap(f, (0, None)), (1, None))(x, s)
    func.grad(lambda x, s: f(x, s).sum(), (0, 1))(x, s)
    func.grad(func.grad(f))(x[0, 0], s)
    func.vmap(func.grad(lambda x, s: f(x, s).sum(), (0, 1)), (0, None))(x, s)
    func.grad(lambda s: func.vmap(f, (0, None))(x, s).sum())(s)
    func.jvp(f, (x, s), (x, s))
    func.jacfwd(f)(x[0], s)
    func.hessian(lambda x: f(x, s).sum())(x[0])
    func.jvp(lambda x: func.vmap(f, (0, None))(x, s), (x,), (x,))
""")
def test_a_function_with_its_own_rules(code, batches):
    def scenario(torch):
        names = {"func": torch.func, "x": torch.randn(2, 3), "s": torch.randn(())}
        return eval(code, names | {"f": cube(torch, batches)})

    compared(scenario)()


def exponential(torch, slope):
    class Exponential(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.result = torch.from_numpy(x.detach().exp().numpy())
            return ctx.result.clone()

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.result

        @staticmethod
        def jvp(ctx, tangent):
            return tangent * ctx.result * slope

    return Exponential.apply


@compared
def test_gradcheck_checks_forward_mode(torch):
    check, x = torch.autograd.gradcheck, torch.randn(3).double().requires_grad_()
    modes = {"check_forward_ad": True, "raise_exception": False}
    batched = {"check_batched_grad": True, "check_batched_forward_grad": True}
    with pytest.raises(RuntimeError, match="setup_context"):
        torch.func.grad(lambda x: exponential(torch, 1)(x).sum())(x)
    return [
        check(exponential(torch, 1), x, **modes),
        check(exponential(torch, 2), x, **modes),
        check(exponential(torch, 2), x, **modes, check_backward_ad=False, fast_mode=True),
        check(lambda x: x.softmax(0) * x[0], x, **modes, **batched),
        torch.autograd.gradgradcheck(lambda x: x.softmax(0) * x[0], x, check_fwd_over_rev=True),
    ]


def test_a_custom_operator_is_batched_by_its_rule_or_a_loop():
    torch, calls = rushlight, []

    @torch.library.custom_op("transformed::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        calls.append(x.shape)
        return torch.from_numpy(x.numpy() * 2)

    twice.register_autograd(lambda ctx, grad: twice(grad))
    x = torch.arange(6.0).view(3, 2)
    assert torch.vmap(twice)(x).equal(x * 2) and calls == [(2,)] * 3
    twice.register_vmap(lambda info, in_dims, x: (twice(x), in_dims[0]))
    assert torch.vmap(twice)(x).equal(x * 2) and calls[3:] == [(3, 2)]
    assert torch.func.jacrev(twice)(x[0]).equal(torch.eye(2) * 2)
    with pytest.raises(NotImplementedError, match="forward mode"):
        torch.func.jvp(twice, (x,), (x,))
