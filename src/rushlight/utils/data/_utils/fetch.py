"""Reading one batch from a dataset, in the main process or in a worker."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch
from rushlight import Tensor

from ..dataset import Subset, TensorDataset, _samples_at
from .collate import collate_tensor_fn, default_collate, default_collate_fn_map

# As they were before anyone could patch them.
_TENSOR_ROWS = TensorDataset.__getitem__
_SUBSET_READERS = (Subset.__getitem__, Subset.__getitems__)


def _gather_rows(dataset: Any, indices: Sequence[Any]) -> list[Tensor] | None:
    """The default batch of a plain TensorDataset, in one look-up for each tensor, or else None."""
    while type(dataset) is Subset and (Subset.__getitem__, Subset.__getitems__) == _SUBSET_READERS:
        indices, dataset = [dataset.indices[index] for index in indices], dataset.dataset
    is_plain = (
        type(dataset) is TensorDataset
        and TensorDataset.__getitem__ is _TENSOR_ROWS
        and not hasattr(dataset, "__getitems__")
        and default_collate_fn_map.get(Tensor) is collate_tensor_fn
        and set(map(type, dataset.tensors)) == {Tensor}
        and set(map(type, indices)) == {int}
    )
    if not is_plain:
        return None
    rows = torch.tensor(list(indices), device="cpu")
    return [tensor[rows] for tensor in dataset.tensors]


class _BaseDatasetFetcher:
    def __init__(
        self, dataset: Any, auto_collation: bool, collate_fn: Callable[[Any], Any], drop_last: bool
    ) -> None:
        self.dataset = dataset
        self.auto_collation = auto_collation
        self.collate_fn = collate_fn
        self.drop_last = drop_last


class _MapDatasetFetcher(_BaseDatasetFetcher):
    def fetch(self, possibly_batched_index: Any) -> Any:
        """The batch at a list of indices, or without batching the sample at one."""
        if not self.auto_collation:
            return self.collate_fn(self.dataset[possibly_batched_index])
        if self.collate_fn is default_collate and (
            batch := _gather_rows(self.dataset, possibly_batched_index)
        ):
            return batch
        return self.collate_fn(_samples_at(self.dataset, possibly_batched_index))


class _IterableDatasetFetcher(_BaseDatasetFetcher):
    def __init__(
        self, dataset: Any, auto_collation: bool, collate_fn: Callable[[Any], Any], drop_last: bool
    ) -> None:
        super().__init__(dataset, auto_collation, collate_fn, drop_last)
        self.dataset_iter = iter(dataset)
        self.ended = False

    def fetch(self, possibly_batched_index: Any) -> Any:
        """The next batch, as long as the list that is given. Raises StopIteration at the end."""
        if self.ended:
            raise StopIteration
        if not self.auto_collation:
            return self.collate_fn(next(self.dataset_iter))
        wanted = len(possibly_batched_index)
        # Only `next` is asked of the stream, which need not be iterable itself.
        samples = list(map(next, itertools.repeat(self.dataset_iter, wanted)))
        self.ended = len(samples) < wanted
        if not samples or (self.ended and self.drop_last):
            raise StopIteration
        return self.collate_fn(samples)


class _DatasetKind:
    Map = 0
    Iterable = 1

    @staticmethod
    def create_fetcher(
        kind: int,
        dataset: Any,
        auto_collation: bool,
        collate_fn: Callable[[Any], Any],
        drop_last: bool,
    ) -> _MapDatasetFetcher | _IterableDatasetFetcher:
        """The reader for this kind of dataset."""
        fetcher = _MapDatasetFetcher if kind == _DatasetKind.Map else _IterableDatasetFetcher
        return fetcher(dataset, auto_collation, collate_fn, drop_last)
