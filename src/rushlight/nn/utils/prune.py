"""Masking out some of a parameter's entries.

A pruned `weight` is the product of the parameter `weight_orig` and the buffer `weight_mask`, and a
hook computes it before each call. An `amount` is a count if it is an int, and else a fraction.
"""

from __future__ import annotations

import abc
import numbers
from collections.abc import Iterable, Iterator
from typing import Any

from ..._base.checks import wrap_dim
from ..._core import Tensor
from ..._tensor import functions as ops
from ..modules._calls import RecomputingHook


def _checked(amount: Any) -> Any:
    if not isinstance(amount, numbers.Real):
        raise TypeError(f"the amount to prune must be an int or a float, not {amount!r}")
    if amount < 0 or (float(amount) > 1 and not isinstance(amount, numbers.Integral)):
        raise ValueError(f"the amount to prune must be a count or a fraction, not {amount}")
    return amount


def _count(amount: Any, total: int) -> int:
    count = int(amount) if isinstance(amount, numbers.Integral) else round(amount * total)
    if count > total:
        raise ValueError(f"cannot prune {count} of only {total}")
    return count


def _scores_for(tensor: Tensor, scores: Tensor | None) -> Tensor:
    if scores is not None and scores.shape != tensor.shape:
        raise AssertionError(
            f"importance_scores must have the shape {list(tensor.shape)}, not {list(scores.shape)}"
        )
    return tensor if scores is None else scores


def _hook_key(module: Any, name: str) -> int | None:
    hooks = module._forward_pre_hooks.items()
    found = (k for k, h in hooks if isinstance(h, BasePruningMethod) and h._tensor_name == name)
    return next(found, None)


