"""The random number generator and its state."""

from __future__ import annotations

import os

from . import _core
from ._core import Tensor
from ._device import CPU
from ._device import device as Device
from ._dtypes import int32, uint8, uint64

_STATE_BYTES = 5056
_FIRST_SEED = 67280421310721
_WORDS = 624


class Generator:
    """A stream of random numbers: the Mersenne Twister, drawn from as PyTorch does."""

    __slots__ = ("__weakref__", "_state")

    def __init__(self, device: str | Device = "cpu") -> None:
        if Device(device).type != "cpu":
            raise RuntimeError(f"Generator(): the device '{device}' has no generator")
        # Kernels advance these bytes, which are in the layout that get_state() returns.
        self._state = _core.make_persistent(_core.new_empty((_STATE_BYTES,), uint8, CPU))
        self.manual_seed(_FIRST_SEED)

    @property
    def device(self) -> Device:
        return CPU

    def manual_seed(self, seed: int) -> Generator:
        """Start the stream that belongs to `seed`."""
        if isinstance(seed, bool) or not hasattr(seed, "__index__"):
            raise RuntimeError(f"manual_seed(): the seed must be an int, not {seed!r}")
        if not -(2**63) <= seed < 2**64:
            raise ValueError(f"manual_seed(): the seed {seed} overflows 64 bits")
        _core.launch("seed", self._state, seed.__index__() % 2**64)
        return self

    def seed(self) -> int:
        """Seed from the operating system's entropy, and return the seed."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that started the stream."""
        return int(self._state[:8].view(uint64).item())

    def get_state(self) -> Tensor:
        """The position in the stream, as bytes that PyTorch's generator also accepts."""
        return self._state.clone()

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a position that get_state() gave."""
        if not isinstance(new_state, Tensor) or new_state.dtype is not uint8:
            raise TypeError("set_state(): the state must be a tensor of torch.uint8")
        if new_state.numel() != _STATE_BYTES:
            raise RuntimeError(
                f"set_state(): expected {_STATE_BYTES} bytes, got {new_state.numel()}"
            )
        state = new_state.flatten().clone()
        remaining, is_seeded, position, high_half = state[8:24].view(int32).tolist()
        if not (
            is_seeded and 0 < remaining <= _WORDS and 0 <= position <= _WORDS and not high_half
        ):
            raise RuntimeError("set_state(): the bytes are not a Mersenne Twister's state")
        self._state.copy_(state)
        return self

    def clone_state(self) -> Generator:
        """Another generator at the same position."""
        return Generator().set_state(self._state)

    def __reduce__(self) -> tuple[object, ...]:
        return Generator, (), self.get_state()

    __setstate__ = set_state


Generator.__module__ = "rushlight"
default_generator = Generator()


def state_of(generator: Generator | None) -> Tensor:
    """What a sampling kernel takes."""
    return (generator or default_generator)._state
