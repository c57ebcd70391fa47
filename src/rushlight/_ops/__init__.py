"""The operators, a folder a subject. Importing a family declares its operators."""

from .._base import late
from . import queries
from .copies import joining, memory, rearranging, repeating, stacking, view_copies, view_scatters
from .creation import random_tensors, ranges, sampling, sized
from .indexing import advanced, lookups, scatter_reductions, scattering
from .ordering import distinct, quantiles, searching, sorting
from .pointwise import (
    arithmetic,
    bitwise,
    callbacks,
    comparison,
    complex_numbers,
    division,
    exponential,
    powers,
    rounding,
    selection,
    trigonometry,
)
from .products import added_products, contraction, cross_product, einsum, matrices
from .reductions import (
    differences,
    distances,
    extremes,
    histograms,
    norms,
    reduction,
    scans,
    softmax,
    statistics,
)
from .special import bessel, error_function, gamma, incomplete_gamma, polynomials
from .views import complex_parts, diagonals, reshaping, resizing, shapes, slices, splitting, strided


def __getattr__(name: str) -> object:
    """PyTorch keeps the classes of `torch.ops` under this module's name."""
    if name in ("OpOverload", "OpOverloadPacket"):
        return late.OpOverload if name == "OpOverload" else late.OpOverloadPacket
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
