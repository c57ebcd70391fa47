"""Spellings from PyTorch 0.3 and 0.4 that tutorials still print.

They cost nothing until a call fails. Each rule then looks at the arguments, rewrites them if it
recognises the old spelling, and returns today's.
"""

from __future__ import annotations

from .. import _core
from .._base.checks import warn
from .._base.dtypes import uint8
from .._core import Op, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Rule = Callable[[list[Any], dict[str, Any]], str | None]


def _renamed(old: str, new: str) -> Rule:
    def rule(args: list[Any], kwargs: dict[str, Any]) -> str | None:
        if old not in kwargs or new in kwargs:
            return None
        kwargs[new] = kwargs.pop(old)
        return f"{new}= for {old}="

    return rule


def _none_for_default(name: str) -> Rule:
    def rule(args: list[Any], kwargs: dict[str, Any]) -> str | None:
        if kwargs.get(name, ...) is not None:
            return None
        del kwargs[name]
        return f"no {name}= in place of {name}=None"

    return rule


def _converted(position: int, name: str, convert: Callable[[Tensor], Tensor], advice: str) -> Rule:
    def rule(args: list[Any], kwargs: dict[str, Any]) -> str | None:
        holder: Any
        key: Any
        holder, key = (args, position) if position < len(args) else (kwargs, name)
        old = holder[key] if holder is args else kwargs.get(name)
        if not isinstance(old, Tensor) or (new := convert(old)) is old:
            return None
        holder[key] = new
        return advice

    return rule


def _byte_mask(position: int, name: str) -> Rule:
    advice = f"a torch.bool {name} for a torch.uint8 one"
    return _converted(position, name, lambda t: t.bool() if t.dtype is uint8 else t, advice)


def _integer_parameter(position: int, name: str) -> Rule:
    def to_float(tensor: Tensor) -> Tensor:
        return tensor.to(_core.result_type(tensor, 1.0))

    return _converted(position, name, to_float, f"a floating point {name} for an integer one")


def _factors_by_position(*patterns: str) -> Rule:
    """A pattern has a word an argument: _ for a tensor, or the keyword that a number now has."""

    def rule(args: list[Any], kwargs: dict[str, Any]) -> str | None:
        are_tensors = [isinstance(arg, Tensor) and arg.ndim > 0 for arg in args]
        for words in map(str.split, patterns):
            fits = len(words) == len(args) and all(
                isinstance(arg, Tensor) if word == "_" else not is_tensor and word not in kwargs
                for word, arg, is_tensor in zip(words, args, are_tensors)
            )
            if fits:
                factors = {word: arg for word, arg in zip(words, args) if word != "_"}
                args[:] = [arg for word, arg in zip(words, args) if word == "_"]
                kwargs.update(factors)
                return f"the keyword {' and '.join(f'{name}=' for name in factors)}"
        return None

    return rule


def _hundred_steps(args: list[Any], kwargs: dict[str, Any]) -> str | None:
    if (
        len(args) > 2
        or "steps" in kwargs
        or len(args) + ("start" in kwargs) + ("end" in kwargs) != 2
    ):
        return None
    kwargs["steps"] = 100
    return "steps=100, which is no longer the default"


def _separate_outputs(args: list[Any], kwargs: dict[str, Any]) -> str | None:
    if "values" not in kwargs or "indices" not in kwargs:
        return None
    kwargs["out"] = (kwargs.pop("values"), kwargs.pop("indices"))
    return "out=(values, indices) for values= and indices="


def _view_into_out(args: list[Any], kwargs: dict[str, Any]) -> str | None:
    if "out" not in kwargs:
        return None
    kwargs[_COPY_INTO] = kwargs.pop("out")
    return "the returned view in place of out="


_COPY_INTO = "copy into"
_TABLE: dict[str, list[Rule]] = {
    **{name: [_factors_by_position("_ alpha _")] for name in ("add", "sub")},
    **{name: [_factors_by_position("_ value _ _")] for name in ("addcdiv", "addcmul")},
    **{
        name: [
            _factors_by_position("beta _ alpha _ _", "beta _ _ _", "_ beta alpha _ _", "_ beta _ _")
        ]
        for name in ("addbmm", "addmm", "addmv", "addr", "baddbmm")
    },
    "cat": [_renamed("seq", "tensors")],
    "chunk": [_renamed("tensor", "input")],
    "equal": [_renamed("tensor1", "input"), _renamed("tensor2", "other")],
    "eye": [_none_for_default("m")],
    "index_copy": [_renamed("tensor", "source")],
    "kthvalue": [_none_for_default("dim")],
    "linspace": [_hundred_steps],
    "logspace": [_hundred_steps],
    "masked_fill": [_byte_mask(1, "mask")],
    "masked_scatter": [_byte_mask(1, "mask")],
    "masked_select": [_byte_mask(1, "mask")],
    "median": [_separate_outputs],
    "mode": [_separate_outputs],
    "normal": [
        _renamed("means", "mean"),
        _integer_parameter(0, "mean"),
        _integer_parameter(1, "std"),
    ],
    "normal_": [],  # its first argument is the target, and no mean
    "sort": [_none_for_default("dim")],
    "split": [_renamed("split_size", "split_size_or_sections")],
    "squeeze": [_none_for_default("dim"), _view_into_out],
    "stack": [_renamed("sequence", "tensors"), _renamed("seq", "tensors")],
    "take": [_renamed("indices", "index")],
    "topk": [_none_for_default("dim")],
    "transpose": [_view_into_out],
    "unbind": [_renamed("tensor", "input")],
    "unsqueeze": [_view_into_out],
    "where": [_renamed("x", "input"), _renamed("y", "other"), _byte_mask(0, "condition")],
}


def call_respelled(op: Op, old_args: tuple[Any, ...], old_kwargs: dict[str, Any]) -> Any:
    """The result of the call in today's spelling, or None if it was not in an old one."""
    args, kwargs = list(old_args), dict(old_kwargs)
    rules = _TABLE.get(op.declaration.name, _TABLE.get(op.declaration.name.rstrip("_"), ()))
    advice = [today for rule in rules if (today := rule(args, kwargs))]
    if not advice:
        return None
    # PyTorch still takes factors by position, and has this category for them.
    category = UserWarning if advice[0].startswith("the keyword") else DeprecationWarning
    warn(f"{op.__name__}(): use {', and '.join(advice)}", category)
    out = kwargs.pop(_COPY_INTO, None)
    result = op(*args, **kwargs)
    return result if out is None else out.resize_(result.shape).copy_(result)
