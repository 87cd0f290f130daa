"""The writer of one folder's event file."""

from __future__ import annotations

import os
import time
from multiprocessing.util import Finalize
from typing import Any, SupportsInt

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter


class FileWriter:
    """Writes events in the background. Those that wait are written when it or the process ends."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        self._settings = str(log_dir), max_queue, flush_secs, filename_suffix
        self._open()

    def _open(self) -> None:
        self.event_writer = EventFileWriter(*self._settings)
        self._process = os.getpid()
        # Unlike atexit, this also runs as a worker process ends, and never in a forked copy.
        self._close = Finalize(self, self.event_writer.close, exitpriority=0)

    def _is_open(self) -> bool:
        # A forked child has no writing thread, and would wait for it for ever.
        return self._process == os.getpid() and self._close.still_active()

    def get_logdir(self) -> str:
        """The folder of the event file."""
        return self._settings[0]

    def add_event(
        self, event: Event, step: SupportsInt | None = None, walltime: float | None = None
    ) -> None:
        """Stamp an event and queue it. After `close` or a fork, it begins a new file."""
        event.wall_time = time.time() if walltime is None else walltime
        if step is not None:
            event.step = int(step)
        self.reopen()
        self.event_writer.add_event(event)

    def add_summary(
        self,
        summary: Summary,
        global_step: SupportsInt | None = None,
        walltime: float | None = None,
    ) -> None:
        """Queue what a function of the `summary` module made."""
        self.add_event(Event(summary=summary), global_step, walltime)

    def add_graph(self, graph_profile: tuple[Any, Any], walltime: float | None = None) -> None:
        """Queue a GraphDef and the RunMetadata of one step."""
        graph, profile = graph_profile
        self.add_onnx_graph(graph, walltime)
        tagged = {"tag": "step1", "run_metadata": profile.SerializeToString()}
        self.add_event(Event(tagged_run_metadata=tagged), None, walltime)

    def add_onnx_graph(self, graph: Any, walltime: float | None = None) -> None:
        """Queue a GraphDef alone."""
        self.add_event(Event(graph_def=graph.SerializeToString()), None, walltime)

    def flush(self) -> None:
        """Wait until the queued events are written."""
        if self._is_open():
            self.event_writer.flush()

    def close(self) -> None:
        """Flush, and end the file and its thread."""
        try:
            # Only this reports a write that failed in the background.
            self.flush()
        finally:
            self._close()

    def reopen(self) -> None:
        """Begin a new file in the same folder, unless one is open."""
        if not self._is_open():
            self._open()
