"""Convolution and attention as cuDNN's graphs. Each function says whether cuDNN took the work."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple

from .._base.devices import META
from .._base.dtypes import bfloat16, float16, float32, uint8
from .._base.layouts import contiguous_format, strides_in, suggested_format
from .._base.settings import are_deterministic_algorithms_enabled, gpu_switches
from .._core import Tensor, launch, new_empty, restride
from .._dispatch.annotations import Device, Ints
from ._devices import device as on_device
from ._devices import driver
from ._launching import INT_LIMIT, KERNELS, VECTOR_BYTES, Launcher

_TYPES = {float16: "HALF", bfloat16: "BFLOAT16", float32: "FLOAT"}

Form = tuple[str, Ints, Ints]  # cuDNN's type, the shape and the strides


class _Graph(NamedTuple):
    native: Any
    operands: list[Any]
    scratch_bytes: int


class _Thread(threading.local):
    """Neither a handle nor a graph may be used by two threads at once."""

    @cached_property
    def handle(self) -> Any:
        return cache(lambda device: driver().cudnn().create_handle())

    @cached_property
    def graph(self) -> Any:
        return lru_cache(maxsize=1024)(_build)


_thread = _Thread()


def _convolution(node: str, graph: Any, *operands: Any) -> list[Any]:
    """The numbers are the strides, the margins before and after, and the dilations."""
    first, second, *numbers = operands
    rank = len(numbers) // 4
    names = "stride", "pre_padding", "post_padding", "dilation"
    settings = {name: numbers[k * rank : (k + 1) * rank] for k, name in enumerate(names)}
    return [getattr(graph, node)(first, second, **settings)]


def _attend(keeps_totals: bool, graph: Any, *operands: Any) -> list[Any]:
    *inputs, scale, is_causal = operands
    settings = {"attn_scale": scale, "use_causal_mask": is_causal}
    return graph.sdpa(*inputs, generate_stats=keeps_totals, **settings)[: 1 + keeps_totals]


def _through_attend(graph: Any, *operands: Any) -> list[Any]:
    *inputs, scale, is_causal, must_repeat = operands
    settings = {"attn_scale": scale, "use_causal_mask": is_causal}
    return graph.sdpa_backward(*inputs, use_deterministic_algorithm=must_repeat, **settings)


# How many of the tensors are results, which come first; and what adds the node to a graph.
_NODES: dict[str, tuple[int, Callable[..., Sequence[Any]]]] = {
    **{
        node: (1, partial(_convolution, node))
        for node in ("conv_fprop", "conv_dgrad", "conv_wgrad")
    },
    "attend": (1, partial(_attend, False)),
    "attend_with_totals": (2, partial(_attend, True)),
    "through_attend": (3, _through_attend),
}


def _must_repeat() -> bool:
    return gpu_switches["deterministic"] or are_deterministic_algorithms_enabled()


def _preferences() -> tuple[bool, bool, bool]:
    return _must_repeat(), gpu_switches["allow_tf32"], gpu_switches["benchmark"]


def _build(
    node: str,
    forms: tuple[Form, ...],
    numbers: tuple[Any, ...],
    device: Device,
    preferences: tuple[bool, bool, bool],
) -> _Graph | None:
    cudnn, (count, add_node) = driver().cudnn(), _NODES[node]
    types, (must_repeat, allows_tf32, is_patient) = cudnn.data_type, preferences
    graph = cudnn.pygraph(
        io_data_type=getattr(types, forms[0][0]),
        intermediate_data_type=types.FLOAT,
        compute_data_type=types.FLOAT,
        handle=_thread.handle(device),
    )
    inputs = [
        graph.tensor(list(shape), list(strides), getattr(types, kind))
        for kind, shape, strides in forms[count:]
    ]
    results = add_node(graph, *inputs, *numbers)
    for result, (kind, shape, strides) in zip(results, forms):
        result.set_output(True).set_data_type(getattr(types, kind))
        result.set_dim(list(shape)).set_stride(list(strides))
    unwanted = ["NONDETERMINISTIC"] * must_repeat
    if forms[0][0] == "FLOAT":
        unwanted += ["DOWN_CONVERT_INPUTS", *["TENSOR_CORE"] * (not allows_tf32)]
    modes = cudnn.heur_mode
    try:
        graph.validate()
        graph.build_operation_graph()
        graph.create_execution_plans([modes.B if is_patient else modes.A, modes.FALLBACK])
        graph.deselect_numeric_notes([getattr(cudnn.numerical_note, note) for note in unwanted])
        graph.check_support()
        graph.build_plans()
    except cudnn.cudnnGraphNotSupportedError:
        return None
    return _Graph(graph, [*results, *inputs], graph.get_workspace_size())


def _forms(tensors: Sequence[Tensor]) -> tuple[Form, ...]:
    return tuple((_TYPES[x.dtype], tuple(x.shape), x.stride()) for x in tensors)


def _aligned(tensor: Tensor) -> Tensor:
    if tensor.data_ptr() % VECTOR_BYTES == 0:
        return tensor
    return new_empty(tensor.shape, tensor.dtype, tensor.device, tensor.stride()).copy_(tensor)


def _plan(node: str, *arguments: Any) -> Launcher:
    forms = _forms([x for x in arguments if isinstance(x, Tensor)])
    count, device = len(forms), arguments[0].device

    def run(*arguments: Any) -> None:
        graph = _thread.graph(node, forms, arguments[count:], device, _preferences())
        tensors, handle = [_aligned(x) for x in arguments[:count]], _thread.handle(device)
        scratch = new_empty((max(graph.scratch_bytes, 1),), uint8, device)
        driver().cudnn().set_stream(handle, driver().current_stream().ptr)
        addresses = {operand: x.data_ptr() for operand, x in zip(graph.operands, tensors)}
        graph.native.execute(addresses, scratch.data_ptr(), handle)

    return run


KERNELS.update({f"cudnn:{node}": partial(_plan, node) for node in _NODES})


def _tried(node: str, tensors: Sequence[Tensor], *numbers: Any) -> bool:
    """The results must be new, and so aligned."""
    with on_device(device := tensors[0].device):
        if not _thread.graph(node, _forms(tensors), numbers, device, _preferences()):
            return False
    launch(f"cudnn:{node}", *tensors, *numbers)
    return True


def _suits(*tensors: Tensor) -> bool:
    has_sizes = all(0 < x.numel() < INT_LIMIT for x in tensors)
    return has_sizes and tensors[0].dtype in _TYPES and driver().cudnn() is not None


def _laid_out(tensor: Tensor, strides: Ints | None, copies: bool = True) -> tuple[Tensor, bool]:
    """With exactly these strides, from which cuDNN tells a layout; and whether it has moved."""
    wanted = new_empty(tensor.shape, tensor.dtype, META, strides).stride()
    if all(size == 1 or a == b for size, a, b in zip(tensor.shape, tensor.stride(), wanted)):
        return restride(tensor, tensor.shape, wanted), False
    moved = new_empty(tensor.shape, tensor.dtype, tensor.device, wanted)
    return moved.copy_(tensor) if copies else moved, True


def convolution(node: str, result: Tensor, first: Tensor, second: Tensor, *settings: Ints) -> bool:
    """The operands are in the order of cuDNN's node. The settings are stride, padding, dilation."""
    tensors = [result, first, second]
    if not _suits(*tensors) or min(settings[1]) < 0:
        return False
    stride, before, dilation = settings
    if result.ndim == 3:  # cuDNN has two dims of space, or three
        tensors = [x.unsqueeze(2) for x in tensors]
        stride, before, dilation = (1, *stride), (0, *before), (1, *dilation)
    roles = {"conv_fprop": (1, 2, 0), "conv_dgrad": (0, 2, 1), "conv_wgrad": (1, 0, 2)}[node]
    after = []
    for size, taps, count, step, margin, gap in zip(
        *[tensors[k].shape[2:] for k in roles], stride, before, dilation
    ):
        least = (count - 1) * step + (taps - 1) * gap + 1 - size - margin
        after.append(margin if least <= margin < least + step else max(least, 0))
        if after[-1] >= least + step:  # more windows fit than were asked for
            return False
    layouts = (own for own in map(suggested_format, tensors) if own is not contiguous_format)
    layout = next(layouts, None)
    found, has_moved = _laid_out(tensors[0], strides_in(layout, tensors[0].shape), copies=False)
    inputs = [_laid_out(x, strides_in(layout, x.shape))[0] for x in tensors[1:]]
    if not _tried(node, [found, *inputs], *stride, *before, *after, *dilation):
        return False
    if has_moved:
        tensors[0].copy_(found)
    return True


