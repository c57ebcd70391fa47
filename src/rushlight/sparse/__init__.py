"""Sparse tensors: what takes them, or makes them, beside the ordinary operators."""

from .._base.layouts import sparse_coo
from .._base.lazy import on_first_use
from .._tensor import typed as _typed
from . import _copies, _gradients, _members, _pointwise, _shapes
from ._construction import check_sparse_tensor_invariants, spdiags
from ._products import addmm, mm, sampled_addmm
from ._reductions import log_softmax, softmax, sum

globals().update(
    {
        f"{word}Tensor": _typed.typed_class(word, layout=sparse_coo)
        for word in ("BFloat16", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")
    }
)

TYPE_CHECKING = False
if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(__name__)
