"""One of several categories."""

from __future__ import annotations

import math
from typing import Any

from .._base.dtypes import int64
from .._base.limits import finfo
from .._base.sizes import Size
from .._core import Tensor, broadcast_shapes
from .._tensor import functions as ops
from . import constraints
from ._shared import WEIGHTS, filled, one_of
from .constraints import Constraint
from .distribution import SCALAR, Distribution, Shape, expands
from .utils import lazy_property, probs_to_logits

__all__ = ["Categorical"]


@expands("probs logits _param", shared="_num_events")
class Categorical(Distribution):
    """An index into the last dim of `probs` or `logits`, which need not be normalised."""

    arg_constraints, has_enumerate_support = WEIGHTS, True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = one_of(self, probs, logits)
        if not (shape := (*given.shape,)):
            raise ValueError(f"Categorical: 'probs' or 'logits' needs a dim, but is {given}")
        if logits is None:
            self._param = self.probs = given / given.sum(-1, True)
        else:
            self._param = self.logits = given.log_softmax(-1, ops.result_type(given, 1.0))
        self._num_events = shape[-1]
        super().__init__(tuple.__new__(Size, shape[:-1]), SCALAR, validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @lazy_property
    def logits(self) -> Tensor:
        """The logarithms of the chances."""
        return probs_to_logits(self.probs)

    @lazy_property
    def probs(self) -> Tensor:
        """The chance of each category."""
        return self.logits.softmax(-1)

    @property
    def param_shape(self) -> Size:
        return self._param.shape

    def _new(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._param.new(*args, **kwargs)

    @property
    def mean(self) -> Tensor:
        return filled(self._param, self._batch_shape, math.nan)

    variance = mean

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        shape, rows = self._extended_shape(sample_shape), self.probs.reshape(-1, self._num_events)
        if not (count := math.prod(sample_shape)):
            return rows.new_empty(shape, dtype=int64)
        return rows.multinomial(count, True).t().reshape(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        index, logits = value.long().unsqueeze(-1), self.logits
        if value.shape != self._batch_shape:
            shape = broadcast_shapes(value.shape, logits.shape[:-1])
            index, logits = index.expand(*shape, 1), logits.expand(*shape, logits.shape[-1])
        return logits.gather(-1, index).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self.logits.clamp_min(finfo(self.logits.dtype).min) * self.probs).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(ops.arange(self._num_events, device=self._param.device), expand)
