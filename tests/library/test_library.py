"""Custom operators. Most scenarios run on PyTorch too, and must find the same."""

import gc
import typing
import weakref
from collections.abc import Sequence

import pytest

import rushlight
from rushlight._dispatch.registry import OPERATORS
from tests.dispatch.layers import Log
from tests.oracle import compared
from tests.utils.test_python_dispatch import box_of, log_of


@pytest.fixture(autouse=True)
def leave_the_registry_as_it_was():
    yield
    while definitions := rushlight.library._registration._custom_ops:
        definitions.popitem()[1]._lib._destroy()


def error_of(function, *args):
    with pytest.raises(Exception) as caught:
        function(*args)
    kinds = (RuntimeError, ValueError, AttributeError, TypeError)
    return next(kind for kind in kinds if isinstance(caught.value, kind))


def scale_in(torch):
    @torch.library.custom_op("tests::scale", mutates_args=())
    def scale(x: torch.Tensor, by: float = 2.0, *, shift: int = 0) -> torch.Tensor:
        return torch.from_numpy(x.numpy(force=True) * by + shift)

    return scale


@compared
def test_calls_and_names(torch):
    scale, x = scale_in(torch), torch.arange(3.0)
    packet = torch.ops.tests.scale
    names = repr(scale), repr(packet), repr(packet.default), str(packet.default._schema.name)
    results = scale(x), packet(x, 3, shift=1), packet.default(by=0.5, x=x)
    return names, results, error_of(scale, 1), error_of(scale, x, 1, 2), error_of(scale, x, "a")


@compared
def test_schemas_from_annotations(torch):
    def every(
        x: torch.Tensor,
        y: torch.Tensor | None,
        z: list[torch.Tensor],
        sizes: Sequence[int],
        n: int = 2,
        text: str = "a",
        dtype: torch.dtype = torch.float32,
        device: torch.device = "cpu",
        *,
        flag: bool = True,
        number: int | float | bool = 1.5,
        steps: typing.Optional[typing.List[float]] = None,  # noqa: UP006, UP045
    ) -> tuple[torch.Tensor, int]: ...

    def bare(x) -> None: ...
    def starred(*x: int) -> None: ...
    def open_ended(x: int): ...

    infer = torch.library.infer_schema
    schemas = [infer(every, mutates_args=names, op_name="f") for names in (["y", "z"], "unknown")]
    errors = [error_of(lambda f=f: infer(f, mutates_args=())) for f in (bare, starred, open_ended)]
    errors += [error_of(lambda x=x: infer(every, mutates_args=x)) for x in (["n"], ["no"], "x")]
    return schemas, errors


def test_text_in_a_default_stays_text():
    @rushlight.library.custom_op("tests::text", mutates_args=())
    def length(text: str = 'a", (b) -> \\[') -> int:
        return len(text)

    assert length() == 13


@compared
def test_autograd(torch):
    scale, x = scale_in(torch), torch.ones(2, requires_grad=True)
    missing, seen = error_of(scale(x).sum().backward), []

    def setup_context(ctx, inputs, keyword_only_inputs, output):
        seen.extend([inputs[1:], keyword_only_inputs])
        ctx.by = inputs[1]

    scale.register_autograd(lambda ctx, g: (scale(g, ctx.by), None), setup_context=setup_context)
    y = scale(x, 3)
    (grad,) = torch.autograd.grad((y * y).sum(), x, create_graph=True)
    return missing, seen, y, y.grad_fn.name(), grad, torch.autograd.grad(scale(grad).sum(), x)


@compared
def test_autograd_through_lists(torch):
    @torch.library.custom_op("tests::lists", mutates_args=())
    def lists(xs: list[torch.Tensor], w: torch.Tensor) -> tuple[list[torch.Tensor], int]:
        return [x * w for x in xs], len(xs)

    def backward(ctx, grads, count):
        seen.extend([ctx.needs_input_grad[0], ctx.needs_input_grad[1], count])
        return [grad * ctx.saved_tensors[0] for grad in grads], None

    lists.register_autograd(
        backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(inputs[1])
    )
    x, seen = torch.ones(2, requires_grad=True), []
    results, count = lists([torch.ones(2), x], torch.tensor([2.0, 3.0]))
    results[1].sum().backward()
    return results, count, x.grad, seen


def test_a_node_keeps_only_what_was_saved():
    x = rushlight.ones(2, requires_grad=True) * 2
    result, watch = scale_in(rushlight)(x), weakref.ref(x)
    del x
    assert watch() is None and result.grad_fn


@compared
def test_writes(torch):
    @torch.library.custom_op("tests::bump", mutates_args=["x"])
    def bump(x: torch.Tensor) -> None:
        x.numpy()[...] += 1

    x = torch.ones(2)
    loss = (torch.ones(2, requires_grad=True) * x).sum()
    results = bump(x), x, x._version, bump(x.to("meta"))
    return results, error_of(loss.backward), error_of(bump.register_autograd, len)


@compared
def test_devices(torch):
    @torch.library.custom_op("tests::where", mutates_args=(), device_types="cuda")
    def where(x: torch.Tensor) -> torch.Tensor:
        return x + 1

    x = torch.zeros(2, 3)
    errors = error_of(where, x), error_of(where, x.to("meta"))
    where.register_kernel("cpu")(lambda x: x[0] + 2)
    where.register_fake(lambda x: x.new_empty(x.shape[1:]))
    return errors, where(x), where(x.to("meta"))


@compared
def test_autocast(torch):
    @torch.library.custom_op("tests::square", mutates_args=())
    def square(x: torch.Tensor) -> torch.Tensor:
        return x @ x

    torch.library.register_autocast("tests::square", "cpu", torch.float16)
    with torch.autocast("cpu"):
        inside = square(torch.eye(2))
    return inside, square(torch.eye(2))


