"""Seeding and saving each GPU's default generator."""

from __future__ import annotations

from .._base.generators import default_for, seed_gpus
from .._core import Tensor
from ._devices import DeviceLike, current_gpu, device_count, gpu


def manual_seed(seed: int) -> None:
    """Seed the current GPU's generator. Without a GPU, this is harmless."""
    default_for(current_gpu()).manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """Seed every GPU's generator. Without a GPU, this is harmless."""
    seed_gpus(int(seed))


def seed() -> None:
    """Seed the current GPU's generator unpredictably."""
    default_for(current_gpu()).seed()


def seed_all() -> None:
    """Give every GPU's generator one unpredictable seed."""
    seed_gpus(default_for(current_gpu()).seed())


def initial_seed() -> int:
    """The seed that started the current GPU's stream."""
    return default_for(gpu(None)).initial_seed()


def get_rng_state(device: DeviceLike = "cuda") -> Tensor:
    """The position of a GPU's generator, as bytes."""
    return default_for(gpu(device)).get_state()


def set_rng_state(new_state: Tensor, device: DeviceLike = "cuda") -> None:
    """Put a GPU's generator back at a position that get_rng_state() gave."""
    default_for(gpu(device)).set_state(new_state)


def get_rng_state_all() -> list[Tensor]:
    """get_rng_state() of each GPU."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: list[Tensor]) -> None:
    """set_rng_state() of each GPU."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
