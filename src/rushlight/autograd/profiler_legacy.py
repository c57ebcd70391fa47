"""Where PyTorch keeps its first profiler. Here there is only one."""

from .profiler import profile

__all__ = ["profile"]
