"""Compilation: a function's calls are recorded once, and replayed while nothing has changed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, overload

if TYPE_CHECKING:
    from ._compile.functions import Explanation

__all__ = [
    "allow_in_graph", "assume_constant_result", "compile", "cudagraph_mark_step_begin", "disable",
    "explain", "is_compiling", "is_dynamo_compiling", "is_exporting", "list_backends", "reset",
    "set_stance",
]  # fmt: skip

_Same = TypeVar("_Same")
_Model = TypeVar("_Model", bound=Callable[..., Any])

_STANCES = (
    "default", "force_eager", "eager_on_recompile", "fail_on_recompile", "eager_then_compile",
    "aot_eager_then_compile",
)  # fmt: skip


def allow_in_graph(fn: _Same) -> _Same:
    """`fn` itself: a recording follows every function that it can."""
    return fn


assume_constant_result = allow_in_graph


@overload
def compile(model: _Model, **options: Any) -> _Model: ...
@overload
def compile(model: None = None, **options: Any) -> Callable[[_Model], _Model]: ...
def compile(  # type: ignore[misc]
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | Callable[..., Any] = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
) -> Any:
    """A function or module that behaves as `model` does, and replays its calls where it can.

    With `fullgraph`, one that stays eager warns once. `dynamic`, `mode`, `options` and a
    backend's name choose between compilers, and Rushlight has one.
    """
    if callable(backend) and not disable:
        raise NotImplementedError("compile: Rushlight captures no graph to give to a backend")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, name=name, disable=disable)
    if not callable(model):
        raise TypeError(f"compile: expected a function or a module, not {type(model).__name__}")
    if disable:
        return model
    from ._compile.modules import compile_callable

    return compile_callable(model, name, fullgraph)


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Keep `fn`, and so any compiled function that calls it, eager. Also a decorator."""
    from ._compile.disabled import disable as mark

    return mark if fn is None else mark(fn)


def explain(model: Any = None) -> Explanation | list[Explanation]:
    """Whether a compiled function or module replays, and if not, why. Without one, all of them."""
    from ._compile.functions import ALL
    from ._compile.modules import compiled_call_of

    if model is None:
        return sorted((each._explain() for each in ALL), key=lambda each: each.name)
    return compiled_call_of(model)._explain()


class set_stance(contextlib.ContextDecorator):
    """Say what compiled functions do, from now on, or for a block or a decorated function.

    "force_eager" replays nothing. When no recording serves, "eager_on_recompile" makes no new one,
    and "fail_on_recompile" raises. The other stances mean "default", which starts eagerly.
    """

    def __init__(self, stance: str = "default") -> None:
        if stance not in _STANCES:
            raise RuntimeError(f"invalid torch.compile stance '{stance}'")
        self.stance = stance
        self._earlier = [self._take(stance)]
        self._is_in_force = True

    @staticmethod
    def _take(stance: str) -> str:
        from ._compile.functions import take_stance

        return take_stance(stance)

    def __enter__(self) -> None:
        if not self._is_in_force:
            self._earlier.append(self._take(self.stance))

    def __exit__(self, *exception: object) -> None:
        self._is_in_force = False
        self._take(self._earlier.pop())

    def __call__(self, func: _Model) -> _Model:
        if self._is_in_force:
            self.__exit__()
        return super().__call__(func)


def is_compiling() -> bool:
    """False: a function is recorded while it really runs, so it takes its eager path."""
    return False


is_dynamo_compiling = is_exporting = is_compiling


def list_backends() -> list[str]:
    """The other compilers that are present: none."""
    return []


def reset() -> None:
    """Drop all recordings, so that each compiled function starts afresh."""
    from ._compile.functions import ALL

    for each in list(ALL):
        each._reset()


def cudagraph_mark_step_begin() -> None:
    """Nothing: a replay's results are never overwritten by the next."""
