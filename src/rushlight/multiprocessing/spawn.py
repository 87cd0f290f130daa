"""Runs a function in several processes, and stops them all if one fails."""

from __future__ import annotations

import multiprocessing
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from ._orphans import end_with_parent as _end_with_parent

# How long a process has to obey SIGTERM before it is killed.
_SECONDS_TO_TERMINATE = 30
# How long it has to obey SIGINT once its parent has ended.
_SECONDS_AFTER_PARENT = 2


class ProcessException(Exception):
    """The failure of the process with this index and pid."""

    def __init__(self, msg: str, error_index: int, error_pid: int, *details: Any) -> None:
        super().__init__(msg, error_index, error_pid, *details)
        self.msg, self.error_index, self.error_pid = msg, error_index, error_pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """A process raised an exception. The message holds its traceback."""


class ProcessExitedException(ProcessException):
    """A process exited with a status other than zero, or by a signal."""

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid, exit_code, signal_name)
        self.exit_code, self.signal_name = exit_code, signal_name


def _interrupt(reports: Path) -> None:
    """The parent has gone: let `finally` blocks run, as after Ctrl-C."""
    shutil.rmtree(reports, ignore_errors=True)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    time.sleep(_SECONDS_AFTER_PARENT)


def _run(fn: Callable[..., object], index: int, args: tuple[Any, ...], report: Path) -> None:
    try:
        _end_with_parent(lambda: _interrupt(report.parent))
        fn(index, *args)
    except KeyboardInterrupt:
        # The parent got the interrupt too, and is the one to report it.
        return
    except Exception:
        report.write_text(traceback.format_exc(), "utf-8", "backslashreplace")
        sys.exit(1)


class ProcessContext:
    """The processes that `start_processes` has started."""

    def __init__(self, processes: list[Any], reports: tempfile.TemporaryDirectory[str]) -> None:
        self.processes, self._reports = processes, reports
        self._running = {process.sentinel: index for index, process in enumerate(processes)}

    def pids(self) -> list[int]:
        """The id of each process."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for a process to end, and say whether all have.

        If one failed, give the others `grace_period` seconds, stop them, and raise.
        """
        for sentinel in wait(list(self._running), timeout) if self._running else []:
            index = self._running.pop(sentinel)
            self.processes[index].join()
            if self.processes[index].exitcode != 0:
                self._stop_all(grace_period or 0)
                failure = self._failure(index)
                self._reports.cleanup()
                raise failure
        if not self._running:
            self._reports.cleanup()
        return not self._running

    def _stop_all(self, grace_period: float) -> None:
        self._running.clear()
        for seconds, stop in [(grace_period, "terminate"), (_SECONDS_TO_TERMINATE, "kill")]:
            deadline = time.monotonic() + seconds
            for process in self.processes:
                process.join(max(0, deadline - time.monotonic()))
                getattr(process, stop)()
        for process in self.processes:
            process.join()

    def _failure(self, index: int) -> ProcessException:
        process, report = self.processes[index], Path(self._reports.name, str(index))
        if report.exists():
            text = f"Process {index} terminated with the following error:\n"
            return ProcessRaisedException(text + report.read_text("utf-8"), index, process.pid)
        code = process.exitcode
        name = {-each.value: each.name for each in signal.Signals}.get(code)
        cause = f"signal {name}" if name else f"exit code {code}"
        text = f"process {index} terminated with {cause}"
        return ProcessExitedException(text, index, process.pid, code, name)


SpawnContext = ProcessContext


def start_processes(
    fn: Callable[..., object],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(index, *args)` in `nprocs` processes. Without `join`, return at once.

    If this process ends first, they are interrupted and then ended.
    """
    context: Any = multiprocessing.get_context(start_method)
    reports = tempfile.TemporaryDirectory()
    processes = [
        context.Process(
            target=_run, args=(fn, index, args, Path(reports.name, str(index))), daemon=daemon
        )
        for index in range(nprocs)
    ]
    for process in processes:
        process.start()
    started = ProcessContext(processes, reports)
    while join and not started.join():
        pass
    return None if join else started


spawn = start_processes
