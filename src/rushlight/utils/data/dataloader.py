"""The loader, and its iterators with and without worker processes."""

from __future__ import annotations

import collections
import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import rushlight as torch

from ._utils.collate import default_collate, default_convert
from ._utils.fetch import _DatasetKind
from ._utils.worker import _Outcome, _Recipe, get_worker_info
from .dataset import Dataset, IterableDataset
from .sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    _count_batches,
    _draw_seed,
)

if TYPE_CHECKING:
    from ._utils.replies import Reply

__all__ = [
    "BatchSampler", "DataLoader", "Dataset", "IterableDataset", "RandomSampler", "Sampler",
    "SequentialSampler", "_DatasetKind", "default_collate", "default_convert", "get_worker_info",
]  # fmt: skip

_T_co = TypeVar("_T_co", covariant=True)
_collate_fn_t = Callable[[list[_T_co]], Any]
_worker_init_fn_t = Callable[[int], None]

# The batch sampler is built from these, and would not follow a change.
_FIXED_ATTRIBUTES = frozenset(
    ["batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers"]
)


class _InfiniteConstantSampler(Sampler[None]):
    """Stands in for the sampler of a stream, which has no indices."""

    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


def _refuse(condition: object, message: str) -> None:
    if condition:
        raise ValueError(f"DataLoader: {message}")


class DataLoader(Generic[_T_co]):
    """An iterable over the batches of a dataset.

    The order comes from `shuffle`, a `sampler` of indices or a `batch_sampler` of lists of them.
    `collate_fn` makes a batch from a list of samples; with `batch_size=None` it gets each sample
    alone. `num_workers` processes each prepare up to `prefetch_factor` batches ahead. An exception
    in one is raised here, and so is its death or a wait longer than `timeout` seconds.
    """

    __initialized = False
    # The length that a stream gave when this loader was last asked for its own.
    _IterableDataset_len_called: int | None = None

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: _worker_init_fn_t | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        is_stream = isinstance(dataset, IterableDataset)
        is_ordered = shuffle or sampler is not None
        _refuse(num_workers < 0, f"num_workers cannot be negative, but is {num_workers}")
        _refuse(timeout < 0, f"timeout cannot be negative, but is {timeout}")
        _refuse(
            num_workers == 0 and (prefetch_factor is not None or persistent_workers),
            "prefetch_factor and persistent_workers need num_workers > 0",
        )
        _refuse(
            prefetch_factor is not None and prefetch_factor < 1,
            f"prefetch_factor must be positive, but is {prefetch_factor}",
        )
        _refuse(
            is_stream and (is_ordered or batch_sampler is not None),
            "an IterableDataset takes no shuffle, sampler or batch_sampler",
        )
        _refuse(shuffle and sampler is not None, "sampler is mutually exclusive with shuffle")
        _refuse(
            batch_sampler is not None and (batch_size != 1 or is_ordered or drop_last),
            "batch_sampler is mutually exclusive with batch_size, shuffle, sampler and drop_last",
        )
        _refuse(batch_size is None and drop_last, "drop_last needs a batch_size")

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
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate

        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.drop_last = drop_last
        self.collate_fn = collate_fn
        self.generator = generator
        self.num_workers = num_workers
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers = persistent_workers
        self.timeout = timeout
        self.in_order = in_order
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.pin_memory = pin_memory
        self.pin_memory_device = pin_memory_device
        self._dataset_kind = _DatasetKind.Iterable if is_stream else _DatasetKind.Map
        self._iterator: _BaseDataLoaderIter | None = None
        self.__initialized = True

    def __setattr__(self, name: str, value: object) -> None:
        if self.__initialized and name in _FIXED_ATTRIBUTES:
            raise ValueError(f"{name} should not be set after {type(self).__name__} is initialized")
        super().__setattr__(name, value)

    @property
    def multiprocessing_context(self) -> Any:
        """What starts the workers. It may be set to the name of a start method."""
        return self.__multiprocessing_context

    @multiprocessing_context.setter
    def multiprocessing_context(self, context: Any) -> None:
        if context is not None:
            import multiprocessing

            _refuse(self.num_workers == 0, "multiprocessing_context needs num_workers > 0")
            if isinstance(context, str):
                context = multiprocessing.get_context(context)
            if not isinstance(context, multiprocessing.context.BaseContext):
                raise TypeError(f"DataLoader: {context!r} is not a context or a start method")
        self.__multiprocessing_context = context

    @property
    def _auto_collation(self) -> bool:
        return self.batch_sampler is not None

    @property
    def _index_sampler(self) -> Any:
        return self.batch_sampler if self._auto_collation else self.sampler

    def _get_iterator(self) -> _BaseDataLoaderIter:
        if self.num_workers == 0:
            return _SingleProcessDataLoaderIter(self)
        return _MultiProcessingDataLoaderIter(self)

    def __iter__(self) -> _BaseDataLoaderIter:
        if not self.persistent_workers:
            return self._get_iterator()
        if self._iterator is None:
            self._iterator = self._get_iterator()
        else:
            self._iterator._reset(self)
        return self._iterator

    def __len__(self) -> int:
        if self._dataset_kind == _DatasetKind.Map:
            return len(self._index_sampler)
        length = self._IterableDataset_len_called = len(self.dataset)
        return _count_batches(length, self.batch_size or 1, self.drop_last)


