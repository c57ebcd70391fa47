"""Modules that learn their tensors' shapes from their first input, or from a checkpoint."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..parameter import UninitializedBuffer, UninitializedParameter, is_lazy
from .module import Module

__all__ = ["LazyModuleMixin"]


class LazyModuleMixin:
    """Goes before Module among a class's bases. The class defines initialize_parameters().

    After the first call, the module's class becomes `cls_to_become`, if there is one.
    """

    cls_to_become: type | None = None

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Pickles hold these hooks and handles, under PyTorch's names.
        self._load_hook = self._register_load_state_dict_pre_hook(self._lazy_load_hook)
        self._initialize_hook = self.register_forward_pre_hook(
            self._infer_parameters, with_kwargs=True
        )

    def _lazy_load_hook(self, *arguments: Any) -> None:
        """PyTorch gives the tensors their shapes here. Our load_state_dict() does that itself."""

    def _infer_parameters(self, module: Any, args: Any, kwargs: Any = None) -> None:
        _on_first_call(module, args, kwargs or {})

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Given the arguments of forward(), materialize() and fill the module's own tensors."""
        raise NotImplementedError(f"{type(self).__name__} does not define initialize_parameters()")

    def has_uninitialized_params(self: Any) -> bool:
        """Whether one of the module's own parameters or buffers has no shape yet."""
        return any(map(is_lazy, [*self._parameters.values(), *self._buffers.values()]))


def _on_first_call(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(
            f"{type(module).__name__}.initialize_parameters() left a tensor without a shape"
        )
    for name in vars(module).keys() & {"_initialize_hook", "_load_hook"}:
        vars(module).pop(name).remove()
    if module.cls_to_become is not None:
        module.__class__ = module.cls_to_become


class LazyLayer(LazyModuleMixin, Module):
    """A built-in layer without its first argument, the size of its input, which is 0 until known.

    `_size_name` is the attribute for that size. The layer gives its tensors' shapes by _shapes().
    """

    _size_name: str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)
        for name in self._shapes():
            if (old := getattr(self, name)) is not None:
                kind = UninitializedParameter if name in self._parameters else UninitializedBuffer
                setattr(self, name, kind(device=old.device, dtype=old.dtype))

    def _size_of(self, input: Tensor) -> int:
        raise NotImplementedError

    def reset_parameters(self) -> None:
        if getattr(self, self._size_name) and not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        setattr(self, self._size_name, self._size_of(input))
        if self.has_uninitialized_params():
            for name, shape in self._shapes().items():
                if is_lazy(tensor := getattr(self, name)):
                    tensor.materialize(shape)
            self.reset_parameters()
