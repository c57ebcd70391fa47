"""The tensor's members that are not operators, and its ties to Python and to NumPy."""

from . import (  # noqa: F401
    _native_members,
    _tensor_conversions,
    _tensor_facts,
    _tensor_gradients,
    _tensor_protocols,
)
