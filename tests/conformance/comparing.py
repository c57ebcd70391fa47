"""When two results count as the same."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.testing._internal import common_device_type as suites
from torch.testing._internal.opinfo.core import OpInfo

from .cases import Mismatch, sketch

# (rtol, atol) by the dtype of the real part, as in torch.testing.
TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}
# The suites whose overrides concern eager results rather than a compiler or another backend.
EAGER_SUITES = (None, "TestCommon", "TestUnaryUfuncs", "TestBinaryUfuncsDevice", "TestFFT")
ROUNDING_FACTOR = 4  # the library's rounding error may be this many times PyTorch's
ROUNDING_CAP = 0.05  # a relative gap between precisions beyond this is not rounding


def tolerance(op: OpInfo, dtype: torch.dtype) -> tuple[float, float]:
    rtol, atol = TOLERANCES[dtype.to_real()]
    for info in op.decorators:
        suite, device = getattr(info, "cls_name", None), getattr(info, "device_type", None)
        if suite in EAGER_SUITES and device in (None, "cpu") and getattr(info, "active_if", True):
            for override in getattr(info, "decorators", [info]):
                if isinstance(override, suites.precisionOverride):
                    atol = max(atol, override.d.get(dtype, 0))
                elif isinstance(override, suites.toleranceOverride) and dtype in override.d:
                    tol = override.d[dtype]
                    rtol, atol = max(rtol, tol.rtol), max(atol, tol.atol)
    return rtol, atol


def identical(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and (a.equal(b) or bool(((a == b) | (a.isnan() & b.isnan())).all()))


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        raise Mismatch(f"{what}: got {got}, expected {want}")


def compare_structure(got: Any, want: Any, tensor: type) -> None:
    kinds = {Tensor: tensor, list: list, tuple: tuple}
    kind = next((own for k, own in kinds.items() if isinstance(want, k)), type(want))
    if not isinstance(got, kind):
        raise Mismatch(f"result: got {type(got)}, expected {kind}")
    if kind in (list, tuple):
        expect("number of results", len(got), len(want))
        for i, field in enumerate(getattr(want, "__match_args__", ())):
            if getattr(got, field, None) is not got[i]:
                raise Mismatch(f"result {i} is not the field .{field}")
        for g, w in zip(got, want, strict=True):
            compare_structure(g, w, tensor)


def compare_types(got: list[Tensor], want: list[Tensor]) -> None:
    if [(t.dtype, t.shape) for t in got] != [(t.dtype, t.shape) for t in want]:
        expect("results", ", ".join(map(sketch, got)), ", ".join(map(sketch, want)))
