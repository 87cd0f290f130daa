"""Questions and hints in modules that we otherwise lack, with their answers for eager CPU work.

A name is listed where the table of names has its home, and its other spellings follow.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._loading.lazy_modules import load


def _no(*args: object, **kwargs: object) -> bool:
    """False: Rushlight runs eagerly, on one machine's CPU."""
    return False


def _zero(*args: object, **kwargs: object) -> int:
    """0: there is no such device."""
    return 0


def _nothing(*args: object, **kwargs: object) -> None:
    """None: this concerns a compiler, a tracer or a device, and none is at work."""


def _no_entries(*args: object, **kwargs: object) -> dict[Any, Any]:
    """Nothing: there is no such device."""
    return {}


def _first(value: Any, /, *args: object, **kwargs: object) -> Any:
    """The first argument itself, since nothing is traced or symbolic."""
    return value


def _decorator(fn: Any = None, /, *args: object, **kwargs: object) -> Any:
    """The decorated object itself, whether this is used bare or called."""
    return fn if callable(fn) else _first


def _decorator_factory(*args: object, **kwargs: object) -> Callable[..., Any]:
    """A decorator that gives its argument: what it would register is never used."""
    return _first


@contextmanager
def _block(*args: object, **kwargs: object) -> Iterator[None]:
    """A block or a decorator. It would change only compiled code, or work on a GPU."""
    yield


def _truth(value: object, /, *args: object, **kwargs: object) -> bool:
    """`bool(value)`, since no number is symbolic."""
    return bool(value)


def _falsity(value: object, /) -> bool:
    """`not value`, since no number is symbolic."""
    return not value


def _yes(*args: object, **kwargs: object) -> bool:
    """True, since no number is symbolic."""
    return True


_SHAPES = "fx.experimental.symbolic_shapes"

_BY_ANSWER: dict[Any, dict[str, str]] = {
    _no: {
        "_C._autograd": "_profiler_enabled",
        "_dynamo": "is_dynamo_supported is_inductor_supported",
        "_dynamo.utils": "is_compile_supported",
        "_environment": "is_fbcode is_prod",
        "_subclasses.fake_tensor": "is_fake",
        "_utils": "_is_privateuse1_backend_available",
        "autograd": "kineto_available",
        "backends": "flags_frozen",
        "backends.cuda": "can_use_cudnn_attention can_use_efficient_attention "
        "can_use_flash_attention is_ck_sdpa_available",
        "backends.cudnn": "is_acceptable",
        "backends.cusparselt": "is_available",
        "backends.kleidiai": "is_available",
        "backends.mkldnn": "is_acl_available",
        "backends.mps": "is_macos13_or_newer is_macos_or_newer",
        "backends.nnpack": "is_available",
        "compiler": "_is_non_strict_tracing",
        "cuda": "_is_compiled _is_in_bad_fork",
        "cuda.nccl": "is_available",
        "cuda.tunable": "is_enabled",
        "distributed": "is_backend_available is_gloo_available is_mpi_available "
        "is_nccl_available is_ucc_available is_xccl_available",
        "distributed.autograd": "is_available",
        "distributed.rpc": "is_available",
        "_C._distributed_rpc": "_is_current_rpc_agent_set",
        _SHAPES: "has_free_symbols has_free_unbacked_symbols is_nested_int is_symbolic",
        "jit": "onednn_fusion_enabled",
        "mtia": "_is_compiled _is_in_bad_fork is_available is_bf16_supported is_initialized",
        "package": "is_from_package",
        "profiler.itt": "is_available",
        "utils._helion": "has_helion has_helion_package",
        "utils._triton": "has_triton has_triton_package has_triton_tma has_triton_tma_device",
        "xpu": "_is_compiled _is_in_bad_fork is_bf16_supported is_tf32_supported",
    },
    _zero: {
        "cuda": "_device_count_nvml max_memory_cached memory_cached",
        "distributed": "get_pg_count",
        "mtia": "device_count",
        "xpu": "max_memory_allocated max_memory_reserved memory_allocated memory_reserved",
    },
    _no_entries: {"cuda": "memory_stats memory_stats_as_nested_dict", "xpu": "memory_stats"},
    _nothing: {
        "_dynamo": "graph_break mark_dynamic mark_static_address maybe_mark_dynamic "
        "reset_code_caches skip_frame",
        "_dynamo.decorators": "mark_unbacked",
        "_C._dynamo.eval_frame": "get_eval_frame_callback",
        "_inductor": "cudagraph_mark_step_begin",
        "fx._pytree": "register_pytree_flatten_spec",
        "_guards": "active_fake_mode detect_fake_mode",
        "_logging": "set_logs",
        "backends.cuda": "allow_fp16_bf16_reduction_math_sdp",
        "backends.cusparselt": "version",
        "_subclasses.fake_tensor": "maybe_get_fake_mode",
        "_utils": "_get_available_device_type",
        "compiler": "save_cache_artifacts set_enable_guard_collectives",
        "fx.experimental.proxy_tensor": "get_proxy_mode",
        "jit": "enable_onednn_fusion set_fusion_strategy",
        "mtia": "empty_cache manual_seed manual_seed_all",
        "onnx": "register_custom_op_symbolic unregister_custom_op_symbolic",
        "xpu": "seed seed_all",
    },
    _first: {
        "_dynamo": "disallow_in_graph forbid_in_graph mark_static nonstrict_trace",
        "_jit_internal": "_drop",
        "_subclasses.functional_tensor": "mb_unwrap_functional_tensor",
        "compiler": "wrap_numpy",
        _SHAPES: "guard_float guard_int guard_scalar",
        "jit": "_unwrap_optional",
    },
    _decorator: {
        "_dynamo": "dont_skip_tracing run",
        "compiler": "nested_compile_region",
    },
    _decorator_factory: {
        "_decomp": "register_decomposition",
        "_dynamo": "substitute_in_graph",
        "compiler": "substitute_in_graph",
        "utils.data": "functional_datapipe",
        "onnx.symbolic_helper": "parse_args quantized_args",
    },
    _block: {
        "_dynamo": "error_on_graph_break patch_dynamo_config",
        "_subclasses.fake_tensor": "unset_fake_temporarily",
        "backends": "__allow_nonbracketed_mutation",
        "backends.mkldnn": "flags",
        "backends.nnpack": "flags",
        "fx.experimental.proxy_tensor": "disable_proxy_modes_tracing",
        "jit": "fuser strict_fusion",
    },
    _truth: {
        _SHAPES: "expect_true guard_bool guard_or_false guard_or_true guard_size_oblivious "
        "statically_known_true",
    },
    _falsity: {_SHAPES: "statically_known_false"},
    _yes: {_SHAPES: "has_static_value is_concrete_bool is_concrete_float is_concrete_int"},
}

ANSWERS = {
    f"{module}.{name}": answer
    for answer, modules in _BY_ANSWER.items()
    for module, names in modules.items()
    for name in names.split()
}

# The modules of PyTorch's core cannot be files here. These hold what we have of them.
CORE_MODULES = {
    "_C._functorch": "rushlight._functorch._levels",
    "_ops": "rushlight._operators.overloads",
    "_library.custom_ops": "rushlight.library",
    "_library.infer_schema": "rushlight.library",
}


def find(path: str) -> object:
    """What `torch.<path>` is here, or None if it has no answer."""
    module, _, name = path.rpartition(".")
    if module in CORE_MODULES and name in (holder := load(CORE_MODULES[module])).__all__:
        return getattr(holder, name)
    return ANSWERS.get(path)
