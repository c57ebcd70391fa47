"""Datasets, and ways to join and divide them."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from ..._base.checks import warn
from ..._base.generators import Generator, default_generator
from ..._core import Tensor
from ..._tensor.functions import randperm

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """Samples by index. A subclass defines __getitem__(), and usually __len__().

    It may also define __getitems__(indices), which a DataLoader then asks for each batch.
    """

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__()")

    def __add__(self, other: Any) -> Any:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample], Iterable[Sample]):
    """A stream of samples. Each worker iterates over its own copy; see get_worker_info()."""

    def __add__(self, other: Any) -> Any:
        return ChainDataset([self, other])


def samples_at(dataset: Any, indices: Sequence[Any]) -> Any:
    fetch_all = getattr(dataset, "__getitems__", None)
    return fetch_all(indices) if fetch_all else [dataset[index] for index in indices]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """A sample is a tuple of the tensors' rows."""

    def __init__(self, *tensors: Tensor) -> None:
        if len(lengths := {tensor.size(0) for tensor in tensors}) > 1:
            raise AssertionError(f"Size mismatch between tensors: they have {sorted(lengths)} rows")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[Any]):
    """A sample is a tuple of other datasets' samples, or a dict if they are given by name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        lengths = {len(part) for part in (*args, *kwargs.values())}
        if len(lengths) != 1 or (args and kwargs):
            raise ValueError(
                "expected datasets of one length, all named or none, but got the lengths "
                f"{sorted(lengths)}"
            )
        self.datasets: Any = args or kwargs
        self._length = lengths.pop()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: part[index] for name, part in self.datasets.items()}
        return tuple(part[index] for part in self.datasets)

    def __len__(self) -> int:
        return self._length


class ConcatDataset(Dataset[Sample]):
    """Datasets end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(part, IterableDataset) for part in self.datasets):
            raise AssertionError(
                "ConcatDataset(): expected one or more datasets, none of them a stream"
            )
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, index: int) -> Sample:
        if not -len(self) <= index < len(self):
            kind = ValueError if index < 0 else IndexError
            raise kind(f"index {index} is not among {len(self)} samples")
        index = index % len(self)  # not in place, since it may be the caller's tensor
        part = bisect.bisect_right(self.cumulative_sizes, index)
        return self.datasets[part][index - (part and self.cumulative_sizes[part - 1])]


class ChainDataset(IterableDataset[Any]):
    """Streams end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


class Subset(Dataset[Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> Sample:
        if isinstance(idx, list):
            return self.dataset[[self.indices[index] for index in idx]]
        return self.dataset[self.indices[idx]]

    def __getitems__(self, indices: list[int]) -> list[Sample]:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[index] for index in indices]
        return samples_at(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = default_generator
) -> list[Subset[Any]]:
    """Shuffle, and divide into parts of `lengths`, which may be fractions that sum to 1."""
    total, counts = len(dataset), [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1) and all(0 <= length <= 1 for length in lengths):
        counts = [math.floor(total * share) for share in lengths]
        whole, extra = divmod(total - sum(counts), len(counts))
        counts = [count + whole + (part < extra) for part, count in enumerate(counts)]
        if 0 in counts:
            warn(f"random_split(): the parts have {counts} samples")
    if sum(counts) != total or any(length > 1 and length % 1 for length in lengths):
        raise ValueError(
            f"random_split(): the lengths {list(lengths)} are neither counts that sum to {total}, "
            "nor shares that sum to 1"
        )
    return [
        Subset(dataset, part.tolist())
        for part in randperm(total, generator=generator, device="cpu").split(counts)
    ]
