"""Every overload under ops.aten is PyTorch's: its name, its arguments and its result."""

import copy
import itertools
import warnings

import numpy as np
import pytest
import torch

import rushlight
from rushlight.ops._aten_functions import WRITTEN
from rushlight.ops._declared import ROWS
from tests.oracle import Inputs, as_array

aten = rushlight.ops.aten
NAMES = sorted(
    name
    for name in {*ROWS, *WRITTEN, *(f"{name}_" for name in ROWS)}
    if name in ROWS or hasattr(aten, name)
)
# Tried in turn, until PyTorch accepts the call.
TENSORS = [
    "floats(3, 3)",
    "ints(2, 3, 3) + 1",
    "floats(3)",
    "ints(3, 3)",
    "mask(3, 3)",
    "floats(3, 3, 3)",
    "floats(3, 3, 3, 3)",
    "floats(3, 3, 3, 3, 3)",
    "floats(3, 3, dtype=torch.cfloat)",
    "floats(4, 4, 2, 2)",
    "floats(3, 3).double().abs()",
    "floats(1)[0].sigmoid()",
    "floats(3, 3).sigmoid() + 3 * torch.eye(3)",
]
VALUES = {
    "Scalar": ["2"],
    "int": ["1", "0"],
    "float": ["0.5"],
    "bool": ["True", "False"],
    "int[]": ["[3, 3]", "[1]", "[1, 0]", "[1, 1]", "[1, 1, 1]", "[3]"],
    "int[1]": ["[1]"],
    "bool[3]": ["[True, True, False]"],
    "Tensor[]": ["[floats(3, 3), floats(3, 3)]"],
    "Tensor?[]": ["[None, ints(3, 3)]"],
    "str": ["'sum'", "'amax'", "'floor'"],
    "ScalarType": ["torch.int32"],
    "Generator": ["None"],
    "Any": ["1", "[1]"],
}
BY_NAME = {
    "index": ["ints(3, 3, 3)", "torch.tensor([2, 0, 1])"],
    "indices": ["ints(3, 3, 3)"],
    "mask": ["mask(3, 3)"],
    "condition": ["mask(3, 3)"],
    "vec": ["floats(3)"],
    "vec1": ["floats(3)"],
    "vec2": ["floats(3)"],
    "pivots": ["torch.tensor([1, 2, 3]).int()"],
    "tau": ["floats(3)"],
    "q": ["floats(2).sigmoid()"],
    "repeats": ["ints(3, 1) + 1"],
    "bias": ["None"],
    "mat": ["floats(3, 3)"],
    "value": ["floats(3, 3)", "floats(1)[0]"],
    "batch1": ["floats(3, 3, 3)"],
    "batch2": ["floats(3, 3, 3)"],
}
BY_OPERATOR = {
    "_local_scalar_dense": {"self": "floats(1)"},
    "adaptive_avg_pool2d": {"output_size": "[2, 2]"},
    "adaptive_avg_pool3d": {"output_size": "[2, 2, 2]"},
    "as_strided_scatter": {"stride": "[1, 3]"},
    "diagonal_scatter": {"src": "floats(3)"},
    "ormqr": {"input2": "floats(3)"},
    "select_scatter": {"src": "floats(3)"},
}
# Their results are uninitialised, or unique only up to signs and order.
SHAPE_ONLY = ("empty", "resize", "linalg_eig", "linalg_svd")


def calls(schema, theirs):
    """Source for the arguments without a default, with all tensors alike unless they are named."""
    pairs = zip(schema.arguments, theirs.arguments)
    needed = [x for x, other in pairs if not other.has_default_value() and not x.is_out]
    own = BY_OPERATOR.get(schema.name[6:].rstrip("_"), {})
    for tensor in TENSORS:
        choices = []
        for argument in needed:
            kind = argument.type.replace("SymInt", "int")
            plain = kind.removesuffix("?")
            options = BY_NAME.get(argument.name, [tensor]) if plain == "Tensor" else VALUES[plain]
            choices.append([own[argument.name]] if argument.name in own else options)
        if schema.name.startswith("aten::clamp") and len(needed) == 1:
            choices.append([tensor if "Tensor" in schema.overload_name else "0.5"])
        names = [x.name for x in (*needed, *schema.arguments[1:2])]
        for choice in itertools.islice(itertools.product(*choices), 60):
            yield dict(zip(names, choice))


def run(library, overload, call, outs=()):
    inputs = Inputs(library)
    names = {"torch": library, "floats": inputs.floats, "ints": inputs.ints, "mask": inputs.mask}
    kwargs = {name: eval(code, names) for name, code in call.items()}
    kwargs |= {name: library.empty(0, dtype=getattr(library, dtype)) for name, dtype in outs}
    library.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return overload(**kwargs), kwargs


