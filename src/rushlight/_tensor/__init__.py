"""The tensor's members that are not operators, and its ties to Python and to NumPy."""

from . import conversions, facts, gradients, native, protocols
