"""Trading time for memory: a function's intermediates are computed again in backward."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from .._base.checks import warn
from .._base.lazy import on_first_use
from .._core import Tensor
from ..amp import autocast_mode
from ..autograd import Function, _engine, backward, enable_grad
from ..autograd._saved import saved_tensors_hooks
from ..random import Positions, fork_rng

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential", "set_checkpoint_early_stop"]

Contexts = Callable[[], tuple[AbstractContextManager[Any], AbstractContextManager[Any]]]
__getattr__, __dir__ = on_first_use(__name__)


class CheckpointError(RuntimeError):
    """The second run of a function did not save what the first did."""


_early_stop: ContextVar[bool] = ContextVar("early_stop")


@contextlib.contextmanager
def set_checkpoint_early_stop(enable: bool) -> Iterator[None]:
    """Within this context, `enable` takes the place of checkpoint()'s `early_stop`."""
    token = _early_stop.set(enable)
    try:
        yield
    finally:
        _early_stop.reset(token)


@contextlib.contextmanager
def _as_at_first(rng_state: Positions | None, casts: autocast_mode.as_now) -> Iterator[None]:
    with fork_rng(enabled=rng_state is not None), enable_grad(), casts:
        if rng_state is not None:
            rng_state.restore()
        yield


def _detached(values: Iterable[Any]) -> list[Any]:
    return [
        x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in values
    ]


class _Arguments(Function):
    """Saves a call's tensors as any node does, so that writes and outer checkpoints see them."""

    @staticmethod
    def forward(ctx: Any, anchor: Tensor, *args: Any) -> Tensor:
        _save_arguments(ctx, args)
        return anchor.clone()


def _save_arguments(ctx: Any, args: tuple[Any, ...]) -> None:
    ctx.save_for_backward(*[arg if isinstance(arg, Tensor) else None for arg in args])
    ctx.others = [None if isinstance(arg, Tensor) else arg for arg in args]


def _saved_arguments(ctx: Any) -> list[Any]:
    return _detached(other if t is None else t for t, other in zip(ctx.saved_tensors, ctx.others))


