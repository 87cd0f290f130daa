"""What runs in a worker process."""

from __future__ import annotations

import contextlib
import pickle
import queue
import random
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection

import numpy as np

import rushlight as torch
from rushlight.multiprocessing._orphans import end_with_parent

from . import worker
from .fetch import _DatasetKind
from .replies import TRAY_RETURNED, Parcel, Sender
from .worker import Failure, WorkerInfo, _Outcome, _Recipe


class _Mailbox:
    """Keeps both directions of the connection moving, so that neither side waits on a full pipe."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._sender = connection, Sender(connection)
        self._closed = False
        self._tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._parcels: queue.SimpleQueue[Parcel] = queue.SimpleQueue()
        for job in (self._receive, self._send):
            threading.Thread(target=job, daemon=True).start()

    def next_task(self) -> bytes:
        """Empty once the loader has finished with this worker."""
        task = self._tasks.get()
        return b"" if self._closed else task

    def reply(self, number: int, outcome: _Outcome, payload: object = None) -> None:
        """Answer the task with this number. Raises if the payload cannot be pickled."""
        self._parcels.put(self._sender.pack(number, (outcome, payload)))

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while message := self._connection.recv_bytes():
                if message.startswith(TRAY_RETURNED):
                    self._sender.take_back(message)
                else:
                    self._tasks.put(message)
        self._closed = True
        self._tasks.put(b"")

    def _send(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._sender.send(self._parcels.get())


def _seed_everything(base_seed: int, worker_id: int) -> None:
    random.seed(base_seed + worker_id)
    torch.manual_seed(base_seed + worker_id)
    np.random.seed(worker._generate_state(base_seed, worker_id))


def serve(
    connection: Connection,
    recipe: _Recipe,
    worker_id: int,
    num_workers: int,
    base_seed: int,
    worker_init_fn: Callable[[int], None] | None,
) -> None:
    """Answer each task with one reply. A task is its epoch, its number and its indices."""
    # The parent decides what an interrupt means, and its own handler must not shield a worker.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent()
    mailbox = _Mailbox(connection)
    torch.set_num_threads(1)
    _seed_everything(base_seed, worker_id)
    worker._worker_info = WorkerInfo(worker_id, num_workers, base_seed + worker_id, recipe.dataset)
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
            mailbox.reply(number, _Outcome.FAILURE, failed_start)
            continue
        try:
            if epoch != current_epoch:
                fetcher, current_epoch = _DatasetKind.create_fetcher(*recipe), epoch
            mailbox.reply(number, _Outcome.BATCH, fetcher.fetch(indices))
        except Exception as error:
            if isinstance(error, StopIteration) and recipe.kind == _DatasetKind.Iterable:
                mailbox.reply(number, _Outcome.END_OF_STREAM)
            else:
                mailbox.reply(number, _Outcome.FAILURE, Failure(error, worker_id))
