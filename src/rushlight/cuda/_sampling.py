"""Random numbers: see kernels/random.cuh. A generator's state is a seed and a launch count."""

from __future__ import annotations

from functools import partial

from .._base.dtypes import float32, float64, int64
from .._base.generators import next_launch
from .._core import Tensor, launch, launch_copy, new_empty
from ._elementwise import require
from ._launching import KERNELS, THREADS, Launcher, Walk, composed, instance, launcher
from ._types import type_of

_LAWS = [
    "uniform",
    "normal",
    "log_normal",
    "exponential",
    "cauchy",
    "geometric",
    "bernoulli",
    "random_integers",
]
_TAKE_64_BITS = {"geometric", "bernoulli", "random_integers"}
_VARIATES = ["poisson", "binomial", "gamma", "log_gamma"]
TAKE_A_STATE = {*_LAWS, *_VARIATES, "bernoulli_tensor", "randperm"}


def _plan(law: str, result: Tensor, state: Tensor, *settings: object) -> Launcher:
    is_wide = result.dtype is float64 or law in _TAKE_64_BITS
    working, each = ("double", 2) if is_wide else ("float", 4)
    call = instance("fill_randomly", law, type_of(result.dtype), working) + "(given)"
    walk = Walk(result.shape, [result], follows=None)
    run = launcher("random.cuh", call, 5, walk, per_block=each * THREADS)
    kind = int if law == "random_integers" else float

    def fill(result: Tensor, state: Tensor, first: float, second: float = 0, *_: bool) -> None:
        run(result, *next_launch(state), kind(first), kind(second))

    return fill


def _plan_variates(law: str, result: Tensor, state: Tensor, *parameters: Tensor) -> Launcher:
    types = type_of(result.dtype), type_of(parameters[0].dtype)
    call = instance("fill_variates", f"Variate::{law}", *types) + "(given)"
    walk = Walk(result.shape, [result, parameters[0], parameters[-1]], follows=None)
    run = launcher("variates.cuh", call, 5, walk)

    def fill(result: Tensor, state: Tensor, *parameters: Tensor) -> None:
        if law == "poisson":
            require(parameters[0] >= 0, "every rate must be non-negative")
        run(result, parameters[0], parameters[-1], *next_launch(state))

    return fill


KERNELS.update({law: partial(_plan, law) for law in _LAWS})
KERNELS.update({law: partial(_plan_variates, law) for law in _VARIATES})


@composed("bernoulli_tensor")
def _bernoulli_tensor(result: Tensor, state: Tensor, chances: Tensor) -> None:
    require((chances >= 0) & (chances <= 1), "every chance must be from 0 to 1")
    draws = new_empty(result.shape, float64 if chances.dtype is float64 else float32, result.device)
    launch("uniform", draws, state, 0.0, 1.0)
    launch_copy(result, draws < chances)


@composed("randperm")
def _randperm(result: Tensor, state: Tensor) -> None:
    keys = new_empty(result.shape, int64, result.device)
    launch("random_integers", keys, state, 0, 0)
    launch_copy(result, keys.argsort())
