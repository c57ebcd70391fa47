"""Reading the safetensors format: a header in JSON, and then each tensor's bytes."""

from __future__ import annotations

import json
import math
from typing import Any

from .. import _core
from .._base import dtypes
from .._base.devices import device as Device
from .._base.dtypes import dtype as DType
from .._core import Tensor, UntypedStorage
from ._bytes import read_storage
from ._reader import Reader, part_of

_DTYPES = {
    "BOOL": dtypes.bool_,
    "BF16": dtypes.bfloat16,
    "C64": dtypes.complex64,
    "F8_E4M3": dtypes.float8_e4m3fn,
    "F8_E5M2": dtypes.float8_e5m2,
    **{f"F{bits}": dtypes.BY_NAME[f"float{bits}"] for bits in (16, 32, 64)},
    **{f"I{bits}": dtypes.BY_NAME[f"int{bits}"] for bits in (8, 16, 32, 64)},
    **{f"U{bits}": dtypes.BY_NAME[f"uint{bits}"] for bits in (8, 16, 32, 64)},
}


class SafetensorsReader(Reader):
    """A storage's key is its offset in the file."""

    def read(self) -> dict[str, Tensor]:
        header = self.source.read(int.from_bytes(self.source.read(8), "little"))
        self.next_start = first = self.source.tell()
        try:
            entries = json.loads(header)
            entries.pop("__metadata__", None)
            in_order = sorted(entries.items(), key=lambda item: item[1]["data_offsets"])
            return {name: self.tensor(name, entry, first) for name, entry in in_order}
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise RuntimeError(f"the safetensors header is corrupt: {error!r}") from error

    def tensor(self, name: str, entry: dict[str, Any], first: int) -> Tensor:
        if (dtype := _DTYPES.get(entry["dtype"])) is None:
            raise NotImplementedError(f"{name!r} has the dtype {entry['dtype']!r}")
        start, end = (first + offset for offset in entry["data_offsets"])
        nbytes = math.prod(entry["shape"]) * dtype.itemsize
        if (start, end) != (self.next_start, start + nbytes) or self.source.reach(end) < end:
            raise RuntimeError(f"the safetensors file is truncated or corrupt at {name!r}")
        self.next_start = end
        storage = self.placed(start, nbytes, dtype, "cpu")
        return _core.restride(_core.from_storage(storage, dtype), entry["shape"])

    def obtain(self, key: int, nbytes: int, dtype: DType, device: Device) -> UntypedStorage:
        if self.mapping and device.type == "cpu":
            return part_of(self.mapping, key, nbytes)
        storage = UntypedStorage(nbytes, device=device)
        if device.type != "meta":
            self.source.seek(key)
            read_storage(storage, self.source.read)
        return storage
