"""Data parallelism: a copy of the model on each rank, and gradients averaged over them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ... import _core, distributed
from ..._base.devices import device
from ..._core import Tensor
from ...distributed._groups import resolved
from ...distributed.utils import _copy_from
from ..modules.module import Module
from ._reducer import Reducer
from .data_parallel import moved


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)


class DistributedDataParallel(Module):
    """Wraps `module`, so that backward() leaves each rank with the mean of all ranks' gradients.

    Ranks start from rank 0's parameters, and with `broadcast_buffers` take its buffers before
    each forward pass. `find_unused_parameters` and `static_graph` allow parameters that get no
    gradient. Small gradients travel in buckets of up to `bucket_cap_mb`.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Any = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = True,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        **others: Any,
    ) -> None:
        super().__init__()
        for name in filter(others.get, others):
            raise NotImplementedError(f"DistributedDataParallel(): '{name}' is not implemented")
        if device_ids and len(device_ids) > 1:
            raise ValueError(f"DistributedDataParallel(): a rank has one device, not {device_ids}")
        self.module, self.process_group = module, resolved(process_group)
        self.device_ids, self.output_device, self.dim = device_ids, output_device, dim
        self.broadcast_buffers = broadcast_buffers is not False
        self.find_unused_parameters = find_unused_parameters or static_graph
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self.static_graph = static_graph
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        self._capacity = (25 if bucket_cap_mb is None else bucket_cap_mb) * 2**20
        trained: dict[Tensor, str] = {
            parameter: name
            for name, parameter in self._managed(module.named_parameters())
            if parameter.requires_grad
        }
        if init_sync:
            self._check_same_model()
            self._copy_from_first(self._shared_tensors())
        if not trained:
            raise RuntimeError("DistributedDataParallel(): no parameter requires a gradient")
        self.reducer = Reducer(
            trained,
            self.process_group,
            self._capacity,
            self.find_unused_parameters,
            gradient_as_bucket_view,
        )

    def _shared_tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self._managed(self.module.named_parameters())
        if self.broadcast_buffers:
            yield from self._managed(self.module.named_buffers())

    def _managed(self, named: Iterable[tuple[str, Tensor]]) -> Iterator[tuple[str, Tensor]]:
        return (pair for pair in named if pair[0] not in self.parameters_to_ignore)

    def _get_ddp_logging_data(self) -> dict[str, Any]:
        return {"world_size": self.process_group.size(), "rank": self.process_group.rank()}

    def _check_same_model(self) -> None:
        """Every rank raises, and not only one that differs, so that none is left waiting."""
        own = [
            f"{name!r} of {x.dtype}{list(x.shape)}{'' if x.requires_grad else ' with no gradient'}"
            for name, x in self._shared_tensors()
        ]
        first = list(own)
        distributed.broadcast_object_list(first, group=self.process_group, group_src=0)
        pairs = itertools.zip_longest(own, first, fillvalue="nothing")
        difference = next((pair for pair in pairs if pair[0] != pair[1]), None)
        differences: list[Any] = []
        distributed.all_gather_object(differences, difference, self.process_group)
        for rank, pair in enumerate(differences):
            if pair:
                raise RuntimeError(
                    f"DistributedDataParallel(): rank {rank} has {pair[0]} where rank 0 has "
                    f"{pair[1]}"
                )

    def _copy_from_first(self, tensors: Iterable[tuple[str, Tensor]]) -> None:
        _copy_from(0, (x for _, x in self._managed(tensors)), self.process_group, self._capacity)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Passes within it only accumulate. The next one outside averages the totals."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self.require_forward_param_sync:
            self._copy_from_first(self.module.named_buffers())
        for target in self.device_ids or ():
            inputs, kwargs = moved((inputs, kwargs), device(target))
        output = self.module(*inputs, **kwargs)
        # Only a pass that is averaged leads to the next broadcast, so one rank can evaluate alone.
        self.require_forward_param_sync = _core.grad_enabled() and self.require_backward_grad_sync
        if _core.grad_enabled():
            self.reducer.arm(self.require_backward_grad_sync)
        # This keeps the reducer as long as the graph, and serves a rank that uses no parameter.
        for tensor in _tensors_in(output):
            if tensor.grad_fn is not None:
                tensor.register_hook(self.reducer.begin)
        return output

    def register_comm_hook(self, state: object, hook: object) -> None:
        """Not implemented."""
        raise NotImplementedError("DistributedDataParallel.register_comm_hook() is not implemented")

    def join(self, *args: Any, **kwargs: Any) -> None:
        """Not implemented: give each rank as many batches, as DistributedSampler does."""
        raise NotImplementedError("DistributedDataParallel.join() is not implemented")
