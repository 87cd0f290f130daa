"""The Python side of tensors, and the names at the top of the package that go with it."""

from .. import _queue_sharing
from .._legacy import make_tensor_types, set_default_tensor_type, typename
from ..storage import STORAGE_TYPES, TypedStorage, UntypedStorage
from ..torch_version import __version__
from . import _layers, _methods, _seldom_used
from ._autocast import (
    GradScaler,
    autocast,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_cache_enabled,
    is_autocast_cpu_enabled,
    is_autocast_enabled,
    set_autocast_enabled,
)
from ._build import (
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
from ._entry_points import compile, load, save
from ._memory import asarray, from_dlpack, from_file, frombuffer, to_dlpack
from ._options import TensorOptions, get_default_device, set_default_device
from ._printing import set_printoptions
from ._queries import finfo, iinfo, is_storage, is_tensor
from ._settings import (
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
from ._symbolic import (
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

__all__ = [
    "GradScaler",
    "OutOfMemoryError",
    "PyTorchFileReader",
    "ScriptModule",
    "SymBool",
    "SymFloat",
    "SymInt",
    "TensorOptions",
    "TypedStorage",
    "UntypedStorage",
    "__version__",
    "_assert",
    "_check",
    "are_deterministic_algorithms_enabled",
    "asarray",
    "autocast",
    "compile",
    "cond",
    "finfo",
    "from_dlpack",
    "from_file",
    "frombuffer",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "get_default_device",
    "get_deterministic_debug_mode",
    "get_device_module",
    "get_float32_matmul_precision",
    "get_num_interop_threads",
    "has_cuda",
    "has_lapack",
    "has_mkl",
    "has_mps",
    "has_openmp",
    "has_spectral",
    "iinfo",
    "is_autocast_cache_enabled",
    "is_autocast_cpu_enabled",
    "is_autocast_enabled",
    "is_deterministic_algorithms_warn_only_enabled",
    "is_storage",
    "is_tensor",
    "is_vulkan_available",
    "is_warn_always_enabled",
    "legacy_contiguous_format",
    "load",
    "save",
    "set_autocast_enabled",
    "set_default_device",
    "set_default_tensor_type",
    "set_deterministic_debug_mode",
    "set_float32_matmul_precision",
    "set_flush_denormal",
    "set_num_interop_threads",
    "set_printoptions",
    "set_warn_always",
    "sym_float",
    "sym_int",
    "sym_ite",
    "sym_max",
    "sym_min",
    "sym_not",
    "sym_sqrt",
    "sym_sum",
    "to_dlpack",
    "typename",
    "use_deterministic_algorithms",
    "while_loop",
]  # fmt: skip

_LEGACY_TYPES = {
    **make_tensor_types("rushlight", "cpu"),
    **{kind.__name__: kind for kind in STORAGE_TYPES.values()},
}
_LEGACY_TYPES["Storage"] = _LEGACY_TYPES["FloatStorage"]
globals().update(_LEGACY_TYPES)
__all__ += _LEGACY_TYPES
