"""Weak references that go by identity, since `==` between tensors compares their elements."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any, Self

from .._C import Tensor

__all__ = ["TensorWeakRef", "WeakIdKeyDictionary", "WeakIdRef", "WeakTensorKeyDictionary"]


class WeakIdRef(weakref.ref[Any]):
    """A weak reference that equals another when both lead to one object."""

    __slots__ = ("_id",)

    def __init__(self, key: Any, callback: Callable[[Any], object] | None = None) -> None:
        self._id = id(key)

    def __hash__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, WeakIdRef):
            return self is other
        target = self()
        return target is not None and target is other()

    def __ne__(self, other: object) -> bool:
        return not self == other


class WeakIdKeyDictionary(MutableMapping[Any, Any]):
    """A mapping by identity, whose entries go when their keys do."""

    def __init__(self, dict: Any = None, ref_type: type[WeakIdRef] = WeakIdRef) -> None:
        self.data: MutableMapping[WeakIdRef, Any] = {}
        self.ref_type = ref_type
        # Through a weak reference, so that the entries do not keep the mapping alive.
        mapping = weakref.ref(self)

        def remove(reference: WeakIdRef) -> None:
            if (owner := mapping()) is not None:
                owner.data.pop(reference, None)

        self._remove = remove
        self.update(dict or ())

    def __getitem__(self, key: Any) -> Any:
        return self.data[self.ref_type(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.data[self.ref_type(key, self._remove)] = value

    def __delitem__(self, key: Any) -> None:
        del self.data[self.ref_type(key)]

    def __contains__(self, key: object) -> bool:
        return type(key).__weakrefoffset__ != 0 and self.ref_type(key) in self.data

    def __iter__(self) -> Iterator[Any]:
        for reference in self.keyrefs():
            if (key := reference()) is not None:
                yield key

    def __len__(self) -> int:
        return len(self.data)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        mine, theirs = ({id(k): v for k, v in each.items()} for each in (self, other))
        return mine == theirs

    def __or__(self, other: Mapping[Any, Any]) -> Self:
        joined = self.copy()
        joined.update(other)
        return joined

    def keyrefs(self) -> list[WeakIdRef]:
        """A weak reference to each key."""
        return list(self.data)

    def copy(self) -> Self:
        """Another mapping with the same keys and values."""
        return type(self)(self, self.ref_type)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        from copy import deepcopy

        return type(self)([(k, deepcopy(v, memo)) for k, v in self.items()], self.ref_type)


WeakTensorKeyDictionary = WeakIdKeyDictionary


class TensorWeakRef:
    """A weak reference to a tensor. Calling it gives the tensor, or None."""

    def __init__(self, tensor: Tensor) -> None:
        if not isinstance(tensor, Tensor):
            raise AssertionError(f"expected a Tensor, not {type(tensor).__name__}")
        self.ref = weakref.ref(tensor)

    def __call__(self) -> Tensor | None:
        return self.ref()
