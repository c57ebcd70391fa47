"""Opening checkpoints, and files of bare numbers."""

from __future__ import annotations

import contextlib
import functools
import mmap as mapping
import os
import pickle
from collections.abc import Callable
from typing import IO, Any

from .. import _core
from .._checks import name_error
from .._core import Tensor
from .._dtypes import dtype as DType
from .._functions import empty, frombuffer
from ._formats import LegacyReader, ZipReader
from ._unpickling import Restricted, trusting

# By where to look and what is there: files that get mistaken for checkpoints.
_OTHER_FORMATS = {
    (0, b"version https://git-lfs"): "a Git LFS pointer, not the file; run `git lfs pull`",
    (8, b'{"'): "a safetensors file; read it with the safetensors package",
    (0, b"\x93NUMPY"): "a NumPy file; read it with numpy.load()",
    (0, b"GGUF"): "a GGUF file",
    (0, b"\x1f\x8b"): "compressed with gzip; pass gzip.open(path)",
    (0, b"<"): "an HTML or XML page, perhaps from a failed download",
    (257, b"ustar"): "a tar archive; unpack it first",
}
# How a pickle that makes no sense shows in the Python unpickler.
_NONSENSE = (AttributeError, IndexError, KeyError, TypeError, UnicodeError, OverflowError)


def read_checkpoint(
    f: Any, unpickler: Callable[..., Any], map_location: Any, use_mmap: bool = False
) -> Any:
    is_path = isinstance(f, (str, bytes, os.PathLike))
    if use_mmap and not is_path:
        raise ValueError(f"mmap=True needs a path, not {f!r:.60}")
    with open(f, "rb") if is_path else contextlib.nullcontext(f) as file:
        start, head = file.tell(), file.read(512)
        if not isinstance(head, bytes):
            raise TypeError("the file must be opened in binary mode")
        if not head:
            raise EOFError("load(): the file is empty")
        file.seek(start)
        if head.startswith(b"PK\3\4"):
            return ZipReader(file, unpickler, map_location).read(use_mmap)
        for (offset, signature), what in _OTHER_FORMATS.items():
            if head.startswith(signature, offset):
                raise pickle.UnpicklingError(f"load(): this is {what}")
        return LegacyReader(file, unpickler, map_location).read(use_mmap)


def load(
    f: str | os.PathLike[str] | IO[bytes],
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what save() wrote, in either library.

    `map_location` is a device, a dict of devices by their stored names, or a function of a storage
    and that name. Unless `weights_only` is False, no code from the file runs. With `mmap`, tensors
    are read from the file as they are used, unverified, and writes to them stay in memory.
    """
    if weights_only and pickle_module is not None:
        raise RuntimeError("load(): weights_only=True cannot be combined with a pickle_module")
    is_restricted = weights_only is not False and pickle_module is None
    kind = Restricted if is_restricted else trusting(pickle_module or pickle)
    unpickler = functools.partial(kind, **{"encoding": "utf-8", **pickle_load_args})
    try:
        return read_checkpoint(f, unpickler, map_location, bool(mmap))
    except Exception as error:
        if is_restricted and isinstance(error, _NONSENSE) and _is_from_unpickler(error):
            raise pickle.UnpicklingError(f"load(): the file is corrupt: {error!r}") from error
        name_error(error, "load")
        raise


def _is_from_unpickler(error: Exception) -> bool:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code is not Restricted.load.__code__:
        frames = frames.tb_next
    return frames is not None


def from_file(
    filename: str | os.PathLike[str],
    shared: bool | None = None,
    size: int = 0,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """A vector of `size` elements mapped from a file. If `shared`, writes reach the file."""
    dtype = dtype or _core.default_dtype()
    nbytes = size * dtype.itemsize
    if size <= 0:
        return empty(size, dtype=dtype, device="cpu")
    with open(filename, "a+b" if shared else "rb") as file:
        if (length := file.seek(0, os.SEEK_END)) < nbytes:
            if not shared:
                raise RuntimeError(f"from_file(): {filename!r} has {length} of {nbytes} bytes")
            file.truncate(nbytes)
        access = mapping.ACCESS_WRITE if shared else mapping.ACCESS_COPY
        return frombuffer(mapping.mmap(file.fileno(), nbytes, access=access), dtype=dtype)
