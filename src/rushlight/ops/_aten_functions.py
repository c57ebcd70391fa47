"""The overloads of aten that no declaration matches, written over our operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base import late
from .._core import Tensor
from .._ops.copies.memory import convert
from .._ops.indexing.advanced import index
from .._ops.views.slices import python_slice
from .._tensor import foreach, functions
from ._overloads import OpOverload
from ._schemas import parse

WRITTEN: dict[str, list[OpOverload]] = {}


def _aten(text: str) -> Callable[[Callable[..., Any]], None]:
    """The function takes all the arguments by position."""

    def add(function: Callable[..., Any]) -> None:
        overload = OpOverload(parse(text, "aten"), lambda values: function(*values))
        WRITTEN.setdefault(overload._opname, []).append(overload)

    return add


def _layers() -> Any:
    return late.imported("nn.functional")


def _pin_memory(input: Tensor, device: Any) -> Tensor:
    if device is not None and device.type != "cuda":
        raise NotImplementedError(f"aten::_pin_memory(): device={device} is not implemented")
    return input.clone().pin_memory()


for _text, _function in {
    "slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1)"
    " -> Tensor(a)": python_slice,
    "_unsafe_view(Tensor self, SymInt[] size) -> Tensor": lambda x, size: x.view(size),
    "lift_fresh(Tensor(a) self) -> Tensor(a)": lambda x: x,
    "_pin_memory(Tensor self, Device? device=None) -> Tensor": _pin_memory,
    "item(Tensor self) -> Scalar": lambda x: x.item(),
    "_local_scalar_dense(Tensor self) -> Scalar": lambda x: x.item(),
    "sym_size.int(Tensor self, int dim) -> SymInt": lambda x, dim: x.size(dim),
    "sym_stride.int(Tensor self, int dim) -> SymInt": lambda x, dim: x.stride(dim),
    "sym_numel(Tensor self) -> SymInt": lambda x: x.numel(),
    "where(Tensor condition) -> Tensor[]": lambda condition: list(functions.where(condition)),
    "max.other(Tensor self, Tensor other) -> Tensor": functions.maximum,
    "min.other(Tensor self, Tensor other) -> Tensor": functions.minimum,
    # `implicit` only tells a tracer that broadcasting asked for the call.
    "expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)": (
        lambda x, size, implicit: x.expand(size)
    ),
    "index.Tensor(Tensor self, Tensor?[] indices) -> Tensor": (
        lambda x, indices: index(x, late.simplify_tensors(x, indices))
    ),
    "_softmax(Tensor self, int dim, bool half_to_float) -> Tensor": (
        lambda x, dim, widens: (x.float() if widens else x).softmax(dim)
    ),
    "_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor": (
        lambda x, dim, widens: (x.float() if widens else x).log_softmax(dim)
    ),
    "threshold_backward(Tensor grad_output, Tensor self, Scalar threshold) -> Tensor": (
        lambda grad, x, threshold: functions.where(x <= threshold, 0, grad)
    ),
    "embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False,"
    " bool sparse=False) -> Tensor": lambda weight, indices, padding, *rest: _layers().embedding(
        indices, weight, None if padding < 0 else padding, None, 2.0, *rest
    ),
    "layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None,"
    " float eps=1e-05, bool cudnn_enable=True) -> Tensor": (
        lambda *arguments: _layers().layer_norm(*arguments[:-1])  # cuDNN has no part in it
    ),
}.items():
    _aten(_text)(_function)  # type: ignore[arg-type]


@_aten(
    "_to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
    "bool? pin_memory=None, bool non_blocking=False, MemoryFormat? memory_format=None) -> Tensor"
)
def _to_copy(
    input: Tensor, dtype: Any, layout: Any, device: Any, pins: bool, waits_not: bool, format: Any
) -> Tensor:
    if layout not in (None, input.layout):
        raise NotImplementedError(f"aten::_to_copy(): layout={layout} is not implemented")
    result = convert(input, device, dtype, True, format, waits_not)
    return result.pin_memory() if pins else result


_SLIDING = (
    "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, "
    "SymInt[] output_padding, SymInt groups"
)


@_aten(f"convolution(Tensor input, Tensor weight, Tensor? bias, {_SLIDING}) -> Tensor")
def _convolution(input: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    stride, padding, dilation, transposed, output_padding, groups = settings
    if not 3 <= weight.ndim <= 5:
        raise RuntimeError(f"aten::convolution(): 'weight' has {weight.ndim} dims, not 3 to 5")
    slide = getattr(_layers(), f"conv{'_transpose' * transposed}{weight.ndim - 2}d")
    rest = (output_padding, groups, dilation) if transposed else (dilation, groups)
    return slide(input, weight, bias, stride, padding, *rest)


@_aten(
    "convolution_backward(Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, "
    f"{_SLIDING}, bool[3] output_mask) -> (Tensor, Tensor, Tensor)"
)
def _convolution_backward(grad: Tensor, input: Tensor, weight: Tensor, *rest: Any) -> Any:
    """The tensors' shapes already say what `bias_sizes` and `output_padding` would."""
    _, *sliding, transposed, _, groups, wanted = rest
    kernels, rank = late.imported("nn.functional._convolution"), weight.ndim - 2
    source, made = (grad, input) if transposed else (input, grad)
    if not (
        grad.ndim == input.ndim == weight.ndim > 2
        and (len(grad), source.size(1), made.size(1))
        == (len(input), weight.size(1) * groups, len(weight))
    ):
        shapes = [list(x.shape) for x in (grad, input, weight)]
        raise RuntimeError(f"aten::convolution_backward(): the shapes {shapes} do not fit")
    fitted = kernels.Sliding.of(rank, weight.shape[2:], *sliding)
    settings = fitted.stride, fitted.padding, fitted.dilation, groups
    back = kernels.convolve if transposed else kernels.spread
    pair = (grad, input.conj()) if transposed else (input.conj(), grad)
    return (
        back(grad, weight.conj(), None, input.shape[2:], *settings) if wanted[0] else None,
        kernels.correlate(*pair, weight.shape[2:], *settings) if wanted[1] else None,
        grad.sum((0, *range(2, grad.ndim))) if wanted[2] else None,
    )


def foreach_overloads(name: str) -> list[OpOverload]:
    function, writes = foreach.function_named(name), name[-1] == "_"
    first, result = ("Tensor(a!)[] self", "()") if writes else ("Tensor[] self", "Tensor[]")
    found = []
    for overload, rest in foreach.signatures(name).items():
        arguments = ", ".join(filter(None, [first, rest]))
        schema = parse(
            f"{name}.{overload}({arguments}) -> {result}".replace(".default", ""), "aten"
        )

        def run(values: list[Any], schema: Any = schema) -> Any:
            args, kwargs = schema.spread(values, keeps_defaults=True)
            results = function(*args, **kwargs)
            return None if writes else list(results)

        found.append(OpOverload(schema, run))
    return found