def _promised_batches(loader: DataLoader[Any]) -> int | None:
    """The most batches that a stream of its reported length can give, if it has reported one."""
    length = loader._IterableDataset_len_called
    if length is None:
        return None
    # Each worker may end on a short batch of its own.
    workers = 1 if loader.drop_last else max(loader.num_workers, 1)
    batches = _count_batches(length, loader.batch_size or 1, loader.drop_last)
    return min(batches + workers - 1, length)


class _BaseDataLoaderIter:
    def __init__(self, loader: DataLoader[Any]) -> None:
        if loader.pin_memory:
            warnings.warn("pin_memory has no effect, as there is no accelerator", stacklevel=5)
        self._dataset = loader.dataset
        self._recipe = _Recipe(
            loader._dataset_kind,
            loader.dataset,
            loader._auto_collation,
            loader.collate_fn,
            loader.drop_last,
        )
        self._index_sampler = loader._index_sampler
        self._sampler_iter = iter(self._index_sampler)
        # Drawn with or without workers, so that their number does not change later draws.
        self._base_seed = _draw_seed(loader.generator)
        self._num_yielded = 0
        self._promised_batches = _promised_batches(loader)

    def _reset(self, loader: DataLoader[Any]) -> None:
        self._sampler_iter = iter(self._index_sampler)
        self._num_yielded = 0
        self._promised_batches = _promised_batches(loader)

    def _next_index(self) -> Any:
        return next(self._sampler_iter)

    def _next_data(self) -> Any:
        raise NotImplementedError

    def __iter__(self) -> _BaseDataLoaderIter:
        return self

    def __next__(self) -> Any:
        batch = self._next_data()
        self._num_yielded += 1
        if self._num_yielded - 1 == self._promised_batches:
            warnings.warn(
                f"Length of IterableDataset {type(self._dataset).__name__} was reported to be "
                f"enough for {self._promised_batches} batches, but more have been fetched. With "
                "workers, each iterates its own copy: use get_worker_info() to divide the stream",
                stacklevel=2,
            )
        return batch

    def __len__(self) -> int:
        return len(self._index_sampler)

    def __getstate__(self) -> object:
        raise NotImplementedError(f"{type(self).__name__} cannot be pickled")


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        if loader.timeout:
            raise AssertionError(f"DataLoader: timeout={loader.timeout} needs num_workers > 0")
        super().__init__(loader)
        self._dataset_fetcher = _DatasetKind.create_fetcher(*self._recipe)

    def _next_data(self) -> Any:
        return self._dataset_fetcher.fetch(self._next_index())


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    """Deals numbered tasks to the workers in turn, and puts their replies back in order."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        super().__init__(loader)
        self._timeout = loader.timeout or math.inf
        self._in_order = loader.in_order
        self._is_persistent = loader.persistent_workers
        self._task_numbers = itertools.count()
        self._epoch = 0
        self._start_workers(loader)
        self._start_epoch(loader)

    def _start_workers(self, loader: DataLoader[Any]) -> None:
        from rushlight import multiprocessing

        from ._utils.pool import WorkerPool

        context = loader.multiprocessing_context or multiprocessing
        self._pool = WorkerPool(
            context, self._recipe, loader.num_workers, self._base_seed, loader.worker_init_fn
        )
        self._workers = self._pool.processes

    def _start_epoch(self, loader: DataLoader[Any]) -> None:
        self._epoch += 1
        # The workers with more to give, the next in turn first.
        self._rota = collections.deque(range(len(self._workers)))
        # By task number: the worker of each task that is not yet yielded, oldest first.
        self._pending: dict[int, int] = {}
        self._replies: dict[int, Reply] = {}
        for _ in range((loader.prefetch_factor or 2) * len(self._workers)):
            self._send_task()

    def _reset(self, loader: DataLoader[Any]) -> None:
        super()._reset(loader)
        if not self._pool.is_open:
            self._start_workers(loader)
        self._start_epoch(loader)

    def _send_task(self) -> None:
        if not self._rota:
            return
        try:
            indices = self._next_index()
        except StopIteration:
            return
        if self._in_order:
            worker = self._rota[0]
            self._rota.rotate(-1)
        else:
            worker = min(self._rota, key=list(self._pending.values()).count)
        number = next(self._task_numbers)
        self._pool.send(worker, (self._epoch, number, indices))
        self._pending[number] = worker

    def _wait_for_reply(self) -> int:
        """The number of the task to yield next, once its reply is in."""
        deadline = time.monotonic() + self._timeout
        candidates = [next(iter(self._pending))] if self._in_order else self._pending
        while (number := next(filter(self._replies.__contains__, candidates), None)) is None:
            if (seconds := deadline - time.monotonic()) <= 0:
                self._pool.abort()
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
            for reply in self._pool.receive(seconds):
                # Any other is left over from an epoch that was abandoned.
                if reply.number in self._pending:
                    self._replies[reply.number] = reply
        return number

    def _next_data(self) -> Any:
        while self._pending:
            if not self._pool.is_open:
                raise RuntimeError("DataLoader: the workers of this iterator have been stopped")
            number = self._wait_for_reply()
            worker = self._pending.pop(number)
            self._send_task()
            outcome, payload = self._replies.pop(number).contents()
            if outcome is _Outcome.BATCH:
                return payload
            if outcome is _Outcome.FAILURE:
                raise payload.as_exception()
            if worker in self._rota:
                self._rota.remove(worker)
        if not self._is_persistent:
            self._shutdown_workers()
        raise StopIteration

    def _shutdown_workers(self) -> None:
        self._pool.close()
