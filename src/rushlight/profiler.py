"""Records this thread's operations and backward nodes, with their times.

It costs nothing while it is off. An operation's time includes the slow path that the profiler
sends it through, about a microsecond; `utils.benchmark` measures small calls exactly.
"""

from __future__ import annotations

import contextlib
import enum
import gzip
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from . import _C
from ._dispatch.handlers import Handler as _Handler
from ._operators.matching import aten_name as _aten_name

__all__ = [
    "ProfilerAction",
    "ProfilerActivity",
    "kineto_available",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]


class ProfilerActivity(enum.Enum):
    """Where work is done. Only the CPU can be profiled."""

    CPU = 0
    CUDA = 2


class ProfilerAction(enum.Enum):
    """What a schedule asks for at one step."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def supported_activities() -> set[ProfilerActivity]:
    """What can be profiled."""
    return {ProfilerActivity.CPU}


def kineto_available() -> bool:
    """True: `profile` takes schedules and writes traces, as PyTorch's does with Kineto."""
    return True


def tensorboard_trace_handler(
    dir_name: str, worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each trace into `dir_name`, named as TensorBoard expects."""

    def write(profiler: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' * use_gzip}"
        profiler.export_chrome_trace(os.path.join(dir_name, name))

    return write


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, `repeat` cycles (or no end, for 0) that record `active` steps."""
    if min(wait, warmup, repeat, skip_first) < 0 or active < 1:
        raise ValueError("a schedule needs active >= 1 and no negative count")

    def action(step: int) -> ProfilerAction:
        cycle, position = divmod(step - skip_first, wait + warmup + active)
        if cycle < 0 or 0 < repeat <= cycle or position < wait:
            return ProfilerAction.NONE
        if position < wait + warmup:
            return ProfilerAction.WARMUP
        return (
            ProfilerAction.RECORD
            if position < wait + warmup + active - 1
            else ProfilerAction.RECORD_AND_SAVE
        )

    return action


@dataclass
class FunctionEvent:
    """One call, or the sum of `count` calls. Times are in microseconds."""

    name: str
    input_shapes: list[list[int]] = field(default_factory=list)
    count: int = 1
    cpu_time_total: float = 0.0
    self_cpu_time_total: float = 0.0
    start: float = 0.0
    thread: int = 0

    @property
    def key(self) -> str:
        """The name."""
        return self.name

    @property
    def cpu_time(self) -> float:
        """The mean time of one call."""
        return self.cpu_time_total / self.count


def _format_time(microseconds: float) -> str:
    scale, unit = (
        (1e6, "s") if microseconds >= 1e6 else (1e3, "ms") if microseconds >= 1e3 else (1, "us")
    )
    return f"{microseconds / scale:.3f}{unit}"


class EventList(list[FunctionEvent]):
    """Events, with ways to sum and show them."""

    @property
    def self_cpu_time_total(self) -> float:
        """The time in all the events, with nested ones counted once."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(self, group_by_input_shape: bool = False) -> EventList:
        """One event for each name, or for each name and input shapes."""
        totals: dict[str, FunctionEvent] = {}
        for event in self:
            shapes = event.input_shapes if group_by_input_shape else []
            total = totals.setdefault(f"{event.name}{shapes}", FunctionEvent(event.name, shapes, 0))
            total.count += event.count
            total.cpu_time_total += event.cpu_time_total
            total.self_cpu_time_total += event.self_cpu_time_total
        return EventList(totals.values())

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_name_column_width: int = 55,
        header: str | None = None,
    ) -> str:
        """The first `row_limit` events (all for -1), largest `sort_by` first."""
        events = (
            sorted(self, key=lambda event: getattr(event, sort_by), reverse=True)
            if sort_by
            else self
        )
        total, has_shapes = (
            self.self_cpu_time_total or 1.0,
            any(event.input_shapes for event in self),
        )
        titles = [
            "Name",
            "Self CPU %",
            "Self CPU",
            "CPU total %",
            "CPU total",
            "CPU time avg",
            "# of Calls",
        ]
        rows = [titles + ["Input Shapes"] * has_shapes]
        for event in events[: None if row_limit < 0 else row_limit]:
            row = [event.name[:max_name_column_width]]
            for spent in (event.self_cpu_time_total, event.cpu_time_total):
                row += [f"{spent / total:.2%}", _format_time(spent)]
            rows.append(
                [
                    *row,
                    _format_time(event.cpu_time),
                    str(event.count),
                    *[str(event.input_shapes)] * has_shapes,
                ]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rule = "  ".join("-" * width for width in widths)
        title, *body = ("  ".join(map(str.rjust, row, widths)) for row in rows)
        footer = f"Self CPU time total: {_format_time(self.self_cpu_time_total)}\n"
        return "\n".join([*filter(None, [header]), rule, title, rule, *body, rule, footer])


class _OpenEvents(threading.local):
    def __init__(self) -> None:
        self.stack: list[FunctionEvent] = []


_recording: list[profile] = []


class _Watcher(_Handler):
    def __init__(self, owner: profile) -> None:
        super().__init__()
        self.owner = owner
        # By the number of a backward pass: its event, which lasts until its latest node has ended.
        self.passes: dict[int, FunctionEvent] = {}

    @staticmethod
    def rule_for(op: Any) -> Callable[..., Any] | None:
        if op.kind == "Graph":
            return None
        name = op.name if "::" in op.name else f"aten::{_aten_name(op)}"
        return lambda self, op, *args: self.owner._observe(name, args, op, args)

    def handle_composite(self, composite: Any, run: Any, args: Any, kwargs: Any) -> Any:
        return self.owner._observe(f"aten::{composite.__name__}", args, run, (args, kwargs))

    def begin_node(self, node: Any, grads: Any, needs: Any) -> None:
        number = _C._current_graph_task_id()
        if number in self.passes:
            self.owner._open.stack.append(self.passes[number])
        else:
            self.passes[number] = self.owner._begin("autograd::backward", ())
        self.owner._begin(f"autograd::engine::evaluate_function: {node.name()}", ())
        self.owner._begin(node.name(), grads)

    def end_node(self, node: Any, results: Any) -> None:
        for _ in range(3):
            self.owner._end()


class profile:
    """Records inside a `with` block, or between `start` and `stop`."""

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
    ) -> None:
        if profile_memory or with_stack or with_flops:
            raise NotImplementedError(
                "the profiler records times and shapes, not memory, stacks or flops"
            )
        if activities is not None and ProfilerActivity.CPU not in activities:
            raise ValueError("only ProfilerActivity.CPU can be profiled")
        self.schedule = schedule or (lambda _: ProfilerAction.RECORD)
        self.on_trace_ready, self.record_shapes, self.step_num = on_trace_ready, record_shapes, 0
        self._events, self._open = EventList(), _OpenEvents()
        self._is_started = False

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin recording, if the schedule says so."""
        self._record_if_due()
        self._is_started = True

    def _is_due(self) -> bool:
        return self.schedule(self.step_num).value >= ProfilerAction.RECORD.value

    def _record_if_due(self) -> None:
        if self not in _recording and self._is_due():
            if _recording:
                raise RuntimeError("another profiler is already recording")
            self._events = EventList()
            _recording.append(self)
            self._watcher = _Watcher(self).__enter__()

    def stop(self) -> None:
        """End recording, and hand the trace to `on_trace_ready`."""
        self._is_started = False
        self._end_trace()

    def _end_trace(self) -> None:
        if self in _recording:
            _recording.remove(self)
            self._watcher.__exit__()
            if self.on_trace_ready is not None:
                self.on_trace_ready(self)

    def step(self) -> None:
        """Move to the schedule's next step."""
        ends_cycle = self.schedule(self.step_num) is ProfilerAction.RECORD_AND_SAVE
        self.step_num += 1
        if ends_cycle or not self._is_due():
            self._end_trace()
        if self._is_started:
            self._record_if_due()

    def _begin(self, name: str, args: tuple[Any, ...]) -> FunctionEvent:
        shapes = [
            list(arg.shape) if isinstance(arg, _C.Tensor) else []
            for arg in args * self.record_shapes
        ]
        event = FunctionEvent(name, shapes, thread=threading.get_native_id())
        self._events.append(event)
        self._open.stack.append(event)
        event.start = time.perf_counter_ns() / 1e3
        return event

    def _end(self) -> None:
        now, event = time.perf_counter_ns() / 1e3, self._open.stack.pop()
        added = now - event.start - event.cpu_time_total
        event.cpu_time_total += added
        event.self_cpu_time_total += added
        if self._open.stack:
            self._open.stack[-1].self_cpu_time_total -= added

    def _observe(self, name: str, args: tuple[Any, ...], run: Any, values: Any) -> Any:
        if self.record_shapes and values is args:
            while args and args[-1] is None:
                args = args[:-1]
        self._begin(name, args)
        try:
            return run(*values)
        finally:
            self._end()

    def events(self) -> EventList:
        """Every recorded call, in the order in which they began."""
        return self._events

    def key_averages(self, group_by_input_shape: bool = False) -> EventList:
        """The events summed by name, or by name and input shapes."""
        return self._events.key_averages(group_by_input_shape)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the events in the Trace Event format, which Perfetto and Chrome open.

        A path that ends in `.gz` is compressed.
        """
        events = [
            {
                "ph": "X",
                "cat": "cpu_op",
                "name": event.name,
                "pid": os.getpid(),
                "tid": event.thread,
                "ts": event.start,
                "dur": event.cpu_time_total,
                "args": {"Input Dims": event.input_shapes},
            }
            for event in self._events
        ]
        opener = gzip.open if os.fspath(path).endswith(".gz") else open
        with opener(path, "wt", encoding="utf-8") as file:
            json.dump({"traceEvents": events}, file)


class record_function(contextlib.ContextDecorator):
    """Labels a block or a function in the profile."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._profiler: profile | None = None

    def _recreate_cm(self) -> record_function:
        return record_function(self.name)

    def __enter__(self) -> record_function:
        if _recording:
            self._profiler = _recording[0]
            self._profiler._begin(self.name, ())
        return self

    def __exit__(self, *_: object) -> None:
        if self._profiler is not None:
            self._profiler._end()
            self._profiler = None
