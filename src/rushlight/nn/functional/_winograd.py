"""When a convolution goes by csrc/cpu/simd/winograd.cpp."""

from __future__ import annotations

from ..._base.dtypes import bool_, float32
from ..._core import launch
from ..._dispatch.annotations import Ints, Tensor
from ._common import has_kernels

_FEWEST_CHANNELS, _FEWEST_PAIRS = 16, 512  # with fewer, the transforms cost what they save
_FEWEST_PRODUCTS = 1 << 21  # of the direct method, which repay the Python of each call


def suits_winograd(input: Tensor, output: Tensor, kernel: Ints, *settings: Ints | int) -> bool:
    """The settings are the stride, the padding, the dilation and the groups."""
    stride, padding, dilation, groups = settings
    if (kernel, stride, dilation, groups) != ((3, 3), (1, 1), (1, 1), 1):
        return False
    count, made, height, width = output.shape
    taken, covered = input.size(1), -(-height // 4) * -(-width // 4) * 16
    return (
        has_kernels(input)
        and input.dtype is float32
        and input.numel() > 0
        and max(padding) <= 2  # type: ignore[arg-type]
        and min(taken, made) >= _FEWEST_CHANNELS
        and taken * made >= _FEWEST_PAIRS
        and 2 * height * width > covered
        and count * covered >= 64
        and 9 * taken * output.numel() >= _FEWEST_PRODUCTS
    )


def by_winograd(kernel: str, result: Tensor, padding: Ints, *operands: Tensor | None) -> bool:
    """False if a result is not finite. The direct method must then say which ones are not."""
    is_finite = result.new_empty((), dtype=bool_)
    launch(
        f"winograd_{kernel}", result, is_finite, *[x for x in operands if x is not None], *padding
    )
    return is_finite.item()
