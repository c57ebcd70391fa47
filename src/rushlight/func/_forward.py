"""jvp() and linearize()."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.trees import tree_map
from .._core import Tensor
from .._ops.creation.sized import zeros_like
from ._levels import is_inexact
from ._reverse import tensors_of, vjp, without_aux
from ._tangent_rules import fitted
from ._tangents import Pushing

Function = Callable[..., Any]


def checked_tangent(name: str, primal: Tensor, tangent: Tensor) -> Tensor:
    if not is_inexact(primal) or not is_inexact(tangent):
        raise ValueError(
            f"{name}(): a primal and its tangent must be floating point or complex, not "
            f"{primal.dtype} and {tangent.dtype}"
        )
    if tangent.shape != primal.shape:
        raise RuntimeError(
            f"{name}(): a tangent has the shape {list(tangent.shape)}, and its primal "
            f"{list(primal.shape)}"
        )
    return fitted(tangent, primal)


def push_forward(
    name: str, func: Function, primals: Any, tangents: Any, strict: bool, has_aux: bool
) -> tuple[Any, ...]:
    if not isinstance(primals, tuple):
        raise RuntimeError(f"{name}(): 'primals' must be a tuple, not a {type(primals).__name__}")
    points, structure = tensors_of(name, "the primals", primals)
    directions, given = tensors_of(name, "the tangents", tangents)
    if given != structure:
        raise RuntimeError(f"{name}(): the tangents are {given}, and the primals {structure}")
    layer = Pushing()
    layer.name = name
    duals = [layer.dual(x, checked_tangent(name, x, t)) for x, t in zip(points, directions)]
    output, aux = without_aux(name, layer.run(func, *structure.unflatten(duals)), has_aux)
    outputs, structure = tensors_of(name, "the function's outputs", output)
    values, found = layer.unwrapped(outputs), [*map(layer.tangent_of, outputs)]
    if strict and any(tangent is None for tangent in found):
        raise RuntimeError(f"{name}(): an output is independent of the inputs, and strict=True")
    found = [zeros_like(y) if tangent is None else tangent for y, tangent in zip(values, found)]
    results = structure.unflatten(values), structure.unflatten(found)
    return (*results, layer.unwrapped(aux)) if has_aux else results


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """`func(*primals)`, and its derivative in the direction of `tangents`, in one pass.

    With `strict`, an output that does not depend on the inputs is an error. With `has_aux` the
    function returns (output, aux), and aux comes as a third result.
    """
    return push_forward("jvp", func, primals, tangents, strict, has_aux)


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """`func(*primals)`, and a function from tangents of the primals to the output's.

    `func` runs once. The new function transposes its gradient, and so keeps what that would.
    """
    output, pull_back = vjp(func, *primals)
    _, transpose = vjp(pull_back, tree_map(zeros_like, output))

    def push(*tangents: Any) -> Any:
        return transpose(tangents)[0]

    return output, push
