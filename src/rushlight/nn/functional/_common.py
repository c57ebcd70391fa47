"""What the families of nn.functional share: their declarations, and the choice of a kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ... import _core
from ..._base.dtypes import computed_in
from ..._base.settings import gpu_switches
from ..._core import Op, Tensor
from ..._dispatch.annotations import Ints
from ..._dispatch.declare import composite
from ..._dispatch.layers import transforms
from ..._formulas.flags import FUNCTION, OUT
from ...autograd import enable_grad
from ...autograd import grad as gradients

Body = Callable[..., Any]


def function(
    declare: Callable[..., Any] = composite,
    *,
    top_level: bool = False,
    takes_out: bool = False,
    traits: int = 0,
    **options: Any,
) -> Callable[[Body], Op]:
    """Declare a function of nn.functional, which with `top_level` is also one of the package."""

    def publish(body: Body) -> Op:
        name = options.pop("name", body.__name__)
        aliases = (name,) * top_level
        return declare(
            FUNCTION | OUT * takes_out | traits,
            name=f"nn.functional.{name}",
            aliases=aliases,
            **options,
        )(body)

    return publish


def for_each_rank(name: str, make: Callable[[int], Body], *ranks: int, **options: Any) -> None:
    """Declare the functions `name`, with each rank in place of its braces."""
    for rank in ranks or (1, 2, 3):
        function(name=name.format(rank), **options)(make(rank))


def per_dim(name: str, value: Any, rank: int, least: int = 1) -> Ints:
    """A size or a step for each of `rank` dims, from one for all or one for each."""
    values = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    if len(values) not in (1, rank) or not least <= min(values) <= max(values) < 2**31:
        raise RuntimeError(
            f"'{name}' must be one int or {rank} of them, from {least} to 2**31 - 1, but is {value}"
        )
    return values * (rank // len(values))


def check_batch(input: Tensor, rank: int, name: str = "input") -> None:
    """Channels and `rank` dims of space, none of them empty, perhaps after a batch dim."""
    if input.ndim not in (rank + 1, rank + 2) or 0 in input.shape[-rank - 1 :]:
        raise RuntimeError(
            f"'{name}' must have {rank + 1} or {rank + 2} dims, and only a batch dim may be empty, "
            f"but has the shape {list(input.shape)}"
        )


def widened(tensor: Tensor) -> Tensor:
    """16-bit floats as float32, so that a composite rounds once."""
    return tensor.to(computed_in(tensor.dtype))


def has_kernels(tensor: Tensor, on_gpu: bool = False) -> bool:
    """Whether a layer's own kernel applies. Elsewhere its definition in operators serves."""
    is_there = tensor.is_cpu or (on_gpu and tensor.is_cuda)
    return is_there and tensor.dtype.is_floating_point and _core.shortcuts_enabled()


def may_use_cudnn(tensor: Tensor) -> bool:
    return tensor.is_cuda and gpu_switches["enabled"]


def gradients_through(
    definition: Body, inputs: Sequence[Tensor | None], grads: Any
) -> list[Tensor | None]:
    """A fused primitive's gradients, by way of its definition in operators.

    These can be differentiated again, which a kernel's cannot.
    """
    if transforms():
        return _gradients_on_a_tape(definition, inputs, grads)
    builds_graph = _core.grad_enabled()
    with enable_grad():
        # Each input gets a node of its own, in case one tensor was passed twice.
        own = [
            x if x is None else x[...] if x.requires_grad else x.detach().requires_grad_()
            for x in inputs
        ]
        results = definition(*own)
        pairs = [(results, grads)] if isinstance(results, Tensor) else zip(results, grads)
        outputs, seeds = zip(*[pair for pair in pairs if pair[1] is not None])
        given = [x for x in own if x is not None]
        found = iter(gradients(outputs, given, seeds, None, builds_graph, allow_unused=True))
    return [x if x is None else next(found) for x in own]


def _gradients_on_a_tape(
    definition: Body, inputs: Sequence[Tensor | None], grads: Any
) -> list[Tensor | None]:
    """A transform's wrappers cannot be made to require a gradient."""
    from ...func import vjp

    seeds = [grads] if isinstance(grads, Tensor) else grads

    def seeded_results(given: dict[int, Tensor]) -> list[Tensor]:
        results = definition(*map(given.get, range(len(inputs))))
        results = [results] if isinstance(results, Tensor) else results
        return [result for result, seed in zip(results, seeds) if seed is not None]

    _, pull_back = vjp(seeded_results, {i: x for i, x in enumerate(inputs) if x is not None})
    (found,) = pull_back([seed for seed in seeds if seed is not None])
    return [*map(found.get, range(len(inputs)))]
