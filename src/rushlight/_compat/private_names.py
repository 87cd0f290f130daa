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


def _are_functorch_transforms_active() -> bool:
    """Whether this thread is inside `vmap`, forward mode or `functionalize`."""
    return bool(_C._handlers()) and any(map(_is_transform, _C._handlers()))


def _is_transform(handler: Any) -> bool:
    transform = load("rushlight._dispatch.handlers").TRANSFORM
    return (
        isinstance(handler, _C._BatchLevel | _C._DualLevel)
        or getattr(handler, "rank", None) == transform
    )


def _get_accelerator(check: bool = False) -> constants.device:
    """The device that does the work."""
    if check:
        raise RuntimeError("No accelerator is available: Rushlight runs on the CPU only")
    return constants.device("cpu")


def _get_cudnn_enabled() -> bool:
    """What `backends.cudnn.enabled` was set to."""
    return bool(sys.modules["rushlight"].backends.cudnn.enabled)


def _get_default_device() -> str:
    """The kind of device of the default tensor type."""
    return "cpu"


def _get_privateuse1_backend_name() -> str:
    """The name of the device that an extension could add, which none has renamed."""
    return "privateuseone"


def _is_alias_of(first: _C.Tensor, second: _C.Tensor, /) -> bool:
    """Whether two tensors share a storage."""
    return _C._shares_storage(first, second)


def _infer_size(first: _C.Size, second: _C.Size, /) -> _C.Size:
    """The shape to which two shapes broadcast."""
    return sys.modules["rushlight"].broadcast_shapes(first, second)


def _tune_torchscript(enabled: bool = False, /) -> bool:
    """False, which says that this optimisation of scripted code was off. It stays off."""
    return False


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
_TORCHSCRIPT_SWITCHES = (
    "_jit_can_fuse_on_cpu _jit_can_fuse_on_gpu _jit_override_can_fuse_on_cpu "
    "_jit_override_can_fuse_on_gpu _jit_set_nvfuser_enabled _jit_set_profiling_executor "
    "_jit_set_profiling_mode _jit_set_texpr_fuser_enabled _set_graph_executor_optimize"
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
    _has_mkldnn=False,
    _has_mps=False,
    _has_xpu=False,
    _are_functorch_transforms_active=_are_functorch_transforms_active,
    _get_accelerator=_get_accelerator,
    _get_cudnn_enabled=_get_cudnn_enabled,
    _get_default_device=_get_default_device,
    _get_privateuse1_backend_name=_get_privateuse1_backend_name,
    _infer_size=_infer_size,
    _is_alias_of=_is_alias_of,
    **dict.fromkeys(_TORCHSCRIPT_SWITCHES.split(), _tune_torchscript),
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
