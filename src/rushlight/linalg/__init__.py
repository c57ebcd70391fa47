"""Linear algebra. The stub beside this file lists the names."""

from .._dispatch.registry import EXPORTS
from . import (
    _cholesky,
    _determinants,
    _eigen,
    _least_squares,
    _lu,
    _norms,
    _powers,
    _products,
    _qr,
    _solving,
    _svd,
)
from ._matrices import LinAlgError as LinAlgError

globals().update(EXPORTS["linalg"])
__all__ = [*EXPORTS["linalg"], "LinAlgError"]
