"""Makes the modules that exist only for libraries and for pickles."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from .._base.stored_names import BOTH_WAYS, PYTORCH_ALONE, listed
from .._namespace.absent import INERT, absence
from ._answers import ANSWERS

_MODULES = {
    path.rsplit(".", depth)[0]
    for path in (*ANSWERS, *INERT, *(row[0] for row in BOTH_WAYS + PYTORCH_ALONE))
    if path
    for depth in range(path.count(".") + 1)
}


def inert(path: str) -> Any:
    """A function, or a class that suits isinstance() and annotations. Using it raises."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"torch.{path} is not implemented in rushlight")

    name = path.rpartition(".")[2]
    refuse.__name__, refuse.__doc__ = name, "Not implemented."
    return type(name, (), {"__init__": refuse}) if name.lstrip("_")[0].isupper() else refuse


def member(owner: str, name: str) -> Any:
    """What torch.`owner` holds under `name`, or None. `owner` is "" for the package itself."""
    path = f"{owner}.{name}".lstrip(".")
    if name in ANSWERS.get(owner, ()):
        return ANSWERS[owner][name]
    if path in _MODULES:
        return _module(path)
    return inert(path) if name in INERT.get(owner, "").split() else None


_made: dict[str, ModuleType] = {}


def _module(path: str) -> ModuleType:
    def attribute(name: str) -> Any:
        if (value := member(path, name)) is None and (
            value := listed(f"torch.{path}", name)
        ) is None:
            raise AttributeError(f"torch.{path}.{name} is not implemented in rushlight", name=name)
        return vars(module).setdefault(name, value)

    if path not in _made:
        module = _made[path] = ModuleType(f"torch.{path}")
        vars(module).update(ANSWERS.get(path, {}), __getattr__=attribute, __path__=[])
        module.__spec__ = spec_of(module.__name__)
    return _made[path]


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.modules[placeholder.__name__] = _module(placeholder.__name__.removeprefix("torch."))


def spec_of(name: str) -> ModuleSpec | None:
    is_known = name.removeprefix("torch.") in _MODULES
    return ModuleSpec(name, _Loader(), is_package=True) if is_known else None  # type: ignore[arg-type]


def stand_in(package: str, name: str) -> Any:
    """What stands for a name that one of the package's modules lacks."""
    if (value := member(package.partition(".")[2], name)) is None:
        raise absence(f"module {package!r}", name)
    return value
