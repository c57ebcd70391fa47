"""Averages gradients across ranks, a bucket at a time, while backward goes on."""

from __future__ import annotations

import weakref
from typing import Any

from ... import distributed
from ..._base.dtypes import int32
from ..._core import Tensor
from ..._tensor.functions import div, tensor, zeros_like
from ...autograd import no_grad
from ...autograd._engine import after_backward, current_pass

_ALONE_BYTES = 1 << 18  # from here, a gradient is reduced where it lies, with no copy


class _Bucket:
    """Gradients that are reduced together, in the slots of one vector. A lone one needs none."""

    def __init__(self, parameters: list[Tensor], as_views: bool) -> None:
        self.parameters, self.as_views = parameters, as_views
        self.flat = None
        if len(parameters) > 1:
            sizes = [parameter.numel() for parameter in parameters]
            self.flat = parameters[0].new_empty(sum(sizes))
            self.slots = [part.view(x.shape) for part, x in zip(self.flat.split(sizes), parameters)]

    def start(self, group: Any) -> Any:
        """Dividing first keeps sums of float16 in range."""
        grads = [zeros_like(x) if x.grad is None else x.grad.to_dense() for x in self.parameters]
        if self.flat is None:
            self.slots = grads
        for grad, slot in zip(grads, self.slots):
            div(grad, group.size(), out=slot)
        message = grads[0] if self.flat is None else self.flat
        return distributed.all_reduce(message, group=group, async_op=True)

    def finish(self, used: set[Tensor]) -> None:
        for parameter, slot in zip(self.parameters, self.slots):
            if parameter.grad is slot or parameter not in used:
                continue
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = slot.to_sparse(parameter.grad.sparse_dim())
            elif self.as_views or self.flat is None:
                parameter.grad = slot
            elif parameter.grad is None:
                parameter.grad = slot.clone()
            else:
                parameter.grad.copy_(slot)
        if self.flat is None:
            self.slots = []  # so that zero_grad() frees the gradient


def _in_buckets(parameters: list[Tensor], capacity: float) -> list[list[Tensor]]:
    """In the order that they are likely to fill, since gradients come last layer first."""
    full: list[list[Tensor]] = []
    filling: dict[object, list[Tensor]] = {}
    for parameter in reversed(parameters):
        if parameter.nbytes >= _ALONE_BYTES and parameter.is_cpu:
            full.append([parameter])
            continue
        bucket = filling.setdefault(kind := (parameter.dtype, parameter.device), [])
        bucket.append(parameter)
        if sum(member.nbytes for member in bucket) >= capacity:
            full.append(filling.pop(kind))
    return full + list(filling.values())


class Reducer:
    """Every rank starts the buckets in one order, whatever order its gradients come in."""

    def __init__(
        self,
        names: dict[Tensor, str],
        group: Any,
        capacity: float,
        allows_unused: bool,
        as_views: bool,
    ) -> None:
        self.names, self.group, self.allows_unused = names, group, allows_unused
        self.buckets = [
            _Bucket(members, as_views) for members in _in_buckets(list(names), capacity)
        ]
        self.is_armed = False
        self.used: set[Tensor] = set()  # since the last reduction, with or without no_sync()
        self._reset()
        # The hooks must not keep a discarded wrapper reducing.
        note = weakref.WeakMethod(self._note)
        handles = [
            x.register_post_accumulate_grad_hook(lambda x: (method := note()) and method(x))
            for x in names
        ]
        weakref.finalize(self, lambda: [handle.remove() for handle in handles])

    def _reset(self) -> None:
        self.ready: set[Tensor] = set()
        self.started: list[Any] = []
        self.is_running = False

    def arm(self, will_reduce: bool) -> None:
        """Called by each forward pass that records."""
        self._reset()
        self.is_armed = will_reduce

    def prepare_for_backward(self, outputs: list[Tensor]) -> None:
        """For a backward pass that starts within the forward one."""
        self.arm(True)
        for output in outputs:
            if output.grad_fn is not None:
                output.register_hook(self.begin)

    def _rebuild_buckets(self) -> bool:
        """Whether the buckets changed. They never do."""
        return False

    def begin(self, grad: object = None) -> None:
        """Gradients that autograd.grad() asks for are not accumulated, so not averaged either."""
        if self.is_armed and not self.is_running and not current_pass().capture:
            self.is_running = True
            after_backward(self._finish)

    def _was_sent(self, parameter: Tensor) -> bool:
        sent = self.buckets[: len(self.started)]
        return any(parameter is member for bucket in sent for member in bucket.parameters)

    def _note(self, parameter: Tensor) -> None:
        self.used.add(parameter)
        if not self.is_armed:
            return
        self.begin()
        if parameter in self.ready and self._was_sent(parameter):
            raise RuntimeError(
                f"{self.names[parameter]!r} got a second gradient in one backward pass; give "
                "checkpoint() use_reentrant=False"
            )
        self.ready.add(parameter)
        with no_grad():
            while len(self.started) < len(self.buckets):
                bucket = self.buckets[len(self.started)]
                if not self.ready.issuperset(bucket.parameters):
                    break
                self.started.append(bucket.start(self.group))
                self.started[-1].is_completed()  # lets MPI begin

    @no_grad()
    def _finish(self) -> None:
        used, self.used = self.used, set()
        if not self.allows_unused and len(self.ready) < len(self.names):
            missing = [name for x, name in self.names.items() if x not in self.ready]
            raise RuntimeError(
                f"{missing!r:.500} got no gradient; pass find_unused_parameters=True to "
                "DistributedDataParallel"
            )
        waiting = self.buckets[len(self.started) :]
        works = self.started + [bucket.start(self.group) for bucket in waiting]
        if self.allows_unused:  # what no rank used keeps the gradient that it had
            counts = tensor([x in used for x in self.names], dtype=int32, device="cpu")
            distributed.all_reduce(counts, group=self.group)
            used = {x for x, count in zip(self.names, counts.tolist()) if count}
        for bucket, work in zip(self.buckets, works):
            work.wait()
            bucket.finish(used)
        self._reset()
