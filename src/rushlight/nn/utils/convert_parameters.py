"""Many parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from ..._core import Tensor
from ..._tensor.functions import cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All the elements, end to end."""
    return cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of its part of `vec`."""
    parameters = list(parameters)
    sizes = [parameter.numel() for parameter in parameters]
    for parameter, part in zip(parameters, vec[: sum(sizes)].split(sizes)):
        parameter.data = part.view(parameter.shape)
