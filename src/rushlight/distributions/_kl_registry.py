"""Finds the rule for a pair of distributions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.checks import warn
from .._core import Tensor
from .distribution import Distribution

Rule = Callable[[Any, Any], Tensor]
_KL_REGISTRY: dict[tuple[type, type], Rule] = {}
_KL_MEMOIZE: dict[tuple[type, type], Rule] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Rule], Rule]:
    """A decorator for the function that gives kl_divergence() between these classes."""
    for kind in (type_p, type_q):
        if not isinstance(kind, type):
            raise TypeError(f"register_kl(): expected a class of distributions, not {kind!r}")

    def register(rule: Rule) -> Rule:
        _KL_REGISTRY[type_p, type_q] = rule
        _KL_MEMOIZE.clear()
        return rule

    return register


def _dispatch_kl(type_p: type, type_q: type) -> Rule:
    fitting = [(p, q) for p, q in _KL_REGISTRY if issubclass(type_p, p) and issubclass(type_q, q)]
    if not fitting:
        raise NotImplementedError(
            f"kl_divergence() has no rule from {type_p.__name__} to {type_q.__name__}; "
            "add one with register_kl()"
        )
    # A class has more ancestors than any of its bases.
    by_p = max(fitting, key=lambda pair: (len(pair[0].__mro__), len(pair[1].__mro__)))
    by_q = max(fitting, key=lambda pair: (len(pair[1].__mro__), len(pair[0].__mro__)))
    if _KL_REGISTRY[by_p] is not _KL_REGISTRY[by_q]:
        pair = f"{by_p[0].__name__}, {by_q[1].__name__}"
        warn(f"kl_divergence() has two rules to choose from; register_kl({pair})", RuntimeWarning)
    return _KL_REGISTRY[by_p]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of `p.log_prob(x) - q.log_prob(x)` under `p`, by the nearest classes' rule."""
    kinds = type(p), type(q)
    if (rule := _KL_MEMOIZE.get(kinds)) is None:
        rule = _KL_MEMOIZE[kinds] = _dispatch_kl(*kinds)
    return rule(p, q)
