"""Dividing a dataset between processes that each run their own loader."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence, Sized
from typing import Any, TypeVar

import rushlight as torch

from .sampler import Sampler, _count_batches, _shuffled_range

__all__ = ["DistributedSampler"]

_T_co = TypeVar("_T_co", covariant=True)


class DistributedSampler(Sampler[_T_co]):
    """Share `rank` of `num_replicas` equal ones. Indices repeat, or are dropped, to even them."""

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            raise RuntimeError(
                "DistributedSampler needs num_replicas and rank: there is no process group"
            )
        if not 0 <= rank < num_replicas:
            raise ValueError(f"Invalid rank {rank}: it should be in [0, {num_replicas - 1}]")
        self.dataset = dataset
        self.num_replicas = num_replicas
        self.rank = rank
        self.shuffle = shuffle
        self.seed = seed
        self.drop_last = drop_last
        self.epoch = 0
        self.num_samples = _count_batches(len(dataset), num_replicas, drop_last)
        self.total_size = self.num_samples * num_replicas

    def __iter__(self) -> Iterator[Any]:
        order: Sequence[int] = range(len(self.dataset))
        if self.shuffle:
            order = _shuffled_range(
                len(order), torch.Generator().manual_seed(self.seed + self.epoch)
            )
        return itertools.islice(
            itertools.cycle(order), self.rank, self.total_size, self.num_replicas
        )

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle, which is the same in every process that gives the same epoch."""
        self.epoch = epoch
