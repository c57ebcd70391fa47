"""The operators that TorchScript spells by more than a row. `s` is the method being written."""

from __future__ import annotations

from typing import Any

from .._base.devices import device as Device
from .._core import Tensor
from .._graph.calls import example_of
from .._graph.nodes import Node
from ._codes import BORDERS, DISTANCE_MODES, INTERPOLATIONS
from ._spellings import as_float, each, rule, spatial_sizes


def _rank(node: Node) -> int:
    return len(node.meta["tensor_meta"].shape)


@rule("to type_as type cuda bool byte char short int long half bfloat16 float double")
def _(
    s: Any,
    input: Any = None,
    self: Any = None,
    target: Any = None,
    second: Any = None,
    third: Any = None,
    device: Any = None,
    dtype: Any = None,
    non_blocking: Any = None,
    copy: bool = False,
    other: Any = None,
    memory_format: Any = None,
) -> Any:
    source, wanted = input or self, s.node.meta["tensor_meta"].dtype
    if isinstance(like := other or target, Node):
        return s.call("to", source, like, False, copy)
    # A move to where the example already was is dropped, so that the archive runs on any device.
    place = next((Device(x) for x in (target, device) if isinstance(x, (str, Device))), None)
    if place is not None and place != source.meta["device"]:
        source = s.call("to", source, place, wanted)
    return s.call("to", source, wanted, False, copy, memory_format)


@rule("__rdiv__")
def _(s: Any, self: Any, other: Any) -> Any:
    return s.call("mul", s.call("reciprocal", self), other)


@rule("_view_with_dtype")
def _(s: Any, input: Any, dtype: Any) -> Any:
    raise NotImplementedError("TorchScript reads a dtype there as a size")


@rule("squeeze _squeeze_spread")
def _(s: Any, input: Any, dim: Any) -> Any:
    return s.call("squeeze", input, *[dim] * (dim is not None))


@rule("split")
def _(
    s: Any,
    input: Any = None,
    tensor: Any = None,
    split_size: Any = None,
    split_size_or_sections: Any = None,
    dim: int = 0,
) -> Any:
    return s.call("split", input or tensor, split_size_or_sections if tensor else split_size, dim)


@rule("arange")
def _(s: Any, start: Any, end: Any, step: Any, dtype: Any, device: Any) -> Any:
    bounds = [
        s.call("item", x) if isinstance(example_of(x), Tensor) else x for x in (start, end, step)
    ]
    bounds[:2] = (0, bounds[0]) if end is None else bounds[:2]
    return s.call(
        "arange", *bounds, dtype=s.node.meta["tensor_meta"].dtype, device=device and Device(device)
    )


def _extreme(name: str) -> None:
    @rule(name)
    def _(s: Any, input: Any, dim: Any, keepdim: Any, other: Any = None) -> Any:
        if other is not None or isinstance(example_of(dim), Tensor):
            return s.call(f"{name}imum", input, other or dim)
        return s.call(name, input) if dim is None else s.call(name, input, dim, bool(keepdim))


def _spread(name: str) -> None:
    @rule(name)
    def _(s: Any, input: Any, dim: Any, unbiased: Any, keepdim: bool, correction: Any) -> Any:
        dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
        correction = int(unbiased is not False) if correction is None else correction
        return s.call(
            name,
            input,
            dim if dim is None else each(dim, 1),
            correction=correction,
            keepdim=bool(keepdim),
        )


for _name in ("max", "min", "median"):
    _extreme(_name)
for _name in ("var", "std", "var_mean", "std_mean"):
    _spread(_name)


@rule("sort")
def _(s: Any, input: Any, dim: int, descending: bool, stable: Any) -> Any:
    return s.call("sort", input, stable=bool(stable), dim=dim, descending=descending)


@rule("argsort")
def _(s: Any, input: Any, dim: int, descending: bool, stable: Any) -> Any:
    return s.call("argsort", input, stable=bool(stable), dim=dim, descending=descending)


@rule("cdist")
def _(s: Any, x1: Any, x2: Any, p: Any, compute_mode: str) -> Any:
    return s.call("cdist", x1, x2, as_float(s, p), DISTANCE_MODES.index(compute_mode) or None)


@rule("tensordot")
def _(s: Any, a: Any, b: Any, dims: Any) -> Any:
    if isinstance(dims, Node):
        raise NotImplementedError("a tensor as its argument dims")
    return s.call(
        "tensordot",
        a,
        b,
        *((list(range(-dims, 0)), list(range(dims))) if isinstance(dims, int) else dims),
    )


