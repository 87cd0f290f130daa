"""The slow path of every operation, which the core calls for arguments that are not ordinary."""

from __future__ import annotations

import sys
from _thread import _local

from . import _C
from ._C import Tensor
from ._composite._out import call_with_out
from ._torch_function import disabled_torch_function as disabled_torch_function
from ._torch_function import hand_over, mode_is_active, overriding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Function = Callable[..., Any]
    Args = tuple[Any, ...]
    Kwargs = dict[str, Any]

# Operation::Trait in csrc/python/binding/operation.h.
HANDLES_META, NEEDS_DATA, HANDLES_LAZY_BITS, MUTATES = 1, 2, 4, 8
# As the core defined them, before anything was patched.
DECLARED_METHODS = dict(vars(Tensor))
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}
# While there are any, each outermost operation runs as `observer(name, args, run)`. Whoever adds
# one also calls `_C._count_interceptors`.
OBSERVERS: list[Function] = []
# The library's own plumbing, which nothing may override or observe.
_BOOKKEEPING = frozenset({
    "_accumulate_grad", "_alias_of_class", "_allow_writes", "_as_subclass",
    "_count_saved_tensor_hooks", "_default_options", "_deliver", "_deliver_in_place",
    "_deliver_from_factory", "_fill_unset_memory", "_is_like_channels_last", "_shares_elements",
    "_describe_storage", "_enter_options", "_export_storage", "_from_buffer", "_from_dlpack",
    "_gradient_edge", "_increment_version", "_leave_options", "_move_to_shared_memory", "_point_at",
    "_reaches_leaf", "_resize_storage", "_set_anomaly_mode", "_set_grad_enabled", "_to_dlpack",
    "_window_on_storage", "get_default_dtype", "is_grad_enabled", "is_inference_mode_enabled",
})  # fmt: skip
# On stand-ins, these must leave the caller's random stream alone.
_SAMPLERS = frozenset({
    "_sample_dirichlet", "_standard_gamma", "bernoulli", "bernoulli_", "binomial", "multinomial",
    "normal", "poisson",
})  # fmt: skip
_REFLECTED = {
    "sub": "__rsub__", "true_divide": "__rtruediv__", "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__", "pow": "__rpow__", "matmul": "__rmatmul__",
    "bitwise_left_shift": "__rlshift__", "bitwise_right_shift": "__rrshift__",
}  # fmt: skip


class _Observation(_local):
    is_open = False


_observation = _Observation()