class CheckpointFunction(Function):
    """Runs without a graph, and in backward runs again with one and goes back through that."""

    @staticmethod
    def forward(
        ctx: Any, run_function: Callable[..., Any], preserve_rng_state: bool, *args: Any
    ) -> Any:
        ctx.function, ctx.casts = run_function, autocast_mode.as_now()
        ctx.rng_state = Positions() if preserve_rng_state else None
        _save_arguments(ctx, args)
        return run_function(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        if _engine.current_pass().targets is not None:
            raise RuntimeError(
                "checkpoint(): use_reentrant=True does not work with grad() or backward(inputs=); "
                "pass use_reentrant=False"
            )
        args = _saved_arguments(ctx)
        with _as_at_first(ctx.rng_state, ctx.casts):
            result = ctx.function(*args)
        outputs = result if isinstance(result, tuple) else (result,)
        live = [pair for pair in zip(outputs, grads) if getattr(pair[0], "requires_grad", False)]
        if not live:
            raise RuntimeError("checkpoint(): none of the function's outputs requires a gradient")
        roots, seeds = zip(*live)
        backward(roots, seeds)
        return None, None, *[arg.grad if isinstance(arg, Tensor) else None for arg in args]


class _Gap:
    """Stands for a saved tensor in the graph. It holds the tensor once that is computed again."""

    def __init__(self, tensor: Tensor) -> None:
        self.form = (tensor.dtype, list(tensor.shape), tensor.device)
        self.tensor: Tensor | None = None


class _AllFilled(Exception):
    """Ends the second run early."""


class _Rerun:
    """Matches what the second run saves with the gaps that the first left, in order."""

    def __init__(self, run: Callable[[], object], checks_forms: bool, early_stop: bool) -> None:
        self.run, self.checks_forms, self.early_stop = run, checks_forms, early_stop
        self.gaps: list[weakref.ref[_Gap]] = []
        self.is_first_over = False

    def leave_gap(self, tensor: Tensor) -> _Gap:
        gap = _Gap(tensor)
        self.gaps.append(weakref.ref(gap))
        return gap

    def tensor_for(self, gap: _Gap) -> Tensor:
        if gap.tensor is None:
            waiting = self.gaps[::-1]
            hooks = saved_tensors_hooks(
                lambda tensor: self.fill(waiting, tensor), lambda kept: kept
            )
            with contextlib.suppress(_AllFilled), hooks:
                self.run()
        if gap.tensor is None:
            raise CheckpointError("checkpoint(): the second run saved fewer tensors than the first")
        return gap.tensor

    def fill(self, waiting: list[weakref.ref[_Gap]], tensor: Tensor) -> Tensor:
        if not waiting and not self.is_first_over:  # the function itself ran a backward pass
            return tensor
        if not waiting:
            raise CheckpointError("checkpoint(): the second run saved more tensors than the first")
        if (gap := waiting.pop()()) is not None:
            if self.checks_forms and (form := _Gap(tensor).form) != gap.form:
                raise CheckpointError(
                    f"checkpoint(): the first run saved {gap.form}, the second {form}"
                )
            gap.tensor = tensor.detach()
        if self.early_stop and not waiting:
            raise _AllFilled
        return tensor


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Contexts | None = None,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """function(*args, **kwargs), keeping only its arguments for backward.

    Prefer use_reentrant=False: it also works with grad(), keywords and nested results.
    `context_fn` returns two contexts, for the first run and the second.
    """
    if debug:
        raise NotImplementedError("checkpoint(): debug=True is not implemented")
    if determinism_check not in ("default", "none"):
        raise ValueError(
            f"checkpoint(): determinism_check={determinism_check!r} is not 'default' or 'none'"
        )
    if use_reentrant is None:
        warn("checkpoint(): pass use_reentrant; False is the better choice, and True the default")
    if use_reentrant or use_reentrant is None:
        if kwargs or context_fn:
            raise ValueError(f"checkpoint(): {[*kwargs] or 'context_fn'} needs use_reentrant=False")
        if not any(isinstance(arg, Tensor) and arg.requires_grad for arg in args):
            warn("checkpoint(): no argument requires a gradient, so none will be computed")
        return CheckpointFunction.apply(function, preserve_rng_state, *args)

    rng_state = Positions() if preserve_rng_state else None
    first, second = context_fn() if context_fn else (contextlib.nullcontext(),) * 2
    # The anchor makes it record even if no argument needs a gradient. Under no_grad, it is None.
    kept, casts = _Arguments.apply(Tensor().requires_grad_(), *args).grad_fn, autocast_mode.as_now()

    def run_again() -> None:
        with _as_at_first(rng_state, casts), second:
            function(*_saved_arguments(kept), **kwargs)

    rerun = _Rerun(run_again, determinism_check == "default", _early_stop.get(early_stop))
    hooks = saved_tensors_hooks(rerun.leave_gap, rerun.tensor_for)
    with contextlib.nullcontext() if kept is None else hooks, first:
        result = function(*args, **kwargs)
    rerun.is_first_over = True
    return result


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply `functions` in turn, with a checkpoint around each segment of them but the last."""
    steps = list(functions)
    if not 0 < segments <= len(steps):
        raise ValueError(
            f"checkpoint_sequential(): cannot cut {len(steps)} functions into {segments} segments"
        )

    def run(value: Any, start: int, stop: int) -> Any:
        for step in steps[start:stop]:
            value = step(value)
        return value

    length = len(steps) // segments
    last = length * (segments - 1)
    for start in range(0, last, length):
        input = checkpoint(
            run,
            input,
            start,
            start + length,
            use_reentrant=use_reentrant,
            preserve_rng_state=preserve_rng_state,
        )
    return run(input, last, len(steps))
