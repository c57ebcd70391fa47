"""Batches from a dataset."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic

from ..._checks import warn
from ..._generator import Generator
from ._collate import default_collate, default_convert, pinned
from ._fetching import Fetcher, get_worker_info
from .dataset import IterableDataset, Sample
from .sampler import BatchSampler, RandomSampler, SequentialSampler, batch_count, draw_seed

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]
_FIXED = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers")


class DataLoader(Generic[Sample]):
    """Iterates over `dataset` in batches, made here or by `num_workers` other processes.

    `batch_size=None` turns batching off. Each worker keeps `prefetch_factor` batches in hand, and
    has its own seed for Python, NumPy and tensors. `timeout` limits the wait for a batch.
    """

    _is_built = False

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
        is_stream, has_sampler, has_batches = (
            isinstance(dataset, IterableDataset),
            sampler is not None,
            batch_sampler is not None,
        )
        faults = {
            f"num_workers={num_workers} or timeout={timeout} is negative": min(num_workers, timeout)
            < 0,
            f"prefetch_factor={prefetch_factor} is below 1": prefetch_factor is not None
            and prefetch_factor < 1,
            "the options for workers need num_workers above 0": not num_workers
            and (prefetch_factor or persistent_workers or multiprocessing_context),
            "an IterableDataset takes no shuffle, sampler or batch_sampler": is_stream
            and (shuffle or has_sampler or has_batches),
            "sampler and shuffle exclude each other": has_sampler and shuffle,
            "batch_sampler excludes batch_size, shuffle, sampler and drop_last": has_batches
            and (batch_size != 1 or shuffle or has_sampler or drop_last),
            "drop_last needs a batch_size": batch_size is None and drop_last,
            f"pin_memory_device={pin_memory_device!r} is not a GPU": pin_memory_device.partition(
                ":"
            )[0]
            not in ("", "cuda"),
        }
        for fault in filter(faults.get, faults):
            raise ValueError(f"DataLoader(): {fault}")
        if isinstance(multiprocessing_context, str):
            import multiprocessing

            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)
        if sampler is None:
            sampler = (
                itertools.repeat(None)
                if is_stream
                else RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        if has_batches:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.generator, self.sampler, self.batch_sampler = (
            dataset,
            generator,
            sampler,
            batch_sampler,
        )
        self.batch_size, self.drop_last = batch_size, drop_last
        self.collate_fn = collate_fn or (
            default_convert if batch_sampler is None else default_collate
        )
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self.num_workers, self.worker_init_fn, self.multiprocessing_context = (
            num_workers,
            worker_init_fn,
            multiprocessing_context,
        )
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.timeout, self.persistent_workers, self.in_order = timeout, persistent_workers, in_order
        self._pool: Any = None
        self._is_built = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_built and name in _FIXED:
            raise ValueError(f"{name!r} cannot be changed once the DataLoader is built")
        super().__setattr__(name, value)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            return batch_count(len(self.dataset), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]
        return len(self._index_sampler)

    def _batches(self) -> Iterator[Any]:
        tasks = iter(self._index_sampler)
        fetcher = Fetcher(
            self.dataset,
            self.collate_fn,
            self.batch_sampler is not None,
            self.batch_size,
            self.drop_last,
        )
        # A seed is drawn even without workers, so that their number does not change the stream.
        if not self.num_workers:
            draw_seed(self.generator)
            fetcher.start()
            return map(fetcher.fetch, tasks)
        from ._workers import Epoch, Pool

        pool = (
            self._pool
            if self._pool and self._pool.close.alive
            else Pool(self, fetcher, draw_seed(self.generator))
        )
        self._pool = pool if self.persistent_workers else None
        return Epoch(self, pool, tasks)

    def __iter__(self) -> _BaseDataLoaderIter:
        return _BaseDataLoaderIter(self)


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
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)
