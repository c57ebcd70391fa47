"""What Python's built-in functions and statements do with a tensor."""

from __future__ import annotations

from .. import _core
from .._base import dtypes, late
from .._core import Tensor
from .._dispatch.declare import as_members

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def _only_element(self: Tensor, conversion: str) -> Any:
    if self.numel() != 1:
        raise ValueError(
            f"{conversion}(): only one-element tensors convert to Python numbers, but the shape is "
            f"{list(self.shape)}"
        )
    return self.item()


def _only_real_element(self: Tensor, conversion: str) -> Any:
    number = _only_element(self, conversion)
    if type(number) is complex:
        _core.check_fits(number, dtypes.float64)
        return number.real
    return number


@as_members()
class Protocols:
    def __bool__(self: Tensor) -> bool:
        if self.numel() != 1:
            amount = "more than one value" if self.numel() else "no values"
            raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
        return bool(self.item())

    def __int__(self: Tensor) -> int:
        return int(_only_real_element(self, "int"))

    def __float__(self: Tensor) -> float:
        return float(_only_real_element(self, "float"))

    def __complex__(self: Tensor) -> complex:
        return complex(_only_element(self, "complex"))

    def __index__(self: Tensor) -> int:
        if self.numel() != 1 or self.dtype.is_floating_point or self.dtype.is_complex:
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self.item())

    def __contains__(self: Tensor, element: object) -> bool:
        matches = self == element
        if not isinstance(matches, Tensor):
            raise RuntimeError(f"`in` needs a tensor or a number, not {type(element).__name__}")
        return bool(matches.any())

    def __repr__(self: Tensor) -> str:
        return late.describe(self)

    def __format__(self: Tensor, spec: str) -> str:
        if self.ndim == 0 and not self.is_meta and type(self) is Tensor:
            return format(self.item(), spec)
        return object.__format__(self, spec)

    def __reversed__(self: Tensor) -> Tensor:
        return self.flip(0) if self.ndim else self

    def __reduce_ex__(self: Tensor, protocol: Any) -> tuple[Any, ...]:
        return late.reduce_tensor(self)

    def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
        return late.copy_deeply(self, memo)

    def __rdiv__(self: Tensor, other: Any) -> Tensor:
        return self.reciprocal() * other

    __div__, __idiv__ = Tensor.__truediv__, Tensor.__itruediv__

    @Tensor.real.setter  # type: ignore[attr-defined, untyped-decorator]
    def real(self: Tensor, value: Any) -> None:
        self.real[...] = value

    @Tensor.imag.setter  # type: ignore[attr-defined, untyped-decorator]
    def imag(self: Tensor, value: Any) -> None:
        self.imag[...] = value


@as_members(is_offered=False)
class Iteration:
    """An override is offered `unbind`, and so can give each row its class."""

    def __iter__(self: Tensor) -> Iterator[Tensor]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d tensor")
        return iter(self.unbind())
