"""The random number generator and its state."""

from __future__ import annotations

import os

from .. import _core
from .._core import Tensor
from . import late
from .devices import CPU
from .devices import device as Device
from .dtypes import int32, uint8, uint64

_STATE_BYTES = {"cpu": 5056, "cuda": 16}
_FIRST_SEED = 67280421310721
_WORDS = 624


class Generator:
    """A stream of random numbers: PyTorch's Mersenne Twister on the CPU, and Philox on a GPU."""

    __slots__ = ("__weakref__", "_device", "_state")

    def __init__(self, device: str | Device = "cpu") -> None:
        self._device = Device(device)
        if self._device.type not in _STATE_BYTES:
            raise RuntimeError(f"Generator(): the device '{device}' has no generator")
        # Kernels advance these bytes, which are in the layout that get_state() returns.
        size = _STATE_BYTES[self._device.type]
        self._state: Tensor = _core.make_persistent(_core.new_empty((size,), uint8, CPU))
        self.manual_seed(_FIRST_SEED)

    @property
    def device(self) -> Device:
        return self._device

    def manual_seed(self, seed: int) -> Generator:
        """Start the stream that belongs to `seed`."""
        if isinstance(seed, bool) or not hasattr(seed, "__index__"):
            raise RuntimeError(f"manual_seed(): the seed must be an int, not {seed!r}")
        if not -(2**63) <= seed < 2**64:
            raise ValueError(f"manual_seed(): the seed {seed} overflows 64 bits")
        if self._device.type == "cpu":
            _core.launch("seed", self._state, seed.__index__() % 2**64)
        else:
            words = memoryview(self._state.untyped_storage()).cast("Q")
            words[0], words[1] = seed.__index__() % 2**64, 0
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
        if new_state.numel() != (size := len(self._state)):
            raise RuntimeError(f"set_state(): expected {size} bytes, got {new_state.numel()}")
        state = new_state.flatten().to(CPU, copy=True)
        if self._device.type == "cpu" and not _is_twister(state):
            raise RuntimeError("set_state(): the bytes are not a Mersenne Twister's state")
        self._state.copy_(state)
        return self

    def clone_state(self) -> Generator:
        """Another generator at the same position."""
        return Generator(self._device).set_state(self._state)

    def __reduce__(self) -> tuple[object, ...]:
        offset = None if self._device.type == "cpu" else self._state.view(uint64)[1].item()
        return Generator, (self._device,), (self.initial_seed(), offset, self.get_state())

    def __setstate__(self, state: Tensor | tuple[int, int | None, Tensor]) -> None:
        """The bytes hold the seed and the offset too. Version 0.1 stored them alone."""
        data = state if isinstance(state, Tensor) else state[2]
        if (reader := late.current_reader.get()) is None:
            self.set_state(data)
        elif not data.is_meta:
            reader.once_filled(lambda: self.set_state(data))


def _is_twister(state: Tensor) -> bool:
    remaining, is_seeded, position, high_half = state[8:24].view(int32).tolist()
    return is_seeded and 0 < remaining <= _WORDS and 0 <= position <= _WORDS and not high_half


Generator.__module__ = "rushlight"
default_generator = Generator()
# Programs that set no seed, and the ranks of one, must not all draw the same numbers.
default_generator.manual_seed(int.from_bytes(os.urandom(8)))
default_state: Tensor = default_generator._state
# A GPU's is made when it is first needed, from the last seed that was meant for all of them.
DEFAULTS = {CPU: default_generator}
_gpu_seed = int.from_bytes(os.urandom(8))


def default_for(device: Device) -> Generator:
    if device not in DEFAULTS:
        DEFAULTS.setdefault(device, Generator(device).manual_seed(_gpu_seed))
    return DEFAULTS[device]


def seed_gpus(seed: int) -> None:
    global _gpu_seed
    _gpu_seed = seed
    for device in DEFAULTS.keys() - {CPU}:
        DEFAULTS[device].manual_seed(seed)


def state_of(generator: Generator | None, result: Tensor) -> Tensor:
    """What a sampling kernel takes."""
    device = CPU if result.is_meta else result.device
    if generator is not None and generator.device.type != device.type and not result.is_meta:
        raise RuntimeError(
            f"the generator is for {generator.device}, but the result is on {device}"
        )
    return (generator or default_for(device))._state


def next_launch(state: Tensor) -> tuple[int, int]:
    """The seed in a GPU generator's state, and a number that no launch under it has had."""
    words = memoryview(state.untyped_storage()).cast("Q")
    words[1] = (words[1] + 4) % 2**64  # PyTorch wants a multiple of four
    return words[0], words[1]
