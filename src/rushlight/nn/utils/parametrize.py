"""A module's tensor as a function of others, which are the ones that are trained and saved."""

from __future__ import annotations

import contextlib
import copy
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from ..._core import Tensor
from ...autograd import no_grad
from ..modules.container import ModuleDict, ModuleList
from ..modules.module import Module
from ..parameter import Parameter

_local = threading.local()


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrised tensor once within the block."""
    outer = getattr(_local, "cache", None)
    _local.cache = {} if outer is None else outer
    try:
        yield
    finally:
        _local.cache = outer


def register_like(module: Any, name: str, tensor: Tensor) -> None:
    """As a parameter if it is one, and otherwise as a buffer."""
    register = (
        module.register_parameter if isinstance(tensor, Parameter) else module.register_buffer
    )
    register(name, tensor)


class ParametrizationList(ModuleList):
    """Functions applied in turn to `original`, or to `original0`, `original1` and so on."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        super().__init__(modules)
        sources = self._inverted(original, strict=False)
        self.unsafe, self.is_tensor = unsafe, isinstance(sources, Tensor)
        self.ntensors = 1 if self.is_tensor else len(sources)
        form = original.dtype, original.shape
        if self.is_tensor:
            original.data = sources  # the same object, which an optimizer may already hold
            sources = [original]
        elif isinstance(original, Parameter):
            sources = [Parameter(source, original.requires_grad) for source in sources]
        for name, source in zip(self._names(), sources):
            register_like(self, name, source)
        if not unsafe:
            self._check_keeps(form)

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def _check_keeps(self, form: tuple[Any, ...]) -> None:
        if (found := ((value := self()).dtype, value.shape)) != form:
            raise ValueError(
                f"the parametrisation turns {form} into {found}; pass unsafe=True to allow it"
            )

    def _inverted(self, value: Any, strict: bool) -> Any:
        for step in reversed(list(self)):
            if hasattr(step, "right_inverse"):
                with no_grad(), contextlib.suppress(*[NotImplementedError] * (not strict)):
                    value = step.right_inverse(value)
            elif strict:
                raise RuntimeError(
                    f"{type(step).__name__} has no right_inverse(), so nothing can be assigned"
                )
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that the functions give `value`."""
        sources = self._inverted(value, strict=True)
        for name, source in zip(
            self._names(), [sources] if self.is_tensor else sources, strict=True
        ):
            getattr(self, name).data = source

    def forward(self) -> Tensor:
        values = [getattr(self, name) for name in self._names()]
        for step in self:
            values = [step(*values)]
        return values[0]


def _computed(name: str) -> property:
    def get(module: Module) -> Tensor:
        steps, cache = module.parametrizations[name], getattr(_local, "cache", None)
        if cache is None:
            return steps()
        return cache[steps] if steps in cache else cache.setdefault(steps, steps())

    return property(get, lambda module, value: module.parametrizations[name].right_inverse(value))


def _own_class(base: type, names: Any = ()) -> type:
    """Each parametrised module has a class to itself, which holds the properties."""

    def refuse_pickling(module: Module) -> None:
        raise RuntimeError("a parametrised module is saved only through its state_dict()")

    def copied(module: Module, memo: dict[int, Any]) -> Module:
        twin: Module = object.__new__(_own_class(base, module.parametrizations))
        memo[id(module)] = twin
        vars(twin).update(copy.deepcopy(vars(module), memo))
        return twin

    members = {"__getstate__": refuse_pickling, "__deepcopy__": copied}
    return type(
        f"Parametrized{base.__name__}", (base,), members | {name: _computed(name) for name in names}
    )


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the tensor of that name, or any, is parametrised."""
    table = getattr(module, "parametrizations", None)
    return isinstance(table, ModuleDict) and (
        len(table) > 0 if tensor_name is None else tensor_name in table
    )


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was built with."""
    return type(module).__mro__[is_parametrized(module)]


def register_parametrization(
    module: Any, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Any:
    """Make `module.tensor_name` the result of `parametrization` on what it was.

    A right_inverse() method finds the original, for assignment too. `unsafe` allows any shape.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        steps = module.parametrizations[tensor_name]
        old = None if unsafe else steps()
        steps.append(parametrization)
        if old is not None:
            try:
                steps._check_keeps((old.dtype, old.shape))
            except Exception:
                del steps[-1]
                raise
        return module
    if tensor_name not in module._parameters | module._buffers:
        raise ValueError(
            f"{type(module).__name__} has no parameter or buffer named {tensor_name!r}"
        )
    steps = ParametrizationList([parametrization], getattr(module, tensor_name), unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.__class__, module.parametrizations = _own_class(type(module)), ModuleDict()
    module.parametrizations[tensor_name] = steps
    setattr(type(module), tensor_name, _computed(tensor_name))
    return module


def remove_parametrizations(module: Any, tensor_name: str, leave_parametrized: bool = True) -> Any:
    """Make the tensor a plain one again, with its present value or with the original."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{tensor_name!r} of {type(module).__name__} is not parametrised")
    steps = module.parametrizations[tensor_name]
    if steps.is_tensor:
        plain = steps.original
        plain.data = steps() if leave_parametrized else plain
    elif leave_parametrized:
        plain = Parameter(value) if (value := steps()).requires_grad else value
    else:
        raise ValueError(
            f"{tensor_name!r} has several originals, so it needs leave_parametrized=True"
        )
    delattr(type(module), tensor_name)
    del module.parametrizations[tensor_name]
    register_like(module, tensor_name, plain)
    if not module.parametrizations:
        del module.parametrizations
        module.__class__ = type(module).__base__
    return module
