"""Dispatch modes, and subclasses that define __torch_dispatch__."""

import contextlib
import copy
import importlib

import pytest
import torch

import rushlight
from rushlight.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    _get_current_dispatch_mode_stack,
)
from tests.oracle import Inputs, _with_gradients, assert_same, compared, evaluate


def log_of(library):
    class Log(
        importlib.import_module(f"{library.__name__}.utils._python_dispatch").TorchDispatchMode
    ):
        def __init__(self):
            super().__init__()
            self.calls = []

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            shown = [list(x.shape) if isinstance(x, library.Tensor) else x for x in args]
            self.calls.append((str(func), shown, kwargs))
            return func(*args, **kwargs)

    return Log()


def box_of(library):
    tree_map_only = importlib.import_module(f"{library.__name__}.utils._pytree").tree_map_only

    class Box(library.Tensor):
        @staticmethod
        def __new__(cls, inner, requires_grad=False):
            box = library.Tensor._make_wrapper_subclass(
                cls,
                inner.shape,
                strides=inner.stride(),
                storage_offset=inner.storage_offset(),
                dtype=inner.dtype,
                requires_grad=requires_grad,
            )
            box.held = inner
            return box

        def __repr__(self):
            return f"Box({self.held})"

        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            args, kwargs = tree_map_only(cls, lambda box: box.held, (args, kwargs or {}))
            return tree_map_only(library.Tensor, cls, func(*args, **kwargs))

    return Box


SAME_CALLS = """x + y; x.add(y, alpha=2); x * 2; 2 * x; 1 - x; x / y; x.add_(y); x == 1; x < y; x ** 2
    x.div(y, rounding_mode='floor'); x.sum(); x.sum(0); x.mean(1, True); x.max(); x.max(1); -x
    x.view(6); x.reshape(6); x.t().reshape(6); x.T; x.mT; x[0]; x[1:2]; x[None]; x[:, 0:2]; x.detach()
    x.double(); x.float(); x.contiguous(); x.t().contiguous(); x.clone(); x.copy_(y); x.zero_()
    x.fill_(2); x @ y.t(); x @ y[0]; x.softmax(1); x.relu(); x.relu_(); x.clamp(0, 1); x.sum().item()
    x.unsqueeze(0).squeeze(0); x.expand(4, 2, 3); x.split(1); x.unbind(); x.masked_fill(x > 0, 1.0)
    F.linear(x, y, y[:, 0]); F.linear(x[None], y); F.gelu(x); F.silu(x); x.var(0, correction=0.5)
    F.conv1d(x[None], y[None], stride=2); F.conv_transpose1d(x[None], y[:, None]); x.cumsum(0)"""


@pytest.mark.parametrize("code", SAME_CALLS.replace("\n    ", "; ").split("; "))
def test_a_mode_is_given_pytorchs_calls(code):
    logs = []
    for library in (rushlight, torch):
        names = {"x": library.ones(2, 3), "y": library.ones(2, 3), "F": library.nn.functional}
        with log_of(library) as log:
            eval(code, names)
        logs.append(repr(log.calls).replace("rushlight", "torch"))
    assert logs[0] == logs[1]


CASES = [
    "(leaf(2, 3) * leaf(3) / 3).tanh().sum(1).exp()",
    "x = leaf(3, 4) * 1; x[1:, ::2] *= leaf(2); x[0] = 2; x",
    "x = leaf(3, 4) * 1; x.t()[1].mul_(leaf(3)); x.sigmoid_()",
    "leaf(4, 3)[ints(4, 5)][mask(5)].narrow(1, -2, 2)",
    "leaf(2, 1, 3, 4) @ leaf(5, 4, 2) @ leaf(2)",
    "leaf(3) @ leaf(2, 3, 4)",
    "torch.cat(leaf(4, 3).split(2), 1).sort(1).values.max(0)",
    "F.linear(leaf(2, 3, 4), leaf(5, 4), leaf(5)).add_(leaf(5))",
    "F.conv2d(leaf(2, 4, 6, 7), leaf(6, 2, 3, 2), leaf(6), 2, 1, (1, 2), 2)",
    "F.conv1d(leaf(2, 4, 6), leaf(6, 4, 2), leaf(6), padding='same')",
    "F.conv1d(leaf(2, 4, 6), leaf(6, 4, 2), padding='same')",
    "F.conv_transpose1d(leaf(2, 4, 6), leaf(4, 3, 3), leaf(3), 1, 1, 1, 1, 2)",
    "F.conv_transpose1d(leaf(2, 4, 6), leaf(4, 3, 3), None, 2, 1, 1)",
    "F.cross_entropy(F.layer_norm(F.embedding(ints(5, 4), leaf(5, 3), 0), [3]), ints(3, 4))",
    "F.scaled_dot_product_attention(leaf(2, 3, 4), leaf(2, 5, 4), leaf(2, 5, 3))",
    "F.max_pool2d(F.gelu(leaf(1, 2, 4, 4)), 2).var(1).log_softmax(-1)",
    "F.interpolate(F.avg_pool2d(leaf(1, 2, 6, 4), 2), (4, 5), mode='bilinear')",
    "torch.nn.LSTM(3, 4).double()(leaf(5, 2, 3))[0]",
    "torch.linalg.pinv(leaf(3, 2), rtol=1e-6)",
    "torch.linalg.solve(leaf(3, 3), leaf(3, 2)).float().double()",
]


