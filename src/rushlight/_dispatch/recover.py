"""What happens when a call fails: other ways to read it are tried, and then the error is named."""

from __future__ import annotations

from .._base.checks import name_error
from .._core import Op, Tensor
from .._formulas.flags import Form
from .declare import in_form
from .old_spellings import call_respelled
from .overrides import dispatch, has_torch_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def recover(
    op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], error: Exception, was_bound: bool
) -> Any:
    """The call's result after all, or `error` for the caller to raise."""
    name = op.declaration.name if op.form & Form.AS_SYMBOL else op.__name__
    if not was_bound and isinstance(error, TypeError):
        if has_torch_function([*args, *kwargs.values()]):
            return dispatch(op, args, kwargs)
        for overload in op.declaration.overloads:
            try:
                return in_form(overload, op.form & (Form.AS_METHOD | Form.AS_IN_PLACE))(
                    *args, **kwargs
                )
            except Exception as other:
                if not getattr(other, "_is_mismatch", False):
                    raise name_error(other, name) from None
        if op.form & Form.AS_SYMBOL and args and isinstance(args[0], Tensor):
            return NotImplemented
    if (result := call_respelled(op, args, kwargs)) is not None:
        return result
    error._is_mismatch = not was_bound and isinstance(error, TypeError)  # type: ignore[attr-defined]
    return name_error(error, name)
