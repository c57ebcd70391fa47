"""Devices, and the default one."""

from __future__ import annotations

from .. import _core
from . import late

# Any of these can be named, so that programs can compare and print them. Only BY_CODE hold tensors.
_TYPES = ("cpu", "cuda", "meta", "mps", "xpu", "xla", "hpu", "mtia")


class device(_core.Switch):
    """Where a tensor's elements are. As a context, it sets the default for factories."""

    __slots__ = ("_index", "_type")
    _type: str
    _index: int | None

    def __new__(
        cls, type: str | int | device = "", index: int | None = None, **named: str
    ) -> device:
        text = named.pop("device", type)
        if named or isinstance(text, bool) or not isinstance(text, (str, int, device)):
            raise TypeError(
                f"device(): expected a string, an index or a device, not {named or text!r}"
            )
        spelled = f"cuda:{text}" if isinstance(text, int) else str(text)
        name, colon, number = spelled.partition(":")
        if name not in _TYPES or (colon and not (number.isascii() and number.isdigit())):
            raise RuntimeError(
                # Array libraries cut the list of types out of these words.
                f"device(): Expected one of {', '.join(_TYPES)} device type, with an optional "
                f":index, but got {text!r}"
            )
        if index is not None and (colon or index < 0):
            raise RuntimeError(f"device(): the index {index} cannot be added to {text!r}")
        key = (name, int(number) if colon else None if index is None else index.__index__())
        # One object per device, so that identity is equality.
        new = object.__new__(cls)
        new._type, new._index = key
        return _KNOWN.setdefault(key, new)

    @property
    def type(self) -> str:
        return self._type

    @property
    def index(self) -> int | None:
        return self._index

    def __str__(self) -> str:
        return self._type if self._index is None else f"{self._type}:{self._index}"

    def __repr__(self) -> str:
        index = "" if self._index is None else f", index={self._index}"
        return f"device(type={self._type!r}{index})"

    def __reduce__(self) -> tuple[object, ...]:
        return device, (str(self),)

    @property
    def _changes(self) -> tuple[object, ...]:  # type: ignore[override]
        return ((_core.default_device, resolve(self)),)

    def __enter__(self) -> device:  # type: ignore[override]
        super().__enter__()
        return self


device.__module__ = "rushlight"
_KNOWN: dict[tuple[str, int | None], device] = {}
_BY_TEXT: dict[str, device] = {}
CPU, META = device("cpu"), device("meta")
# In the order of csrc/tensor/state.h.
GPUS = tuple([device("cuda", index) for index in range(16)])
BY_CODE = (CPU, META, *GPUS)
usable_gpus: set[device] = set()


def device_named(text: str) -> device:
    """device(text), parsed once."""
    return _BY_TEXT.get(text) or _BY_TEXT.setdefault(text, device(text))


def resolve(requested: device | None) -> device:
    """The device on which to allocate."""
    if requested is None:
        return _core.default_device()
    if requested.type in ("cpu", "meta"):
        return CPU if requested.type == "cpu" else META
    if requested.type != "cuda":
        raise RuntimeError(f"the device '{requested}' is not available; use cpu, cuda or meta")
    if requested not in usable_gpus:
        late.check_usable(requested)
    return late.current_gpu() if requested.index is None else requested


def set_default_device(requested: str | int | device | None, /) -> None:
    """Make this thread's factories allocate on a device unless told otherwise."""
    _core.default_device(CPU if requested is None else resolve(device(requested)))


def get_default_device() -> device:
    """The device on which this thread's factories allocate."""
    return _core.default_device()
