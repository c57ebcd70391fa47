"""Seeding and saving the default generator."""

from __future__ import annotations

from ._core import Tensor
from ._generator import Generator, default_generator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def manual_seed(seed: int) -> Generator:
    """Start the default generator's stream from `seed`, and return the generator."""
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Seed the default generator unpredictably, and return the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that started the default generator's stream."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default generator's position, as bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Put the default generator back at a position that get_rng_state() gave."""
    default_generator.set_state(new_state)


class fork_rng:
    """A block after which the default generator is back where it was."""

    def __init__(
        self, devices: Sequence[int] | None = None, enabled: bool = True, device_type: str = "cuda"
    ) -> None:
        if devices and enabled:
            raise RuntimeError(f"fork_rng(): there are no {device_type} devices {list(devices)}")
        self._enabled = enabled

    def __enter__(self) -> None:
        self._state = get_rng_state()

    def __exit__(self, *exception: object) -> None:
        if self._enabled:
            set_rng_state(self._state)
