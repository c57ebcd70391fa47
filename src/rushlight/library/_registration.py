"""Defining operators, and giving them kernels and rules."""

from __future__ import annotations

import contextlib
import functools
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .. import amp, ops
from .._base.devices import device
from .._base.dtypes import dtype
from ..ops._overloads import OpOverload, OpOverloadPacket
from ..ops._schemas import parse
from ._inference import infer_schema
from ._operators import DEFINED, EXPLICIT, IMPLICIT, RULES, CustomOperator, Kernel, key_of

_BUILT_IN = ("aten", "prim", "rushlight")
_DEVICES = "CPU|CUDA|Meta|MPS|XPU|XLA|HPU|MTIA|PrivateUse1"
_KEYS = f"(Autograd|Autocast|Sparse|SparseCsr|Quantized)?({_DEVICES})|Autograd|{IMPLICIT}"
_KEYS += f"|{EXPLICIT}(NonFunctional)?"
_defining: set[str] = set()  # the namespaces that a library of the kind "DEF" holds


def _undo(steps: list[Callable[[], object]]) -> None:
    while steps:
        steps.pop()()


class Library:
    """Registrations in the namespace `ns`, which last as long as this object.

    `kind` is "DEF" for a namespace's one owner, "FRAGMENT" to add operators, or "IMPL" for kernels.
    """

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in ("DEF", "FRAGMENT", "IMPL"):
            raise ValueError(f"Library(): the kind {kind!r} is not 'DEF', 'FRAGMENT' or 'IMPL'")
        if kind != "IMPL" and ns in _BUILT_IN:
            raise ValueError(f"Library(): {ns!r} is a reserved namespace")
        if kind == "DEF" and ns in _defining:
            raise RuntimeError(f"Library(): {ns!r} already has a 'DEF' library; use 'FRAGMENT'")
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key
        self._undoing: list[Callable[[], object]] = []
        if kind == "DEF":
            _defining.add(ns)
            self._undoing.append(functools.partial(_defining.discard, ns))
        weakref.finalize(self, _undo, self._undoing).atexit = False

    def __repr__(self) -> str:
        return f"Library(kind={self.kind}, ns={self.ns}, dispatch_key={self.dispatch_key})>"

    def define(self, schema: str, alias_analysis: str = "", *, tags: Any = ()) -> str:
        """Add an operator, and return its name."""
        if self.kind == "IMPL":
            raise RuntimeError(f"define(): a library of the kind 'IMPL' cannot define {schema!r}")
        if alias_analysis not in ("", "FROM_SCHEMA", "CONSERVATIVE"):
            raise RuntimeError(f"define(): {alias_analysis!r} is no alias_analysis")
        operator = CustomOperator(parse(schema, self.ns), tags)
        self._undoing.append(operator._remove)
        return operator._opname

    def impl(
        self,
        op_name: Any,
        fn: Kernel,
        dispatch_key: str = "",
        *,
        with_keyset: bool = False,
        allow_override: bool = True,
    ) -> None:
        """Give an operator its kernel for a key such as "CPU", "Meta" or "Autograd"."""
        key = dispatch_key or self.dispatch_key or IMPLICIT
        if with_keyset or not re.fullmatch(_KEYS, key):
            what = "with_keyset" if with_keyset else f"the dispatch key {key!r}"
            raise NotImplementedError(f"impl(): {what} is not implemented")
        self._set(self._qualified(op_name), key, _callable("impl", fn), allow_override)

    def _register_fake(
        self, op_name: str, fn: Kernel, _stacklevel: int = 1, *, allow_override: bool = True
    ) -> None:
        register_fake(self._qualified(op_name), fn, lib=self, allow_override=allow_override)

    def _qualified(self, op: Any) -> str:
        return f"{self.ns}::{op}" if isinstance(op, str) and "::" not in op else _name_of(op)

    def _set(self, name: str, key: str, rule: Any, allow_override: bool = True) -> None:
        if name.partition("::")[0] in _BUILT_IN:
            raise NotImplementedError(f"replacing a kernel of {name} is not implemented")
        rules = RULES.setdefault(name, {})
        if (old := rules.get(key)) and not allow_override:
            raise RuntimeError(f"{name} already has a kernel for {key}")
        rules[key] = rule

        def undo() -> None:
            if rules.get(key) is rule:
                del rules[key]
                rules.update({key: old} if old else {})

        self._undoing.append(undo)

    def _destroy(self) -> None:
        """Take back all that this library registered."""
        _undo(self._undoing)


