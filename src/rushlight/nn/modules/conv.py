"""Convolutions."""

from __future__ import annotations

from typing import Any

from ..._base.checks import check_ndim
from ..._base.forwarding import forwarded
from ..._core import Tensor
from .. import functional as F
from ._layer import Layer
from .lazy import LazyLayer
from .linear import reset_by_fan_in
from .utils import _ntuple

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
]


class _ConvNd(Layer):
    _rank: int
    _function: Any
    transposed = False
    _also_stored = ("transposed",)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        name, each = type(self).__name__, _ntuple(self._rank)
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}(): {in_channels} and {out_channels} channels cannot form {groups} groups"
            )
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
        if padding_mode not in modes:
            raise ValueError(f"{name}(): padding_mode={padding_mode!r} is not among {modes}")
        if isinstance(padding, str):
            if padding not in ("valid", "same"):
                raise ValueError(f"{name}(): padding={padding!r} is not 'valid', 'same' or ints")
            if padding == "same" and max(each(stride)) > 1:
                raise ValueError(f"{name}(): padding='same' needs a stride of 1, not {stride}")
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=each(kernel_size),
            stride=each(stride),
            padding=padding if isinstance(padding, str) else each(padding),
            dilation=each(dilation),
            output_padding=each(0),
            groups=groups,
            padding_mode=padding_mode,
        )
        self._reversed_padding_repeated_twice = self._margins()  # subclasses know it by this name
        self._add_weight("weight", self._shapes()["weight"], True, device, dtype)
        self._add_weight("bias", out_channels, bias, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_by_fan_in(self.weight, self.bias)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        channels = self.out_channels, self.in_channels
        outer, inner = reversed(channels) if self.transposed else channels
        weight = (outer, inner // self.groups, *self.kernel_size)
        return {"weight": weight, "bias": (self.out_channels,)}

    def _margins(self) -> list[int]:
        """As functional.pad() takes them."""
        if not isinstance(self.padding, str):
            return [margin for margin in self.padding[::-1] for _ in range(2)]
        totals = [
            (taps - 1) * gap * (self.padding == "same")
            for taps, gap in zip(self.kernel_size, self.dilation)
        ]
        return [(total + side) // 2 for total in totals[::-1] for side in range(2)]

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            padding = 0
        return self._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._rank, (1,) * self._rank
        usual = {
            "kernel_size": None,
            "stride": None,
            "padding": zeros,
            "dilation": ones,
            "output_padding": zeros,
            "groups": 1,
            "bias": True,
            "padding_mode": "zeros",
        }
        given = vars(self) | {"bias": self.bias is not None}
        settings = [
            f"{name}={given[name]}" for name, default in usual.items() if given[name] != default
        ]
        return ", ".join([str(self.in_channels), str(self.out_channels), *settings])


class _ConvTransposeNd(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(**forwarded(locals(), "output_padding"))
        self.output_padding = _ntuple(self._rank)(output_padding)

    def _padding_for(self, input: Tensor, output_size: Any) -> list[int]:
        axes = zip(
            input.shape[-self._rank :], self.stride, self.kernel_size, self.dilation, self.padding
        )
        least = [
            (count - 1) * step + (taps - 1) * gap + 1 - 2 * margin
            for count, step, taps, gap, margin in axes
        ]
        extra = [size - low for size, low in zip(output_size[-self._rank :], least)]
        is_reachable = all(0 <= more < step for more, step in zip(extra, self.stride))
        if len(output_size) not in (self._rank, input.ndim) or not is_reachable:
            raise ValueError(
                f"output_size={list(output_size)} must be from {least}, and less than a stride more"
            )
        return extra

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        extra = (
            self.output_padding if output_size is None else self._padding_for(input, output_size)
        )
        return self._function(
            input,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            extra,
            self.groups,
            self.dilation,
        )


class Conv1d(_ConvNd):
    """A learned convolution of sequences."""

    _rank = 1
    _function = F.conv1d


class Conv2d(_ConvNd):
    """A learned convolution of images."""

    _rank = 2
    _function = F.conv2d


class Conv3d(_ConvNd):
    """A learned convolution of volumes."""

    _rank = 3
    _function = F.conv3d


class ConvTranspose1d(_ConvTransposeNd):
    """A learned transposed convolution of sequences."""

    _rank = 1
    _function = F.conv_transpose1d


class ConvTranspose2d(_ConvTransposeNd):
    """A learned transposed convolution of images."""

    _rank = 2
    _function = F.conv_transpose2d


class ConvTranspose3d(_ConvTransposeNd):
    """A learned transposed convolution of volumes."""

    _rank = 3
    _function = F.conv_transpose3d


class _LazyConvNd(LazyLayer):
    """The arguments are the convolution's, from `out_channels` on."""

    _size_name = "in_channels"

    def _size_of(self, input: Tensor) -> int:
        check_ndim("input", input, self._rank + 1, self._rank + 2)
        channels = input.size(-self._rank - 1)
        if channels % self.groups:
            raise ValueError(f"{channels} input channels cannot form {self.groups} groups")
        return channels


class LazyConv1d(_LazyConvNd, Conv1d):
    """A Conv1d that counts the channels of its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConvNd, Conv2d):
    """A Conv2d that counts the channels of its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConvNd, Conv3d):
    """A Conv3d that counts the channels of its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConvNd, ConvTranspose1d):
    """A ConvTranspose1d that counts the channels of its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvNd, ConvTranspose2d):
    """A ConvTranspose2d that counts the channels of its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvNd, ConvTranspose3d):
    """A ConvTranspose3d that counts the channels of its first input."""

    cls_to_become = ConvTranspose3d
