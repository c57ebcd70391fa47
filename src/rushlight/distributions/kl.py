"""Kullback-Leibler divergences."""

from .._base.stored_names import publish
from . import _kl_across as _kl_across
from ._kl_registry import _KL_MEMOIZE as _KL_MEMOIZE
from ._kl_registry import _KL_REGISTRY as _KL_REGISTRY
from ._kl_registry import kl_divergence, register_kl
from ._kl_within import _kl_expfamily_expfamily as _kl_expfamily_expfamily

__all__ = ["kl_divergence", "register_kl"]

publish(globals(), __all__)
