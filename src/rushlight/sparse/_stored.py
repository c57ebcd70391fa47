"""What a sparse tensor holds, and the layer that hands each operator on it to a rule.

A sparse tensor is a wrapper. It has the history, and the dense tensors within it have none.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from .. import _core
from .._base.devices import META
from .._base.layouts import layout as Layout
from .._base.layouts import sparse_bsc, sparse_bsr, sparse_coo, sparse_csc, sparse_csr
from .._core import Op, Tensor
from .._dispatch.annotations import Ints
from .._dispatch.layers import Layer, nested
from .._formulas.flags import OPAQUE, Kind
from ..autograd.grad_mode import no_grad

Rule = TypeVar("Rule", bound=Callable[..., Any])

BY_ROWS, BY_COLUMNS = (sparse_csr, sparse_bsr), (sparse_csc, sparse_bsc)
COMPRESSED, BLOCKED = BY_ROWS + BY_COLUMNS, (sparse_bsr, sparse_bsc)
POINTWISE = "any pointwise operator"  # the key of their one rule
NOT_RECORDING = no_grad()


class Stored:
    """COO has `indices` of (sparse dims, elements), and no `offsets`.

    The others have `offsets` of (*batch, lines + 1) and `indices` of (*batch, elements), where a
    line is a row or a column. With blocks, the elements and lines count whole blocks.

    `is_coalesced` is what users see, and they may claim it. `is_ordered` is known: the elements are
    sorted, and no two share a place.
    """

    __slots__ = ("indices", "is_coalesced", "is_ordered", "layout", "offsets", "shape", "values")

    def __init__(
        self,
        layout: Layout,
        shape: Ints,
        offsets: Any,
        indices: Tensor,
        values: Tensor,
        is_ordered: bool = False,
    ) -> None:
        self.layout, self.shape = layout, tuple(shape)
        self.offsets, self.indices, self.values = offsets, indices, values
        self.is_coalesced = self.is_ordered = is_ordered or indices.size(-1) < 2

    @property
    def batch_ndim(self) -> int:
        return 0 if self.offsets is None else self.offsets.ndim - 1

    @property
    def indexed_ndim(self) -> int:
        """The count of the batch dims and the sparse ones. The rest are dense."""
        return self.indices.size(0) if self.offsets is None else self.offsets.ndim + 1

    @property
    def dense_shape(self) -> Ints:
        return self.shape[self.indexed_ndim :]

    @property
    def blocksize(self) -> Ints | None:
        return self.values.shape[self.indices.ndim :][:2] if self.layout in BLOCKED else None

    def holding(self, values: Tensor) -> Stored:
        """Other values at the same indices. Their dense dims may differ."""
        leading = self.values.ndim - len(self.dense_shape)
        shape = (*self.shape[: self.indexed_ndim], *values.shape[leading:])
        other = Stored(self.layout, shape, self.offsets, self.indices, values, self.is_ordered)
        other.is_coalesced = self.is_coalesced
        return other

    def with_each(self, change: Callable[[Tensor], Tensor], values: Tensor) -> Stored:
        """The same, with the index tensors copied or moved by `change`."""
        other = self.holding(values)
        other.indices = change(self.indices)
        other.offsets = None if self.offsets is None else change(self.offsets)
        return other

    def become(self, other: Stored) -> None:
        for name in self.__slots__:
            setattr(self, name, getattr(other, name))


def coo(shape: Ints, indices: Tensor, values: Tensor, is_ordered: bool = False) -> Stored:
    return Stored(sparse_coo, shape, None, indices, values, is_ordered)


_RULES: dict[str, tuple[Callable[..., Any], bool, bool]] = {}


def rule(*keys: str, records: bool = False, takes_op: bool = False) -> Callable[[Rule], Rule]:
    """Declares what these operators do when an argument is sparse.

    The operator's own derivative applies, unless the rule `records` steps that have theirs.
    """

    def declare(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(keys, (function, records, takes_op)))
        return function

    return declare


def own_rule(op: Op) -> Op:
    """For a primitive whose body is written for sparse arguments."""
    body, count = op.declaration.body, op.declaration.body.__code__.co_argcount
    rule(op.key)(lambda *arguments: body(*arguments[:count]))
    return op


def refuse(reason: str = "not implemented for a sparse tensor") -> NoReturn:
    raise NotImplementedError(
        f"{reason}; call to_dense() first, if the dense tensor fits in memory"
    )


class _Sparse(Layer):
    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        declaration = op.declaration
        found = _RULES.get(POINTWISE if declaration.kind == Kind.POINTWISE else op.key)
        if found is None:
            is_leaf = declaration.kind < Kind.COMPOSITE or declaration.forms & OPAQUE
            return refuse() if is_leaf else NotImplemented
        function, records, takes_op = found
        arguments = (op, *arguments) if takes_op else arguments
        if records or not _core.grad_enabled():
            return function(*arguments)
        with NOT_RECORDING:
            return function(*arguments)

    def layout_of(self, wrapper: Tensor) -> Layout:
        return stored(wrapper).layout


LAYER = _Sparse()


def stored_or_none(value: object) -> Stored | None:
    """It looks through the wrappers of transforms, for which only the indices mean anything."""
    parts = _core.unwrap(value)
    if parts is not None and parts[0] is not LAYER:
        parts = _core.unwrap([*nested(value)][-1][0])  # type: ignore[arg-type]
    return parts[1] if parts is not None and parts[0] is LAYER else None


def is_sparse(value: object) -> bool:
    """In any of the layouts."""
    return stored_or_none(value) is not None


def stored(tensor: Tensor, *layouts: Layout) -> Stored:
    found = stored_or_none(tensor)
    if found is None or (layouts and found.layout not in layouts):
        wanted = " or ".join(map(str, layouts)) or "a sparse one"
        raise RuntimeError(f"the tensor's layout must be {wanted}, not {tensor.layout}")
    return found


def wrap(parts: Stored) -> Tensor:
    """A sparse tensor with no history. A write to its values counts as a write to it."""
    _core.abandon_recording()
    values = parts.values = parts.values.detach()
    form = values.detach()
    _core.assign_data(
        form, _core.new_empty(parts.shape, values.dtype, META, [0] * len(parts.shape))
    )
    return LAYER.wrap(parts, form, values.device)


def replace(target: Tensor, parts: Stored) -> Tensor:
    """Makes `target` hold `parts`. With the same shape, its aliases do too."""
    if parts.shape == target.shape:
        parts.values = parts.values.detach()
        stored(target).become(parts)
    else:
        _core.assign_data(target, wrap(parts))
    return target
