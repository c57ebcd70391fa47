"""New tensors of random numbers."""

from __future__ import annotations

from ... import _core
from ..._base.checks import check_category
from ..._base.dtypes import computed_in, float64, int64
from ..._base.generators import Generator, state_of
from ..._core import launch
from ..._dispatch.annotations import (
    Choice,
    Device,
    DType,
    Ints,
    MemoryFormat,
    Tensor,
    TensorOrScalar,
)
from ..._dispatch.declare import front, primitive
from ..._formulas.flags import ANY_OUT, FLOAT, FUNCTION, INEXACT, INTERNAL, REAL, SAME_OUT, WITH_OUT
from ..ordering.searching import searchsorted
from .sampling import fill_integers, flip_coins
from .sized import LIKE, SIZED, empty, empty_like

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Beyond this, float32 chances cannot tell the categories apart.
_MOST_CATEGORIES = 2**24


@primitive(SIZED)
def rand(
    size: Ints,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Numbers drawn evenly from 0 up to 1."""
    return empty(size, dtype=dtype, device=device).uniform_(generator=generator)


@primitive(SIZED)
def randn(
    size: Ints,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Numbers from the standard normal distribution."""
    return empty(size, dtype=dtype, device=device).normal_(generator=generator)


@primitive(LIKE)
def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """rand() in the shape of `input`."""
    result = empty_like(input, dtype=dtype, device=device, memory_format=memory_format)
    return result.uniform_(generator=generator)


@primitive(LIKE)
def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """randn() in the shape of `input`."""
    result = empty_like(input, dtype=dtype, device=device, memory_format=memory_format)
    return result.normal_(generator=generator)


@primitive(INTERNAL, plan="random_integers")
def random_integers(
    low: int,
    high: int,
    size: Ints,
    generator: Generator | None,
    dtype: DType | None,
    device: Device | None,
) -> Tensor:
    return fill_integers(empty(size, dtype=dtype or int64, device=device), low, high, generator)


def _bounds(low: Any, high: Any) -> tuple[Any, Any]:
    """A lone bound is the upper one."""
    if low is None and high is None:
        raise TypeError("missing the argument 'high'")
    return (0, low) if high is None else (0 if low is None else low, high)


@front(SIZED)
def randint(
    low: int | None = None,
    high: Any = None,
    size: Ints | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Choice[Tensor]:
    """Integers drawn evenly from `low`, which may be left out for 0, up to `high`."""
    if size is None:
        high, size = None, high
    return random_integers, *_bounds(low, high), size, generator, dtype, device


@primitive(LIKE)
def randint_like(
    input: Tensor,
    low: int | None = None,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """randint() with the shape and, by default, the dtype of `input`."""
    result = empty_like(input, dtype=dtype, device=device, memory_format=memory_format)
    return fill_integers(result, *_bounds(low, high), generator)


@primitive(SIZED)
def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """The integers from 0 up to `n`, shuffled."""
    result = empty(n, dtype=dtype or int64, device=device)
    check_category(result.dtype, REAL)
    if n > 0 and result.new_full((), n - 1, device="cpu").item() != n - 1:
        raise RuntimeError(f"{result.dtype} cannot hold every integer below n={n}")
    launch("randperm", result, state_of(generator, result))
    return result


@primitive(WITH_OUT | ANY_OUT)
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Ones and zeros: each element is its own chance of a one, unless `p` is given."""
    if p is None:
        return flip_coins(input, generator)
    return input.new_empty(input.shape).bernoulli_(p, generator=generator)


@primitive(FUNCTION)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts from Poisson distributions, whose rates are the elements."""
    check_category(input.dtype, FLOAT)
    result = input.new_empty(input.shape)
    launch("poisson", result, state_of(generator, result), input)
    return result


@primitive(SIZED)
def normal(
    mean: TensorOrScalar,
    std: TensorOrScalar = 1.0,
    size: Ints | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Normal numbers: one per element of the tensors `mean` and `std`, or `size` of them."""
    tensors = [value for value in (mean, std) if isinstance(value, Tensor)]
    if bool(tensors) == (size is not None):
        raise TypeError("'size' is needed when 'mean' and 'std' are both numbers, and only then")
    if size is not None:
        return empty(size, dtype=dtype, device=device).normal_(mean, std, generator=generator)
    for tensor in tensors:
        check_category(tensor.dtype, INEXACT)
    shape = _core.broadcast_shapes(*[tensor.shape for tensor in tensors])
    result = tensors[0].new_empty(shape, dtype=dtype, device=device)
    if not isinstance(std, Tensor):
        return result.normal_(0, std, generator=generator).add_(mean)
    if std.is_complex() or not (std.is_meta or (std >= 0).all()):
        raise RuntimeError("every element of 'std' must be real and at least 0")
    return result.normal_(generator=generator).mul_(std).add_(mean)


# A draw does not vary smoothly with the parameters of its distribution.
bernoulli.has_zero_gradient("input")
poisson.has_zero_gradient("input")
normal.has_zero_gradient("mean", "std")


@primitive(WITH_OUT | SAME_OUT)
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Indices into each row, drawn at chances in proportion to its elements."""
    if input.ndim not in (1, 2) or not input.is_floating_point():
        raise RuntimeError(f"expected floats in 1 or 2 dims, not {input.dtype}{list(input.shape)}")
    categories = input.size(-1)
    if (
        num_samples <= 0
        or not 0 < categories <= _MOST_CATEGORIES
        or (num_samples > categories and not replacement)
    ):
        raise RuntimeError(
            f"cannot draw {num_samples} samples from {categories} categories with "
            f"replacement={replacement}"
        )
    if not (input.is_meta or ((input >= 0) & input.isfinite()).all() & input.any(-1).all()):
        raise RuntimeError(
            "the weights must be finite and not negative, and no row may be all zeros"
        )
    if num_samples == 1 or not replacement:
        # Each category waits for an exponential time at its own rate, and the first ones win.
        # In 16 bits a time could round to zero, and so let a category of no weight win.
        times = empty_like(input, dtype=computed_in(input.dtype)).exponential_(generator=generator)
        speeds = input / times
        return speeds.argmax(-1, True) if num_samples == 1 else speeds.topk(num_samples).indices
    running = input.cumsum(-1, dtype=computed_in(input.dtype))  # 16 bits would skip categories
    draws = rand(
        (*input.shape[:-1], num_samples), generator=generator, dtype=float64, device=input.device
    )
    return searchsorted((running / running[..., -1:]).double(), draws)
