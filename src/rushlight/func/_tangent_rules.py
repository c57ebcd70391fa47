"""The tangents of an operator's results, from those of its arguments.

A rule gets the primal arguments and results, and the tangents that exist, by their parameters'
places. It returns a tangent for each of the first results, which need only broadcast to it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from .._base.dtypes import computed_in
from .._core import Op, Tensor
from .._formulas.flags import BILINEAR, LINEAR, Kind
from .._ops.copies.memory import as_batched_as
from .._ops.creation.sized import zeros_like
from .._ops.views.reshaping import sum_to_shape
from ..autograd._gradients import materialized
from ._batch_layers import per_channel
from ._levels import is_inexact, is_write, parameter_names
from ._reverse import vjp

Tangents = dict[int, Any]
Results = tuple[Tensor, ...]
Rule = Callable[[Op, list[Any], Tangents, Results], Sequence[Tensor | None]]


@cache
def differentiable_places(op: Op) -> frozenset[int]:
    derivatives = op.declaration.derivatives
    return frozenset(place for place, name in enumerate(parameter_names(op)) if name in derivatives)


@cache
def names_read(op: Op) -> frozenset[str]:
    """What the operator's derivatives ask for."""
    codes = [
        function.__code__ for function, _, _ in op.declaration.derivatives.values() if function
    ]
    return frozenset(name for code in codes for name in code.co_varnames[: code.co_argcount])


def fitted(tangent: Tensor, primal: Tensor) -> Tensor:
    if tangent.dtype is not primal.dtype or tangent.device is not primal.device:
        tangent = (tangent if primal.is_complex() else tangent.real).to(primal.device, primal.dtype)
    return tangent if tangent.shape == primal.shape else tangent.expand(primal.shape)


def _derivative(op: Op, primals: list[Any], results: Results, place: int, grads: Any) -> Any:
    found = op.derive(primals, results, place, grads)
    if (position := op.declaration.derivatives[parameter_names(op)[place]][2]) >= 0:
        found = found[position]
    return materialized(found() if callable(found) else found)


def pointwise(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    """A real diagonal Jacobian is its own transpose, so the derivatives serve as they are."""
    common = op.common_dtype(primals)
    if common.is_complex or results[0].dtype.is_complex or len(results) > 1:
        return transposed(op, primals, tangents, results)
    total = None
    for place, tangent in tangents.items():
        given = tangent if tangent.dtype is common else tangent.to(common)
        term = _derivative(op, primals, results, place, (given,))
        total = term if total is None else total + term
    if total is tangent or total.shape != results[0].shape:  # type: ignore[union-attr]
        total = total.expand(results[0].shape).clone()  # type: ignore[union-attr]
    return (total,)


def _zero(primal: Any) -> Any:
    if isinstance(primal, Tensor):
        return primal.new_zeros(()).expand(primal.shape)
    return primal if primal is None else 0


def linear(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    given = list(primals)
    for place in differentiable_places(op):
        primal, tangent = primals[place], tangents.get(place)
        if isinstance(primal, tuple):
            given[place] = tuple(
                _zero(x) if t is None else t for x, t in zip(primal, tangent or ())
            )
        else:
            given[place] = _zero(primal) if tangent is None else tangent
    if is_write(op):  # others may hold the old tangent
        old = given[0] if 0 in tangents else _zero(primals[0])
        given[0] = as_batched_as(old.clone(), primals[0], *tangents.values())
    found = op.run(given)
    return found if isinstance(found, tuple) else (found,)


def bilinear(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    names, places = parameter_names(op), sorted(differentiable_places(op))
    added = [names.index("bias")] if "bias" in names else places[:-2]
    terms: list[Tensor] = []
    for place in tangents.keys() - added:
        given = [*primals[:place], tangents[place], *primals[place + 1 :]]
        for addend in added:
            nothing = None if names[addend] == "bias" else _zero(primals[addend])
            given[addend] = nothing if terms else tangents.get(addend, nothing)
        terms.append(op.run(given))
    return (sum(terms[1:], terms[0]),) if terms else transposed(op, primals, tangents, results)


def transposed(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    """A derivative is linear in the gradient, so its own derivative is its transpose."""
    count = len(results) if "grads" in names_read(op) else 1
    live = [place for place in range(count) if is_inexact(results[place])]

    def pull(*probes: Tensor) -> list[Tensor]:
        grads = tuple(map(dict(zip(live, probes)).get, range(count)))
        found = {place: _derivative(op, primals, results, place, grads) for place in tangents}
        return [_as_gradient_of(primals[place], grad) for place, grad in found.items()]

    _, push = vjp(pull, *[zeros_like(results[place]) for place in live])
    return [*map(dict(zip(live, push([*tangents.values()], False))).get, range(count))]


def _as_gradient_of(primal: Tensor, grad: Tensor | None) -> Tensor:
    return zeros_like(primal) if grad is None else fitted(sum_to_shape(grad, primal.shape), primal)


def _symmetric(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    return (_derivative(op, primals, results, 0, (tangents[0].to(results[0].dtype),)),)


def _log_softmax(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    return (tangents[0] - (tangents[0] * results[0].exp()).sum(primals[1], True),)


def _standardise(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    input, weight, _, dims, trailing, eps, centres = primals
    wide = input.to(computed_in(input.dtype))
    standard = op.run((wide, None, None, dims, trailing, eps, centres))[0]
    terms = [per_channel(tangents[2], trailing)] if 2 in tangents else []
    if 1 in tangents:
        terms.append(standard * per_channel(tangents[1], trailing))
    if 0 in tangents:
        # The spread is found again, since the operator's own takes no gradient.
        variance = wide.var(dims, correction=0, keepdim=True) if centres else None
        variance = wide.square().mean(dims, True) if variance is None else variance
        moved = tangents[0] - tangents[0].mean(dims, True) if centres else tangents[0]
        moved = (moved - standard * (moved * standard).mean(dims, True)) * (variance + eps).rsqrt()
        terms.append(moved if weight is None else moved * per_channel(weight, trailing))
    return (sum(terms[1:], terms[0]),)


def _padded(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    return (op.run((tangents[0], primals[1], 0)),)


def _reshaped(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    """A tangent need not have its primal's strides."""
    return (tangents[0].reshape(results[0].shape),)


def _by_parts(op: Op, primals: list[Any], tangents: Tangents, results: Results) -> Any:
    """Nor need it have its primal's pending conjugation, or parts that lie in pairs."""
    tangent = tangents[0]
    plain = tangent.resolve_conj().resolve_neg() if tangent.is_complex() else tangent.flatten()
    return (op.run((plain if tangent.is_complex() else plain.clone().view(tangent.shape),)),)


_OWN_RULES: dict[str, Rule] = {
    "softmax": _symmetric,
    "log_softmax": _log_softmax,
    "_standardise": _standardise,
    "constant_pad_nd": _padded,
    "Tensor.view": _reshaped,
    "_stored_parts": _by_parts,
    "view_as_complex": _by_parts,
}


@cache
def rule_of(op: Op) -> Rule:
    declaration = op.declaration
    if op.key in _OWN_RULES:
        return _OWN_RULES[op.key]
    if declaration.kind == Kind.POINTWISE:
        return pointwise
    if declaration.kind == Kind.VIEW or declaration.forms & LINEAR:
        return linear
    return bilinear if declaration.forms & BILINEAR else transposed
