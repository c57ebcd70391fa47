"""Seeding and saving the default generator."""

from __future__ import annotations

from ._base.devices import CPU, resolve, usable_gpus
from ._base.devices import device as Device
from ._base.generators import Generator, default_for, default_generator, seed_gpus
from ._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def manual_seed(seed: int) -> Generator:
    """Start every device's default stream from `seed`, and return the CPU's generator."""
    default_generator.manual_seed(int(seed))
    seed_gpus(int(seed))
    return default_generator


def seed() -> int:
    """Seed every default generator unpredictably, and return the seed."""
    return manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    """The seed that started the default generator's stream."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default generator's position, as bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Put the default generator back at a position that get_rng_state() gave."""
    default_generator.set_state(new_state)


class Positions:
    """Where the CPU's generator stands, and those of `devices`, by default every GPU in use."""

    def __init__(self, devices: Sequence[int | str | Device] | None = None) -> None:
        named = usable_gpus if devices is None else map(Device, devices)
        generators = [default_for(device) for device in {CPU, *map(resolve, named)}]
        self._states = [(generator, generator.get_state()) for generator in generators]

    def restore(self) -> None:
        for generator, state in self._states:
            generator.set_state(state)


class fork_rng:
    """A block after which the default generators are back where they were."""

    def __init__(
        self,
        devices: Sequence[int | str | Device] | None = None,
        enabled: bool = True,
        device_type: str = "cuda",
    ) -> None:
        if devices and device_type != "cuda":
            raise RuntimeError(f"fork_rng(): there are no {device_type} devices {list(devices)}")
        self._devices, self._enabled = devices, enabled

    def __enter__(self) -> None:
        self._positions = Positions(self._devices) if self._enabled else None

    def __exit__(self, *exception: object) -> None:
        if self._positions:
            self._positions.restore()