def _as_heads(matrices: Tensor) -> Tensor:
    """(batch, heads, length, width), with dense rows that all start on a vector."""
    heads = matrices[(None,) * (4 - matrices.ndim)].flatten(0, -4)
    *outer, last = heads.stride()
    is_fit = last == 1 and all(
        step > 0 and step * heads.itemsize % VECTOR_BYTES == 0 for step in outer
    )
    return heads if is_fit else _laid_out(heads, None)[0]


def attention(
    query: Tensor, key: Tensor, value: Tensor, grad: Tensor | None, scale: float, is_causal: bool
) -> list[Tensor] | None:
    """The result or, given its gradient, those of the three inputs. They share their batch dims."""
    has_vectors = not (query.size(-1) % 8 or value.size(-1) % 8)
    if not (_suits(query, key, value) and query.itemsize == 2 and has_vectors):
        return None
    inputs = [_as_heads(x) for x in (query, key, value)]
    batch, heads, length, _ = inputs[0].shape
    # In this layout, merging the heads copies nothing.
    result = query.new_empty(batch, length, heads, value.size(-1)).transpose(1, 2)
    if grad is None:
        is_done = _tried("attend", [result, *inputs], scale, is_causal)
        return [result.reshape(*query.shape[:-1], -1)] if is_done else None
    # The forward pass is repeated, since its node keeps only the inputs.
    totals = query.new_empty(batch, heads, length, 1, dtype=float32)
    found = [x.new_empty(x.shape) for x in inputs]
    operands = *found, *inputs, result, _as_heads(grad), totals
    if _tried("attend_with_totals", [result, totals, *inputs], scale, is_causal) and _tried(
        "through_attend", operands, scale, is_causal, _must_repeat()
    ):
        return [x.view(given.shape) for x, given in zip(found, (query, key, value))]
    return None
