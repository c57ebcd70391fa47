"""The wrapper that scripts put around a model in case there are several GPUs."""

from __future__ import annotations

from typing import Any

from ..._base.devices import device
from ..._core import Tensor
from ..modules.module import Module


def moved(value: Any, target: device) -> Any:
    """With the tensors in any plain lists, tuples and dicts on `target`."""
    if type(value) is dict:
        return {key: moved(item, target) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(moved(item, target) for item in value)
    return value.to(target) if isinstance(value, Tensor) else value


class DataParallel(Module):
    """Runs `module` on the CPU or on one GPU. For several, use DistributedDataParallel."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        from ...cuda import device_count

        super().__init__()
        self.device_ids = list(device_ids or range(device_count()))[: device_count()]
        if len(self.device_ids) > 1:
            raise NotImplementedError(
                f"DataParallel(): device_ids={self.device_ids} needs DistributedDataParallel"
            )
        self.module = module.to(self.device_ids[0]) if self.device_ids else module
        self.output_device, self.dim = output_device, dim

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        for target in self.device_ids:
            inputs, kwargs = moved((inputs, kwargs), device(target))
        return self.module(*inputs, **kwargs)
