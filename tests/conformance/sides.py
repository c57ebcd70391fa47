"""Moves data in and out of a library, through its public API only."""

from __future__ import annotations

import dataclasses
import importlib
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.testing._internal.opinfo.core import OpInfo

from .cases import Case, Mismatch, Skip, leaves, short, sketch
from .scope import ADAPTERS, FILLS, Function, entry_for, matches


class Side:
    """PyTorch or the library under test; the same code drives both."""

    def __init__(self, name: str, device: str = "cpu") -> None:
        self.lib: Any = importlib.import_module(name)
        self.device = device
        self.functions: dict[tuple[int, str], Function] = {}

    def find(self, name: str) -> Any:
        return reduce(getattr, name.split("."), self.lib)

    def tensors(self, x: Any) -> list[Any]:
        return [leaf for leaf in leaves(x) if isinstance(leaf, self.lib.Tensor)]

    def put(self, x: Any, memo: dict[Any, Any]) -> Any:
        """The library's version of one argument; memo keeps shared storage shared."""
        if isinstance(x, Tensor):
            if id(x) not in memo:
                memo[id(x)] = self.put_tensor(x, memo)
            return memo[id(x)]
        if isinstance(x, (torch.dtype, torch.layout, torch.memory_format)):
            if any(word in short(x) for word in ("complex32", "float8", "sparse", "qint", "quint")):
                raise Skip(f"{x} is out of scope")
            return self.find(short(x))
        if isinstance(x, torch.device):
            return self.lib.device(self.put(str(x), memo))
        if isinstance(x, str) and x.partition(":")[0] in ("cpu", "cuda"):
            return self.device
        if isinstance(x, torch.Size):
            return self.lib.Size(list(x))
        if isinstance(x, slice):
            return slice(*(self.put(part, memo) for part in (x.start, x.stop, x.step)))
        if isinstance(x, torch.nn.PairwiseDistance):
            return self.lib.nn.PairwiseDistance(x.norm, x.eps, x.keepdim)
        if dataclasses.is_dataclass(x):
            fields = {f.name: self.put(getattr(x, f.name), memo) for f in dataclasses.fields(x)}
            return self.find(f"nn.{type(x).__name__}")(**fields)
        if x is None or x is ... or isinstance(x, (int, float, complex, str, np.generic)):
            return x
        raise Skip(f"cannot convert a {type(x).__name__}")

    def put_tensor(self, t: Tensor, memo: dict[Any, Any]) -> Any:
        if t.layout != torch.strided or not t.is_cpu:
            raise Skip("not a dense CPU tensor")
        storage = t.resolve_neg().untyped_storage()
        key, whole = (storage, t.dtype), False
        if key not in memo:
            data = torch.empty(0, dtype=t.dtype).set_(storage)
            whole = 0 < len(data) == t.numel() and data.view(t.shape).stride() == t.stride()
            data = data.view(t.shape) if whole else data
            if t.dtype == torch.bfloat16:
                base = self.lib.from_numpy(data.view(torch.int16).numpy().copy())
                base = base.view(self.lib.bfloat16)
            else:
                base = self.lib.from_numpy(data.numpy().copy())
            memo[key] = base.to(self.device, copy=True)  # NumPy's memory could not be resized
        out = memo[key]
        out = out if whole else out.as_strided(tuple(t.shape), t.stride(), t.storage_offset())
        out = out.conj() if t.is_conj() else out
        return out.detach().requires_grad_() if t.requires_grad else out

    def memory(self, t: Any) -> np.ndarray:
        """A tensor's elements in NumPy, which holds bfloat16 as its bits."""
        t = t.detach().resolve_conj().resolve_neg().cpu()
        return (t.view(self.lib.int16) if t.dtype == self.lib.bfloat16 else t).numpy()

    def extent(self, t: Any) -> tuple[int, int]:
        """The addresses that a tensor's elements lie between."""
        count = 1 + sum((size - 1) * step for size, step in zip(t.shape, t.stride()))
        return t.data_ptr(), t.data_ptr() + t.element_size() * count * (t.numel() > 0)

    def get(self, x: Any) -> Tensor:
        """A copy, as a PyTorch tensor, of one of the library's tensors or of a Python number."""
        if type(x) in (bool, int, float, complex):
            return torch.from_numpy(np.array(x))
        if not isinstance(x, self.lib.Tensor):
            raise Mismatch(f"result: got {type(x)}, neither a number nor the library's Tensor")
        out = torch.from_numpy(self.memory(x).copy())
        if out.dtype == torch.int16 and x.dtype != self.lib.int16:
            out = out.view(torch.bfloat16)
        if x.dtype != self.find(short(out.dtype)) or tuple(x.shape) != out.shape:
            raise Mismatch(f"a tensor of {x.dtype}{list(x.shape)} holds {sketch(out)}")
        return out

    def bind(self, op: OpInfo, case: Case) -> tuple[Callable[[], Any], list[Any]]:
        """The call, ready to be made, and its tensor arguments."""
        own = case.map(partial(self.put, memo={}))
        if (key := (id(op), case.form)) not in self.functions:
            self.functions[key] = self.function(op, case.form)
        fn = self.functions[key]
        return lambda: fn(*own.args, **own.kwargs), self.tensors([own.args, own.kwargs])

    def function(self, op: OpInfo, form: str) -> Function:
        """Find an op by public name: a function where PyTorch has one, else a Tensor member."""
        if form == "operator":
            return op.operator_variant
        if form == "in-place" and op.name.startswith("nn."):
            return partial(self.find(op.name), inplace=True)
        name = op.name
        if form == "in-place" or matches(op, FILLS):
            name = name.removesuffix("_") + "_"
        elif form != "method" and ("." in name or callable(vars(torch).get(name))):
            adapter = entry_for(op, ADAPTERS)
            return partial(adapter, self.find(name)) if adapter else self.find(name)
        if not callable(getattr(Tensor, name)):
            return lambda x: getattr(x, name)
        return self.find(f"Tensor.{name}")


TORCH = Side("torch")
