"""Sharing a dataset out among ranks."""

from __future__ import annotations

from collections.abc import Iterator, Sized

from ..._base.generators import Generator
from ..._tensor.functions import arange, randperm
from .sampler import Sampler, batch_count


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index, from `rank` on, of an order that all ranks agree on.

    The order wraps around, or with `drop_last` is cut, so that all ranks get as many.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        from ... import distributed

        self.num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
        self.rank = distributed.get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(
                f"DistributedSampler(): rank={rank} is not among {self.num_replicas} replicas"
            )
        self.dataset, self.shuffle, self.drop_last = dataset, shuffle, drop_last
        self.seed, self.epoch = seed, 0
        self.num_samples = batch_count(len(dataset), self.num_replicas, drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle. Without this call, every epoch has the same one."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        size = len(self.dataset)
        places = arange(self.num_samples, device="cpu") * self.num_replicas + self.rank
        places %= max(size, 1)
        if self.shuffle:
            generator = Generator().manual_seed(self.seed + self.epoch)
            places = randperm(size, generator=generator, device="cpu")[places]
        return iter(places.tolist())

    def __len__(self) -> int:
        return self.num_samples
