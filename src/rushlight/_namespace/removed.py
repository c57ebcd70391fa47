"""The rest of the old spellings: functions that PyTorch has removed, and tutorials still print."""

from __future__ import annotations

from functools import wraps

from .. import fft as spectra
from .. import linalg
from .._base.checks import warn
from .._core import Tensor
from .._dispatch.declare import plain
from .._formulas.flags import BOTH, METHOD
from .._ops.copies.joining import cat
from .._ops.pointwise.selection import where_function as where
from .._ops.views.complex_parts import view_as_complex, view_as_real
from ..linalg._cholesky import cholesky_inverse, cholesky_solve
from ..linalg._qr import geqrf, ormqr

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Function = Callable[..., Any]


def _replaced_by(today: str, forms: int = BOTH) -> Callable[[Function], Function]:
    def declare(body: Function) -> Function:
        @wraps(body)
        def function(*args: Any, **kwargs: Any) -> Any:
            warn(f"{body.__name__}(): use torch.{today}", DeprecationWarning)
            return body(*args, **kwargs)

        function.__doc__ = f"An old spelling of torch.{today}."
        return plain(forms)(function)

    return declare


def _as_columns(B: Tensor) -> Tensor:
    return B.unsqueeze(-1) if B.ndim == 1 else B


@_replaced_by("linalg.solve(A, B)")
def gesv(B: Tensor, A: Tensor) -> tuple[Tensor, Tensor]:
    return linalg.solve(A, _as_columns(B)), linalg.lu_factor(A).LU


@_replaced_by("linalg.lstsq(A, B)")
def gels(B: Tensor, A: Tensor) -> tuple[Tensor, Tensor]:
    """Below the solution stand rows whose squares sum to the residuals."""
    solution = linalg.lstsq(A, B := _as_columns(B), driver="gels").solution
    if A.size(0) < A.size(1):
        return solution, geqrf(A.mH).a.mH
    packed, tau = geqrf(A)
    return cat((solution, ormqr(packed, tau, B, True, True)[A.size(1) :])), packed


@_replaced_by("linalg.cholesky(a, upper=upper)")
def potrf(a: Tensor, upper: bool = True) -> Tensor:
    return linalg.cholesky(a, upper=upper)


@_replaced_by("cholesky_solve(b, u, upper)")
def potrs(b: Tensor, u: Tensor, upper: bool = True) -> Tensor:
    return cholesky_solve(_as_columns(b), u, upper)


@_replaced_by("cholesky_inverse(u, upper)")
def potri(u: Tensor, upper: bool = True) -> Tensor:
    return cholesky_inverse(u, upper)


@_replaced_by("linalg.lu_factor(A)")
def btrifact(A: Tensor, pivot: bool = True) -> tuple[Tensor, ...]:
    return tuple(linalg.lu_factor(A, pivot=pivot))


@_replaced_by("linalg.lu_solve(LU_data, LU_pivots, b)")
def btrisolve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    if b.ndim < LU_data.ndim:
        return linalg.lu_solve(LU_data, LU_pivots, b.unsqueeze(-1)).squeeze(-1)
    return linalg.lu_solve(LU_data, LU_pivots, b)


@_replaced_by("linalg.eigh(input)")
def symeig(input: Tensor, eigenvectors: bool = False, upper: bool = True) -> tuple[Tensor, Tensor]:
    values, vectors = linalg.eigh(input, "U" if upper else "L")
    return values, vectors if eigenvectors else input.new_empty(0)


@_replaced_by("linalg.eig(a)")
def eig(a: Tensor, eigenvectors: bool = False) -> tuple[Tensor, Tensor]:
    """Rows of (real, imaginary); and each conjugate pair of vectors as its two parts."""
    values, vectors = linalg.eig(a)
    packed = where(values.imag < 0, -vectors.imag, vectors.real)
    return view_as_real(values), packed if eigenvectors else a.new_empty(0)


def _from_pairs(input: Tensor) -> Tensor:
    return view_as_complex(input.contiguous())


def _options(signal_ndim: int, normalized: bool) -> dict[str, Any]:
    return {"dim": tuple(range(-signal_ndim, 0)), "norm": "ortho" if normalized else None}


@_replaced_by("fft.fftn(complex_input)", METHOD)
def fft(input: Tensor, signal_ndim: int, normalized: bool = False) -> Tensor:
    return view_as_real(spectra.fftn(_from_pairs(input), **_options(signal_ndim, normalized)))


@_replaced_by("fft.ifftn(complex_input)")
def ifft(input: Tensor, signal_ndim: int, normalized: bool = False) -> Tensor:
    return view_as_real(spectra.ifftn(_from_pairs(input), **_options(signal_ndim, normalized)))


@_replaced_by("fft.rfftn(input)")
def rfft(
    input: Tensor, signal_ndim: int, normalized: bool = False, onesided: bool = True
) -> Tensor:
    transform = spectra.rfftn if onesided else spectra.fftn
    return view_as_real(transform(input, **_options(signal_ndim, normalized)))


@_replaced_by("fft.irfftn(complex_input)")
def irfft(
    input: Tensor,
    signal_ndim: int,
    normalized: bool = False,
    onesided: bool = True,
    signal_sizes: tuple[int, ...] | None = None,
) -> Tensor:
    spectrum = _from_pairs(input)
    if not signal_sizes:
        *sizes, bins = spectrum.shape[-signal_ndim:]
        signal_sizes = (*sizes, 2 * (bins - 1) if onesided else bins)
    return spectra.irfftn(
        spectrum, signal_sizes[-signal_ndim:], **_options(signal_ndim, normalized)
    )
