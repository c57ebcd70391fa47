"""Makes the modules that exist only for libraries and for pickles."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any, NoReturn

from .._base import late
from .._base.stored_names import BOTH_WAYS, PYTORCH_ALONE, listed
from .._namespace.absent import INERT, absence, explained
from ._answers import ANSWERS, ELSEWHERE

_MODULES = {
    path.rsplit(".", depth)[0]
    for path in (*ANSWERS, *ELSEWHERE, *INERT, *(row[0] for row in BOTH_WAYS + PYTORCH_ALONE))
    if path
    for depth in range(path.count(".") + 1)
}
_MISSING = object()


class _InertClass(type):
    """Its members, such as an enumeration's, are inert too."""

    def __getattr__(cls, name: str) -> Any:
        path = vars(cls).get("_inert_path")
        if path is None or name.startswith("_"):
            raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")
        setattr(cls, name, value := inert(f"{path}.{name}"))
        return value

    def __getitem__(cls, parameters: object) -> type:
        return cls


def inert(path: str) -> Any:
    """A function, or a class that suits isinstance() and annotations. Using it raises."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(explained(f"torch.{path} is not implemented", path))

    owner, _, name = f"{sys.modules['rushlight'].__name__}.{path}".rpartition(".")
    refuse.__name__, refuse.__doc__ = name, "Not implemented."
    if not name.lstrip("_")[0].isupper():
        return refuse
    return _InertClass(name, (), {"__init__": refuse, "__module__": owner, "_inert_path": path})


def inert_overloads(name: str) -> list[Any]:
    """For an operator of aten's that libraries use only as a key."""
    if name not in INERT["ops.aten"].split():
        return []
    from ..ops._overloads import OpOverload
    from ..ops._schemas import parse

    refuse = inert(f"ops.aten.{name}")
    overload = OpOverload(parse(f"{name}() -> ()", "aten"), refuse)
    vars(overload)["_choose"] = refuse
    return [overload]


def _member(owner: str, name: str) -> Any:
    """What torch.`owner` holds under `name`. `owner` is "" for the package itself."""
    path = f"{owner}.{name}".lstrip(".")
    if name in ANSWERS.get(owner, ()):
        return ANSWERS[owner][name]
    for module, entries in ELSEWHERE.get(owner, {}).items():
        for entry in entries.split():
            if entry.partition("=")[0] == name:
                return getattr(late.imported(module), entry.rpartition("=")[2])
    if path in _MODULES:
        return _module(path)
    return inert(path) if name in INERT.get(owner, "").split() else _MISSING


_made: dict[str, ModuleType] = {}


def _module(path: str) -> ModuleType:
    def attribute(name: str) -> Any:
        if (value := _member(path, name)) is _MISSING and (
            value := listed(f"torch.{path}", name)
        ) is None:
            raise absence(f"torch.{path}", name)
        return vars(module).setdefault(name, value)

    module = ModuleType(f"torch.{path}")
    vars(module).update(ANSWERS.get(path, {}), __getattr__=attribute, __path__=[])
    module.__spec__ = spec_of(module.__name__)
    return _made.setdefault(path, module)


class _KeepsItsFunction(ModuleType):
    """A package, while Python binds to it a module that has the name of one of its functions."""

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__("__class__", ModuleType)
        if not isinstance(value, ModuleType):
            setattr(self, name, value)


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        module = sys.modules[placeholder.__name__] = _module(placeholder.__name__.partition(".")[2])
        vars(placeholder)["__getattr__"] = lambda name: getattr(module, name)
        parent, _, name = placeholder.__name__.rpartition(".")
        if callable(getattr(sys.modules[parent], name, None)):
            sys.modules[parent].__class__ = _KeepsItsFunction


def _is_being_imported() -> bool:
    """As against a question by find_spec(), whose true answer is None."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_find_spec":
        frame = frame.f_back
    return bool(frame and frame.f_back and frame.f_back.f_code.co_name == "_find_and_load_unlocked")


def spec_of(name: str) -> ModuleSpec | None:
    """For a module of either package that has no file."""
    path = name.partition(".")[2]
    if path in _MODULES:
        return ModuleSpec(name, _Loader(), is_package=True)  # type: ignore[arg-type]
    message = f"No module named {name!r}"
    if explained(message, path) != message and _is_being_imported():
        raise ModuleNotFoundError(explained(message, path))
    return None


def stand_in(package: str, name: str) -> Any:
    """What stands for a name that one of the package's modules lacks."""
    if (value := _member(package.partition(".")[2], name)) is _MISSING:
        raise absence(getattr(sys.modules.get(package), "__name__", package), name)
    return value
