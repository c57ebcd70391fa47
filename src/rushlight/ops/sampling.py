"""Random numbers, drawn in PyTorch's order from PyTorch's stream."""

from __future__ import annotations

from .. import _core
from .._checks import check_category
from .._core import launch
from .._declare import primitive
from .._forms import INEXACT, METHOD
from .._generator import Generator, state_of
from .._types import Device, DType, Ints, Tensor
from .creation import SIZED, empty
from .strided import view_as_real


def in_memory_order(input: Tensor) -> Tensor:
    """Kernels fill in logical order, and in-place samplers must fill in memory order."""
    return input.permute(sorted(range(input.ndim), key=lambda dim: -input.stride(dim)))


@primitive(METHOD)
def uniform_(
    input: Tensor, a: float = 0.0, to: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers drawn evenly from `a` up to, and without, `to`."""
    check_category(input.dtype, INEXACT)
    for bound in (a, to, to - a):
        _core.check_fits(bound, input.dtype)
    if not a <= to:
        raise RuntimeError(f"the range from {a} to {to} is empty")
    parts = view_as_real(input) if input.is_complex() else input
    launch("uniform", in_memory_order(parts), state_of(generator), a, to)
    return input


@primitive(SIZED)
def rand(
    size: Ints,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Numbers drawn evenly from 0 up to 1."""
    return uniform_(empty(size, dtype=dtype, device=device), generator=generator)
