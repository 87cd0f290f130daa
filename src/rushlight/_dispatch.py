"""The slow path of every operation, which the core calls for arguments that are not ordinary."""

from __future__ import annotations

from . import _C
from ._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Function = Callable[..., Any]
    Args = tuple[Any, ...]
    Kwargs = dict[str, Any]

# Operation::Trait in csrc/python/operation.h.
HANDLES_META, NEEDS_DATA, HANDLES_LAZY_BITS, MUTATES = 1, 2, 4, 8
# As the core defined them, before anything was patched.
DECLARED_METHODS = dict(vars(Tensor))
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def disabled_torch_function(
    func: Function, types: Args, args: Args = (), kwargs: Kwargs | None = None
) -> Any:
    """As a class's `__torch_function__`, says that its instances behave as plain tensors."""
    return func(*args, **(kwargs or {}))


def map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    """`value`, with `change` applied to the tensors in it and in its lists, tuples and dicts."""
    if isinstance(value, Tensor):
        return change(value)
    if type(value) is dict:
        return {key: map_tensors(change, item) for key, item in value.items()}
    if type(value) in (list, tuple) or hasattr(value, "n_fields"):
        return type(value)([map_tensors(change, item) for item in value])
    return value


def _call_on_stand_ins(function: Function, args: Args, kwargs: Kwargs, traits: int) -> Any:
    if traits & NEEDS_DATA:
        raise NotImplementedError(f"{function.__name__} needs data, and a meta tensor has none")

    def stand_in(tensor: Tensor) -> Tensor:
        # Zeros are valid as indices, and ones as divisors and probabilities.
        value = int(tensor.is_floating_point() or tensor.is_complex())
        real = _C.full_like(tensor, value, device="cpu") if tensor.is_meta else tensor
        return real.requires_grad_().clone() if tensor.is_meta and tensor.requires_grad else real

    result = function(*map_tensors(stand_in, args), **map_tensors(stand_in, kwargs))
    return args[0] if traits & MUTATES else map_tensors(lambda tensor: tensor.to("meta"), result)


def _resolved(tensor: Tensor) -> Tensor:
    return tensor.resolve_conj().resolve_neg()


def _call_resolved(function: Function, args: Args, kwargs: Kwargs, traits: int) -> Any:
    result = function(*map_tensors(_resolved, args), **map_tensors(_resolved, kwargs))
    written = args[0] if traits & MUTATES else kwargs.get("out")
    if isinstance(written, Tensor) and (written.is_conj() or written.is_neg()):
        return written.copy_(result)
    return result


def call_special(function: Function, args: Args, kwargs: Kwargs, traits: int) -> Any:
    """A native operation on meta tensors, or on conjugate or negated views."""
    tensors: list[Tensor] = []
    map_tensors(tensors.append, (args, kwargs))
    if not traits & HANDLES_META and any(tensor.is_meta for tensor in tensors):
        return _call_on_stand_ins(function, args, kwargs, traits)
    if not traits & HANDLES_LAZY_BITS and any(t.is_conj() or t.is_neg() for t in tensors):
        return _call_resolved(function, args, kwargs, traits)
    return _C._call_past_slow_path(function, args, kwargs)


def call_unmatched(function: Function, args: Args, kwargs: Kwargs, otherwise: object) -> Any:
    """A native operation whose arguments fit none of its signatures."""
    return otherwise


def call_operator(name: str, left: Any, right: Any) -> Any:
    """An operator with an operand that is neither an ordinary tensor nor a number."""
    if not all(isinstance(operand, Tensor | int | float | complex) for operand in (left, right)):
        return NotImplemented
    return (DECLARED_METHODS[name] if isinstance(left, Tensor) else getattr(_C, name))(left, right)


def call_composite(composite: Any, args: Args, kwargs: Kwargs, function: Function) -> Any:
    """An operation written in Python, called with `out=` or one of NumPy's keywords."""
    code = function.__code__
    own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    kwargs = {
        key if key in own else _NUMPY_KEYWORDS.get(key, key): value for key, value in kwargs.items()
    }
    out = kwargs.pop("out", None) if composite.takes_out else None
    result = function(*args, **kwargs)
    if out is None:
        return result
    if isinstance(result, Tensor):
        return _C._deliver(result, out, composite.__name__)
    pairs = zip(result, out, strict=True)
    return type(result)([_C._deliver(part, target, composite.__name__) for part, target in pairs])
