"""Switches for GPUs."""

from importlib.util import find_spec

from .._base.lazy import on_first_use
from .._base.settings import get_float32_matmul_precision, gpu_switch, set_float32_matmul_precision


class _Products:
    # Whether cuBLAS may add the parts of a split product in 16 bits.
    allow_fp16_reduced_precision_reduction = gpu_switch("allow_fp16_reduced_precision_reduction")
    allow_bf16_reduced_precision_reduction = gpu_switch("allow_bf16_reduced_precision_reduction")

    @property
    def allow_tf32(self) -> bool:
        """set_float32_matmul_precision() as a flag."""
        return get_float32_matmul_precision() != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        set_float32_matmul_precision("high" if allowed else "highest")

    @property
    def fp32_precision(self) -> str:
        """The same, as "tf32" or "ieee"."""
        return "tf32" if self.allow_tf32 else "ieee"

    @fp32_precision.setter
    def fp32_precision(self, name: str) -> None:
        self.allow_tf32 = name == "tf32"


matmul = _Products()


def preferred_linalg_library(backend: str | None = None) -> str:
    """The library in use, which is cuSOLVER whichever is preferred."""
    if backend not in (None, "default", "cusolver", "magma"):
        raise RuntimeError(f"preferred_linalg_library(): {backend!r} is not a library")
    return "cusolver"


def is_built() -> bool:
    """Whether CuPy is installed."""
    return find_spec("cupy") is not None


__getattr__, __dir__ = on_first_use(__name__)
