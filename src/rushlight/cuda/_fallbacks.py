"""The rare kernels that run on the CPU, with a copy each way. docs/gpu.md lists their operators."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

from .._base.checks import warn
from .._core import Tensor, launch, launch_copy, restride
from ._launching import composed

# By kernel, the positions of the operands that it writes.
ON_THE_CPU = {
    "eig": (1, 2, 3),
    "ldl": (0, 1, 2),
    "ldl_solve": (0,),
    "lstsq": (1, 2, 3, 4),
}


@cache
def _warn_once(name: str) -> None:
    warn(f"{name} has no GPU kernel, so its operands are copied to the CPU and back")


def _on_host(operand: Any) -> Any:
    if not isinstance(operand, Tensor):
        return operand
    # What is broadcast is copied once, so that each matrix keeps its layout.
    once = [
        min(size, 1) if step == 0 else size for size, step in zip(operand.shape, operand.stride())
    ]
    return restride(operand, once, operand.stride()).cpu().expand(operand.shape)


def _through_host(name: str, *arguments: Any) -> None:
    _warn_once(name)
    copies = [_on_host(argument) for argument in arguments]
    launch(name, *copies)
    for position in ON_THE_CPU[name]:
        launch_copy(arguments[position], copies[position])


for _name in ON_THE_CPU:
    composed(_name)(partial(_through_host, _name))