@pytest.mark.parametrize("code", CASES)
@pytest.mark.parametrize("depth", [1, 2])
def test_results_and_gradients_under_modes(code, depth):
    code = f"F = torch.nn.functional; {code}"
    inputs = Inputs(torch)
    expected = _with_gradients(evaluate(code, inputs), inputs)
    with contextlib.ExitStack() as modes:
        logs = [modes.enter_context(log_of(rushlight)) for _ in range(depth)]
        inputs = Inputs(rushlight)
        found = _with_gradients(evaluate(code, inputs), inputs)
    assert all(log.calls for log in logs)
    assert_same(unboxed(found), unboxed(expected), strides=False)


def unboxed(value):
    if isinstance(value, (tuple, list)):
        return [unboxed(item) for item in value]
    return getattr(value, "held", value).detach().float()


@pytest.mark.parametrize("code", CASES)
def test_results_and_gradients_of_wrapper_subclasses(code):
    Box = box_of(rushlight)

    class Boxed(Inputs):
        def leaf(self, *shape):
            self.leaves.append(Box(self.floats(*shape, dtype=rushlight.float64), True))
            return self.leaves[-1]

    found, expected = (
        _with_gradients(evaluate(f"F = torch.nn.functional; {code}", inputs), inputs)
        for inputs in (Boxed(rushlight), Inputs(torch))
    )
    assert type(found[0][0] if isinstance(found[0], tuple) else found[0]) is Box
    assert_same(unboxed(found), unboxed(expected), strides=False)


@compared
def test_a_mode_changes_results_and_the_graph_is_the_callers(torch):
    class Doubling(type(log_of(torch))):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            return func(*args, **kwargs) * (2 if func is torch.ops.aten.add.Tensor else 1)

    x = torch.ones(2, requires_grad=True)
    with Doubling():
        y = x + 1
    y.sum().backward()
    return y, x.grad, y.grad_fn.name()


@compared
def test_a_mode_sees_backward_and_keeps_versions(torch):
    x, plain = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = x.sin().sum()
    with log_of(torch) as log:
        loss.backward()
        plain.data.add_(1), plain.detach().add_(1), plain[0].zero_()
    return "aten.cos.default" in [call[0] for call in log.calls], plain._version


def test_leaves_that_aten_lacks_have_names_of_their_own():
    with log_of(rushlight) as log:
        rushlight.nn.functional.layer_norm(rushlight.ones(2, 3), [3])
    assert log.calls[-1][0] == str(rushlight.ops.rushlight._standardise.default)


def test_an_exception_unwinds_the_stack():
    class Failing(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            raise KeyError(func)

    x = rushlight.ones(2)
    with log_of(rushlight) as log:
        with pytest.raises(KeyError), Failing() as failing:
            assert _get_current_dispatch_mode_stack() == [log, failing]
            with _disable_current_modes():
                x.cos()
            x.sin()
        assert _get_current_dispatch_mode_stack() == [log] and rushlight.is_grad_enabled()
        assert repr(x) == "tensor([1., 1.])"
    assert not _get_current_dispatch_mode_stack() and not log.calls


@compared
def test_a_wrapper_subclass(torch):
    Box = box_of(torch)
    x = Box(torch.arange(4.0), requires_grad=True)
    y = (x * x + torch.ones(4))[1:]
    y.sum().backward()
    return repr(y), y.requires_grad, repr(x.grad), repr(x.detach()), y[0].item(), x.shape


def test_a_wrapper_trains_as_a_parameter():
    def trained(wrap):
        rushlight.manual_seed(0)
        model = rushlight.nn.Linear(3, 2)
        model.weight = rushlight.nn.Parameter(wrap(model.weight.detach()))
        optimizer = rushlight.optim.Adam([model.weight], 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(rushlight.randn(4, 3)).square().sum().backward()
            optimizer.step()
        return model.weight.data

    rushlight.testing.assert_close(trained(box_of(rushlight)).held, trained(lambda x: x))


def test_what_wrapper_subclasses_lack_is_refused():
    Box = box_of(rushlight)
    assert Box(rushlight.eye(2)).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(NotImplementedError, match="_make_wrapper_subclass"):
        rushlight.ones(2).as_subclass(Box)
    with pytest.raises(NotImplementedError, match="__slots__"):
        type("Slotted", (Box,), {"__slots__": ["held"]})(rushlight.ones(2))
    with pytest.raises(NotImplementedError, match="dispatch_device"):
        rushlight.Tensor._make_wrapper_subclass(Box, [2], dispatch_device=True)
    with pytest.raises(TypeError, match="__torch_dispatch__"):
        rushlight.Tensor._make_wrapper_subclass(rushlight.nn.Parameter, [2])
    with pytest.raises(RuntimeError, match="numpy"):
        Box(rushlight.ones(2)).numpy()


def test_a_wrapper_is_copied_with_what_it_holds():
    box = box_of(rushlight)(rushlight.eye(2), requires_grad=True)
    other = copy.deepcopy(box)
    box.held.zero_()
    assert type(other) is type(box) and other.requires_grad and other.data_ptr() == 0
    assert (other * 2).tolist() == [[2, 0], [0, 2]]
