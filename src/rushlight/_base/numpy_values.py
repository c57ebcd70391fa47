"""Recognises NumPy's objects without importing it."""

import sys


def is_numpy(value: object) -> bool:
    """Whether `value` is an array or a NumPy scalar. Without NumPy loaded, it cannot be."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic))


def is_numpy_scalar(value: object) -> bool:
    """Whether `value` is one of NumPy's numbers or bools."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.number, numpy.bool_))
