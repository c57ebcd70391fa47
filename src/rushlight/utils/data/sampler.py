"""The order in which samples are taken."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from ..._base.dtypes import float64, int64
from ..._base.generators import Generator
from ..._tensor import functions as ops

Index = TypeVar("Index", covariant=True)


def draw_seed(generator: Generator | None = None) -> int:
    return ops.empty((), dtype=int64, device="cpu").random_(generator=generator).item()


def once_through(items: Iterable[Any]) -> Iterator[Any]:
    """Never asks for __iter__() again, or for an item after the end: either may rewind `items`."""
    return itertools.chain(map(next, itertools.repeat(iter(items))))


def _check_count(name: str, count: object) -> None:
    if type(count) is not int or count < 1:
        raise ValueError(f"{name} should be a positive integer value, but got {name}={count!r}")


class Sampler(Generic[Index]):
    """Indices, or lists of them. A subclass defines __iter__(), and usually __len__()."""

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__()")


class SequentialSampler(Sampler[int]):
    """Every index in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices, by default as many as there are: shuffled, or drawn independently."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        if not isinstance(replacement, bool):  # such as a count, given in its place
            raise TypeError(f"RandomSampler(): 'replacement' must be a bool, not {replacement!r}")
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        _check_count("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size = len(self.data_source)
        generator = self.generator or Generator().manual_seed(draw_seed())
        # The rounds are PyTorch's, an empty last one too, so that a shared generator stays in step.
        length = 32 if self.replacement else size
        rounds, rest = divmod(self.num_samples, length)
        for count in itertools.chain(itertools.repeat(length, rounds), [rest]):
            if self.replacement:
                yield from ops.randint(size, (count,), generator=generator, device="cpu").tolist()
            else:
                yield from ops.randperm(size, generator=generator, device="cpu")[:count].tolist()

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, shuffled."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        order = ops.randperm(len(self), generator=self.generator, device="cpu")
        yield from map(self.indices.__getitem__, order.tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Indices drawn in proportion to `weights`."""

    def __init__(
        self,
        weights: Any,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _check_count("num_samples", num_samples)
        self.weights = ops.as_tensor(weights, dtype=float64)
        if self.weights.ndim != 1:
            raise ValueError(f"'weights' must be a vector, not of shape {list(self.weights.shape)}")
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        drawn = self.weights.multinomial(len(self), self.replacement, generator=self.generator)
        yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices in lists of `batch_size`. The last may be short, or dropped."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        _check_count("batch_size", batch_size)
        self.sampler: Any = sampler
        self.batch_size, self.drop_last = batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        items, fewest = once_through(self.sampler), self.batch_size if self.drop_last else 1
        while len(batch := list(itertools.islice(items, self.batch_size))) >= fewest:
            yield batch

    def __len__(self) -> int:
        return batch_count(len(self.sampler), self.batch_size, self.drop_last)


def batch_count(samples: int, batch_size: int, drop_last: bool) -> int:
    return samples // batch_size if drop_last else -(-samples // batch_size)