def _observed(name: str, args: Args, run: Callable[[], Any]) -> Any:
    if not OBSERVERS or _observation.is_open or name in _BOOKKEEPING:
        return run()

    def inside(observer: Function, rest: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: observer(name, args, rest)

    for observer in OBSERVERS:
        run = inside(observer, run)
    _observation.is_open = True
    try:
        return run()
    finally:
        _observation.is_open = False


def _as_published(function: Function) -> Function:
    """What `__torch_function__` is shown: for indexing and properties, the type's attribute."""
    declared = DECLARED_METHODS.get(function.__name__)
    if function.__name__ in ("__getitem__", "__setitem__"):
        return declared  # type: ignore[return-value]
    is_property = type(declared) is type(Tensor.shape) and hasattr(function, "__objclass__")
    return declared.__get__ if is_property else function  # type: ignore[union-attr]


def _map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    """`value`, with `change` applied to the tensors in it and in its lists, tuples and dicts."""
    if isinstance(value, Tensor):
        return change(value)
    if type(value) is dict:
        return {key: _map_tensors(change, item) for key, item in value.items()}
    if type(value) in (list, tuple) or hasattr(value, "n_fields"):
        return type(value)([_map_tensors(change, item) for item in value])
    return value


def _tensors_among(values: Iterable[Any]) -> list[Tensor]:
    """Like the core, this looks only one level into lists, whose nesting may have no end."""
    groups = (value if isinstance(value, list | tuple) else (value,) for value in values)
    return [item for group in groups for item in group if isinstance(item, Tensor)]


def _written(args: Args, kwargs: Kwargs, traits: int) -> list[Tensor]:
    if traits & MUTATES:
        return [args[0] if args else kwargs["input"]]
    return _tensors_among([kwargs.get("out")])


def _hand_back(result: Any, written: list[Tensor], traits: int) -> Any:
    """Move the result of a call on substitutes into the tensors that the caller gave for it."""
    if not written:
        return result
    for target, part in zip(written, _tensors_among([result]), strict=False):
        if target is not part:
            if not traits & MUTATES:
                target.resize_(part.shape)
            if not target.is_meta:
                target.copy_(part)
    return type(result)(written) if isinstance(result, tuple) else written[0]


def _stand_in(tensor: Tensor) -> Tensor:
    if not tensor.is_meta:
        return tensor
    # Zeros are valid as indices, and ones as divisors and probabilities.
    value = int(tensor.is_floating_point() or tensor.is_complex())
    real = _C.full_like(tensor, value, device="cpu")
    return real.requires_grad_().clone() if tensor.requires_grad else real


def _call_on_stand_ins(function: Function, args: Args, kwargs: Kwargs, traits: int) -> Any:
    name, written = function.__name__, _written(args, kwargs, traits)
    if traits & NEEDS_DATA:
        raise NotImplementedError(f"{name} needs data, and a meta tensor has none")
    if not all(map(_is_meta, written)):
        raise RuntimeError(f"{name}: a tensor on cpu cannot be written from one on meta")
    if name in _SAMPLERS:
        args = tuple(a for a in args if a is not None and not isinstance(a, _C.Generator))
        kwargs = kwargs | {"generator": _C.Generator()}
    result = function(*_map_tensors(_stand_in, args), **_map_tensors(_stand_in, kwargs))
    return _hand_back(_map_tensors(lambda tensor: tensor.to("meta"), result), written, traits)


def _resolved(tensor: Tensor) -> Tensor:
    return tensor.resolve_conj().resolve_neg()


def _call_resolved(function: Function, args: Args, kwargs: Kwargs, traits: int) -> Any:
    result = function(*_map_tensors(_resolved, args), **_map_tensors(_resolved, kwargs))
    written = _written(args, kwargs, traits)
    return _hand_back(result, written, traits) if any(map(_has_lazy_bits, written)) else result


_is_meta = Tensor.is_meta.__get__


def _has_lazy_bits(tensor: Tensor) -> bool:
    ask = _C._call_past_slow_path
    return ask(_C.is_conj, (tensor,), {}) or ask(_C.is_neg, (tensor,), {})


def _call_native(function: Function, args: Args, kwargs: Kwargs, traits: int) -> Any:
    tensors = _tensors_among((*args, *kwargs.values()))
    if not traits & HANDLES_META and any(map(_is_meta, tensors)):
        return _call_on_stand_ins(function, args, kwargs, traits)
    if not traits & HANDLES_LAZY_BITS and any(map(_has_lazy_bits, tensors)):
        return _call_resolved(function, args, kwargs, traits)
    return _C._call_past_slow_path(function, args, kwargs)


def call_special(function: Function, args: Args, kwargs: Kwargs, traits: int) -> Any:
    """A native operation that is overridden or observed, or has meta tensors or lazy views."""
    name = function.__name__
    # `tensor(data)` copies into a plain tensor, whatever the class of the data.
    found = [] if name == "tensor" else overriding((*args, *kwargs.values()), [])
    if (found or mode_is_active()) and name not in _BOOKKEEPING:
        return hand_over(_as_published(function), found, args, kwargs)
    if not OBSERVERS:
        return _call_native(function, args, kwargs, traits)
    # The three ways to start a backward pass are one event.
    event = "_run_engine" if name in ("backward", "grad") else name
    return _observed(event, args, lambda: _call_native(function, args, kwargs, traits))


def call_unmatched(function: Function, args: Args, kwargs: Kwargs, otherwise: object) -> Any:
    """A native operation whose arguments fit none of its signatures."""
    found = overriding((*args, *kwargs.values()), [])
    if (found or mode_is_active()) and function.__name__ not in _BOOKKEEPING:
        return hand_over(_as_published(function), found, args, kwargs)
    # Imported here to keep `import rushlight` light.
    from ._older_signatures import modernized

    modern = modernized(function.__name__, args, kwargs)
    return function(*modern[0], **modern[1]) if modern else otherwise


def _is_number(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return isinstance(value, int | float | complex) or (
        numpy is not None and isinstance(value, numpy.number | numpy.bool_)
    )


def _call_with_array(name: str, left: Any, right: Any) -> Any:
    """An operator between a tensor and an array, which promotes as NumPy does."""
    numpy = sys.modules.get("numpy")
    tensor, array = (left, right) if isinstance(left, Tensor) else (right, left)
    if numpy is None or not isinstance(array, numpy.ndarray) or array.dtype.kind not in "biufc":
        return NotImplemented
    # As in PyTorch, `tensor += array` falls back on `+`, and so makes a new tensor.
    if name.endswith("_"):
        return NotImplemented
    own = str(tensor.dtype).rpartition(".")[2]
    common = numpy.result_type(array.dtype, "float32" if own == "bfloat16" else own)
    if name == "true_divide" and common.kind in "biu":
        common = numpy.float64
    other = _C.from_numpy(numpy.array(array, common, order="C"))
    tensor = tensor.to(other.dtype)
    return call_operator(name, *((tensor, other) if array is right else (other, tensor)))


def call_operator(name: str, left: Any, right: Any) -> Any:
    """An operator with an operand that is neither an ordinary tensor nor a number."""
    other = right if isinstance(left, Tensor) else left
    is_operand = isinstance(other, Tensor) or (name != "matmul" and _is_number(other))
    found = overriding((left, right), [], False)
    if not is_operand and not any(value is other for value in found):
        return _call_with_array(name, left, right)
    try:
        if isinstance(left, Tensor):
            return DECLARED_METHODS[name](left, right)
        if found or mode_is_active():
            return hand_over(DECLARED_METHODS[_REFLECTED.get(name, name)], found, (right, left), {})
        return getattr(_C, name)(left, right)
    except TypeError:
        # A look-alike that declined may still have a reflected operator.
        if is_operand:
            raise
        return NotImplemented


def call_composite(composite: Any, args: Args, kwargs: Kwargs, function: Function) -> Any:
    """An operation written in Python that is overridden or observed, or has special keywords."""
    found = overriding((*args, *kwargs.values()), [])
    if found or mode_is_active():
        return hand_over(composite, found, args, kwargs)
    return _observed(
        composite.__name__, args, lambda: _call_python(composite, args, kwargs, function)
    )


def _call_python(composite: Any, args: Args, kwargs: Kwargs, function: Function) -> Any:
    code = function.__code__
    own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    kwargs = {
        key if key in own else _NUMPY_KEYWORDS.get(key, key): value for key, value in kwargs.items()
    }
    if "out" in own or "out" not in kwargs:
        return function(*args, **kwargs)
    if not composite.takes_out:
        raise TypeError(f"{composite.__name__}() got an unexpected keyword argument 'out'")
    if (out := kwargs.pop("out")) is None:
        return function(*args, **kwargs)
    return call_with_out(composite, function, args, kwargs, out)
