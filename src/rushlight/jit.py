"""TorchScript's entry points. They use `rushlight.compile`, so Python keeps its meaning."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, MethodType, UnionType
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeVar, Union, get_args, get_origin

from .compiler import compile
from .nn.modules.module import Module

__all__ = [
    "Attribute", "Error", "Final", "Future", "RecursiveScriptModule",
    "ScriptModule", "TracedModule", "TracerWarning", "annotate", "export", "fork", "ignore",
    "interface", "is_scripting", "is_tracing", "isinstance", "optimized_execution",
    "script", "script_if_tracing", "script_method", "trace", "trace_module", "unused", "wait",
]  # fmt: skip

_Same = TypeVar("_Same")


class Error(Exception):
    """Raised by scripted code."""


class TracerWarning(Warning):
    """Issued while tracing."""


class ScriptModule(Module):
    """A module whose methods would be compiled. They run as Python."""


class RecursiveScriptModule(ScriptModule):
    """A compiled module. `script` makes one only of a graph, which is fixed code already."""


class TracedModule(ScriptModule):
    """A traced module. `trace` makes none."""


class Future(NamedTuple):
    """The result of `fork`, which is ready at once."""

    value: Any

    def wait(self) -> Any:
        """The result."""
        return self.value


def is_scripting() -> bool:
    """False: everything runs as Python."""
    return False


is_tracing = is_scripting


def export(fn: _Same) -> _Same:
    """`fn` itself."""
    return fn


unused = interface = script_method = script_if_tracing = _script_if_tracing = export
_overload = _overload_method = export


def ignore(drop: Any = False) -> Any:
    """The decorated function itself, whether this is used bare or called."""
    return drop if callable(drop) else export


def _compiled(obj: Any) -> Any:
    if builtins.isinstance(obj, Module) and obj._compiled_call_impl is None:
        obj.compile()
    return compile(obj) if builtins.isinstance(obj, FunctionType | MethodType) else obj


def script(obj: _Same, optimize: bool | None = None, example_inputs: Any = None) -> _Same:
    """A function, compiled, or a module, compiled in place. A class stays as it is.

    An `fx.GraphModule` comes back as a `ScriptModule`.
    """
    with_base = getattr(obj, "_with_base", None) if builtins.isinstance(obj, Module) else None
    return _compiled(with_base(RecursiveScriptModule) if with_base else obj)


def trace(
    func: Callable[..., Any],
    example_inputs: Any = None,
    optimize: bool | None = None,
    check_trace: bool = True,
    check_inputs: Any = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    example_kwarg_inputs: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """As `script`, after one call on the examples. Unlike a trace, it follows later branches."""
    if example_kwarg_inputs is not None:
        func(**example_kwarg_inputs)
    elif builtins.isinstance(example_inputs, tuple | list):
        func(*example_inputs)
    else:
        func(example_inputs)
    return _compiled(func)


def trace_module(mod: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    """`mod`, compiled in place, after a call of each method that `inputs` names."""
    for method, examples in inputs.items():
        trace(getattr(mod, method), examples, *args, **kwargs)
    return _compiled(mod)


def annotate(the_type: Any, the_value: Any) -> Any:
    """`the_value`."""
    return the_value


def Attribute(value: Any, type: Any) -> Any:
    """`value`, which is what the attribute of a scripted module would hold."""
    return value


def isinstance(obj: Any, target_type: Any) -> bool:
    """Python's `isinstance`, for types such as `list[Tensor]` and `int | None` too."""
    origin, parts = get_origin(target_type), get_args(target_type)
    if builtins.isinstance(target_type, tuple):
        origin, parts = Union, target_type
    if target_type is Any:
        return True
    if origin in (Union, UnionType):
        return any(isinstance(obj, part) for part in parts)
    if not builtins.isinstance(obj, origin or target_type):
        return False
    if origin is dict and parts:
        return all(isinstance(k, parts[0]) and isinstance(v, parts[1]) for k, v in obj.items())
    if origin is tuple and parts and parts[-1] is not ...:
        return len(obj) == len(parts) and all(map(isinstance, obj, parts))
    return not parts or all(isinstance(item, parts[0]) for item in obj)


def fork(func: Callable[..., Any], *args: Any, **kwargs: Any) -> Future:
    """Call `func` now, and hold its result for `wait`."""
    return Future(func(*args, **kwargs))


def wait(future: Future) -> Any:
    """The result of a `fork`."""
    return future.wait()


@contextmanager
def optimized_execution(should_optimize: bool) -> Iterator[None]:
    """A block. A replay gives the same results as the eager call, so there is nothing to choose."""
    yield


if TYPE_CHECKING:
    # The table of names gives the rest.
    def __getattr__(name: str) -> Any: ...
