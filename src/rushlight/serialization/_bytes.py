"""Moving a storage's bytes to and from a stream, on any device, a piece at a time."""

from __future__ import annotations

from collections.abc import Callable

from .. import _core
from .._base.dtypes import dtype as DType
from .._base.dtypes import uint8
from .._core import Tensor, UntypedStorage

# The legacy format starts with these two pickles.
LEGACY_MAGIC, LEGACY_VERSION = 119547037146038801333356, 1001
# Small enough that a piece stays in cache between its checksum and its copy.
_PIECE = 1 << 18


def as_bytes(storage: UntypedStorage) -> Tensor:
    return _core.restride(_core.from_storage(storage, uint8), (storage.nbytes(),))


def write_storage(storage: UntypedStorage, write: Callable[[bytes], object]) -> None:
    """Each piece is a copy, so that its checksum holds though another thread writes the storage."""
    whole = as_bytes(storage)
    in_memory = memoryview(storage._lend()) if whole.is_cpu else None
    for start in range(0, len(whole), _PIECE):
        span = slice(start, start + _PIECE)
        piece = in_memory[span] if in_memory else memoryview(whole[span].cpu().untyped_storage())
        write(bytes(piece))


def read_storage(storage: UntypedStorage, read: Callable[[int], bytes]) -> None:
    whole, filled = as_bytes(storage), 0
    while filled < len(whole):
        if not (piece := read(min(len(whole) - filled, _PIECE))):
            raise RuntimeError(f"the file is truncated: {len(whole) - filled} bytes are missing")
        whole[filled : filled + len(piece)] = _core.from_buffer(piece, uint8)
        filled += len(piece)


def swap_bytes(storage: UntypedStorage, dtype: DType) -> None:
    """Change the byte order of each number. A complex element is two of them."""
    width, whole = dtype.to_real().itemsize, as_bytes(storage)
    for start in range(0, len(whole) if width > 1 else 0, _PIECE):
        numbers = whole[start : start + _PIECE].view(-1, width)
        numbers.copy_(numbers.flip(1))
