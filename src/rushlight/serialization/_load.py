"""Opening checkpoints, and files of bare numbers."""

from __future__ import annotations

import functools
import io
import os
import pickle
from collections.abc import Callable
from typing import IO, Any

from .. import _core
from .._base.checks import name_error, warn
from .._base.dtypes import dtype as DType
from .._core import Tensor
from .._tensor.functions import empty
from ._old_formats import LegacyReader, TarReader
from ._reader import Reader
from ._streams import Source, opened
from ._unpickling import Restricted, trusting
from ._zip_format import ZipReader

# By where to look and what is there: files that get mistaken for checkpoints.
_OTHER_FORMATS = {
    (0, b"version https://git-lfs"): "a Git LFS pointer, not the file; run `git lfs pull`",
    (8, b'{"'): "a safetensors file; pass a path that ends in .safetensors",
    (0, b"\x93NUMPY"): "a NumPy file; read it with numpy.load()",
    (0, b"GGUF"): "a GGUF file",
    (0, b"\x1f\x8b"): "compressed with gzip; pass gzip.open(path)",
    (0, b"<"): "an HTML or XML page, perhaps from a failed download",
}
_SHORTEST_CHECKPOINT, _TAR_SIGNATURE_AT = 64, 257
# How a pickle that makes no sense shows in the Python unpickler.
_NONSENSE = (AttributeError, IndexError, KeyError, TypeError, UnicodeError, OverflowError)
_FORCE, _FORCE_NOT = "TORCH_FORCE_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"


def _format_of(source: Source, path: str) -> type[Reader]:
    if not (head := source.read(_SHORTEST_CHECKPOINT)):
        raise EOFError("load(): the file is empty")
    if head.startswith(b"PK\3\4"):
        return ZipReader
    if path.endswith(".safetensors") and head.startswith(b"{", 8):
        from ._safetensors import SafetensorsReader

        return SafetensorsReader
    for (offset, signature), what in _OTHER_FORMATS.items():
        if head.startswith(signature, offset):
            raise pickle.UnpicklingError(f"load(): this is {what}")
    if b"\0" in head and not head.startswith(pickle.PROTO):  # as after a member's name
        source.seek(_TAR_SIGNATURE_AT)
        if source.read(5) == b"ustar":
            return TarReader
    return LegacyReader


def read_checkpoint(
    f: Any,
    unpickler: Callable[..., Any],
    map_location: Any,
    use_mmap: bool = False,
    allows_tar: bool = True,
) -> Any:
    path = os.fsdecode(f) if isinstance(f, (str, bytes, os.PathLike)) else ""
    if use_mmap and not path:
        raise ValueError(f"mmap=True needs a path, not {f!r:.60}")
    with opened(f) as source:
        reader = _format_of(source, path)
        if use_mmap and reader in (LegacyReader, TarReader):
            raise RuntimeError("mmap=True needs the zip format; load the file, and save it again")
        if reader is TarReader and not allows_tar:
            raise RuntimeError(
                "this is a tar archive; unpack it first, or if it is a checkpoint in the earliest "
                "format and you trust it, pass weights_only=False"
            )
        source.seek(0)
        return reader(source, unpickler, map_location, use_mmap).read()


def _is_restricted(weights_only: bool | None, pickle_module: Any) -> bool:
    is_forced, is_waived = (
        os.environ.get(name, "").lower() in ("1", "y", "yes", "true")
        for name in (_FORCE, _FORCE_NOT)
    )
    if is_forced and is_waived:
        raise RuntimeError(f"load(): only one of {_FORCE} and {_FORCE_NOT} may be set")
    if is_waived and weights_only is None:
        warn(f"load(): {_FORCE_NOT} is set, so the file may run any code")
        return False
    if (is_forced or weights_only) and pickle_module is not None:
        reason = _FORCE if is_forced else "weights_only=True"
        raise RuntimeError(f"load(): {reason} cannot be combined with a pickle_module")
    return is_forced or (pickle_module is None if weights_only is None else bool(weights_only))


def load(
    f: str | os.PathLike[str] | IO[bytes],
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what save() wrote in either library, or a path that ends in .safetensors.

    `map_location` is a device, a dict of devices by their stored names, or a function of a storage
    and that name. Unless `weights_only` is False, no code from the file runs. With `mmap`, tensors
    are read from the file as they are used, unverified, and writes to them stay in memory.
    """
    is_restricted = _is_restricted(weights_only, pickle_module)
    theirs = getattr(pickle_module, "Unpickler", pickle.Unpickler)  # cloudpickle has none
    kind = Restricted if is_restricted else trusting(theirs)
    unpickler = functools.partial(kind, **{"encoding": "utf-8", **pickle_load_args})
    try:
        return read_checkpoint(f, unpickler, map_location, bool(mmap), not is_restricted)
    except Exception as error:
        if is_restricted and isinstance(error, _NONSENSE) and _is_from_unpickler(error):
            raise pickle.UnpicklingError(f"load(): the file is corrupt: {error!r}") from error
        name_error(error, "load")
        raise


def _load_from_bytes(data: bytes) -> Any:
    """PyTorch's plain pickles hold each storage as a checkpoint of its own."""
    return read_checkpoint(io.BytesIO(data), Restricted, None)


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
        if shared:
            from .._base.sharing import map_shared

            storage = map_shared(file, nbytes, os.path.abspath(filename))
        else:
            storage = _core.map_file(file.fileno(), nbytes, False)
    return _core.restride(_core.from_storage(storage, dtype), (size,))
