"""Unpicklers that know PyTorch's names: one that runs no code from the file, and one that does."""

from __future__ import annotations

import pickle
from collections import Counter, OrderedDict
from functools import cache, partial
from typing import Any, ClassVar

from .. import _utils
from .._base.sizes import Size
from .._base.stored_names import as_written, find
from .._core import Tensor
from ._globals import CALLABLE, TRUSTED, allowed

_CONTAINERS = (set, OrderedDict, Counter, Size, bytes, bytearray)
_PLAIN_DATA = (list, tuple, dict, str, bytes)
_DEEPEST_TUPLE, _MOST_NESTED_ITEMS = 1000, 2**26
_STANDARD_STEPS: dict[int, Any] = pickle._Unpickler.dispatch


def _refusal(action: str, value: Any) -> pickle.UnpicklingError:
    name = getattr(value, "__qualname__", type(value).__qualname__)
    return pickle.UnpicklingError(f"the file asks to {action} {name}, which weights_only forbids")


class Restricted(pickle._Unpickler):
    """Builds plain data and tensors. Only the Python unpickler lets each step be checked."""

    dispatch: ClassVar[dict[int, Any]] = dict(_STANDARD_STEPS)
    stack: list[Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.added = allowed()
        # By identity: a tuple, its depth, and the items that hashing it would visit.
        self.tuples: dict[int, tuple[object, int, int]] = {}

    def find_class(self, module: str, name: str) -> Any:
        modern = "builtins" if module == "__builtin__" else module  # as protocol 2 spells it
        for key in ((module, name), as_written(modern, name)):
            if key in self.added or key in TRUSTED:
                return self.added[key] if key in self.added else TRUSTED[key]
        return self.find_unknown(module, name)

    def find_unknown(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(
            f"the file uses the global {module}.{name}, which weights_only does not allow. If you "
            "trust it, pass it to torch.serialization.add_safe_globals(); if you trust the whole "
            "file, load it with weights_only=False"
        )

    def is_added(self, value: object) -> bool:
        return any(value is entry for entry in self.added.values())

    def check_call(self, function: Any, args: Any) -> None:
        if not isinstance(args, tuple):
            raise _refusal("take arguments from", args)
        if self.is_added(function):
            return
        if not any(function is entry for entry in CALLABLE.values()):
            raise _refusal("call", function)
        if function is _utils._rebuild_from_type_v2:
            self.check_call(args[0], args[2])
        # A count, or an expanded tensor, would make far more than the file holds.
        if function in _CONTAINERS and args and not isinstance(args[0], _PLAIN_DATA):
            raise _refusal("fill a container from", args[0])

    def _reduce(self) -> None:
        self.check_call(*self.stack[-2:])
        _STANDARD_STEPS[pickle.REDUCE[0]](self)

    def _new_object(self) -> None:
        self.check_call(*self.stack[-2:])
        _STANDARD_STEPS[pickle.NEWOBJ[0]](self)

    def _build(self) -> None:
        kind = type(self.stack[-2])
        if kind not in (OrderedDict, Counter, Tensor, _utils.ScriptObject) and not self.is_added(
            kind
        ):
            raise _refusal("set attributes of", self.stack[-2])
        _STANDARD_STEPS[pickle.BUILD[0]](self)

    def _tuple(self, code: int) -> None:
        """Python hashes a tuple recursively, with no check of the stack or of repeats."""
        _STANDARD_STEPS[code](self)
        made = self.stack[-1]
        parts = [self.tuples[id(item)] for item in made if id(item) in self.tuples]
        depth = 1 + max((part[1] for part in parts), default=0)
        visits = len(made) + sum(part[2] for part in parts)
        if depth > _DEEPEST_TUPLE or visits > len(made) + _MOST_NESTED_ITEMS:
            raise pickle.UnpicklingError(
                f"the file nests tuples {depth} deep, with {visits} items; weights_only allows "
                f"{_DEEPEST_TUPLE} and {_MOST_NESTED_ITEMS}"
            )
        self.tuples[id(made)] = made, depth, visits

    def _unused(self) -> None:
        raise pickle.UnpicklingError("the file uses a pickle instruction that weights_only forbids")

    dispatch[pickle.REDUCE[0]] = _reduce
    dispatch[pickle.NEWOBJ[0]] = _new_object
    dispatch[pickle.BUILD[0]] = _build
    for _code in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3:
        dispatch[_code] = partial(_tuple, code=_code)
    for _code in pickle.INST + pickle.OBJ + pickle.NEWOBJ_EX + pickle.BYTEARRAY8:
        dispatch[_code] = _unused


@cache
def trusting(unpickler: type) -> Any:
    """An unpickler, taught PyTorch's names."""

    class Trusting(unpickler):  # type: ignore[misc]
        def find_class(self, module: str, name: str) -> Any:
            ours = find(module, name)
            return super().find_class(module, name) if ours is None else ours

    return Trusting
