"""Private names that libraries use, with their answers for eager work on the CPU."""

from __future__ import annotations

from .. import _C
from .._core import constants
from .._core.define import attach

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


class _nn:
    """What the layers ask of the core."""

    @staticmethod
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


attach(
    _C,
    _nn=_nn,
    _TensorMeta=type,
    _get_tracing_state=_get_tracing_state,
    _is_tracing=_is_tracing,
    _log_api_usage_once=_log_api_usage_once,
    _has_cuda=False,
    _has_cudnn=False,
    _has_mps=False,
)
attach(_C.Tensor, _cdata=property(id, doc="The address of the C++ tensor, which is this object."))
