"""Batch normalisation."""

from __future__ import annotations

from typing import Any

from ..._base import late
from ..._base.dtypes import float64, int64
from ..._base.forwarding import forwarded
from ..._core import Tensor
from ..._tensor.functions import empty, zeros
from ...autograd.function import Function
from .. import functional as F
from ..functional._common import widened
from ._layer import Affine, check_dims
from .lazy import LazyLayer
from .module import Module

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "SyncBatchNorm",
]


class _NormBase(Affine):
    _version = 2  # which added num_batches_tracked
    _shown = "*num_features eps momentum affine bias! track_running_stats"
    _rank: int | None = None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(**forwarded(locals(), "device", "dtype", "bias"))
        buffers = {
            "running_mean": empty(num_features, dtype=dtype, device=device),
            "running_var": empty(num_features, dtype=dtype, device=device),
            "num_batches_tracked": zeros((), dtype=int64, device=device),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer if track_running_stats else None)
        self._add_affine(num_features, affine, bias, device, dtype)

    def reset_running_stats(self) -> None:
        """Forget the moments of the batches seen so far."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], *rest: Any
    ) -> None:
        if self.track_running_stats and (local_metadata.get("version") or 1) < 2:
            count = self.num_batches_tracked
            state_dict.setdefault(
                f"{prefix}num_batches_tracked",
                zeros((), dtype=int64, device="cpu") if count.is_meta else count,
            )
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest)


class _BatchNorm(_NormBase):
    """With `momentum` None, the running moments are plain averages over all batches."""

    def _check_input_dim(self, input: Tensor) -> None:
        if self._rank and input.ndim != self._rank + 2:
            check_dims(self, input, *((2, 3) if self._rank == 1 else (self._rank + 2,)))

    def _next_momentum(self) -> float:
        """Also counts the batch."""
        count = self.num_batches_tracked if self.training and self.track_running_stats else None
        if count is None:
            return self.momentum or 0.0
        count.add_(1)
        return 1 / count.item() if self.momentum is None else self.momentum

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_frozen = self.training and not self.track_running_stats
        mean, variance = (None, None) if is_frozen else (self.running_mean, self.running_var)
        return F.batch_norm(
            input,
            mean,
            variance,
            self.weight,
            self.bias,
            self.training or mean is None,
            self._next_momentum(),
            self.eps,
        )


class BatchNorm1d(_BatchNorm):
    """Standardises each channel over a batch of sequences."""

    _rank = 1


class BatchNorm2d(_BatchNorm):
    """Standardises each channel over a batch of images."""

    _rank = 2


class BatchNorm3d(_BatchNorm):
    """Standardises each channel over a batch of volumes."""

    _rank = 3


class _SumOverRanks(Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, group: Any) -> Tensor:
        ctx.group, total = group, own.clone()
        late.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _SumOverRanks.apply(grad, ctx.group), None


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation that, in training, takes its moments over the batches of all ranks."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )
        self.process_group = process_group

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim < 2:
            raise ValueError(f"SyncBatchNorm needs 2 or more dims, not {list(input.shape)}")
        if not (self.training and late.is_distributed()):
            return super().forward(input)
        rows, group = widened(input).movedim(1, -1), self.process_group
        dims = tuple(range(input.ndim - 1))
        # Double precision holds the sums, and gives a constant channel its exact mean.
        own = rows.new_full((), rows[..., 0].numel(), dtype=float64)
        count = _SumOverRanks.apply(own, group)

        def mean_of(values: Tensor) -> Tensor:
            total = _SumOverRanks.apply(values.sum(dims, dtype=float64), group)
            return (total / count.clamp_min(1)).to(values.dtype)

        mean = mean_of(rows)
        variance = mean_of((rows - mean).square())
        if self.track_running_stats:
            momentum = self._next_momentum()
            unbiased = variance * (count / (count - 1).clamp_min(1))
            for running, moment in ((self.running_mean, mean), (self.running_var, unbiased)):
                share = (count > 0).to(running.dtype) * momentum  # no rows tell nothing
                running.data.lerp_(moment.detach().to(running.dtype), share)
        rows = (rows - mean) * (variance + self.eps).rsqrt()
        rows = rows if self.weight is None else rows * self.weight
        return (rows if self.bias is None else rows + self.bias).movedim(-1, 1).to(input.dtype)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """The model, with each batch normalisation made one of these, over the same tensors."""
        for name, child in module.named_children():
            setattr(module, name, cls.convert_sync_batchnorm(child, process_group))
        if not isinstance(module, _BatchNorm):
            return module
        twin = cls.__new__(cls)
        vars(twin).update(vars(module), process_group=process_group)
        return twin


class _LazyNormBase(LazyLayer):
    _size_name = "num_features"

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _size_of(self, input: Tensor) -> int:
        self._check_input_dim(input)
        return input.size(1)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        names = "weight", "bias", "running_mean", "running_var"
        return dict.fromkeys(names, (self.num_features,))


class LazyBatchNorm1d(_LazyNormBase, BatchNorm1d):
    """A BatchNorm1d that counts the channels of its first input."""

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyNormBase, BatchNorm2d):
    """A BatchNorm2d that counts the channels of its first input."""

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyNormBase, BatchNorm3d):
    """A BatchNorm3d that counts the channels of its first input."""

    cls_to_become = BatchNorm3d
