"""A compiled function: when it records, which recordings it keeps, and when it gives up."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import types
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _C
from .comparison import compare
from .recording import Recording, Refusal, record

_MOST_RECORDINGS = 8
# A recording costs about as much as this many replays save.
_REPLAYS_TO_PAY = 32
_MOST_ATTEMPTS_IN_VAIN = 6
_FOR_GOOD = 1 << 62
# The calls of a module before it is worth recording unasked.
_FORCED_WARM_UP = 100


def _read_settings() -> frozenset[str]:
    words = frozenset(os.environ.get("RUSHLIGHT_COMPILE", "").replace(",", " ").split())
    if unknown := words - {"off", "force", "compare", "report"}:
        raise ValueError(
            f"RUSHLIGHT_COMPILE takes off, force, compare and report, not {min(unknown)}"
        )
    return words


SETTINGS = _read_settings()
_C._turn_replays_off("off" in SETTINGS)

ALL: weakref.WeakSet[CompiledFunction] = weakref.WeakSet()
# What `set_stance` has said about a call that no recording serves.
_stance = "default"


def take_stance(stance: str) -> str:
    """Returns the stance so far."""
    global _stance
    earlier, _stance = _stance, stance
    _C._turn_replays_off("off" in SETTINGS or stance == "force_eager")
    return earlier


class Explanation(NamedTuple):
    """What has become of the calls of a compiled function."""

    name: str
    replays: int = 0
    eager_calls: int = 0
    recordings: int = 0
    # Why the last attempt at a recording failed or was of no use, and where that showed.
    reason: str | None = None
    filename: str | None = None
    line: int | None = None
    # Why a recording calls each operation in turn, rather than running a plan of kernels.
    reason_without_plan: str | None = None

    def __str__(self) -> str:
        text = f"{self.name}: {self.replays} of {self.replays + self.eager_calls} calls replayed"
        if self.reason:
            text += f"; eager where {Refusal(self.reason, self.filename, self.line)}"
        if self.reason_without_plan:
            text += f"; replayed call by call, since {self.reason_without_plan}"
        return text


class CompiledFunction(_C._Compiled):
    """Behaves as its function does. Where it can, it replays a recording of an earlier call."""

    def __init__(
        self, function: Callable[..., Any], name: str, warns: bool = False, warm_up: int = 1
    ) -> None:
        self._name, self._warns, self._warm_up = name, warns, warm_up
        self._is_checked = "compare" in SETTINGS
        self._reset()
        ALL.add(self)
        if "report" in SETTINGS:
            _reported.append(self)

    def _reset(self) -> None:
        self._recordings.clear()
        self._patience, self._eager_calls = self._warm_up, 0
        self._refusal: Refusal | None = None
        self._dropped_replays = self._attempts_in_vain = self._replays_at_last_attempt = 0

    def _replays(self) -> int:
        return self._dropped_replays + sum(each.replays for each in self._recordings)

    def _drop(self, is_useless: Callable[[Recording], bool]) -> None:
        for recording in [each for each in self._recordings if is_useless(each)]:
            self._dropped_replays += recording.replays
            self._recordings[:] = [each for each in self._recordings if each is not recording]

    def _missed(self, function: Any, args: Any, kwargs: Any) -> Any:
        """The core calls this when no recording has served, and its patience is at an end."""
        count = len(self._recordings)
        self._drop(lambda each: each.failures > 8 + each.replays)
        if len(self._recordings) < count:
            self._refusal = Refusal("the values that it reads from tensors keep changing")
        if count and _stance == "fail_on_recompile":
            raise RuntimeError(f"{self._name} would be recorded again, and the stance forbids it")
        # A debugger or a tool for coverage has the one hook that a recording needs.
        if self._patience > 0 or _stance == "eager_on_recompile" or sys.gettrace() is not None:
            self._patience = max(self._patience - 1, 0)
            return function(*args, **kwargs)
        gained = self._replays() - self._replays_at_last_attempt
        self._replays_at_last_attempt += gained
        self._attempts_in_vain = max(self._attempts_in_vain + 1 - gained // _REPLAYS_TO_PAY, 1)
        self._patience = 4 ** (self._attempts_in_vain - 2) if self._attempts_in_vain > 1 else 0
        if self._attempts_in_vain > _MOST_ATTEMPTS_IN_VAIN:
            self._settle()
            return function(*args, **kwargs)
        # Another thread, or the function itself, runs eagerly meanwhile.
        patience, self._patience = self._patience, _FOR_GOOD
        try:
            result, outcome = record(function, args, kwargs)
        finally:
            self._patience = patience
        self._keep(outcome)
        return result

    def _keep(self, outcome: Recording | Refusal) -> None:
        if isinstance(outcome, Recording):
            self._refusal = None
            self._recordings.insert(0, outcome)
            self._drop(lambda each: each in self._recordings[_MOST_RECORDINGS:])
            return
        is_repeated, self._refusal = outcome == self._refusal, outcome
        if is_repeated:
            self._attempts_in_vain += 2
            self._warn()

    def _settle(self) -> None:
        self._patience = _FOR_GOOD
        self._drop(lambda each: each.replays < 2)
        self._refusal = self._refusal or Refusal("what it reads keeps changing")
        self._warn()

    def _warn(self) -> None:
        if self._warns:
            self._warns = False
            warnings.warn(f"compile: {self._name} runs eagerly: {self._refusal}", stacklevel=4)

    def _compare(self, recording: Recording, args: Any, kwargs: Any) -> Any:
        return compare(self._name, self._function, recording, args, kwargs)

    def _explain(self) -> Explanation:
        reasons = [each.program.reason_without_plan for each in self._recordings]
        reason, filename, line = self._refusal or (None, None, None)
        return Explanation(
            self._name,
            self._replays(),
            self._eager_calls,
            len(self._recordings),
            reason,
            filename,
            line,
            next(filter(None, reasons), None),
        )

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        function = self._function
        binds = hasattr(type(function), "__get__") and not isinstance(function, types.MethodType)
        return types.MethodType(self, instance) if binds and instance is not None else self

    def __reduce__(self) -> Any:
        owner = getattr(
            sys.modules.get(getattr(self, "__module__", "")), getattr(self, "__name__", ""), None
        )
        return self.__name__ if owner is self else (compile_function, (self._function,))

    def __repr__(self) -> str:
        return f"<compiled {self._name}>"


def compile_function(
    function: Callable[..., Any], name: str | None = None, warns: bool = False
) -> Any:
    name = name or getattr(function, "__qualname__", type(function).__name__)
    own = function._function if isinstance(function, CompiledFunction) else function
    compiled = CompiledFunction(own, name, warns)
    is_function = isinstance(own, types.FunctionType)
    return functools.update_wrapper(compiled, own, updated=("__dict__",) * is_function)


# Modules that look alike share their recordings, since a solver may make a new one for each solve.
_shared: weakref.WeakValueDictionary[Any, CompiledFunction] = weakref.WeakValueDictionary()
# These outlive their modules, and so are there for the next.
_latest: deque[CompiledFunction] = deque(maxlen=16)


def compile_outermost_call(module: Any) -> CompiledFunction:
    """For RUSHLIGHT_COMPILE=force. The module is an argument, so it is not kept alive."""
    kind = type(module)
    look = kind, *map(type, getattr(module, "_modules", {}).values())
    if (compiled := _shared.get(look)) is None:
        compiled = CompiledFunction(_C._call_module, kind.__qualname__, warm_up=_FORCED_WARM_UP)
        _shared[look] = compiled
        _latest.append(compiled)
    _C._forced_calls[id(module)] = compiled
    weakref.finalize(module, _C._forced_calls.pop, id(module), None).atexit = False
    return compiled


_reported: list[CompiledFunction] = []


@atexit.register
def _report() -> None:
    for compiled in _reported:
        print(f"compile: {compiled._explain()}", file=sys.stderr)
