"""Finding the forward operation whose derivative failed or gave NaN."""

from __future__ import annotations

from .._C import Node, Tensor
from .._core import autograd as _mode

__all__ = ["detect_anomaly", "set_detect_anomaly"]


def _swap(enabled: bool, check_nan: bool) -> tuple[bool, bool]:
    previous = _mode.is_anomaly_enabled(), _mode.is_anomaly_check_nan_enabled()
    _mode.set_anomaly_enabled(enabled, check_nan)
    return previous


class detect_anomaly:
    """A context in which a failing backward pass says where its node was made. It is slow.

    With `check_nan`, a derivative that returns NaN is a failure.
    """

    def __init__(self, check_nan: bool = True) -> None:
        import warnings

        self.check_nan = check_nan
        warnings.warn("Anomaly Detection has been enabled, and slows everything", stacklevel=2)

    def __enter__(self) -> None:
        self._previous = _swap(True, self.check_nan)

    def __exit__(self, *exception: object) -> None:
        _swap(*self._previous)


class set_detect_anomaly:
    """Turn `detect_anomaly` on or off in every thread: from now on, or as a context."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._previous = _swap(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _swap(*self._previous)


# The core calls the rest: see csrc/autograd/inspection.h.


def _remember_origin(node: Node) -> None:
    import traceback

    node.metadata["traceback_"] = traceback.format_stack()[:-1]


def _check_gradient(node: Node, index: int, gradient: Tensor) -> None:
    if _mode.is_anomaly_check_nan_enabled() and not gradient.is_meta and gradient.isnan().any():
        raise RuntimeError(f"Function '{node.name()}' returned nan values in its {index}th output.")


def _report_origin(node: Node) -> None:
    import warnings

    if stack := node.metadata.get("traceback_"):
        origin = f"Traceback of forward call that caused the error:\n{''.join(stack)}"
    else:
        origin = "Its forward pass ran outside anomaly mode, so where it was made is unknown."
    warnings.warn(f"Error detected in {node.name()}. {origin}", stacklevel=2)