@rule("softsign")
def _(s: Any, input: Any) -> Any:
    return s.call("div", input, s.call("add", s.call("abs", input), 1))


@rule("norm")
def _(s: Any, input: Any, p: Any, dim: Any, keepdim: bool, dtype: Any) -> Any:
    if p == "nuc":
        raise NotImplementedError("its argument p='nuc'")
    dims = dim if dim is None else each(dim, 1)
    return s.call(
        "linalg_vector_norm", input, 2 if p in ("fro", None) else p, dims, keepdim, dtype=dtype
    )


@rule("normalize")
def _(s: Any, input: Any, p: Any, dim: Any, eps: float) -> Any:
    length = s.call("linalg_vector_norm", input, p, each(dim, 1), True)
    return s.call("div", input, s.call("clamp_min", length, eps))


@rule("nonzero")
def _(s: Any, input: Any, as_tuple: bool) -> Any:
    return s.call("nonzero_numpy" if as_tuple else "nonzero", input)


@rule("einsum")
def _(s: Any, args: Any) -> Any:
    if not isinstance(args[0], str):
        raise NotImplementedError("subscripts as lists")
    return s.call("einsum", args[0], args[1] if isinstance(args[1], (tuple, list)) else args[1:])


@rule("meshgrid")
def _(s: Any, tensors: Any, indexing: Any) -> Any:
    tensors = tensors[0] if isinstance(tensors[0], (tuple, list)) else tensors
    return s.call("meshgrid", tensors, indexing=indexing or "ij")


@rule("broadcast_tensors")
def _(s: Any, tensors: Any) -> Any:
    return s.call("broadcast_tensors", tensors)


@rule("embedding")
def _(
    s: Any, input: Any, weight: Node, padding_idx: Any, scale_grad_by_freq: bool, sparse: bool
) -> Any:
    row = -1 if padding_idx is None else padding_idx % weight.meta["tensor_meta"].shape[0]
    return s.call("embedding", weight, input, row, scale_grad_by_freq, sparse)


@rule("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d")
def _(s: Any, input: Any, output_size: Any, return_indices: bool) -> Any:
    name = s.node.target.__name__
    both = s.call(name, input, spatial_sizes(s, input, output_size, int(name[-2])))
    return both if return_indices else s.let(f"({both})[0]")


@rule("interpolate")
def _(
    s: Any,
    input: Any,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: Any,
    recompute_scale_factor: Any,
    antialias: bool,
) -> Any:
    count = _rank(input) - 2
    sizes = None if size is None else each(size, count)
    scales = None if scale_factor is None else [as_float(s, x) for x in each(scale_factor, count)]
    if scales and (recompute_scale_factor or mode == "area"):
        lengths = [s.call("size", input, dim + 2) for dim in range(count)]
        sizes, scales = (
            [s.call("floor", s.call("mul", *pair)) for pair in zip(lengths, scales)],
            None,
        )
    if mode == "area":
        return s.call(f"adaptive_avg_pool{count}d", input, sizes)
    name = (
        "_" * (antialias or "exact" in mode)
        + f"upsample_{mode.replace('-', '_')}{count}d"
        + "_aa" * antialias
    )
    return s.call(name, input, sizes, *[bool(align_corners)] * ("nearest" not in mode), scales)


@rule("grid_sample")
def _(s: Any, input: Any, grid: Any, mode: str, padding_mode: str, align_corners: Any) -> Any:
    codes = INTERPOLATIONS.index(mode), BORDERS.index(padding_mode)
    return s.call("grid_sampler", input, grid, *codes, bool(align_corners))


@rule("_masked_score")
def _(s: Any, input: Any, mask: Any) -> Any:
    return s.call("where", s.call("isneginf", mask), mask, s.call("add", input, mask))


@rule("_recurrent_layer")
def _(
    s: Any, input: Any, state: Any, weights: Any, mode: str, backwards: bool, batch_sizes: Any
) -> Any:
    if batch_sizes is not None:
        raise NotImplementedError("packed sequences")
    starts = [s.call("unsqueeze", part, 0) for part in state]
    given = (
        s.call("flip", input, [0]) if backwards else input,
        starts if mode == "LSTM" else starts[0],
    )
    settings = weights[2] is not None, 1, 0.0, False, False, False
    results = s.call(mode.lower(), *given, [x for x in weights if x is not None], *settings)
    output, *last = (s.let(f"({results})[{index}]") for index in range(1 + len(state)))
    output = s.call("flip", output, [0]) if backwards else output
    return output, *(s.call("select", part, 0, 0) for part in last)
