"""Automatic differentiation."""

from .._C import _has_torch_function
from .._C import grad as grad
from .._dispatch.torch_function import handle_torch_function as handle_torch_function
from .._dispatch.torch_function import is_tensor_like as is_tensor_like
from .._loading.lazy_modules import add_placeholders as _add_placeholders
from . import anomaly_mode as anomaly_mode
from . import function as function
from . import grad_mode
from ._passes import backward
from .anomaly_mode import detect_anomaly as detect_anomaly
from .anomaly_mode import set_detect_anomaly as set_detect_anomaly
from .function import Function
from .grad_mode import enable_grad as enable_grad
from .grad_mode import inference_mode as inference_mode
from .grad_mode import is_multithreading_enabled as is_multithreading_enabled
from .grad_mode import no_grad as no_grad
from .grad_mode import set_grad_enabled as set_grad_enabled
from .grad_mode import set_multithreading_enabled as set_multithreading_enabled
from .gradcheck import gradcheck as gradcheck
from .gradcheck import gradgradcheck as gradgradcheck
from .variable import Variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import forward_ad as forward_ad
    from . import functional as functional
    from . import graph as graph
    from . import profiler as profiler

has_torch_function = _has_torch_function

__all__ = ["Function", "Variable", "backward", "grad_mode"]

_add_placeholders(globals(), ["forward_ad", "functional", "graph", "profiler"])
