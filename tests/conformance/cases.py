"""The calls to compare: each sample, in each of its forms."""

from __future__ import annotations

import dataclasses
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.testing._internal.opinfo.core import OpInfo

from .scope import Function

JUNK = 111  # fills the gaps of non-contiguous inputs, and out= tensors before the call


class Mismatch(Exception):
    """The library's behaviour differs from PyTorch's."""


class Skip(Exception):
    """PyTorch gives no answer for this case."""


@dataclasses.dataclass(frozen=True)
class Case:
    """One call, in PyTorch's objects. Both sides run on copies, so it never changes."""

    label: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    loss: Function
    form: str = "function"

    def map(self, fn: Function) -> Case:
        return dataclasses.replace(self, args=walk(fn, self.args), kwargs=walk(fn, self.kwargs))

    def argument(self, position: int, name: str, default: Any) -> Any:
        return self.args[position] if len(self.args) > position else self.kwargs.get(name, default)

    def __str__(self) -> str:
        shown = self.map(lambda x: sketch(x) if isinstance(x, Tensor) else x)
        words = [*map(str, shown.args), *(f"{k}={v}" for k, v in shown.kwargs.items())]
        return f"{self.label} {self.form}({', '.join(words)[:200]})"


def walk(fn: Function, x: Any) -> Any:
    """Apply fn to everything inside plain lists, tuples and dicts."""
    if type(x) in (list, tuple):
        return type(x)(walk(fn, item) for item in x)
    return {k: walk(fn, v) for k, v in x.items()} if type(x) is dict else fn(x)


def leaves(x: Any) -> list[Any]:
    if isinstance(x, dict):
        return leaves(list(x.values()))
    return [y for item in x for y in leaves(item)] if isinstance(x, (list, tuple)) else [x]


def short(constant: object) -> str:
    return str(constant).removeprefix("torch.")


def sketch(t: Tensor) -> str:
    strides = "" if t.is_contiguous() else f"/strides{list(t.stride())}"
    return f"{short(t.dtype)}{list(t.shape)}{strides}"


def spread(x: Any) -> Any:
    """The same values at an offset in their storage, with a gap after each."""
    if not isinstance(x, Tensor) or x.numel() < 2 or not x.is_contiguous():
        return x
    return x.new_full((*x.shape, 2), JUNK)[..., 1].copy_(x)


def widen(x: Any) -> Any:
    """The double-precision counterpart of a floating tensor or dtype."""
    if isinstance(x, Tensor):
        return x.to(widen(x.dtype))
    if isinstance(x, torch.dtype) and (x.is_floating_point or x.is_complex):
        return torch.complex128 if x.is_complex else torch.float64
    return x


def noise(like: Tensor, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(like.shape, dtype=like.dtype, generator=generator)


def forms(op: OpInfo, case: Case) -> Iterator[Case]:
    on_tensor = isinstance(case.args[0], Tensor)
    declared = {
        "method": on_tensor and op.method_variant,
        "operator": on_tensor and op.operator_variant and not case.kwargs,
        "in-place": on_tensor and op.inplace_variant,
        "out": op.supports_out,
    }
    yield from (dataclasses.replace(case, form=form) for form in declared if declared[form])
    if any(spread(x) is not x for x in leaves([case.args, case.kwargs])):
        yield dataclasses.replace(case.map(spread), form="non-contiguous")


def cases(op: OpInfo, check: str, options: Any) -> Iterator[Case]:
    grad = check in ("grad", "gradgrad")
    names = options.dtypes
    if grad:
        names = ["float64", "complex128"] if "complex128" in names else ["float64"]
        if not op.supports_autograd or (check == "gradgrad" and not op.supports_gradgrad):
            return
    supported = op.supported_backward_dtypes("cpu") if grad else op.supported_dtypes("cpu")
    thorough = options.thorough and not grad  # reference inputs are not made to be differentiated
    generate = (thorough and op.reference_inputs_func) or op.sample_inputs_func
    sources = {n: getattr(torch, n) for n in names if getattr(torch, n) in supported}
    if check == "errors":
        sources = {"error": None} if op.error_inputs_func else {}
    for name, dtype in sources.items():
        for set_seed in (random.seed, np.random.seed, torch.default_generator.manual_seed):
            set_seed(options.seed)
        if dtype is None:
            samples = (error.sample_input for error in op.error_inputs_func(op, "cpu"))
        else:
            samples = generate(op, "cpu", dtype, grad)
        for i, s in enumerate(samples):
            if i % options.sample_every == 0:
                args, loss = (s.input, *s.args), s.output_process_fn_grad
                case = Case(f"{name} #{i}", args, dict(s.kwargs), loss)
                yield from forms(op, case) if check == "forms" else [case]
