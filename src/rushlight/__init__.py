"""A CPU tensor library with PyTorch's API and a small fraction of its cost per call."""

from math import e, inf, nan, pi

from ._loading import lazy_modules as _lazy_modules  # isort: skip
from . import _C, _composite, return_types
from ._C import *  # noqa: F403
from ._C import Size, Tensor
from ._compat import methods, missing_names, private_names
from ._compat.build import (
    OutOfMemoryError,
    PyTorchFileReader,
    ScriptModule,
    get_device_module,
    has_cuda,
    has_lapack,
    has_mkl,
    has_mps,
    has_openmp,
    has_spectral,
    is_vulkan_available,
    legacy_contiguous_format,
)
from ._compat.settings import (
    are_deterministic_algorithms_enabled,
    get_deterministic_debug_mode,
    get_float32_matmul_precision,
    get_num_interop_threads,
    is_deterministic_algorithms_warn_only_enabled,
    is_warn_always_enabled,
    set_deterministic_debug_mode,
    set_float32_matmul_precision,
    set_flush_denormal,
    set_num_interop_threads,
    set_warn_always,
    use_deterministic_algorithms,
)
from ._compat.symbolic import (
    SymBool,
    SymFloat,
    SymInt,
    _assert,
    _check,
    cond,
    sym_float,
    sym_int,
    sym_ite,
    sym_max,
    sym_min,
    sym_not,
    sym_sqrt,
    sym_sum,
    while_loop,
)
from ._compat.tensor_types import CPU_TYPES, set_default_tensor_type, typename
from ._core import methods as core_methods
from ._core import queue_sharing, size
from ._core.autograd import *  # noqa: F403
from ._core.constants import NAMED, device, dtype, layout, memory_format
from ._core.define import FUNCTIONS
from ._core.headers import get_include
from ._core.loss_scaling import GradScaler
from ._core.memory import asarray, from_dlpack, from_file, frombuffer, to_dlpack
from ._core.options import TensorOptions, get_default_device, set_default_device
from ._core.printing import set_printoptions
from ._core.queries import finfo, iinfo, is_storage, is_tensor
from ._dispatch.autocast import *  # noqa: F403
from ._dispatch.torch_dispatch import Tag
from ._dispatch.torch_function import DisableTorchFunction, DisableTorchFunctionSubclass
from ._loading.alias import install
from ._loading.public_paths import publish
from .storage import StorageBase, TypedStorage, UntypedStorage
from .torch_version import __version__

# These modules were imported for what they add to the classes of the core.
del core_methods, methods, private_names, queue_sharing, size

# Only methods have these spellings.
del globals()["absolute_"], globals()["nelement"]

newaxis = None

globals().update(NAMED | CPU_TYPES | FUNCTIONS)
publish("rushlight", globals())
del NAMED, CPU_TYPES, FUNCTIONS, publish
_lazy_modules.keep("rushlight")
_lazy_modules.after_loading.append(missing_names.serve_missing_names)
del missing_names
_lazy_modules.add_placeholders(
    globals(),
    [
        "amp", "autograd", "backends", "compiler", "cuda", "distributed", "distributions", "fft",
        "func", "jit", "linalg", "multiprocessing", "nn", "optim", "overrides", "profiler",
        "quasirandom", "random",
        "serialization", "signal", "special", "testing", "types", "utils", "version",
        "__config__", "_tensor", "_utils", "accelerator", "cpu", "mps", "xpu",
        "_dynamo", "_jit_internal", "sparse", "functional", "fx", "hub", "onnx", "ops",
        "futures", "library", "masked", "__future__",
    ],
)  # fmt: skip
