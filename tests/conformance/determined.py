"""What is determined about a result that is not unique."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from .cases import Case
from .scope import Function


def selection(case: Case, out: list[Tensor], dim: int, unique: bool | None = False) -> list[Tensor]:
    """Ties may go to any index, if it points at the right value and is not used twice."""
    x, index = torch.atleast_1d(case.args[0]), torch.atleast_1d(out[-1])
    if unique or x.numel() == 0:
        return out
    index = index if index.dim() == x.dim() else index.unsqueeze(dim)
    return [*out[:-1], x.gather(dim, index), index.sort(dim).values.diff(dim=dim) > 0]


def topk(case: Case, out: list[Tensor]) -> list[Tensor]:
    dim = case.argument(2, "dim", -1)
    found = selection(case, out, dim)
    return found if case.argument(4, "sorted", True) else [t.sort(dim).values for t in found]


def svd(u: Tensor, s: Tensor, v: Tensor) -> list[Tensor]:
    k = s.shape[-1]
    return [s, (u[..., :k] * s.unsqueeze(-2)) @ v[..., :k].mH, u.mH @ u, v.mH @ v]


def eig(case: Case, out: list[Tensor]) -> list[Tensor]:
    w, a = out[0], case.args[0].to(out[0].dtype)
    found = [w.gather(-1, (w.real + 0.37 * w.imag).argsort())]  # a key that parts conjugates
    return found + [t for v in out[1:] for t in (a @ v - v * w.unsqueeze(-2), v.norm(dim=-2))]


def qr(q: Tensor, r: Tensor) -> list[Tensor]:
    return [r.abs(), r.mH @ r] if q.dim() < 2 else [r.abs(), q @ r, q.mH @ q]


def geqrf(a: Tensor, tau: Tensor) -> list[Tensor]:
    k = tau.shape[-1]
    return qr(torch.linalg.householder_product(a[..., :k], tau), a[..., :k, :].triu())


def lu(p: Tensor, lower: Tensor, upper: Tensor) -> list[Tensor]:
    return [p @ lower @ upper, p @ p.mT, p.abs().sum(-1), lower.triu(), upper.tril(-1)]


def ldl(case: Case, out: list[Tensor]) -> list[Tensor]:
    hermitian = case.kwargs.get("hermitian", False)
    return [torch.linalg.ldl_solve(*out[:2], case.args[0], hermitian=hermitian), *out[2:]]


def polygamma(case: Case, out: list[Tensor]) -> list[Tensor]:
    """At the trigamma function's negative poles, PyTorch's result is only its rounding."""
    x = case.args[0].double()
    return [out[0].masked_fill((x < 0) & (x == x.floor()) & (case.args[1] == 1), 0)]


DETERMINED: dict[str, Callable[[Case, list[Tensor]], list[Tensor]]] = {
    "empty* new_empty*": lambda c, o: [],
    "resize_*": lambda c, o: [o[0].flatten()[: c.args[0].numel()]],
    "sort argsort": lambda c, o: selection(c, o, c.argument(1, "dim", -1), c.kwargs.get("stable")),
    "median nanmedian mode": lambda c, o: selection(c, o, c.argument(1, "dim", -1), len(o) < 2),
    "kthvalue": lambda c, o: selection(c, o, c.argument(2, "dim", -1)),
    "topk": topk,
    "*polygamma": polygamma,
    "svd *_lowrank": lambda c, o: svd(*o),
    "linalg.svd": lambda c, o: svd(o[0], o[1], o[2].mH),
    "linalg.eigh": lambda c, o: svd(o[1], o[0], o[1]),
    "linalg.eig linalg.eigvals": eig,
    "qr linalg.qr": lambda c, o: qr(*o),
    "geqrf": lambda c, o: geqrf(*o),
    "linalg.lu": lambda c, o: lu(*o),
    "lu linalg.lu_factor*": lambda c, o: lu(*torch.lu_unpack(o[0], o[1])) + o[2:],
    "linalg.ldl_factor*": ldl,
}
# Losses, run by each side, for gauges that OpInfo's own losses leave free: sign and order.
LOSSES: dict[str, Function] = {
    "qr linalg.qr": lambda o: (o[0].abs(), o[1].abs()),
    "linalg.eig": lambda o: (o[0].abs().sum(-1), (o[1].abs() * o[0][..., None, :]).sum(-1)),
    "linalg.eigvals": lambda w: (w.abs().sum(-1), (w * w * w).sum(-1)),
}
