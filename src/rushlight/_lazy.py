"""The package's names that are made or imported on first use."""

from __future__ import annotations

import sys

from ._core import Method, Op, Tensor, make_op
from ._declare import AS_IN_PLACE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The Tensor members that are out of scope. Tensor has no __getattr__, which would slow every method.
_ABSENT_MEMBERS = """to_sparse to_sparse_coo to_sparse_csr to_sparse_csc to_sparse_bsr to_sparse_bsc
    sparse_mask sparse_dim dense_dim coalesce is_coalesced indices values crow_indices col_indices
    ccol_indices row_indices smm sspaddmm dequantize int_repr qscheme q_scale q_zero_point to_mkldnn
    to_padded_tensor xpu ipu mtia record_stream"""


def on_first_use(package: str, modules: str, **sources: str) -> Callable[[str], Any]:
    """A package's __getattr__, for its `modules` and for the names that each source module has."""

    def attribute(name: str) -> Any:
        owner = sys.modules[package]
        source = next((key for key, names in sources.items() if name in names.split()), None)
        if source is not None:
            __import__(f"{package}.{source}")
            value = getattr(sys.modules[f"{package}.{source}"], name)
        elif name in modules.split():
            __import__(f"{package}.{name}")
            value = sys.modules[f"{package}.{name}"]
        elif (value := _in_place_function(vars(owner), name)) is None:
            from ._absent import absence

            raise absence(f"module {package!r}", name)
        setattr(owner, name, value)
        return value

    return attribute


def _in_place_function(namespace: dict[str, Any], name: str) -> Op | None:
    """torch.exp_(x) is x.exp_()."""
    method = vars(Tensor).get(name)
    if type(method) is not Method or name[-1] != "_" or type(namespace.get(name[:-1])) is not Op:
        return None
    return make_op(method.declaration, name, method.form & AS_IN_PLACE, method.declaration.node)


class _AbsentMember:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: object, owner: object = None) -> Any:
        from ._absent import absence

        raise absence("'Tensor' object", self.name)


for _name in _ABSENT_MEMBERS.split():
    setattr(Tensor, _name, _AbsentMember(_name))
