"""Ready-made parametrisations."""

from __future__ import annotations

from functools import partial
from typing import Any

from ... import linalg
from ..._core import Tensor
from ..._tensor import functions as ops
from ...autograd import no_grad
from .. import functional as F
from ..modules._layer import Layer
from ..modules.conv import _ConvTransposeNd
from .parametrize import register_parametrization


def norm_except(weight: Tensor, dim: int) -> Tensor:
    """The norm of each slice along `dim`. As in PyTorch, -1 stands for the norm of the whole."""
    if dim == -1:
        return weight.norm()
    others = [other for other in range(weight.ndim) if other != dim % weight.ndim]
    return weight.norm(2, others, True) if others else weight.abs()


class _WeightNorm(Layer):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__(dim=-1 if dim is None else dim)

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return weight_v * (weight_g / norm_except(weight_v, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return norm_except(weight, self.dim), weight


def _rename_old_keys(name: str, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
    for number, part in enumerate("gv"):
        if (old := f"{prefix}{name}_{part}") in state_dict:
            state_dict[f"{prefix}parametrizations.{name}.original{number}"] = state_dict.pop(old)


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Train the length and the direction of each slice apart (Salimans and Kingma, 2016)."""
    module._register_load_state_dict_pre_hook(partial(_rename_old_keys, name))
    return register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def check_iterations(count: int) -> None:
    if count < 1:
        raise ValueError(f"n_power_iterations must be positive, but is {count}")


def output_dim(module: Any, dim: int | None) -> int:
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    return [F.normalize(matrix.new_empty(size).normal_(), 2, 0, eps) for size in matrix.shape]


def power_iterate(matrix: Tensor, first: Tensor, second: Tensor, count: int, eps: float) -> None:
    """Move two vectors towards the leading singular ones, with `first` as the left."""
    with no_grad():
        for _ in range(count):
            F.normalize(matrix @ second, 2, 0, eps, out=first)
            F.normalize(matrix.mH @ first, 2, 0, eps, out=second)


class _SpectralNorm(Layer):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        check_iterations(n_power_iterations)
        super().__init__(n_power_iterations=n_power_iterations, dim=dim, eps=eps)
        if weight.ndim > 1:
            matrix = as_matrix(weight, dim)
            for name, vector in zip(("_u", "_v"), random_directions(matrix, eps)):
                self.register_buffer(name, vector)
            power_iterate(matrix, self._u, self._v, 15, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, 2, 0, self.eps)
        matrix = as_matrix(weight, self.dim)
        power_iterate(matrix, self._u, self._v, self.n_power_iterations * self.training, self.eps)
        # Copies, since a second call may move the vectors before backward runs.
        return weight / self._u.clone().vdot(matrix @ self._v.clone())

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Any,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    """Divide a weight by an estimate of its largest singular value (Miyato et al., 2018)."""
    step = _SpectralNorm(getattr(module, name), n_power_iterations, output_dim(module, dim), eps)
    return register_parametrization(module, name, step)


def _orthonormalised(tall: Tensor) -> Tensor:
    basis, triangle = linalg.qr(tall)
    return basis * triangle.diagonal(0, -2, -1).sgn().unsqueeze(-2)


class _Orthogonal(Layer):
    """With trivialisation, the map turns a fixed `base` (Lezcano-Casado, 2019)."""

    def __init__(
        self, shape: tuple[int, ...], orthogonal_map: str, use_trivialization: bool
    ) -> None:
        super().__init__(shape=shape, orthogonal_map=orthogonal_map)
        if use_trivialization:
            self.register_buffer("base", None)

    def _tall(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def forward(self, X: Tensor) -> Tensor:
        lower = self._tall(X).tril()
        rows, columns = lower.shape[-2:]
        if self.orthogonal_map == "householder":
            vectors, signs = lower.tril(-1), lower.diagonal(0, -2, -1).int().unsqueeze(-2)
            basis = linalg.householder_product(vectors, 2 / (1 + vectors.square().sum(-2))) * signs
        else:
            square = F.pad(lower, (0, rows - columns))
            skew, identity = square - square.mH, ops.eye(rows, dtype=X.dtype, device=X.device)
            is_cayley = self.orthogonal_map == "cayley"
            turn = (
                linalg.solve(identity - skew / 2, identity + skew / 2)
                if is_cayley
                else linalg.matrix_exp(skew)
            )
            basis = turn[..., :columns]
        return self._tall(self.base @ basis if "base" in self._buffers else basis)

    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(f"expected the shape {list(self.shape)}, not {list(Q.shape)}")
        tall = self._tall(Q)
        rows, columns = tall.shape[-2:]
        if "base" in self._buffers:
            filler = ops.randn(*tall.shape[:-1], rows - columns, dtype=Q.dtype, device=Q.device)
            self.base, start = _orthonormalised(ops.cat((tall, filler), -1)), ops.zeros_like(Q)
            start.diagonal(0, -2, -1).fill_(-1)
            return start
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"the map {self.orthogonal_map!r} is inverted only with trivialisation"
            )
        vectors, scales = tall.geqrf()
        signs = vectors.diagonal(0, -2, -1)
        signs.sign_().mul_(ops.where(scales == 0, -1, 1))
        return self._tall(vectors)


def orthogonal(
    module: Any,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Any:
    """Keep a matrix's rows or columns orthonormal, by "matrix_exp", "cayley" or "householder"."""
    weight = getattr(module, name)
    allowed = ("matrix_exp", "cayley", "householder")[: 3 - weight.is_complex()]
    if weight.ndim < 2 or orthogonal_map not in (None, *allowed):
        raise ValueError(
            f"the map {orthogonal_map!r} cannot make {weight.dtype}{list(weight.shape)} orthogonal"
        )
    usual = (
        "matrix_exp" if weight.size(-2) == weight.size(-1) or weight.is_complex() else "householder"
    )
    step = _Orthogonal(weight.shape, orthogonal_map or usual, use_trivialization)
    return register_parametrization(module, name, step, unsafe=True)
