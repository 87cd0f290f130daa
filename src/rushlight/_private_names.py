"""Private names that libraries use, with their answers for eager work on the CPU."""

from __future__ import annotations

from . import _C
from ._composite._define import attach


def _get_tracing_state() -> None:
    """The trace being recorded. There never is one."""


def _is_tracing() -> bool:
    """False: nothing is traced."""
    return False


def _log_api_usage_once(event: str, /) -> None:
    """Offer `event` to the usage loggers, of which there are none."""
    if not isinstance(event, str):
        raise TypeError(f"_log_api_usage_once() takes a str, not {type(event).__name__}")


attach(
    _C,
    _get_tracing_state=_get_tracing_state,
    _is_tracing=_is_tracing,
    _log_api_usage_once=_log_api_usage_once,
    _has_cuda=False,
    _has_cudnn=False,
    _has_mps=False,
)
attach(_C.Tensor, _cdata=property(id, doc="The address of the C++ tensor, which is this object."))
