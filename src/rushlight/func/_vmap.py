"""vmap()."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from .._base.generators import Generator, default_for, default_generator
from .._base.trees import TreeSpec, tree_flatten
from .._core import Tensor
from .._ops.copies.joining import cat
from ._batching import Batching, dims_for

Function = Callable[..., Any]


def check_chunk_size(operation: str, chunk_size: int | None) -> None:
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"{operation}(): 'chunk_size' must be None or positive, not {chunk_size}")


def _as_rows(args: tuple[Any, ...], in_dims: Any) -> tuple[list[Any], list[bool], int, TreeSpec]:
    """The leaves with their samples first, which of them have samples, how many, and the tree."""
    if not isinstance(in_dims, (int, tuple)):
        raise ValueError(f"vmap(): 'in_dims' must be an int or a tuple, not {in_dims!r}")
    leaves, structure = tree_flatten(args)
    if (dims := dims_for(in_dims, structure)) is None:
        raise ValueError(f"vmap(): in_dims={in_dims} does not match the inputs, {structure}")
    sizes = set()
    for place, (leaf, dim) in enumerate(zip(leaves, dims)):
        if dim is None:
            continue
        if not isinstance(dim, int) or not isinstance(leaf, Tensor):
            raise ValueError(
                f"vmap(): cannot map over dim {dim!r} of a {type(leaf).__name__}; `in_dims` takes "
                "an int for a tensor, and None for an input that the samples share"
            )
        if not -leaf.ndim <= dim < leaf.ndim:
            raise ValueError(f"vmap(): an input of shape {list(leaf.shape)} has no dim {dim}")
        sizes.add(leaf.size(dim))
        leaves[place] = leaf.movedim(dim, 0) if dim else leaf
    if len(sizes) != 1:
        raise ValueError(
            f"vmap(): the mapped dims must have one size, but have {sorted(sizes) or 'none'}"
        )
    return leaves, [dim is not None for dim in dims], sizes.pop(), structure


def _leave(batch: Batching, output: Any, out_dims: Any) -> tuple[list[Any], list[Any], TreeSpec]:
    """The leaves with their samples first, their dims, and the tree."""
    leaves, structure = tree_flatten(output)
    if structure.is_leaf() and isinstance(out_dims, tuple) and len(out_dims) == 1:
        out_dims = out_dims[0]
    dims = dims_for(out_dims, structure)
    if dims is None or not all(dim is None or isinstance(dim, int) for dim in dims):
        raise ValueError(f"vmap(): out_dims={out_dims} does not match the outputs, {structure}")
    for place, (leaf, dim) in enumerate(zip(leaves, dims)):
        if dim is None and batch.owns(leaf):
            raise ValueError(f"vmap(): output {place} varies, so its `out_dims` cannot be None")
        if dim is not None:
            if not isinstance(leaf, Tensor):
                raise ValueError(
                    f"vmap(): output {place} is a {type(leaf).__name__}, so its `out_dims` must be "
                    "None"
                )
            leaves[place] = batch.rows(leaf)
    return leaves, dims, structure


def _generators_of(leaves: list[Any]) -> list[Generator]:
    gpus = {leaf.device for leaf in leaves if isinstance(leaf, Tensor) and leaf.is_cuda}
    return [default_generator, *map(default_for, gpus)]


def mapped(
    func: Function,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    chunk_size: int | None = None,
) -> Any:
    leaves, is_mapped, size, inputs = _as_rows(args, in_dims)

    def run(rows: list[Any], count: int) -> tuple[list[Any], list[Any], TreeSpec]:
        batch = Batching(count, randomness)
        entered = [batch.wrapped(x) if flag else x for x, flag in zip(rows, is_mapped)]
        return _leave(batch, batch.run(func, *inputs.unflatten(entered), **kwargs), out_dims)

    if chunk_size is None or size <= chunk_size:
        found, dims, outputs = run(leaves, size)
    else:
        states = [(g, g.get_state()) for g in _generators_of(leaves) if randomness == "same"]
        chunks = []
        for start in range(0, size, chunk_size):
            for generator, state in states:
                generator.set_state(state)
            rows = [x[start : start + chunk_size] if f else x for x, f in zip(leaves, is_mapped)]
            chunk, dims, outputs = run(rows, min(chunk_size, size - start))
            chunks.append(chunk)
        found = [parts[0] if dim is None else cat(parts) for dim, *parts in zip(dims, *chunks)]
    return outputs.unflatten([x.movedim(0, dim) if dim else x for x, dim in zip(found, dims)])


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Function:
    """`func`, which takes one sample, as a function of a batch of them.

    `in_dims` says along which dim each positional input has its samples, and None that they share
    it; `out_dims` says where each output gets them. Both may be trees. `randomness` is "error",
    "same" or "different". With `chunk_size`, only that many samples are computed at a time.
    """
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(
            f"vmap(): 'randomness' must be 'error', 'same' or 'different', not {randomness!r}"
        )
    check_chunk_size("vmap", chunk_size)

    @wraps(func, updated=())
    def over_samples(*args: Any, **kwargs: Any) -> Any:
        return mapped(func, args, kwargs, in_dims, out_dims, randomness, chunk_size)

    return over_samples
