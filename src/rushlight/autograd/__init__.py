"""Reverse-mode differentiation."""

from .._C import grad
from .._submodules import add_placeholders
from ..overrides import handle_torch_function, has_torch_function, is_tensor_like
from . import anomaly_mode, function, grad_mode
from ._passes import backward
from .anomaly_mode import detect_anomaly, set_detect_anomaly
from .function import Function
from .grad_mode import (
    enable_grad,
    inference_mode,
    is_multithreading_enabled,
    no_grad,
    set_grad_enabled,
    set_multithreading_enabled,
)
from .gradcheck import gradcheck, gradgradcheck
from .variable import Variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import functional as functional
    from . import graph as graph
    from . import profiler as profiler

__all__ = ["Function", "Variable", "backward", "grad_mode"]

add_placeholders(globals(), ["functional", "graph", "profiler"])
