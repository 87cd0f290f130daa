"""A loader's worker processes, as its own process sees them."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import time
import weakref
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any, NoReturn

from .replies import Receiver, Reply
from .serving import serve
from .worker import _Recipe

# How long workers have to finish the batch that they are on, before they are killed.
_SECONDS_TO_STOP = 2.0
# A dead worker shows at once, unless a child of its own still holds its end of the pipes.
_SECONDS_BETWEEN_CHECKS = 1.0


def _stop(owner: int, processes: list[Any], receivers: list[Receiver], grace: float) -> None:
    # A forked process has a copy of the pool, and the workers are not its own.
    if os.getpid() != owner:
        return
    for receiver in receivers:
        with contextlib.suppress(OSError):
            os.set_blocking(receiver.connection.fileno(), False)
            receiver.connection.send_bytes(b"")
        receiver.close()
    deadline = time.monotonic() + grace
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        if process.is_alive():
            process.kill()
            process.join()


class WorkerPool:
    """Processes with a connection each, which stop when the pool is closed or collected."""

    def __init__(
        self,
        context: Any,
        recipe: _Recipe,
        count: int,
        base_seed: int,
        worker_init_fn: Callable[[int], None] | None,
    ) -> None:
        self.processes: list[Any] = []
        self._receivers: list[Receiver] = []
        self._owner = os.getpid()
        self.close = weakref.finalize(
            self, _stop, self._owner, self.processes, self._receivers, _SECONDS_TO_STOP
        )
        for worker_id in range(count):
            ours, theirs = context.Pipe()
            self._receivers.append(Receiver(ours))
            # Once only the worker has its end, its death is the end of the file.
            with theirs:
                arguments = (theirs, recipe, worker_id, count, base_seed, worker_init_fn)
                process = context.Process(target=serve, args=arguments, daemon=True)
                process.start()
            self.processes.append(process)

    @property
    def is_open(self) -> bool:
        """Whether the workers can still be given tasks."""
        return self.close.alive

    def send(self, worker_id: int, task: object) -> None:
        """Queue a task. If the worker has died, `receive` says so."""
        message = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
        with contextlib.suppress(ConnectionError):
            self._receivers[worker_id].connection.send_bytes(message)

    def receive(self, seconds: float) -> list[Reply]:
        """The replies that have arrived, after waiting at most this long for the first."""
        connections = [receiver.connection for receiver in self._receivers]
        ready = wait(connections, min(seconds, _SECONDS_BETWEEN_CHECKS))
        replies = []
        for process, receiver in zip(self.processes, self._receivers, strict=True):
            if receiver.connection in ready:
                try:
                    replies.append(receiver.receive())
                except (EOFError, OSError):
                    self._report_death(process)
                except BaseException:
                    # An interrupt leaves half a message behind.
                    self.abort()
                    raise
            elif not process.is_alive():
                self._report_death(process)
        return replies

    def abort(self) -> None:
        """Close without waiting for the workers to finish anything."""
        if self.close.detach():
            _stop(self._owner, self.processes, self._receivers, 0)

    def _report_death(self, process: Any) -> NoReturn:
        process.join(_SECONDS_TO_STOP)
        code = process.exitcode
        self.abort()
        cause = (
            f"killed by signal: {signal.strsignal(-code)}"
            if code and code < 0
            else f"exit code {code}"
        )
        raise RuntimeError(f"DataLoader worker (pid {process.pid}) exited unexpectedly ({cause})")
