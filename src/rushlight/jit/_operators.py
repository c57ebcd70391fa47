"""The operators that an archive may call, by aten's names and in its order of arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .. import ops
from .._base.devices import device as Device
from .._core import Tensor
from .._formulas.flags import Kind
from .._graph.calls import described, is_operator, may_be_stored, stored_operator
from .._tensor import functions
from ..nn import functional as F
from ._builtins import BINARY, BUILTINS, OF_VALUES, PRIMITIVES, Table
from ._codes import (
    ALIKE,
    BORDERS,
    DISTANCE_MODES,
    DTYPES,
    FORMATS,
    INTERPOLATIONS,
    LAYOUTS,
    REDUCTIONS,
)
from ._layers import LAYERS

_DECODED = {"dtype": DTYPES, "out_dtype": DTYPES, "memory_format": FORMATS, "layout": LAYOUTS}
_GIVE_LISTS = "chunk split split_with_sizes tensor_split unbind unsafe_chunk unsafe_split"


def _decoded(name: str, value: Any) -> Any:
    if name not in _DECODED or value is None:
        return value
    if value not in _DECODED[name]:
        raise NotImplementedError(f"the archive asks for {name}={value!r}, which rushlight lacks")
    return _DECODED[name][value]


def _to(input: Tensor, *args: Any, **named: Any) -> Tensor:
    if len(args) == 1 and not named:
        return input.to(DTYPES[args[0]] if type(args[0]) is int else args[0])
    rest = [args[0].device, None, *args[1:]] if args and isinstance(args[0], Tensor) else [*args]
    is_placed = (
        rest
        and (rest[0] is None or isinstance(rest[0], Device))
        and not (len(rest) > 1 and type(rest[1]) is bool)
    )
    names = ["device", "dtype", "non_blocking", "copy", "memory_format"][not is_placed :]
    given = {key: _decoded(key, value) for key, value in (dict(zip(names, rest)) | named).items()}
    given.update({"dtype": args[0].dtype} if args and isinstance(args[0], Tensor) else {})
    given.pop("layout", None)  # which can only be strided
    result = input.to(**{key: value for key, value in given.items() if key != "pin_memory"})
    return result.pin_memory() if given.get("pin_memory") else result


def _norm(
    input: Tensor, p: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    return functions.norm(input, p, dim or None, keepdim, dtype=_decoded("dtype", dtype))


def _spread(name: str) -> Callable[..., Any]:
    function = getattr(functions, name)
    return lambda x, *args, **named: function(
        x, *[each or None if each == [] else each for each in args], **named
    )


def _loss(function: Any, *names: str) -> Callable[..., Any]:
    def loss(input: Tensor, target: Tensor, *args: Any, **named: Any) -> Tensor:
        named |= dict(zip(names, args))
        return function(
            input, target, **named | {"reduction": REDUCTIONS[named.get("reduction", 1)]}
        )

    return loss


def _put(input: Tensor, indices: list[Any], values: Tensor, accumulate: bool = False) -> Tensor:
    if accumulate:
        return input.index_put_(indices, values, True)
    input[_key(indices)] = values
    return input


def _key(indices: list[Any]) -> tuple[Any, ...]:
    return tuple(slice(None) if index is None else index for index in indices)


def _listing(function: Any) -> Callable[..., Any]:
    return lambda *args, **named: list(function(*args, **named))


_OTHER_ORDER: Table = {
    **LAYERS,
    **{name: _listing(getattr(Tensor, name)) for name in _GIVE_LISTS.split()},
    **{name: _spread(name) for name in ("var", "std", "var_mean", "std_mean")},
    **{name: getattr(Tensor, name) for name in ("dim", "item", "numel", "element_size")},
    "to": _to,
    "_to_copy": functools.partial(_to, copy=True),
    "is_contiguous": lambda x, memory_format=0: x.is_contiguous(
        memory_format=FORMATS[memory_format]
    ),
    "expand": lambda x, size, implicit=False: x.expand(size),  # it says why, and not what
    "copy_": lambda x, source, non_blocking=False: x.copy_(source, non_blocking),
    "detach": lambda x: x.detach(),
    "alias": lambda x: x[...],
    "lift_fresh": lambda x: x,
    "_unsafe_view": Tensor.view,
    "_shape_as_tensor": lambda x: functions.tensor(x.shape, dtype=int),
    "index": lambda x, indices: x[_key(indices)],
    "index_put_": _put,
    "index_put": lambda x, *args: _put(x.clone(), *args),
    "numpy_T": lambda x: x.permute(*reversed(range(x.ndim))),
    "mT": lambda x: x.mT,
    "mH": lambda x: x.mH,
    "norm": _norm,
    "frobenius_norm": lambda x, dim=None, keepdim=False: _norm(x, 2, dim, keepdim),
    "einsum": lambda equation, operands, path=None: functions.einsum(equation, *operands),
    "tensordot": lambda a, b, first, second: functions.tensordot(a, b, (first, second)),
    "meshgrid": lambda tensors, indexing="ij": list(functions.meshgrid(tensors, indexing=indexing)),
    "broadcast_tensors": lambda tensors: list(functions.broadcast_tensors(*tensors)),
    "nonzero_numpy": lambda x: list(x.nonzero(as_tuple=True)),
    "as_tensor": lambda data, dtype=None, device=None: functions.as_tensor(
        data, _decoded("dtype", dtype), device
    ),
    "_unique2": lambda x, sorted=True, inverse=False, counts=False: x.unique(sorted, True, True),
    "stft": lambda x, n_fft, hop=None, length=None, window=None, *rest: x.stft(
        n_fft,
        hop,
        length,
        window,
        *(() if len(rest) > 1 and type(rest[1]) is str else (False, "reflect")),
        *rest,
    ),
    "unique_consecutive": lambda x, inverse=False, counts=False, dim=None: x.unique_consecutive(
        True, True, dim
    ),
    "block_diag": lambda tensors: functions.block_diag(*tensors),
    "cartesian_prod": lambda tensors: functions.cartesian_prod(*tensors),
    "cdist": lambda a, b, p=2.0, mode=None: functions.cdist(a, b, p, DISTANCE_MODES[mode or 0]),
    "kl_div": _loss(F.kl_div, "reduction", "log_target"),
    "log_sigmoid": F.logsigmoid,
    "grid_sampler": lambda x, grid, mode, border, aligns: F.grid_sample(
        x, grid, INTERPOLATIONS[mode], BORDERS[border], aligns
    ),
    "affine_grid_generator": F.affine_grid,
    "im2col": F.unfold,
    "col2im": F.fold,
    "mse_loss": _loss(F.mse_loss, "reduction"),
    "l1_loss": _loss(F.l1_loss, "reduction"),
    "smooth_l1_loss": _loss(F.smooth_l1_loss, "reduction", "beta"),
    "huber_loss": _loss(F.huber_loss, "reduction", "delta"),
    "nll_loss_nd": _loss(F.nll_loss, "weight", "reduction", "ignore_index"),
    "cross_entropy_loss": _loss(
        F.cross_entropy, "weight", "reduction", "ignore_index", "label_smoothing"
    ),
    "binary_cross_entropy": _loss(F.binary_cross_entropy, "weight", "reduction"),
    "binary_cross_entropy_with_logits": _loss(
        F.binary_cross_entropy_with_logits, "weight", "pos_weight", "reduction"
    ),
}


def _declared(name: str) -> Any:
    """Our operator of that name. Most take aten's arguments in aten's order."""
    module, _, rest = name.partition("_")
    if module in ("linalg", "fft", "special"):
        return stored_operator(f"{module}.{rest}") if name in ALIKE or module == "special" else None
    method = vars(Tensor).get(name) if name[-1:] == "_" != name[-2:-1] else None
    if is_operator(method) and may_be_stored(method):
        return method
    is_layer = name.removesuffix("_") in ALIKE
    keys = name, f"Tensor.{name}", *[f"nn.functional.{name}"] * is_layer
    found = next(filter(None, map(stored_operator, keys * (name[:1] != "_"))), None)
    if (
        found is None
        and is_layer
        and name[-1:] == "_"
        and (plain := stored_operator(f"nn.functional.{name[:-1]}"))
    ):
        return functools.partial(plain, inplace=True)
    return (
        getattr(Tensor, name)
        if found and found.key.startswith("Tensor.") and is_operator(vars(Tensor).get(name))
        else found
    )


def _adapted(op: Any, count: int, keywords: list[Any]) -> Callable[..., Any]:
    """aten has ints for dtypes, and takes by position some of what we take by name."""
    if not is_operator(op) or op.declaration.kind == Kind.PLAIN:
        return op
    description = described(op)[0]
    names = [parameter.name for parameter in description.parameters]
    last = description.positional if len(names) >= count and not op.declaration.overloads else count
    if count <= last and _DECODED.keys().isdisjoint([*names[:count], *keywords]):
        return op

    def call(*args: Any, **named: Any) -> Any:
        values = [*map(_decoded, names, args), *args[len(names) :]]
        named = {key: _decoded(key, value) for key, value in named.items()}
        return op(*values[:last], **dict(zip(names[last:], values[last:])), **named)

    return call


def takes_tuples(path: str) -> bool:
    """Whether the operator is one on tensors, which neither changes nor returns a list."""
    name = path.removeprefix("torch.")
    return "." not in name and not any(name in table for table in (BUILTINS, BINARY, OF_VALUES))


def operator_named(path: str, count: int, keywords: list[Any]) -> Callable[..., Any] | None:
    """For a call of `torch.name` or `ops.namespace.name` with `count` positional arguments."""
    match path.split("."):
        case ["ops", "prim", name]:
            return PRIMITIVES.get(name)
        case ["torch", name] | ["ops", "aten", name]:
            pass
        case ["ops", namespace, name] if "__" not in path and namespace != "rushlight":
            found = getattr(getattr(ops, namespace), name, None)
            return found if isinstance(found, ops._overloads.OpOverloadPacket) else None
        case _:
            return None
    if name in BUILTINS or (name in BINARY and count == 2 and not keywords):
        return BUILTINS.get(name) or BINARY[name]
    of_tensors: Any = _OTHER_ORDER.get(name) or _adapted(_declared(name), count, keywords)
    if (of_values := OF_VALUES.get(name)) is None or of_tensors is None:
        return of_tensors or of_values
    return lambda first, *args, **named: (of_tensors if isinstance(first, Tensor) else of_values)(
        first, *args, **named
    )


def as_of_version(path: str, version: int, function: Any) -> Any:
    """Before version 4 ints divided to ints, and before 5 full() gave floats by default."""

    def divide(a: Any, b: Any, **named: Any) -> Any:
        kinds = [
            x.is_floating_point() if isinstance(x, Tensor) else type(x) is float for x in (a, b)
        ]
        if isinstance(a, Tensor) and not any(kinds) and not named:
            return getattr(a, path.partition(".")[2])(b, rounding_mode="trunc")
        return function(a, b, **named)

    def full(size: Any, value: Any, **named: Any) -> Tensor:
        return function(size, value if named.get("dtype") is not None else float(value), **named)

    if path in ("torch.div", "torch.div_") and version < 4:
        return divide
    return full if path == "torch.full" and version < 5 else function
