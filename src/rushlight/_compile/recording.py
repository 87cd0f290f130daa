"""Runs a function once, and makes a recording of that call if it can."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _C
from .._C import Tensor
from .bytecode import Unrecordable
from .monitoring import watching
from .stores import Stores
from .tracer import PACKAGE, Tracer

NEWEST_PYTHON = (3, 15)
_MOST_BYTES = 64 << 20


class Refusal(NamedTuple):
    """Why a function runs eagerly, and the line of its own where that showed."""

    reason: str
    filename: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return self.reason + (f" ({self.filename}:{self.line})" if self.filename else "")


class Recording(_C._Recording):
    program: _C._Program


class _Tape(_C._Tape):
    place: tuple[str, int] | None = None

    def refused(self) -> None:
        frame: Any = sys._getframe()
        while frame is not None and frame.f_code is not record.__code__:
            if not frame.f_code.co_filename.startswith(PACKAGE):
                self.place = frame.f_code.co_filename, frame.f_lineno
                return
            frame = frame.f_back

    def adapt_hook(self, tensor: Tensor, hook: Any) -> tuple[Tensor, Any]:
        self.refuse("it registers a hook on a tensor")
        return tensor, hook


def _finish(tape: _Tape, tracer: Tracer, result: Any, args: Any, kwargs: Any) -> Recording | None:
    guards = tracer.guards
    if _C._handlers() or _C._function_modes():
        raise Unrecordable("it leaves a mode on")
    tracer.check_caches()
    if tracer.formats_objects:
        guards.pin_addresses()
    stores = Stores(tape, guards, result, tracer.returns_item)
    program = tape.finish(tuple(guards.tensors), tuple(stores.outputs))
    if program is None:
        return None
    if not tracer.reads_strides:
        program.allow_other_unit_strides()
    if program.nbytes > _MOST_BYTES:
        raise Unrecordable("its recording would take too much memory")
    rows = guards.rows()
    # A check costs about a tenth of what a call or an attribute does in Python.
    if guards.checks_per_call() > 10 * (tracer.events + program.calls) + 40:
        raise Unrecordable("checking what it reads would take longer than running it")
    inputs = tuple(guards.registers[id(tensor)] for tensor in guards.tensors)
    count = len(args) + len(kwargs)
    recording = Recording(
        rows,
        guards.register_count,
        count,
        tuple(kwargs),
        program,
        inputs,
        tuple(stores.kept),
        stores.finish,
    )
    recording.program = program
    return recording


def record(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Recording | Refusal]:
    """The function's result, and a recording of the call or the reason that there is none."""
    if sys.version_info[:2] > NEWEST_PYTHON:
        return function(*args, **kwargs), Refusal("this version of Python cannot be traced yet")
    tape, arguments = _Tape(), (*args, *kwargs.values())
    tracer = Tracer(tape, arguments)
    try:
        tracer.begin(function, arguments)
    except Unrecordable as refusal:
        tape.refuse(str(refusal))
    if tape.reason is not None:
        return function(*args, **kwargs), Refusal(tape.reason)
    with watching(), tape:
        result = _C._call_traced(tape, tracer.enter, function, args, kwargs)
    recording = None
    if tape.reason is None:
        try:
            recording = _finish(tape, tracer, result, args, kwargs)
        except (Unrecordable, RecursionError) as refusal:
            return result, Refusal(str(refusal))
    return result, recording or Refusal(tape.reason or "", *(tape.place or ()))