@contextlib.contextmanager
def _scoped_library(*args: Any, **kwargs: Any) -> Iterator[Library]:
    library = Library(*args, **kwargs)
    try:
        yield library
    finally:
        library._destroy()


@functools.cache
def _lasting(namespace: str) -> Library:
    """For registrations that are given no library."""
    return Library(namespace, "IMPL" if namespace in _BUILT_IN else "FRAGMENT")


def _callable(operation: str, function: Any) -> Kernel:
    if not callable(function):
        raise TypeError(f"{operation}(): expected a function, not {function!r}")
    return function


def _name_of(op: Any) -> str:
    op = op.default if isinstance(op, OpOverloadPacket) else op
    op = op._opoverload if isinstance(op, CustomOpDef) else op
    if isinstance(op, OpOverload):
        return op.name()
    if not isinstance(op, str) or not re.fullmatch(r"\w+::\w+(\.\w+)?", op):
        raise ValueError(f"expected an operator, or a name such as 'mylib::scale', not {op!r}")
    return op.removesuffix(".default")


def _library_for(name: str, given: Library | None) -> Library:
    return given or _lasting(name.partition("::")[0])


def _now_or_later(add: Callable[[Kernel], object], function: Kernel | None) -> Any:
    """Registers `function`, or without one is a decorator that does."""

    def register(function: Kernel) -> Kernel:
        add(_callable("register", function))
        return function

    return register if function is None else register(function)


def _add_rule(op: Any, key: str, lib: Library | None, rule: Any, overrides: bool = True) -> None:
    name = _name_of(op)
    # A compiled library that could not be loaded may have been meant to define the operator.
    if name not in DEFINED and not name.startswith("aten::") and not ops._refused_libraries:
        raise RuntimeError(f"operator {name} does not exist")
    owner = op._lib if isinstance(op, CustomOpDef) else None
    _library_for(name, lib or owner)._set(name, key, rule, overrides)


def define(qualname: Any, schema: str, *, lib: Library | None = None, tags: Any = ()) -> None:
    """Add the operator "namespace::name", with a schema such as "(Tensor x) -> Tensor"."""
    if not schema.lstrip().startswith("("):
        raise ValueError(f"define(): the schema must start at its '(', but is {schema!r}")
    _library_for(name := _name_of(qualname), lib).define(name + schema, tags=tags)


def _keys_for(types: str | Sequence[str] | None) -> list[str]:
    names = ["default"] if types is None else [types] if isinstance(types, str) else types
    return [
        EXPLICIT
        if name == "default"
        else name
        if re.fullmatch(_KEYS, name)
        else key_of(name if re.fullmatch(_DEVICES, name.upper()) else device(name).type)
        for name in names
    ]


def impl(qualname: Any, types: Any, func: Any = None, *, lib: Library | None = None) -> Any:
    """Give an operator a kernel for device types or dispatch keys; "default" is every device.

    The older form is the decorator `impl(library, name, dispatch_key)`.
    """
    if isinstance(qualname, Library):
        return _now_or_later(lambda kernel: qualname.impl(types, kernel, func or ""), None)
    name, keys = _name_of(qualname), _keys_for(types)
    library = _library_for(name, lib)

    def add(kernel: Kernel) -> None:
        for key in keys:
            library.impl(name, kernel, key)

    return _now_or_later(add, func)


def register_kernel(
    op: Any, device_types: Any, func: Kernel | None = None, /, *, lib: Library | None = None
) -> Any:
    """Give an operator a kernel for some types of device, or with None for all."""

    def add(kernel: Kernel) -> None:
        for key in _keys_for(device_types):
            _add_rule(op, key, lib, kernel)

    return _now_or_later(add, func)


def register_fake(
    op: Any,
    func: Kernel | None = None,
    /,
    *,
    lib: Library | None = None,
    _stacklevel: int = 1,
    allow_override: bool = True,
) -> Any:
    """Give the rule that makes an operator's results without their data. It serves "meta"."""
    return _now_or_later(lambda rule: _add_rule(op, "fake", lib, rule, allow_override), func)