def assert_same(ours, theirs, label):
    if isinstance(theirs, (tuple, list)):
        assert type(ours) is type(theirs) and len(ours) == len(theirs), label
        for pair in zip(ours, theirs):
            assert_same(*pair, label)
    elif isinstance(theirs, torch.Tensor):
        assert (str(ours.dtype), tuple(ours.shape)) == (str(theirs.dtype), theirs.shape), label
        if not any(word in label[0] for word in SHAPE_ONLY):
            np.testing.assert_allclose(as_array(ours), as_array(theirs), 1e-3, 1e-4, err_msg=label)
    else:
        assert ours == theirs, label


def accepted_call(ours, theirs):
    """The first call that PyTorch takes, with the dtypes of any `out` arguments."""
    out_names = [argument.name for argument in ours._schema.arguments if argument.is_out]
    dtypes = ("bool", "int64", "float32", "float64", "complex64")
    for call in calls(ours._schema, theirs._schema):
        for chosen in itertools.product(dtypes, repeat=len(out_names)):
            try:
                if out_names:
                    plain = run(torch, theirs.overloadpacket, call)[0]
                    plain = plain if isinstance(plain, tuple) else (plain,)
                    if [str(x.dtype)[6:] for x in plain] != list(chosen):
                        continue
                outs = list(zip(out_names, chosen))
                return call, outs, run(torch, theirs, call, outs)
            except (RuntimeError, IndexError, ValueError, TypeError):
                break
    return None


@pytest.mark.parametrize("name", NAMES)
def test_overloads_are_pytorchs(name):
    packet = getattr(aten, name)
    for overload in packet.overloads():
        ours, theirs = getattr(packet, overload), getattr(getattr(torch.ops.aten, name), overload)
        assert (str(ours), repr(ours), ours.name()) == (str(theirs), repr(theirs), theirs.name())
        forms = [
            [(x.name, x.kwarg_only, x.is_write) for x in op._schema.arguments]
            for op in (ours, theirs)
        ]
        assert forms[0] == forms[1], (ours._schema, theirs._schema)
        assert len(ours._schema.returns) == len(theirs._schema.returns), ours
        for mine, other in zip(ours._schema.arguments, theirs._schema.arguments):
            assert mine.has_default_value() or not other.has_default_value(), (ours, mine.name)
            assert mine.type == "Any" or ("Tensor" in mine.type) == ("Tensor" in str(other.type))
        if name == "_pin_memory" and not torch.cuda.is_available():
            continue
        found = accepted_call(ours, theirs)
        assert found, f"no sample suits {theirs._schema}"
        call, outs, (expected, given) = found
        result, arguments = run(rushlight, ours, call, outs)
        assert_same(result, expected, (str(ours), str(call)))
        for key in (key for key in given if ours._schema.is_mutable and given[key] is expected):
            assert arguments[key] is result


def test_identity_and_printing():
    assert aten.add.Tensor is rushlight.ops.aten.add.Tensor is copy.deepcopy(aten.add.Tensor)
    assert {aten.add.Tensor: 1, aten.add: 2}[aten.add.Tensor.overloadpacket] == 2
    assert isinstance(aten.add.Tensor, rushlight._ops.OpOverload)
    assert isinstance(aten.add, rushlight._ops.OpOverloadPacket)
    for show in (str, repr, lambda packet: (packet.__name__, packet.Tensor.__name__)):
        assert show(aten.add) == show(torch.ops.aten.add)
    assert str(aten.add.Tensor._schema) == str(torch.ops.aten.add.Tensor._schema)
    assert aten.view.default.is_view and not aten.add_.Tensor.is_view


def test_a_packet_picks_an_overload_and_autograd_follows():
    x = rushlight.tensor([1.0, 2.0], requires_grad=True)
    aten.sum(aten.pow(x, 3), [0]).backward()
    assert x.grad.tolist() == [3, 12] and aten.eq(x, 2).tolist() == [False, True]


def test_torch_function_is_offered_the_overload():
    class Named(rushlight.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func

    assert aten.neg.default(Named([1.0])) is aten.neg.default


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("aten.nothing", AttributeError, "nothing"),
        ("aten.add.nothing", AttributeError, "nothing"),
        ("ops.nobody.nothing", AttributeError, "nothing"),
        ("aten.eq.Tensor(x, 'a')", RuntimeError, "eq.Tensor.*'other'.*'a'"),
        ("aten.neg(x, x)", RuntimeError, "neg"),
        ("aten.add.Tensor(x, x, beta=2)", RuntimeError, "'beta'"),
        ("aten.add.Tensor(x)", RuntimeError, "'other'"),
        ("ops.load_library('missing.so')", OSError, "missing.so"),
    ],
)
def test_bad_input(code, error, words, monkeypatch):
    monkeypatch.setattr(rushlight.ops, "_refused_libraries", set())
    for library in (rushlight, torch):
        names = {"ops": library.ops, "aten": library.ops.aten, "x": library.ones(2)}
        with pytest.raises(error, match=words if library is rushlight else None):
            eval(code, names)
