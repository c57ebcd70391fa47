"""Small things that programs rely on, beside PyTorch's."""

import warnings
from importlib import import_module

import pytest
import torch

import rushlight
from tests.oracle import Inputs, agrees, compared, refuses, table


@table("""
    x = floats(3); x._is_view(), x[1:]._is_view(), x._neg_view(), torch._neg_view(x).is_neg()
    floats(3).chalf().cfloat(), torch.chalf, torch._C._infer_size(torch.Size([3, 1]), torch.Size([2]))
    torch.pow(-leaf(3).abs(), leaf(3, dtype=torch.cdouble)), (-2) ** leaf(3, dtype=torch.cdouble)
    s = torch.IntStorage([1, -2]); s.type(), s.double().tolist()
    [torch.ShortStorage.from_buffer(bytes(range(6)), end).tolist() for end in ("big", "little")]
    x = floats(3); x.storage()._cdata == x[1:].storage()._cdata != x.clone().storage()._cdata
    p = floats(2); torch.optim.LBFGS([p], tolerance_grad=-inf).step(lambda: 1.0), p
""")
def test_agrees(code):
    agrees(code)


@table("""
    torch.empty(3, device="meta").untyped_storage()[0]
    torch._check_value(False)
    torch.utils.data.RandomSampler(range(9), 3)
    torch.randn(2, dtype=torch.int64)
    ints(3, 2).normal_()
""")
def test_refuses(code):
    refuses(code)


@table("""
    torch.add(x, x, out=torch.empty(1))  # An output with one or more elements was resized
    torch.addmm(2, x, x, x)  # addmm
    torch.nn.InstanceNorm1d(3)(x)  # num_features
    torch.nn.init.kaiming_normal_(x[:0])  # element
""")
def test_warns(code):
    for library in (torch, rushlight):
        with warnings.catch_warnings():
            library.set_warn_always(True)
            with pytest.warns(UserWarning, match=code.partition("  # ")[2]):
                eval(code, {"torch": library, "x": library.eye(2)})
            library.set_warn_always(False)


@table("""
    SGD(lr=0.1, momentum=0.9, nesterov=True, weight_decay=0.1)
    SGD(lr=rate)
    Adam(lr=0.1, weight_decay=0.1)
    AdamW(lr=rate, amsgrad=True)
    Adagrad(lr=0.1)
    Adadelta()
    Adamax()
    NAdam()
    RAdam()
    RMSprop(momentum=0.5)
""")
def test_differentiable_steps(code):
    name, _, options = code.partition("(")

    def stepped(start, first, second, rate, differentiable=True):
        settings = eval(f"dict({options}", {"rate": rate.abs()})
        parameter = start.clone()
        optimizer = getattr(rushlight.optim, name)(
            [parameter], differentiable=differentiable, **settings
        )
        for parameter.grad in (first, second):
            optimizer.step()
        return parameter

    inputs = Inputs(rushlight)
    leaves = [inputs.leaf(2) for _ in range(3)] + [inputs.leaf()]
    assert rushlight.autograd.gradcheck(stepped, leaves)
    rushlight.testing.assert_close(stepped(*leaves), stepped(*[x.detach() for x in leaves], False))


def test_a_differentiable_nadam_step_follows_its_product_of_momenta():
    def stepped(product):
        parameter = rushlight.ones(2, dtype=rushlight.float64, requires_grad=True).clone()
        parameter.grad = rushlight.tensor([0.5, -2], dtype=rushlight.float64)
        optimizer = rushlight.optim.NAdam([parameter], 0.9, differentiable=True)
        optimizer.step()
        optimizer.state[parameter]["mu_product"] = product.clone()
        optimizer.step()
        return parameter

    product = rushlight.tensor(0.4, dtype=rushlight.float64, requires_grad=True)
    assert rushlight.autograd.gradcheck(stepped, [product])


@compared
def test_hooks_on_every_optimizer(library):
    module, calls = import_module(f"{library.__name__}.optim.optimizer"), []
    optimizer = library.optim.SGD([library.ones(1)])
    optimizer.register_step_pre_hook(lambda *_: calls.append("own before"))
    optimizer.register_step_post_hook(lambda *_: calls.append("own after"))
    with (
        module.register_optimizer_step_pre_hook(lambda *_: calls.append("before")),
        module.register_optimizer_step_post_hook(lambda *_: calls.append("after")),
    ):
        optimizer.step()
    optimizer.step()
    return calls


@compared
def test_mutation_of_saved_tensors(library):
    x = Inputs(library).leaf(2, 3)
    with library.autograd.graph.allow_mutation_on_saved_tensors():
        y = x.clone()
        first = (y * y).sum()
        y[0].sin_()
        second = y.exp()
        y[1] = 0
        with library.no_grad():
            library.neg(x, out=second)
        (first + second.sum()).backward()
    return x.grad


@compared
def test_a_callback_after_backward(library):
    x, seen = Inputs(library).leaf(2), []
    queue = library.autograd.Variable._execution_engine.queue_callback
    x.register_hook(lambda grad: queue(lambda: seen.append(x.grad.clone())))
    x.square().sum().backward()
    return seen


@compared
def test_a_whole_second_run_with_a_gradient_inside(library):
    module, ends = import_module(f"{library.__name__}.utils.checkpoint"), []

    def function(x):
        (slope,) = library.autograd.grad(x.sin().sum(), x, create_graph=True)
        result = slope.exp()
        ends.append(1)
        return result

    x = Inputs(library).leaf(3)
    with module.set_checkpoint_early_stop(False):
        module.checkpoint(function, x, use_reentrant=False).sum().backward()
    return x.grad, len(ends)


@compared
def test_a_function_gets_back_the_class_and_attributes_that_it_saved(library):
    class Tagged(library.Tensor):
        pass

    class Scale(library.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor):
            ctx.save_for_backward(factor)
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            (factor,) = ctx.saved_tensors
            return grad * factor.tag * isinstance(factor, Tagged), None

    x, factor = Inputs(library).leaf(2), library.ones(1).as_subclass(Tagged)
    factor.tag = 3
    Scale.apply(x, factor).sum().backward()
    return x.grad


def test_trapezoid_is_finite_where_the_sum_of_its_points_is_not():
    area = rushlight.trapezoid(rushlight.full((9,), 1e38), dx=1e-3)
    assert area.item() == pytest.approx(8e35)


@compared
def test_complex_takes_its_layout_from_both_parts(library):
    ones = library.ones
    pairs = [(ones(4).expand(3, 4), ones(4, 3).T), (ones(()), ones(0, 2))]
    return [library.complex(*pair).stride() for pair in pairs]
