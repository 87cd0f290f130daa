"""Turning a list of samples into one batch of the same structure."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

import numpy as np

import rushlight as torch
from rushlight import Tensor

Collators = dict[Any, Callable[..., Any]]

default_collate_err_msg_format = (
    "default_collate: batch must contain tensors, or numbers, arrays and containers of them, not {}"
)
# The kinds of NumPy dtype that hold text or objects.
np_str_obj_array_pattern = re.compile("[SUO]")


def _mapping_like(model: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    if type(model) is dict:
        return items
    try:
        if not isinstance(model, MutableMapping):
            return type(model)(items)  # type: ignore[call-arg]
        # A copy keeps whatever else the class holds, such as a default factory.
        result = copy.copy(model)
        result.update(items)
    except TypeError:
        return items
    return result


def _sequence_like(model: Sequence[Any], items: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    if type(model) is list:
        return items
    try:
        if not isinstance(model, MutableSequence):
            return type(model)(items)  # type: ignore[call-arg]
        result = copy.copy(model)
        for position, item in enumerate(items):
            result[position] = item
    except TypeError:
        return items
    return result


def default_convert(data: Any) -> Any:
    """`data`, with the NumPy arrays and numbers anywhere in it as tensors."""
    if isinstance(data, np.ndarray | np.generic):
        return data if np_str_obj_array_pattern.match(data.dtype.kind) else torch.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def _collator_for(sample: Any, collators: Collators) -> Callable[..., Any] | None:
    if exact := collators.get(type(sample)):
        return exact
    return next((each for kind, each in collators.items() if isinstance(sample, kind)), None)


def collate(batch: Sequence[Any], *, collate_fn_map: Collators | None = None) -> Any:
    """Batch the samples with the function for their type, or else field by field."""
    first = batch[0]
    if collator := _collator_for(first, collate_fn_map or {}):
        return collator(batch, collate_fn_map=collate_fn_map)
    if isinstance(first, Mapping):
        fields = {
            key: collate([sample[key] for sample in batch], collate_fn_map=collate_fn_map)
            for key in first
        }
        return _mapping_like(first, fields)
    if not isinstance(first, Sequence):
        raise TypeError(default_collate_err_msg_format.format(type(first)))
    if len(lengths := set(map(len, batch))) > 1:
        raise RuntimeError(
            f"default_collate: sequences should be of equal size, not {sorted(lengths)}"
        )
    columns = zip(*batch, strict=True)
    return _sequence_like(first, [collate(each, collate_fn_map=collate_fn_map) for each in columns])


def collate_tensor_fn(batch: Sequence[Any], *, collate_fn_map: Collators | None = None) -> Tensor:
    """Tensors, stacked."""
    return torch.stack(batch)


def collate_numpy_array_fn(batch: Sequence[Any], *, collate_fn_map: Collators | None = None) -> Any:
    """Arrays of numbers, collated as tensors."""
    if np_str_obj_array_pattern.match(batch[0].dtype.kind):
        raise TypeError(default_collate_err_msg_format.format(batch[0].dtype))
    return collate([torch.as_tensor(array) for array in batch], collate_fn_map=collate_fn_map)


def collate_numpy_scalar_fn(
    batch: Sequence[Any], *, collate_fn_map: Collators | None = None
) -> Tensor:
    """NumPy numbers, as a vector of their dtype."""
    return torch.as_tensor(batch)


def collate_float_fn(batch: Sequence[Any], *, collate_fn_map: Collators | None = None) -> Tensor:
    """Floats, as a float64 vector."""
    return torch.tensor(batch, dtype=torch.float64)


def collate_int_fn(batch: Sequence[Any], *, collate_fn_map: Collators | None = None) -> Tensor:
    """Ints or bools, as a vector."""
    return torch.tensor(batch)


def collate_str_fn(batch: Sequence[Any], *, collate_fn_map: Collators | None = None) -> Any:
    """Strings, as they are."""
    return batch


default_collate_fn_map: Collators = {
    Tensor: collate_tensor_fn,
    np.ndarray: collate_numpy_array_fn,
    (np.bool_, np.number, np.object_): collate_numpy_scalar_fn,
    float: collate_float_fn,
    int: collate_int_fn,
    str: collate_str_fn,
    bytes: collate_str_fn,
}


def default_collate(batch: Sequence[Any]) -> Any:
    """One batch with the samples' structure, and a tensor for each numeric field.

    `default_collate_fn_map` says how each type is batched, and takes further types.
    """
    return collate(batch, collate_fn_map=default_collate_fn_map)
