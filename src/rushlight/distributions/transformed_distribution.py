"""A change of variables."""

from __future__ import annotations

import math
from typing import Any, Self

from .._base.sizes import Size
from .._core import Tensor
from ..autograd import no_grad
from . import constraints
from ._transform import with_event_dim
from .distribution import SCALAR, Distribution, Shape
from .independent import Independent
from .transforms import ComposeTransform, Transform
from .utils import _sum_rightmost

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution):
    """Draws from `base_distribution`, passed through a transform or a list of them."""

    arg_constraints = {}

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        parts = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(parts, list) or not all(isinstance(part, Transform) for part in parts):
            raise ValueError(f"'transforms' must be a transform or a list of them: {transforms!r}")
        base, whole = base_distribution, ComposeTransform(parts)
        base_shape, base_event_dim = base.batch_shape + base.event_shape, len(base.event_shape)
        taken, made = whole.domain.event_dim, whole.codomain.event_dim
        if len(base_shape) < taken:
            raise ValueError(f"the transforms need {taken} dims, but the base has {base_shape}")
        shape = Size(whole.forward_shape(base_shape))
        if (needed := whole.inverse_shape(shape)) != base_shape:
            base = base.expand(needed[: len(needed) - base_event_dim])
        if taken > base_event_dim:
            base = Independent(base, taken - base_event_dim)
        self.transforms = parts
        self.base_dist: Any = base
        batch_dim = len(shape) - made - max(base_event_dim - taken, 0)
        super().__init__(shape[:batch_dim], shape[batch_dim:], validate_args)

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        new = self._get_checked_instance(TransformedDistribution, _instance)
        batch_shape = Size(batch_shape)
        shape = ComposeTransform(self.transforms).inverse_shape(batch_shape + self.event_shape)
        new.base_dist = self.base_dist.expand(shape[: len(shape) - len(self.base_dist.event_shape)])
        new.transforms = self.transforms
        Distribution.__init__(new, batch_shape, self.event_shape, validate_args=False)
        new._validate_args = self._validate_args
        return new

    has_rsample: Any = property(lambda self: self.base_dist.has_rsample)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Any:
        if not self.transforms:
            return self.base_dist.support
        return with_event_dim(self.transforms[-1].codomain, len(self.event_shape))

    def _forward(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            x = transform(x)
        return x

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        with no_grad():
            return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        event_dim, stretches = len(self.event_shape), []
        for transform in reversed(self.transforms):
            source = transform.inv(value)
            spare_dims = event_dim - transform.codomain.event_dim
            stretches.append(
                _sum_rightmost(transform.log_abs_det_jacobian(source, value), spare_dims)
            )
            value, event_dim = source, spare_dims + transform.domain.event_dim
        spare_dims = event_dim - len(self.base_dist.event_shape)
        density = _sum_rightmost(self.base_dist.log_prob(value), spare_dims)
        return density - sum(stretches[1:], stretches[0]) if stretches else density

    def _monotonize_cdf(self, value: Tensor) -> Tensor:
        """Transforms that fall turn a lower tail into an upper one."""
        sign: Any = math.prod(transform.sign for transform in self.transforms)
        return value if isinstance(sign, int) and sign == 1 else sign * value + (1 - sign) / 2

    def cdf(self, value: Tensor) -> Tensor:
        for transform in reversed(self.transforms):
            value = transform.inv(value)
        if self._validate_args:
            self.base_dist._validate_sample(value)
        return self._monotonize_cdf(self.base_dist.cdf(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(self._monotonize_cdf(value)))
