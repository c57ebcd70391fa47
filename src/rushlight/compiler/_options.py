"""PyTorch's ways to tune its compiler. None changes a result, so all get the same fusion."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

MODES = ["default", "lite", "max-autotune", "max-autotune-no-cudagraphs", "reduce-overhead"]
_DEBUGGING_BACKENDS = ["aot_eager", "aot_eager_decomp_partition", "eager", "eager_noexcept"]
BACKENDS = ["cudagraphs", "inductor", *_DEBUGGING_BACKENDS]
OPTIONS = [
    "aggressive_fusion",
    "allow_buffer_reuse",
    "autotune_in_subproc",
    "benchmark_fusion",
    "benchmark_kernel",
    "combo_kernels",
    "compile_threads",
    "conv_1x1_as_mm",
    "coordinate_descent_check_all_directions",
    "coordinate_descent_tuning",
    "cpp_wrapper",
    "emulate_precision_casts",
    "epilogue_fusion",
    "fallback_random",
    "force_disable_caches",
    "force_fuse_int_mm_with_mul",
    "freezing",
    "fx_graph_cache",
    "inplace_buffers",
    "layout_optimization",
    "max_autotune",
    "max_autotune_gemm",
    "max_autotune_gemm_backends",
    "max_autotune_pointwise",
    "memory_planning",
    "pattern_matcher",
    "permute_fusion",
    "shape_padding",
    "size_asserts",
    "triton.cudagraph_trees",
    "triton.cudagraphs",
    "triton.unique_kernel_names",
]
_default_backend = "inductor"


def check_among(
    argument: str, value: object, known: list[str], error: type[Exception] = RuntimeError
) -> None:
    if value not in known:
        import difflib

        near = difflib.get_close_matches(str(value), known, 1)
        advice = f"did you mean {near[0]!r}?" if near else f"expected one of {', '.join(known)}"
        raise error(f"compile(): the {argument} {value!r} is not supported; {advice}")


def checked_backend(backend: Any) -> str:
    if callable(backend):
        raise NotImplementedError(
            f"compile(): the backend {backend!r} needs a graph; pass it one from torch.export"
        )
    check_among("backend", backend := backend or _default_backend, BACKENDS)
    return backend


def check_tuning(mode: str | None, options: dict[str, Any] | None) -> None:
    if mode is not None and options is not None:
        raise RuntimeError(f"compile(): give mode={mode!r} or options={options!r}, not both")
    check_among("mode", mode or "default", MODES)
    for option in options or ():
        check_among("option", option.replace("-", "_"), OPTIONS)


def list_backends(exclude_tags: Iterable[str] | None = ("debug", "experimental")) -> list[str]:
    """The names that `backend` takes."""
    hidden = _DEBUGGING_BACKENDS * ("debug" in (exclude_tags or ()))
    return sorted({*BACKENDS} - {*hidden})


def get_default_backend() -> str:
    """The backend of a compile() that names none."""
    return _default_backend


def set_default_backend(backend: str | None) -> None:
    """Choose the backend of a compile() that names none. None goes back to the first."""
    global _default_backend
    _default_backend = checked_backend(backend or "inductor")
