"""A CPU tensor library with PyTorch's API and a small fraction of its cost per call."""

from math import e, inf, nan, pi

from . import _submodules  # isort: skip
from . import _C, _constants, _deferred, _private_names, _size, return_types
from ._alias import install
from ._autograd_api import *  # noqa: F403
from ._C import *  # noqa: F403
from ._C import Size, Tensor
from ._composite import _define, arrangement, pointwise, products, sampling, statistics
from ._constants import device, dtype, layout, memory_format
from ._dispatch.torch_function import DisableTorchFunction, DisableTorchFunctionSubclass
from ._headers import get_include
from ._surface import *  # noqa: F403

del arrangement, pointwise, products, sampling, statistics

newaxis = None

globals().update(_constants.NAMED)
globals().update(_define.FUNCTIONS)
_submodules.keep("rushlight")
_submodules.add_placeholders(
    globals(),
    [
        "amp", "autograd", "backends", "compiler", "cuda", "distributed", "distributions", "fft",
        "func", "jit", "linalg", "multiprocessing", "nn", "optim", "overrides", "profiler",
        "quasirandom", "random",
        "serialization", "signal", "special", "testing", "types", "utils", "version",
        "__config__", "_tensor", "_utils", "accelerator", "cpu", "mps", "xpu",
        "_dynamo", "_jit_internal", "sparse", "functional", "fx", "hub", "onnx",
    ],
)  # fmt: skip
