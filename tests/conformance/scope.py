"""Which operators are compared, as tables of space-separated globs. The first match wins."""

from __future__ import annotations

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from torch.testing._internal.opinfo.core import OpInfo

T = TypeVar("T")
Function = Callable[..., Any]

CHECKS = ("values", "forms", "errors", "meta", "grad", "gradgrad")
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
LEFT_OUT = {
    "private": "_[!_]* torch._*",
    "only in torch.ops": "torch.ops.* slice *_backward",
    "sparse": "sparse.* to_sparse",
    "masked tensors": "masked.*",
    "GPU only": "jiterator_* *.triton_optimized *.without_cudnn",
    "complex32": "chalf",
    "internal, though not named so": "native_*_norm hash_tensor",
}
GROUPS = {
    "linalg": "linalg.* cholesky* lu lu_* qr geqrf ormqr svd *_lowrank pinverse logdet "
    "matrix_exp triangular_solve norm.nuc",
    "fft": "fft.* stft istft signal.*",
    "special": "special.*",
    "random": "rand* bernoulli multinomial normal uniform cauchy exponential geometric log_normal",
    "nn": "nn.* grid_sampler_* constant_pad_nd",
    "tensor": "*",
}
# Random ops whose answer does not depend on the precision in which they draw.
PRECISION_FREE = "*_lowrank *dropout* *attention*"
# Ops whose gradient is finite in some places where PyTorch's is NaN.
MORE_FINITE = "norm linalg.norm linalg.vector_norm"
# The ops whose strides are compared, besides views and pointwise ones: copies, casts and factories.
STRIDED = """*empty_strided empty_permuted contiguous clone to *_like bool byte char short int
long half bfloat16 float double cfloat cdouble"""
# Ops that OpInfo names after an in-place method, less the underscore.
FILLS = "cauchy exponential geometric log_normal uniform normal.in_place"
# Ops whose samples are not in the order of the public signature; f is the function under test.
ADAPTERS: dict[str, Function] = {
    "einsum *polygamma *.embedding *.embedding_bag where normal.number_mean": (
        lambda f, a, b, *rest, **kw: f(b, a, *rest, **kw)
    ),
    "*_lowrank linalg.pinv.singular": lambda f, a, b, **kw: f(a @ b.mT, **kw),
    "linalg.lstsq.grad_oriented": lambda f, a, b, driver: f(a, b, driver=driver)[:2],
    "resize_ resize_as_ zero_": lambda f, x, *rest: f(x.clone(), *rest),
}


def matches(op: OpInfo, globs: str) -> bool:
    return any(fnmatchcase(name, g) for name in (op.name, op.full_name) for g in globs.split())


def key_for(op: OpInfo, table: dict[str, str]) -> str | None:
    return next((key for key, globs in table.items() if matches(op, globs)), None)


def entry_for(op: OpInfo, table: dict[str, T]) -> T | None:
    return next((entry for globs, entry in table.items() if matches(op, globs)), None)
