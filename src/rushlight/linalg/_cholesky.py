"""Positive definite matrices: A = LL*."""

from __future__ import annotations

from .._core import launch
from .._dispatch.annotations import Tensor, Tensors
from .._dispatch.declare import composite, primitive
from .._formulas.flags import BY_PARTS, LAST_DIMS, SAME_OUT, WITH_OUT
from ._matrices import (
    LINALG,
    check_precise,
    check_square,
    check_status,
    identity,
    new_status,
    working_copy,
)
from ._triangular import substitute, substitute_right

_INDEFINITE = "the matrix is not positive-definite: its leading minor of order {} is not"


@primitive(LINALG | LAST_DIMS, name="linalg.cholesky_ex", returns=("L", "info"))
def cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False) -> Tensors:
    """cholesky(), with a status for each matrix in place of an exception."""
    check_square(input)
    check_precise(input)
    factor, info = working_copy(input), new_status(input)
    launch("cholesky", factor, info, upper)
    if check_errors:
        check_status(info, _INDEFINITE)
    return factor, info


@cholesky_ex.derivative("input")
def _(grad: Tensor, L: Tensor, upper: bool) -> Tensor:
    grad, lower = (grad.mH, L.mH) if upper else (grad, L)
    inner = (lower.mH @ grad).tril()
    inner = (inner + inner.tril(-1).mH) / 2
    return substitute_right(lower, substitute(lower.mH, inner, True), False)


@composite(LINALG, name="linalg.cholesky")
def cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L with L @ L.mH equal to the matrix; with `upper`, L.mH."""
    factor, info = cholesky_ex(input, upper=upper)
    check_status(info, _INDEFINITE)
    return factor


@primitive(WITH_OUT | SAME_OUT | BY_PARTS)
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """The X of AX = `input`, where `input2` is A's Cholesky factor."""
    lower = input2.mH if upper and input2.ndim > 1 else input2
    return substitute(lower.mH, substitute(lower, input, False), True)


def _through_square(by_square: Tensor, factor: Tensor, upper: bool) -> Tensor:
    """The gradient of a factor, given that of the matrix which it is the root of."""
    both_sides = by_square + by_square.mH
    return factor @ both_sides if upper else both_sides @ factor


@cholesky_solve.derivative("input")
def _(grad: Tensor, input2: Tensor, upper: bool) -> Tensor:
    return cholesky_solve(grad, input2, upper)


@cholesky_solve.derivative("input2")
def _(grad: Tensor, input2: Tensor, upper: bool, result: Tensor) -> Tensor:
    return _through_square(-cholesky_solve(grad, input2, upper) @ result.mH, input2, upper)


@primitive(WITH_OUT | SAME_OUT | LAST_DIMS)
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is given."""
    check_square(input)
    if not input.is_meta and not input.diagonal(0, -2, -1).all():
        zero = (input.diagonal(0, -2, -1) == 0).int()
        check_status((zero.argmax(-1) + 1) * zero.amax(-1), "diagonal element {} is zero")
    return cholesky_solve(identity(input, input.size(-1)), input, upper)


@cholesky_inverse.derivative("input")
def _(grad: Tensor, input: Tensor, upper: bool, result: Tensor) -> Tensor:
    return _through_square(-(result @ grad @ result), input, upper)
