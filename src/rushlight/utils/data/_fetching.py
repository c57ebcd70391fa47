"""Making one batch, in whichever process is to do it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._tensor.functions import tensor
from ._collate import default_collate
from .dataset import IterableDataset, Subset, TensorDataset, samples_at
from .sampler import once_through


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


this_worker: list[WorkerInfo] = []  # filled in a worker


def get_worker_info() -> WorkerInfo | None:
    """In a DataLoader's worker: its number, how many there are, its seed and its dataset."""
    return this_worker[-1] if this_worker else None


class Fetcher:
    """For a stream, `batch_size` groups the samples. Otherwise the sampler has done that."""

    def __init__(
        self,
        dataset: Any,
        collate: Callable[[Any], Any],
        is_batched: bool,
        batch_size: Any,
        drop_last: bool,
    ) -> None:
        self.dataset, self.collate, self.is_batched = dataset, collate, is_batched
        self.batch_size, self.drop_last = batch_size, drop_last
        self.is_stream = isinstance(dataset, IterableDataset)
        self.stream: Iterator[Any] | None = None

    def start(self) -> None:
        """Begin an epoch."""
        if self.is_stream:
            self.stream = once_through(self.dataset)

    def _next_samples(self, stream: Iterator[Any]) -> Any:
        if not self.is_batched:
            return next(stream)
        samples = list(itertools.islice(stream, self.batch_size))
        if len(samples) < (self.batch_size if self.drop_last else 1):
            raise StopIteration
        return samples

    def fetch(self, indices: Any) -> Any:
        """Raises StopIteration at the end of a stream."""
        if self.stream is not None:
            return self.collate(self._next_samples(self.stream))
        if not self.is_batched:
            return self.collate(self.dataset[indices])
        dataset = self.dataset
        while type(dataset) is Subset:
            dataset, indices = dataset.dataset, [dataset.indices[index] for index in indices]
        is_table = type(dataset) is TensorDataset and self.collate is default_collate
        if is_table and set(map(type, indices)) == {int}:
            # One gather, in place of a view of each row and a stack of them.
            rows = tensor(list(indices), device="cpu")
            return [table[rows].contiguous() for table in dataset.tensors]
        return self.collate(samples_at(dataset, indices))
