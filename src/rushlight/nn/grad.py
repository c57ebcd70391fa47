"""The gradients of convolutions as functions, which need no graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._base.checks import check_ndim, check_same_device, check_same_dtype, name_error
from .._core import Tensor
from . import functional
from .functional._convolution import correlate, spread
from .functional._windows import Sliding

Setting = int | Sequence[int]


def _checked(
    name: str,
    given: Tensor,
    shapes: tuple[Sequence[int], Sequence[int]],
    grad_output: Tensor,
    stride: Setting,
    padding: Setting,
    dilation: Setting,
    groups: int,
) -> tuple[object, ...]:
    """The settings for a primitive, once the convolution is seen to give grad_output's shape."""
    rank = int(name[4])
    try:
        check_ndim("grad_output", grad_output, rank + 2)
        check_same_dtype(operand=given, grad_output=grad_output)
        check_same_device(given, grad_output)
        operands = [given.new_empty(shape, device="meta") for shape in shapes]
        convolve = getattr(functional, name[:6])
        shape = convolve(*operands, None, stride, padding, dilation, groups).shape
        if shape != grad_output.shape:
            raise RuntimeError(
                f"'grad_output' must have the shape {list(shape)}, not {list(grad_output.shape)}"
            )
        sliding = Sliding.of(rank, tuple(shapes[1][2:]), stride, padding, dilation)
    except Exception as error:
        name_error(error, name)
        raise
    return sliding.stride, sliding.padding, sliding.dilation, groups


def _for_rank(rank: int) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    def of_input(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Setting = 1,
        padding: Setting = 0,
        dilation: Setting = 1,
        groups: int = 1,
    ) -> Tensor:
        """The gradient of a convolution's input, from that of its output."""
        given = weight, (input_size, weight.shape), grad_output
        settings = _checked(of_input.__name__, *given, stride, padding, dilation, groups)
        return spread(grad_output, weight.conj(), None, tuple(input_size[2:]), *settings)

    def of_weight(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Setting = 1,
        padding: Setting = 0,
        dilation: Setting = 1,
        groups: int = 1,
    ) -> Tensor:
        """The gradient of a convolution's weight, from that of its output."""
        given = input, (input.shape, weight_size), grad_output
        settings = _checked(of_weight.__name__, *given, stride, padding, dilation, groups)
        return correlate(input.conj(), grad_output, tuple(weight_size[2:]), *settings)

    of_input.__name__ = of_input.__qualname__ = f"conv{rank}d_input"
    of_weight.__name__ = of_weight.__qualname__ = f"conv{rank}d_weight"
    return of_input, of_weight


conv1d_input, conv1d_weight = _for_rank(1)
conv2d_input, conv2d_weight = _for_rank(2)
conv3d_input, conv3d_weight = _for_rank(3)
