"""The form in which recurrent layers take sequences of different lengths."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from .._base.stored_names import give_to
from .._core import Tensor


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """The steps of sequences, longest first, without padding: all first steps, then all second.

    `batch_sizes` counts the sequences at each step, and is on the CPU.
    """

    def __new__(
        cls,
        data: Any,
        batch_sizes: Any = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes is None:
            data, batch_sizes = data
        if not batch_sizes.is_cpu:
            raise ValueError(
                f"PackedSequence(): 'batch_sizes' must be on the CPU, not {batch_sizes.device}"
            )
        back = invert_permutation(sorted_indices) if unsorted_indices is None else unsorted_indices
        return super().__new__(cls, data, batch_sizes, sorted_indices, back)

    def _with(self, data: Tensor) -> Self:
        orders = [order if order is None else order.to(data.device) for order in self[2:]]
        return self if data is self.data else type(self)(data, self.batch_sizes, *orders)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """With the data moved or cast."""
        return self._with(self.data.to(*args, **kwargs))

    def __getattr__(self, name: str) -> Any:
        if name not in [
            "cuda",
            "cpu",
            "pin_memory",
            "double",
            "float",
            "half",
            "long",
            "int",
            "short",
            "char",
            "byte",
        ]:
            raise AttributeError(f"'PackedSequence' object has no attribute {name!r}")
        return lambda *args, **kwargs: self._with(getattr(self.data, name)(*args, **kwargs))

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda

    def is_pinned(self) -> bool:
        """Whether the data is in page-locked memory."""
        return self.data.is_pinned()


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The order that undoes `permutation`."""
    return None if permutation is None else permutation.argsort()


give_to("rushlight.nn.utils.rnn", "PackedSequence", PackedSequence)
give_to("rushlight.nn.utils.rnn", "invert_permutation", invert_permutation)
