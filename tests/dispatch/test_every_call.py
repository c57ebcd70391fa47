"""No public function or member goes round the layers, or round __torch_function__."""

import contextlib
import importlib
import inspect
import random
from fnmatch import fnmatch
from functools import partial
from types import SimpleNamespace

import pytest
import torch as pytorch

import rushlight as torch
from rushlight._core import Method, Op
from rushlight._dispatch.registry import OPERATORS
from rushlight._namespace.absent import INERT
from rushlight.amp._policies import POLICIES
from rushlight.compat._answers import ANSWERS
from rushlight.utils._python_dispatch import TorchDispatchMode
from tests.conformance.cases import Skip, cases
from tests.conformance.sides import Side
from tests.conformance.test_operators import OPERATORS as SAMPLED
from tests.dispatch.layers import Boxes, Log, mapped

pytestmark = pytest.mark.filterwarnings("ignore")

NAMESPACES = ["", ".special", ".linalg", ".fft", ".signal.windows", ".nn.functional"]
# They ask about, or set, something other than a tensor; or take a file, an array or a function.
WITHOUT_TENSORS = """are_* can_cast clear_autocast_cache compile from_dlpack from_file from_numpy
    get_* initial_seed is_*_enabled is_storage is_tensor load manual_seed save seed set_*
    to_dlpack sym_* typename use_deterministic_algorithms vmap"""
# Their work is done by other members, which are seen.
THROUGH_OTHERS = {"__iter__", "as_subclass", "__torch_function__", "__new__", "__hash__"}
THROUGH_OTHERS |= {"__init_subclass__"}


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_every_function_is_an_operator(namespace):
    module = importlib.import_module(f"rushlight{namespace}")
    names = getattr(module, "__all__", None) or [name for name in dir(module) if name[0] != "_"]
    stand_ins = [*ANSWERS[""], *INERT[""].split()]  # which are listed once they have been used
    names = [name for name in names if name not in stand_ins]
    functions = [name for name in names if inspect.isroutine(getattr(module, name))]
    unseen = [name for name in functions if type(getattr(module, name)) is not Op]
    assert not [n for n in unseen if not any(fnmatch(n, glob) for glob in WITHOUT_TENSORS.split())]


def members():
    public = [name for name in vars(torch.Tensor) if name[0] != "_" or name.endswith("__")]
    found = {name: getattr(torch.Tensor, name, None) for name in public}
    found = {k: v for k, v in found.items() if callable(v) or inspect.isdatadescriptor(v)}
    return sorted(found.keys() - THROUGH_OTHERS - {"__dict__", "__delitem__"})


class Offers(torch.overrides.TorchFunctionMode):
    """Answers every call with the function that was offered."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        raise StopIteration(func)


@pytest.mark.parametrize("name", members())
def test_every_member_is_offered_and_seen(name):
    member, x = getattr(torch.Tensor, name), torch.ones(2, 2)
    arguments = {"__getitem__": (0,), "__setitem__": (0, 1)}.get(name, ())
    function = member if callable(member) else member.__get__
    with pytest.raises(StopIteration) as stopped, Offers():
        function(x, *arguments)
    offered = stopped.value.value
    if type(member) is Method:  # so it is on the path, whatever its arguments
        assert offered is member or (type(offered) is Method and name.endswith("__"))
        return
    assert offered == function
    with (log := Log(sees_queries=True)), contextlib.suppress(AttributeError, RuntimeError):
        function(x, *arguments)
    assert OPERATORS[log.keys[0]].__name__ == name


def test_autocast_names_only_operators():
    for namespace in NAMESPACES:
        importlib.import_module(f"rushlight{namespace}")
    assert {*POLICIES["cpu"], *POLICIES["cuda"]} - {"stft"} <= OPERATORS.keys() and torch.stft


def outcome(side, op, case, layer=None):
    """The results, and their gradients."""
    own = case.map(partial(side.put, memo={}))
    if layer:
        own = own.map(partial(mapped, lambda x: layer.box(x).requires_grad_(x.requires_grad)))
    function = side.function(op, case.form)
    torch.manual_seed(0)
    with layer or contextlib.nullcontext():
        results = side.tensors(function(*own.args, **own.kwargs))
        inputs = [x for x in side.tensors([own.args, own.kwargs]) if x.requires_grad]
        outputs = [y for y in results if y.requires_grad]
        if inputs and outputs:
            seeds = [torch.ones_like(y) for y in outputs]
            results += torch.autograd.grad(outputs, inputs, seeds, materialize_grads=True)
    return results


class PassingOn(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


# A wrapper has no storage to resize.
@pytest.mark.parametrize(
    "op", [op for op in SAMPLED if "resize" not in op.name], ids=lambda op: op.full_name
)
def test_wrappers_and_modes_give_the_plain_results(op, full):
    """A wrapper has no bytes, so a step that goes round the layer raises."""
    pytorch.set_num_threads(1)
    side, layer = Side("rushlight"), Boxes()
    options = SimpleNamespace(dtypes=["float64"], thorough=False, seed=0, sample_every=1)
    found = list(cases(op, "grad", options)) or list(cases(op, "values", options))
    for case in found if full else random.Random(0).sample(found, min(len(found), 4)):
        try:
            expected = outcome(side, op, case)
        except (Skip, RuntimeError):
            continue

        got = outcome(side, op, case, layer)
        with PassingOn():
            passed_on = outcome(side, op, case)
        if "empty" not in op.name:
            torch.testing.assert_close(mapped(layer.unbox, got), expected, equal_nan=True)
            torch.testing.assert_close(passed_on, expected, equal_nan=True)
