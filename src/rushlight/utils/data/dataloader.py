"""Batches from a dataset."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic

from ..._base.checks import warn
from ..._base.generators import Generator
from ..._base.labels import TRACERS, record_function
from ._collate import default_collate, default_convert, pinned
from ._fetching import Fetcher, get_worker_info
from .dataset import IterableDataset, Sample
from .sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    batch_count,
    draw_seed,
    once_through,
)

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]
_FIXED = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers")
_STORED_CONTEXT = "_DataLoader__multiprocessing_context"


def _check_workers(
    count: int, timeout: float, prefetch_factor: int | None, are_persistent: bool, context: Any
) -> None:
    if count < 0 or timeout < 0:
        raise ValueError(f"DataLoader(): num_workers={count} or timeout={timeout} is negative")
    if prefetch_factor is not None and prefetch_factor < 1:
        raise ValueError(f"DataLoader(): prefetch_factor={prefetch_factor} is below 1")
    if count == 0 and (prefetch_factor or are_persistent or context):
        raise ValueError(
            "DataLoader(): prefetch_factor, persistent_workers and multiprocessing_context need "
            "num_workers above 0"
        )


def _check_sampling(
    is_stream: bool,
    batch_size: int | None,
    shuffle: bool | None,
    sampler: object,
    batch_sampler: object,
    drop_last: bool,
) -> None:
    has_sampler, has_batches = sampler is not None, batch_sampler is not None
    if is_stream and (shuffle or has_sampler or has_batches):
        fault = "an IterableDataset takes no shuffle, sampler or batch_sampler"
    elif has_sampler and shuffle:
        fault = "sampler and shuffle exclude each other"
    elif has_batches and (batch_size != 1 or shuffle or has_sampler or drop_last):
        fault = "batch_sampler excludes batch_size, shuffle, sampler and drop_last"
    elif batch_size is None and drop_last:
        fault = "drop_last needs a batch_size"
    else:
        return
    raise ValueError(f"DataLoader(): {fault}")


class _InfiniteConstantSampler:
    """A stream has no indices."""

    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


class DataLoader(Generic[Sample]):
    """Iterates over `dataset` in batches, made here or by `num_workers` other processes.

    `batch_size=None` turns batching off. Each worker keeps `prefetch_factor` batches in hand, and
    has its own seed for Python, NumPy and tensors. `timeout` limits the wait for a batch.
    """

    __initialized = False  # subclasses clear it by this name, to replace a sampler

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _check_workers(
            num_workers, timeout, prefetch_factor, persistent_workers, multiprocessing_context
        )
        is_stream = isinstance(dataset, IterableDataset)
        _check_sampling(is_stream, batch_size, shuffle, sampler, batch_sampler, drop_last)
        if pin_memory_device.partition(":")[0] not in ("", "cuda"):
            raise ValueError(f"DataLoader(): pin_memory_device={pin_memory_device!r} is not a GPU")
        if isinstance(multiprocessing_context, str):
            import multiprocessing

            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)
        if is_stream:
            sampler = _InfiniteConstantSampler()
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.generator = dataset, generator
        self.sampler, self.batch_sampler = sampler, batch_sampler
        self.batch_size, self.drop_last = batch_size, drop_last
        self.collate_fn = collate_fn or (
            default_convert if batch_sampler is None else default_collate
        )
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self.num_workers, self.worker_init_fn = num_workers, worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.timeout, self.persistent_workers, self.in_order = timeout, persistent_workers, in_order
        self._pool: Any = None
        self.__initialized = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self.__initialized and name in _FIXED:
            raise ValueError(f"{name!r} cannot be changed once the DataLoader is built")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """Without the workers, and with what PyTorch's class looks for."""
        return vars(self) | {
            "_pool": None,
            "_iterator": None,
            "_dataset_kind": int(isinstance(self.dataset, IterableDataset)),
            "_IterableDataset_len_called": None,
            _STORED_CONTEXT: self.multiprocessing_context,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"in_order": True, **state, "_pool": None})
        self.__initialized = True
        if _STORED_CONTEXT in state:
            self.multiprocessing_context = vars(self).pop(_STORED_CONTEXT)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            return batch_count(len(self.dataset), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]
        return len(self._index_sampler)

    def _batches(self) -> Iterator[Any]:
        tasks = once_through(self._index_sampler)
        fetcher = Fetcher(
            self.dataset,
            self.collate_fn,
            self.batch_sampler is not None,
            self.batch_size,
            self.drop_last,
        )
        # A seed is drawn even without workers, so that their number does not change the stream.
        if not self.num_workers:
            if self.timeout:
                raise AssertionError(
                    f"DataLoader: timeout={self.timeout} needs num_workers above 0"
                )
            draw_seed(self.generator)
            fetcher.start()
            return map(fetcher.fetch, tasks)
        from ._workers import Epoch, Pool

        pool = self._pool
        if pool is None or not pool.can_serve_again():
            pool = Pool(self, fetcher, draw_seed(self.generator))
        self._pool = pool if self.persistent_workers else None
        return Epoch(self, pool, tasks)

    def _get_iterator(self) -> _BaseDataLoaderIter:
        """Subclasses wrap what this returns."""
        kind = _MultiProcessingDataLoaderIter if self.num_workers else _SingleProcessDataLoaderIter
        return kind(self)

    def __iter__(self) -> _BaseDataLoaderIter:
        return self._get_iterator()


class _BaseDataLoaderIter:
    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader, self._batches = loader, loader._batches()
        if loader.pin_memory:
            from ...cuda import is_available

            if is_available():
                self._batches = map(pinned, self._batches)
            else:
                warn("pin_memory=True does nothing, because CUDA is not available")

    def __iter__(self) -> _BaseDataLoaderIter:
        return self

    def __next__(self) -> Any:
        if not TRACERS:
            return next(self._batches)
        with record_function(f"enumerate(DataLoader)#{type(self).__name__}.__next__"):
            return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    pass


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    def _shutdown_workers(self) -> None:
        """They end with the last reference to their epoch, unless they are persistent."""
        self._batches = iter(())

    __del__ = _shutdown_workers  # libraries call it by name
