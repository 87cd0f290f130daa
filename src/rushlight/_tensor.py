"""Pickling and copying tensors. PyTorch's pickles name this module."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from . import _C, _utils
from ._C import Tensor
from ._core.constants import LEGACY_NAMES, NAMED
from .storage import UntypedStorage


def _is_wrapper_subclass(tensor: Tensor) -> bool:
    return isinstance(tensor._payload, type)


def _reduce_wrapper(tensor: Tensor) -> tuple[Any, tuple[Any, ...]]:
    geometry = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    options = tensor.layout, tensor.device, tensor.requires_grad
    return _utils._rebuild_wrapper_subclass, (type(tensor), tensor.dtype, *geometry, *options)


def _rebuild_from_type_v2(
    func: Callable[..., Tensor], new_type: type, args: tuple[Any, ...], state: Any
) -> Tensor:
    plain = func(*args)
    tensor: Any = plain if _is_wrapper_subclass(plain) else _C._alias_of_class(new_type, plain)
    tensor.requires_grad = plain.requires_grad
    if not hasattr(new_type, "__setstate__"):
        return _utils._set_obj_state(tensor, state)
    tensor.__setstate__(state)
    return tensor


def _reduce_elements(tensor: Tensor, requires_grad: bool) -> tuple[Any, tuple[Any, ...]]:
    if tensor.layout is not NAMED["strided"]:
        claim = [tensor.is_coalesced()] if tensor.is_sparse else []
        data = *tensor._payload.parts().values(), tensor.shape, *claim
        return _utils._rebuild_sparse_tensor, (tensor.layout, data)
    dtype, geometry = tensor.dtype, (tuple(tensor.shape), tensor.stride())
    if tensor.is_meta:
        return _utils._rebuild_meta_tensor_no_storage, (dtype, *geometry, requires_grad)
    storage = UntypedStorage._of(tensor)
    common: tuple[Any, ...] = tensor.storage_offset(), *geometry, requires_grad, OrderedDict()
    bits = {
        name: True for name, bit in [("conj", tensor.is_conj()), ("neg", tensor.is_neg())] if bit
    }
    metadata = [bits] if bits else []
    if dtype in LEGACY_NAMES:
        return _utils._rebuild_tensor_v2, (storage._as(dtype), *common, *metadata)
    return _utils._rebuild_tensor_v3, (storage, *common, dtype, *metadata)


def _plain(tensor: Tensor) -> Tensor:
    return tensor if type(tensor) is Tensor else _C._alias_of_class(Tensor, tensor)


def reduce_tensor(tensor: Tensor) -> tuple[Any, tuple[Any, ...]]:
    """How to pickle a tensor: its memory, geometry, class and attributes, but no history."""
    if _is_wrapper_subclass(tensor):
        rebuild, arguments = _reduce_wrapper(tensor)
    else:
        rebuild, arguments = _reduce_elements(_plain(tensor), tensor.requires_grad)
    state = tensor.__getstate__()
    if type(tensor) is Tensor and not state:
        return rebuild, arguments
    return _rebuild_from_type_v2, (rebuild, type(tensor), arguments, state)


def copy_tensor(tensor: Tensor, memo: dict[int, Any]) -> Tensor:
    """A deep copy of a leaf. Tensors that shared memory share the copy of it."""
    if not tensor.is_leaf:
        raise RuntimeError(
            "Only Tensors created explicitly by the user (graph leaves) can be deep-copied, "
            f"and this one came from {type(tensor.grad_fn).__name__}; detach() it first"
        )
    if _is_wrapper_subclass(tensor):
        rebuild, arguments = _reduce_wrapper(tensor)
        twin = rebuild(*arguments)
    elif tensor.layout is NAMED["strided"]:
        rebuild, (first, *rest) = _reduce_elements(_plain(tensor), False)
        twin = rebuild(deepcopy(first, memo), *rest).resolve_conj().resolve_neg()
    else:
        twin = _plain(tensor).detach().clone()
    if type(twin) is not type(tensor):
        twin = _C._alias_of_class(type(tensor), twin)
    memo[id(tensor)] = twin
    twin.requires_grad = tensor.requires_grad
    twin.grad = deepcopy(tensor.grad, memo)
    return _utils._set_obj_state(twin, deepcopy(object.__getstate__(tensor), memo))