class BasePruningMethod(RecomputingHook, abc.ABC):
    """A subclass defines compute_mask(), and as PRUNING_TYPE what a second pruning is shown.

    That is the entries that are left ("unstructured"), the slices that are left along `dim`
    ("structured"), or everything ("global").
    """

    _tensor_name: str
    PRUNING_TYPE: str

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._tensor_name

    def __call__(self, module: Any, inputs: object) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    @abc.abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask`, with more zeros according to the scores `t`."""

    def apply_mask(self, module: Any) -> Tensor:
        """The pruned tensor."""
        original = getattr(module, f"{self._tensor_name}_orig")
        return getattr(module, f"{self._tensor_name}_mask").to(original.dtype) * original

    @classmethod
    def apply(
        cls, module: Any, name: str, *args: Any, importance_scores: Any = None, **kwargs: Any
    ) -> BasePruningMethod:
        """Prune a module's parameter by a new instance, and return the module's hook."""
        method: BasePruningMethod = cls(*args, **kwargs)
        method._tensor_name, tensor = name, getattr(module, name)
        scores = _scores_for(tensor, importance_scores)
        if (key := _hook_key(module, name)) is None:
            if name not in module._parameters:
                raise TypeError(f"{name!r} of {type(module).__name__} is not a parameter")
            mask = method.compute_mask(scores, default_mask=ops.ones_like(tensor))
            module.register_parameter(f"{name}_orig", module._parameters.pop(name))
        else:
            earlier = module._forward_pre_hooks[key]
            methods = list(earlier) if isinstance(earlier, PruningContainer) else [earlier]
            method = PruningContainer(*methods, method)
            mask = method.compute_mask(scores, getattr(module, f"{name}_mask").detach().clone())
            del module._forward_pre_hooks[key]
        module.register_buffer(f"{name}_mask", mask)
        module.register_forward_pre_hook(method)
        method(module, ())
        return method

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """A pruned copy of a tensor that belongs to no module."""
        mask = ops.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores_for(t, importance_scores), default_mask=mask)

    def remove(self, module: Any) -> None:
        """Make the pruned tensor a plain parameter again. The hook is left to the caller."""
        name, pruned = self._tensor_name, self.apply_mask(module)
        vars(module).pop(name, None)
        parameter = module._parameters.pop(f"{name}_orig")
        parameter.data = pruned.data
        del module._buffers[f"{name}_mask"]
        setattr(module, name, parameter)


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """It must be for the same tensor as the others."""
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"{type(method).__name__} is not a BasePruningMethod")
        if vars(self).setdefault("_tensor_name", method._tensor_name) != method._tensor_name:
            raise ValueError(f"a method for {method.name!r} cannot join those for {self.name!r}")
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """The last method prunes what the others have left."""
        method: Any = self[-1]
        mask = default_mask.to(t.dtype, copy=True)
        left: Any = ...
        if method.PRUNING_TYPE == "unstructured":
            left = mask == 1
        elif method.PRUNING_TYPE == "structured":
            dim = wrap_dim(method.dim, t.ndim)
            left = (*[slice(None)] * dim, mask.movedim(dim, 0).flatten(1).any(1))
        elif method.PRUNING_TYPE != "global":
            raise ValueError(f"{method.PRUNING_TYPE!r} is not a PRUNING_TYPE")
        mask[left] = method.compute_mask(t[left], default_mask=mask[left].clone()).to(mask.dtype)
        return mask


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class _Unstructured(BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        self.amount = _checked(amount)

    @abc.abstractmethod
    def _chosen(self, t: Tensor, count: int) -> Tensor:
        """The places to prune in the flattened tensor."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        mask = default_mask.flatten().clone()
        if count := _count(self.amount, t.numel()):
            mask[self._chosen(t.detach(), count)] = 0
        return mask.view(default_mask.shape)


class RandomUnstructured(_Unstructured):
    """Prunes entries at random."""

    def _chosen(self, t: Tensor, count: int) -> Tensor:
        return ops.rand_like(t).flatten().topk(count).indices


class L1Unstructured(_Unstructured):
    """Prunes the entries of least magnitude."""

    def _chosen(self, t: Tensor, count: int) -> Tensor:
        return t.abs().flatten().topk(count, largest=False).indices


class _Structured(BasePruningMethod):
    PRUNING_TYPE = "structured"
    amount: float
    dim: int

    @abc.abstractmethod
    def _kept(self, slices: Tensor, count: int) -> Tensor:
        """The places of the `count` rows to keep."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if t.ndim < 2:
            raise ValueError(
                f"structured pruning needs 2 dims or more, not the shape {list(t.shape)}"
            )
        slices = t.detach().movedim(self.dim, 0).flatten(1)
        if not (count := _count(self.amount, len(slices))):
            return default_mask
        kept = self._kept(slices, len(slices) - count).to(t.device)
        return ops.zeros_like(t).index_fill_(self.dim, kept, 1) * default_mask.to(t.dtype)


class RandomStructured(_Structured):
    """Prunes slices along `dim` at random."""

    def __init__(self, amount: float, dim: int = -1) -> None:
        self.amount, self.dim = _checked(amount), dim

    def _kept(self, slices: Tensor, count: int) -> Tensor:
        return ops.rand(len(slices)).topk(count).indices


class LnStructured(_Structured):
    """Prunes the slices along `dim` whose norm of order `n` is least."""

    def __init__(self, amount: float, n: Any, dim: int = -1) -> None:
        self.amount, self.n, self.dim = _checked(amount), n, dim

    def _kept(self, slices: Tensor, count: int) -> Tensor:
        return slices.norm(self.n, dim=1).topk(count).indices


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != default_mask.shape:
            raise AssertionError(
                f"'mask' has the shape {list(self.mask.shape)}, not {list(default_mask.shape)}"
            )
        return default_mask * self.mask.to(default_mask.dtype)


def identity(module: Any, name: str) -> Any:
    """Give a parameter a mask of ones."""
    Identity.apply(module, name)
    return module


def random_unstructured(module: Any, name: str, amount: float) -> Any:
    """Prune entries of a module's parameter at random."""
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(module: Any, name: str, amount: float, importance_scores: Any = None) -> Any:
    """Prune the entries of least magnitude, or of least score."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: Any, name: str, amount: float, dim: int) -> Any:
    """Prune slices along `dim` at random."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: Any, name: str, amount: float, n: Any, dim: int, importance_scores: Any = None
) -> Any:
    """Prune the slices along `dim` whose norm of order `n` is least."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def custom_from_mask(module: Any, name: str, mask: Tensor) -> Any:
    """Prune a module's parameter where `mask` is zero."""
    CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Any, str]],
    pruning_method: Any,
    importance_scores: dict[tuple[Any, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune several (module, name) as if they were one vector, by pruning_method(**kwargs)."""
    method, places = pruning_method(**kwargs), [tuple(place) for place in parameters]
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(f"global_unstructured(): {pruning_method.__name__} is not unstructured")
    method._tensor_name, given = "all", dict[Any, Tensor](importance_scores or {})
    tensors = [getattr(*place) for place in places]
    scores = [_scores_for(t, given.get(place)).flatten() for place, t in zip(places, tensors)]
    masks = [getattr(m, f"{name}_mask", ops.ones_like(t)) for (m, name), t in zip(places, tensors)]
    whole = ops.cat([mask.flatten() for mask in masks])
    whole = PruningContainer(method).compute_mask(ops.cat(scores), whole)
    for (module, name), old, new in zip(places, masks, whole.split([len(x) for x in scores])):
        custom_from_mask(module, name, new.view(old.shape))


def remove(module: Any, name: str) -> Any:
    """Make a pruning permanent: the parameter is a plain one again, and keeps its zeros."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(f"remove(): {name!r} of {type(module).__name__} has not been pruned")
    module._forward_pre_hooks.pop(key).remove(module)
    return module


def is_pruned(module: Any) -> bool:
    """Whether a parameter of the module, or of one within it, has a mask."""
    hooks = (hook for part in module.modules() for hook in part._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
