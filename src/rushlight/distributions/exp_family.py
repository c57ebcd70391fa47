"""Densities of the form `exp(natural . statistic(x) - log_normalizer(natural) + carrier(x))`."""

from __future__ import annotations

from typing import Any

from .._core import Tensor, grad_enabled
from ..autograd import enable_grad, grad
from .distribution import Distribution
from .utils import _sum_rightmost

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """Finds the entropy, and divergences within the family, from the log normalizer's gradient."""

    _natural_params: Any = property(lambda self: self._lacks("_natural_params"))
    _mean_carrier_measure: Any = property(lambda self: self._lacks("_mean_carrier_measure"))
    _log_normalizer: Any = property(lambda self: self._lacks("_log_normalizer()"))

    def _tangent_at(self, point: Any) -> Tensor:
        """The plane that touches the log normalizer at our natural parameters, at other ones."""
        own = self._natural_params
        has_history = grad_enabled() and any(x.requires_grad for x in own)
        with enable_grad():
            probes = [x.clone() if x.requires_grad else x.detach().requires_grad_() for x in own]
            height = self._log_normalizer(*probes)
            slopes = grad(height.sum(), probes, create_graph=has_history)
        height = height if has_history else height.detach()
        for start, end, slope in zip(own, point, slopes):
            height = height + _sum_rightmost(
                (end - start) * slope, slope.ndim - len(self.batch_shape)
            )
        return height

    def entropy(self) -> Tensor:
        carrier = self._mean_carrier_measure
        return self._tangent_at([0] * len(self._natural_params)) - carrier
