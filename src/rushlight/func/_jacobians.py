"""jacrev(), jacfwd() and hessian(): one product with each vector of a basis, under vmap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import accumulate
from typing import Any

from .._base.trees import TreeSpec, tree_map
from .._core import Tensor
from .._ops.copies.joining import cat
from .._ops.creation.sized import zeros
from ._forward import push_forward
from ._reverse import Argnums, Recording, chosen_places, replaced, tensors_of
from ._vmap import check_chunk_size, mapped, vmap

Function = Callable[..., Any]


def _basis(models: Sequence[Tensor], start: int, stop: int) -> list[Tensor]:
    """Those of the unit vectors over all the models' elements, each cut into a part per model."""
    parts, first = [], 0
    for model in models:
        part = zeros(stop - start, model.numel(), dtype=model.dtype, device=model.device)
        part.diagonal(start - first).fill_(1)
        parts.append(part.view(stop - start, *model.shape))
        first += model.numel()
    return parts


def _by_model(rows: Tensor, models: Sequence[Tensor]) -> list[Tensor]:
    """What the basis gave, with each model's dims in place of the first."""
    ends = accumulate(model.numel() for model in models)
    parts = [rows[end - x.numel() : end] for x, end in zip(models, ends)] if models[1:] else [rows]
    return [part.reshape((*x.shape, *rows.shape[1:])) for part, x in zip(parts, models)]


def _check_real(name: str, tensors: Sequence[Tensor]) -> None:
    if dtypes := [tensor.dtype for tensor in tensors if tensor.is_complex()]:
        raise RuntimeError(f"{name}(): the inputs and outputs must be real, not {dtypes[0]}")


def _nested(blocks: Any, outputs: TreeSpec, inputs: TreeSpec, argnums: Argnums) -> Any:
    """The tree of the outputs, with one of the inputs for each leaf."""
    rows = [inputs.unflatten(row) for row in blocks]
    return outputs.unflatten(rows if isinstance(argnums, tuple) else [row[0] for row in rows])


def jacrev(
    func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """The Jacobian by reverse mode, which suits few outputs. It has their dims, then the input's.

    With `chunk_size`, only that many rows are computed at a time.
    """
    check_chunk_size("jacrev", chunk_size)

    @wraps(func, updated=())
    def jacobian(*args: Any) -> Any:
        run = Recording(
            "jacrev", func, args, {}, chosen_places("jacrev", argnums, len(args)), has_aux
        )
        outputs, structure = run.outputs()
        _check_real("jacrev", [*run.inputs, *outputs])
        count = sum(output.numel() for output in outputs)
        step = chunk_size or count or 1

        def pull_back(*vectors: Tensor) -> list[Tensor]:
            return run.tape.pull_back(outputs, run.inputs, vectors, step < count)

        def rows_from(start: int) -> list[Tensor]:
            vectors = _basis(outputs, start, min(start + step, count))
            if chunk_size == 1 and count:  # with no vmap, so that any backward will do
                return [row.unsqueeze(0) for row in pull_back(*[v[0] for v in vectors])]
            return mapped(pull_back, tuple(vectors), {})

        chunks = [rows_from(start) for start in range(0, count or 1, step)]
        by_input = [cat(parts) if parts[1:] else parts[0] for parts in zip(*chunks)]
        blocks = zip(*[_by_model(rows, outputs) for rows in by_input])
        found = _nested(blocks, structure, run.structure, argnums)
        return (found, run.aux) if has_aux else found

    return jacobian


def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """The Jacobian by forward mode, which suits few inputs. `randomness` is as for vmap()."""
    vmap(func, randomness=randomness)  # which checks it

    @wraps(func, updated=())
    def jacobian(*args: Any) -> Any:
        places = chosen_places("jacfwd", argnums, len(args))
        primals = tuple([args[place] for place in places])
        inputs, structure = tensors_of("jacfwd", "the inputs", primals)

        def of_chosen(*chosen: Any) -> Any:
            return func(*replaced(args, places, chosen))

        def push(*vectors: Tensor) -> Any:
            tangents = structure.unflatten(vectors)
            return push_forward("jacfwd", of_chosen, primals, tangents, False, has_aux)[1:]

        basis = _basis(inputs, 0, sum(input.numel() for input in inputs))
        found, *aux = mapped(push, tuple(basis), {}, 0, 0, randomness)
        columns, outputs = tensors_of("jacfwd", "the function's outputs", found)
        _check_real("jacfwd", [*inputs, *columns])
        blocks = [
            [
                part.permute(*range(x.ndim, part.ndim), *range(x.ndim)) if part.ndim else part
                for part, x in zip(_by_model(column, inputs), inputs)
            ]
            for column in columns
        ]
        found = _nested(blocks, outputs, structure, argnums)
        return (found, tree_map(lambda rows: rows[0], *aux)) if has_aux else found

    return jacobian


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """The second derivatives, by forward mode over reverse mode."""
    return jacfwd(jacrev(func, argnums), argnums)
