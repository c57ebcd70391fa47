"""Building blocks of neural networks."""

from .parameter import Parameter

__all__ = ["Parameter"]
