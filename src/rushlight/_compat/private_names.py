"""Private names that libraries use, with their answers for eager work on the CPU."""

from __future__ import annotations

import sys

from .. import _C
from .._core import constants
from .._core.define import attach
from .._loading.lazy_modules import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _get_tracing_state() -> None:
    """The trace being recorded. There never is one."""


def _is_tracing() -> bool:
    """False: nothing is traced."""
    return False


def _log_api_usage_once(event: str, /) -> None:
    """Offer `event` to the usage loggers, of which there are none."""
    if not isinstance(event, str):
        raise TypeError(f"_log_api_usage_once() takes a str, not {type(event).__name__}")


def _parse_to(*args: Any, **options: Any) -> tuple[Any, Any, bool, Any]:
    """The device, dtype, `non_blocking` and memory format in the arguments of `Module.to`."""
    memory_format = options.pop("memory_format", None)
    if "tensor" in options:
        args = (options.pop("tensor"), *args)
    if "copy" in options:
        raise RuntimeError("Module.to() does not accept the copy argument")
    # Tensor.to reads the arguments. What two unlike probes agree on afterwards was asked for.
    first, second = (
        _C.empty(0, dtype=constants.DTYPES[name], device="cpu").to(*args, **options)
        for name in ("bool", "int8")
    )
    places = [*args[:1], options.get("device")]
    names_device = any(isinstance(each, str | constants.device | _C.Tensor) for each in places)
    return (
        first.device if names_device else None,
        first.dtype if first.dtype == second.dtype else None,
        options.get("non_blocking", any(arg is True for arg in args)),
        memory_format,
    )


def _add_native_module(name: str, functions: dict[str, Any]) -> None:
    """One of the modules inside PyTorch's core, in which its pickles look for native functions."""
    module = type(sys)(f"{_C.__name__}.{name}")
    vars(module).update(functions)
    sys.modules[module.__name__] = vars(_C)[name] = module
    for function in functions.values():
        function.__module__ = module.__name__


_LAYERS = "col2im elu_ gelu im2col leaky_relu_ linear log_sigmoid one_hot softplus"
_add_native_module(
    "_nn", {name: vars(_C)[name] for name in _LAYERS.split()} | {"_parse_to": _parse_to}
)
_add_native_module(
    "_linalg", {name: each for name, each in vars(_C).items() if name.startswith("linalg_")}
)
attach(
    _C,
    __path__=[],
    _TensorMeta=type,
    _get_tracing_state=_get_tracing_state,
    _is_tracing=_is_tracing,
    _log_api_usage_once=_log_api_usage_once,
    _has_cuda=False,
    _has_cudnn=False,
    _has_mps=False,
)
attach(_C.Tensor, _cdata=property(id, doc="The address of the C++ tensor, which is this object."))


def _is_view(self: _C.Tensor) -> bool:
    """Whether this is a view of another tensor."""
    return self._base is not None


def _on_new_node_type(cls: type[_C.Node]) -> None:
    """The core makes the type of an operation's nodes when one is first looked at."""
    if cls.__module__ == "builtins":
        load("rushlight._core.saved_values").show_saved_values(cls)


attach(_C.Tensor, _is_view=_is_view)
attach(_C.Node, __init_subclass__=classmethod(_on_new_node_type))
