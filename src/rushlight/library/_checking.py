"""Tests that an operator's registrations tell the truth about its kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._base.devices import META
from .._core import Tensor
from .._tensor.functions import empty_strided
from ..autograd.grad_mode import no_grad
from ..ops._schemas import tensors_in
from ..random import fork_rng
from ..testing import assert_close
from ._operators import DEFINED, IMPLICIT, CustomOperator, key_of, refilled
from ._registration import _name_of


class OpCheckError(Exception):
    """A test of opcheck() has failed."""


def _mapped(function: Callable[[Tensor], Tensor], values: list[Any]) -> list[Any]:
    return refilled(values, map(function, tensors_in(values)))


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().clone().requires_grad_(tensor.requires_grad)


def _schema(op: CustomOperator, values: list[Any], tolerances: dict[str, Any]) -> None:
    copies = _mapped(_copy, values)
    with no_grad():
        op._check_aliases(copies, op._run(copies))
    for argument, *pair in zip(op._schema.arguments, values, copies):
        for before, after in zip(*map(tensors_in, pair)):
            is_same = before.shape == after.shape and (
                ((before == after) | (before.isnan() & after.isnan())).all()
            )
            if not (is_same or argument.is_write):
                raise RuntimeError(f"it writes to {argument.name!r}, which its schema does not say")


def _autograd(op: CustomOperator, values: list[Any], tolerances: dict[str, Any]) -> None:
    keys = {"backward", "Autograd", f"Autograd{key_of(op._device_type(values))}", IMPLICIT}
    wants_gradient = _core.grad_enabled() and any(x.requires_grad for x in tensors_in(values))
    if not wants_gradient or op._is_opaque or keys & op._rules.keys():
        return
    if any(x.requires_grad for x in tensors_in(op._run(_mapped(_copy, values)))):
        raise RuntimeError("it takes part in autograd without a rule; see register_autograd()")


def _fake(op: CustomOperator, values: list[Any], tolerances: dict[str, Any]) -> None:
    copies = _mapped(_copy, values)
    blanks = _mapped(
        lambda x: empty_strided(x.shape, x.stride(), dtype=x.dtype, device=META), copies
    )
    with no_grad():
        real, fake = (
            [(list(x.shape), x.dtype) for x in tensors_in(op._run(given))]
            for given in (copies, blanks)
        )
    if real != fake:
        raise RuntimeError(f"its kernel gives {real}, and its fake rule {fake}")


def _forward_and_backward(
    op: CustomOperator, values: list[Any], tolerances: dict[str, Any]
) -> None:
    """What a compiler needs: a derivative that runs, and results that repeat."""
    runs = []
    for _ in range(2):
        with fork_rng():
            copies = _mapped(_copy, values)
            results = list(tensors_in(op._run(copies)))
            if live := [x.abs().sum() for x in results if x.requires_grad]:
                sum(live[1:], live[0]).backward()
        runs.append([results, [x.grad for x in tensors_in(copies) if x.is_leaf]])
    assert_close(*runs, equal_nan=True, **tolerances)


_TESTS = {
    "test_schema": _schema,
    "test_autograd_registration": _autograd,
    "test_faketensor": _fake,
    "test_aot_dispatch_dynamic": _forward_and_backward,
    "test_aot_dispatch_static": _forward_and_backward,
}


def opcheck(
    op: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any] | None = None,
    *,
    test_utils: str | Sequence[str] = tuple(_TESTS)[:4],
    raise_exception: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
) -> dict[str, Any]:
    """Try a custom operator on copies of these arguments. By test: "SUCCESS", or the error."""
    if (operator := DEFINED.get(name := _name_of(op))) is None:
        raise ValueError(f"opcheck(): {name} is no custom operator")
    tests = [test_utils] if isinstance(test_utils, str) else test_utils
    if unknown := set(tests) - set(_TESTS):
        raise ValueError(f"opcheck(): test_utils has {sorted(unknown)}, but may have {[*_TESTS]}")
    values, outcomes = operator._schema.bind(args, kwargs or {}), dict[str, Any]()
    for test in tests:
        try:
            _TESTS[test](operator, values, {"atol": atol, "rtol": rtol})
            outcomes[test] = "SUCCESS"
        except Exception as error:
            if raise_exception:
                raise OpCheckError(f"opcheck({name}): {test} failed: {error}") from error
            outcomes[test] = error
    return outcomes
