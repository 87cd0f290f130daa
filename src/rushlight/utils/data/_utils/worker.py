"""What runs in a worker process, and the messages that it exchanges with its loader."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import io
import os
import pickle
import queue
import random
import signal
import threading
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import rushlight as torch
from rushlight import Tensor

from .fetch import _DatasetKind

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_SECONDS_BETWEEN_PARENT_CHECKS = 0.5


@dataclasses.dataclass(frozen=True)
class WorkerInfo:
    """Which worker this is, with its seed and its own copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_worker_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """A description of the DataLoader worker that calls this, or None in any other process."""
    return _worker_info


class Recipe(NamedTuple):
    """The arguments of `_DatasetKind.create_fetcher`."""

    kind: int
    dataset: Any
    auto_collation: bool
    collate_fn: Callable[[Any], Any]
    drop_last: bool


class Outcome(enum.Enum):
    """What a reply carries."""

    BATCH = enum.auto()
    END_OF_STREAM = enum.auto()
    FAILURE = enum.auto()


class Failure:
    """An exception in a worker, in a form that can always be pickled."""

    def __init__(self, error: BaseException, worker_id: int) -> None:
        self.message = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker_id}.\n"
            f"Original {''.join(traceback.format_exception(error))}"
        )
        self.pickled_type = b""
        with contextlib.suppress(pickle.PicklingError, AttributeError):
            self.pickled_type = pickle.dumps(type(error))

    def as_exception(self) -> BaseException:
        """An exception of the same type if that takes a message, and else a RuntimeError."""
        try:
            error: BaseException = pickle.loads(self.pickled_type)(_Verbatim(self.message))
        except Exception:
            return RuntimeError(self.message)
        return error


class _Verbatim(str):
    """Keeps a traceback readable in KeyError, which shows the repr of its argument."""

    def __repr__(self) -> str:
        return str.__str__(self)


class _BatchPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A view is pickled with all of its storage, which may be the whole dataset.
        is_plain = type(value) is Tensor and not value.requires_grad and not value.__dict__
        if is_plain and value.untyped_storage().nbytes() > value.nbytes:
            return value.clone().__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return NotImplemented


def _encode(number: int, outcome: Outcome, payload: Any = None) -> bytes:
    """The task's number comes first and alone, so that it survives a batch that cannot be read."""
    buffer = io.BytesIO()
    buffer.write(number.to_bytes(8, "little"))
    _BatchPickler(buffer, pickle.HIGHEST_PROTOCOL).dump((outcome, payload))
    return buffer.getvalue()


def number_of(reply: bytes) -> int:
    """The task that a reply answers."""
    return int.from_bytes(reply[:8], "little")


def decode(reply: bytes) -> Any:
    """A reply's outcome and payload."""
    return pickle.loads(memoryview(reply)[8:])


class _Mailbox:
    """Keeps both directions of the connection moving, so that neither side waits on a full pipe."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._parent = os.getppid()
        self._closed = False
        self._tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        for job in (self._receive, self._send):
            threading.Thread(target=job, daemon=True).start()

    def next_task(self) -> bytes:
        """Empty once the loader has finished with this worker."""
        task = self._tasks.get()
        return b"" if self._closed else task

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while not self._is_orphan():
                if not self._connection.poll(_SECONDS_BETWEEN_PARENT_CHECKS):
                    continue
                if not (task := self._connection.recv_bytes()):
                    break
                self._tasks.put(task)
        self._closed = True
        self._tasks.put(b"")
        # If the dataset is stuck and the parent has gone, nobody else will end this process.
        while not self._is_orphan():
            threading.Event().wait(_SECONDS_BETWEEN_PARENT_CHECKS)
        os._exit(1)

    def _is_orphan(self) -> bool:
        return os.getppid() != self._parent

    def _send(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._connection.send_bytes(self.replies.get())


def _seed_everything(base_seed: int, worker_id: int) -> None:
    random.seed(base_seed + worker_id)
    torch.manual_seed(base_seed + worker_id)
    entropy = [worker_id, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
    np.random.seed(np.random.SeedSequence(entropy).generate_state(4))


def serve(
    connection: Connection,
    recipe: Recipe,
    worker_id: int,
    num_workers: int,
    base_seed: int,
    worker_init_fn: Callable[[int], None] | None,
) -> None:
    """Answer each task with one reply. A task is its epoch, its number and its indices."""
    global _worker_info
    # The parent decides what an interrupt means, and its own handler must not shield a worker.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    mailbox = _Mailbox(connection)
    torch.set_num_threads(1)
    _seed_everything(base_seed, worker_id)
    _worker_info = WorkerInfo(worker_id, num_workers, base_seed + worker_id, recipe.dataset)
    failed_start = None
    try:
        if worker_init_fn is not None:
            worker_init_fn(worker_id)
    except Exception as error:
        failed_start = Failure(error, worker_id)
    current_epoch = None
    while task := mailbox.next_task():
        epoch, number, indices = pickle.loads(task)
        if failed_start:
            mailbox.replies.put(_encode(number, Outcome.FAILURE, failed_start))
            continue
        try:
            if epoch != current_epoch:
                fetcher, current_epoch = _DatasetKind.create_fetcher(*recipe), epoch
            reply = _encode(number, Outcome.BATCH, fetcher.fetch(indices))
        except Exception as error:
            if isinstance(error, StopIteration) and recipe.kind == _DatasetKind.Iterable:
                reply = _encode(number, Outcome.END_OF_STREAM)
            else:
                reply = _encode(number, Outcome.FAILURE, Failure(error, worker_id))
        mailbox.replies.put(reply)