@compared
def test_modes_and_subclasses_see_one_call(torch):
    class Named(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return str(func)

    scale, x = scale_in(torch), torch.ones(2, requires_grad=True)
    with log_of(torch) as log:
        y = scale(x, 3.0, shift=1)
    boxed = scale(box_of(torch)(torch.ones(2)))
    return log.calls, y, scale(Named([1.0])), torch.ops.tests.scale(Named([1.0])), boxed.held


def test_it_is_a_leaf_in_the_registry():
    scale, x = scale_in(rushlight), rushlight.ones(2)
    with (log := Log()):
        scale(x)
    with rushlight.profiler.profile() as profile:
        scale(x)
    assert [event.name for event in profile.events()] == ["tests::scale"]
    assert log.keys == ["tests::scale"] and "tests::scale" in OPERATORS


@pytest.mark.parametrize(
    ("returns", "kernel", "words"),
    [
        ("Tensor", lambda x: 1, "returned 1"),
        ("Tensor", lambda x: None, "returned None"),
        ("Tensor", lambda x: (x + 1, x + 2), "returned a tuple"),
        ("(Tensor, Tensor)", lambda x: (x + 1,), "returned a tuple"),
        ("(Tensor, Tensor)", lambda x: x + 1, "returned a Tensor"),
        ("Tensor[]", lambda x: [x + 1, 2], "returned a list"),
        ("()", lambda x: x + 1, "returned a Tensor"),
        ("Tensor", lambda x: x[1:], "alias of its argument 'x'"),
        ("(Tensor, Tensor)", lambda x: (y := x + 1, y[0]), "alias of another result"),
    ],
)
def test_a_result_that_contradicts_the_schema(returns, kernel, words):
    schema = f"(Tensor x) -> {returns}"
    wrong = rushlight.library.custom_op("tests::wrong", kernel, mutates_args=(), schema=schema)
    with pytest.raises(RuntimeError, match=f"tests::wrong.*{words}"):
        wrong(rushlight.ones(2))


@compared
def test_a_library(torch):
    library, x = torch.library.Library("shelf", "DEF"), torch.ones(2, requires_grad=True)
    names = [
        library.define("grow(Tensor x, int[2] by=1) -> Tensor"),
        library.define("grow.text(Tensor x, str by) -> Tensor"),
    ]
    grow = torch.ops.shelf.grow
    errors = [error_of(grow, x), error_of(library.define, "grow(Tensor x) -> Tensor")]
    errors += [
        error_of(library.define, "f(Tensr x"),
        error_of(torch.library.Library, "shelf", "DEF"),
    ]
    library.impl("grow", lambda x, by=(1, 1): x * sum(by), "CPU")
    library.impl("grow", lambda x, by=(1, 1): x.new_empty(7), "Meta")
    torch.library.impl(library, "grow.text", "CompositeImplicitAutograd")(lambda x, by: x * len(by))
    results = grow(x), grow(x, [2, 3]), grow(x, "abc"), grow(x.detach().to("meta"))
    grads = torch.autograd.grad(sum(results[:3]).sum(), x)
    library._destroy()
    return names, errors, results, grads, error_of(getattr, torch.ops.shelf, "grow")


@compared
def test_an_autograd_kernel_and_the_functions(torch):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            with torch._C._AutoDispatchBelowAutograd():
                return torch.ops.rack.double(x)

        @staticmethod
        def backward(ctx, grad):
            return grad * 3

    x = torch.ones(2, requires_grad=True)
    with torch.library._scoped_library("rack", "FRAGMENT") as library:
        torch.library.define("rack::double", "(Tensor x) -> Tensor", lib=library)
        torch.library.impl("rack::double", "cpu", lambda x: x * 2, lib=library)
        torch.library.register_fake("rack::double", lambda x: x.new_empty(5), lib=library)
        library.impl("double", Triple.apply, "Autograd")
        y = torch.ops.rack.double(x)
        found = y, torch.autograd.grad(y.sum(), x), torch.ops.rack.double(x.to("meta"))
    return found, error_of(torch.library.register_fake, "rack::nothing", len)


def test_a_dropped_library_takes_its_operators_along():
    rushlight.library.Library("brief", "DEF").define("f(Tensor x) -> Tensor")
    gc.collect()
    assert not hasattr(rushlight.ops.brief, "f") and "brief::f" not in OPERATORS


def test_what_is_not_implemented_is_refused():
    with pytest.raises(NotImplementedError, match="aten::add"):
        rushlight.library.Library("aten", "IMPL").impl("add.Tensor", len, "CPU")
    with pytest.raises(NotImplementedError, match="Functionalize"):
        rushlight.library.Library("tests", "IMPL").impl("f", len, "Functionalize")


def test_opcheck():
    scale, x, opcheck = scale_in(rushlight), rushlight.ones(2), rushlight.library.opcheck
    scale.register_fake(lambda x, by=2.0, shift=0: x.new_empty(3))
    found = opcheck(scale, (x.clone().requires_grad_(),), raise_exception=False)
    failed = [name for name, outcome in found.items() if outcome != "SUCCESS"]
    assert failed == ["test_faketensor", "test_aot_dispatch_dynamic"]
    scale.register_fake(lambda x, by=2.0, shift=0: rushlight.empty_like(x))
    assert set(opcheck(scale, (x,), {"shift": 1}).values()) == {"SUCCESS"}
    scale.register_kernel("cpu", lambda x: x.add_(1).clone())
    with pytest.raises(Exception, match="test_schema failed: it writes to 'x'"):
        opcheck(scale, (x,))
    assert x.tolist() == [1, 1]