def get_ctx() -> Any:
    """Raises RuntimeError: a fake rule runs on meta tensors, whose sizes cannot depend on data."""
    raise RuntimeError("get_ctx(): a size that depends on data has no value on the meta device")


def register_autograd(
    op: Any, backward: Kernel, /, *, setup_context: Kernel | None = None, lib: Library | None = None
) -> None:
    """Give the derivative: backward(ctx, *grads), after setup_context(ctx, inputs, output)."""
    if operator := DEFINED.get(name := _name_of(op)):
        if operator._schema.is_mutable:
            raise RuntimeError(f"register_autograd(): {name} is non-functional: it writes")
        _refuse_keyword_tensors(operator._schema)
    _add_rule(op, "backward", lib, (_callable("register_autograd", backward), setup_context))


def _refuse_keyword_tensors(schema: Any) -> None:
    for argument in schema.arguments:
        if argument.kwarg_only and "Tensor" in argument.type:
            raise NotImplementedError(
                f"{schema.name}: the Tensor {argument.name!r} is keyword-only"
            )


def register_autocast(
    op: Any, device_type: str, cast_inputs: dtype, /, *, lib: Library | None = None
) -> None:
    """Under autocast, the operator's floats are cast to `cast_inputs`, and it runs without it."""
    if device_type not in ("cpu", "cuda") or not isinstance(cast_inputs, dtype):
        raise ValueError(
            f"register_autocast(): expected 'cpu' or 'cuda' and a dtype, not {device_type!r} and "
            f"{cast_inputs!r}"
        )
    name = _name_of(op)

    def with_casts(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = amp.autocast_mode.cast_all((args, kwargs), device_type, cast_inputs)
        with amp.autocast(device_type, enabled=False):
            return DEFINED[name]._route(DEFINED[name]._schema.bind(args, kwargs))

    _add_rule(op, f"Autocast{key_of(device_type)}", lib, with_casts)


def register_vmap(op: Any, func: Kernel | None = None, /, *, lib: Library | None = None) -> Any:
    """Keep an operator's rule for batching: func(info, in_dims, *args, **kwargs)."""
    return _now_or_later(lambda rule: _add_rule(op, "vmap", lib, rule), func)


class CustomOpDef:
    """What custom_op() returns. Calling it calls the operator."""

    def __init__(self, name: str, schema: str, function: Kernel, tags: Any) -> None:
        self._qualname, self._schema, self._init_fn = name, schema, function
        self._namespace, _, self._name = name.partition("::")
        parsed = parse(self._name + schema, self._namespace)
        _refuse_keyword_tensors(parsed)
        self._lib = Library(self._namespace, "FRAGMENT")
        if earlier := _custom_ops.get(name):  # as when a notebook's cell runs again
            earlier._lib._destroy()
        self._opoverload = CustomOperator(parsed, tags, is_opaque=True)
        self._lib._undoing.append(self._opoverload._remove)
        self.__doc__, _custom_ops[name] = function.__doc__, self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._opoverload(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._qualname})>"

    register_kernel = register_kernel
    register_fake = register_fake
    register_autograd = register_autograd
    register_autocast = register_autocast
    register_vmap = register_vmap


_custom_ops: dict[str, CustomOpDef] = {}


def custom_op(
    name: str,
    fn: Kernel | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: str | Sequence[str] | None = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Make a function the operator "namespace::name", which modes and autograd see as one step.

    `mutates_args` names the arguments that it writes to. The schema comes from its annotations,
    unless one is given.
    """
    name = _name_of(name)

    def declare(function: Kernel) -> CustomOpDef:
        text = infer_schema(function, mutates_args=mutates_args) if schema is None else schema
        if schema is not None and mutates_args != "unknown":
            arguments = parse(name + text, name.partition("::")[0]).arguments
            written = {argument.name for argument in arguments if argument.is_write}
            if written != set(mutates_args):
                raise ValueError(
                    f"custom_op({name}): the schema writes to {sorted(written)}, but mutates_args "
                    f"is {mutates_args!r}"
                )
        definition = CustomOpDef(name, text, function, tags)
        register_kernel(definition, device_types, function)
        return definition

    return declare if fn is None else declare(fn)
