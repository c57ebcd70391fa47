"""Rules about dims, shapes and dtypes, with their messages. The operator's name is added later."""

from __future__ import annotations

import sys

from .. import _core
from .._core import Tensor
from .._core import reduced_dims as reduced_dims
from .._core import wrap_dim as wrap_dim
from .._core import wrap_dims as wrap_dims
from .dtypes import dtype as DType

PACKAGE_FOLDER = __file__.rpartition("_base")[0]
_NAMED_ERRORS = (
    RuntimeError,
    IndexError,
    ValueError,
    TypeError,
    NotImplementedError,
    OverflowError,
)


def check_ndim(name: str, tensor: Tensor, *allowed: int) -> None:
    if tensor.ndim not in allowed:
        counts = " or ".join(map(str, allowed))
        raise RuntimeError(
            f"'{name}' must have {counts} dims, but has the shape {list(tensor.shape)}"
        )


def check_least_ndim(name: str, tensor: Tensor, least: int) -> None:
    if tensor.ndim < least:
        raise RuntimeError(
            f"'{name}' must have at least {least} dims, but has the shape {list(tensor.shape)}"
        )


def check_category(
    dtype: DType, categories: int, error: type[Exception] = NotImplementedError
) -> None:
    """PyTorch's class for a refused dtype varies from operator to operator, hence `error`."""
    if not dtype.category & categories:
        verb = "implemented" if error is NotImplementedError else "supported"
        raise error(f"not {verb} for {dtype}")


def check_same_dtype(**tensors: Tensor) -> None:
    if len({tensor.dtype for tensor in tensors.values()}) > 1:
        found = " and ".join(f"'{name}' is {tensor.dtype}" for name, tensor in tensors.items())
        raise RuntimeError(f"expected the same dtype, but {found}")


def check_same_device(*tensors: Tensor) -> None:
    if len({tensor.device for tensor in tensors}) > 1:
        found = " and ".join(sorted({str(tensor.device) for tensor in tensors}))
        raise RuntimeError(f"expected all tensors on one device, but got {found}")


def broadcasts_to(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(target))
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def check_broadcasts_to(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if not broadcasts_to(tensor.shape, shape):
        raise RuntimeError(
            f"'{name}' of shape {list(tensor.shape)} does not broadcast to the shape {list(shape)}"
        )


def type_name(value: object) -> str:
    """For a message about what is not a tensor, which may be PyTorch's class of that name."""
    kind = type(value)
    is_foreign = not isinstance(value, Tensor) and kind.__name__ in ("Tensor", "Parameter")
    return kind.__name__ + f" from {kind.__module__}, which is not rushlight's" * is_foreign


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside the package."""
    import warnings

    _core.abandon_recording()  # or only the first call would warn
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def has_outside_frames(caller: object) -> bool:
    """Whether code from outside the package is running, within the frame `caller`."""
    frame = sys._getframe().f_back
    while frame is not None and frame is not caller:
        if not frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
            return True
        frame = frame.f_back
    return False


def name_error(error: Exception, operation: str) -> Exception:
    """Put the operation that the user called, not one that it used, in front of the message."""
    is_ours = type(error).__module__.startswith(("rushlight", "torch"))
    if (is_ours or type(error) in _NAMED_ERRORS) and len(error.args) == 1:
        reason = vars(error).setdefault("_reason", error.args[0])
        error.args = (f"{operation}(): {reason}",)
    return error
