"""Handles that remove hooks."""

from __future__ import annotations

import weakref
from collections import OrderedDict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = ["RemovableHandle", "unserializable_hook"]


class RemovableHandle:
    """Removes the entry under its `id` from a dict of hooks, and from any `extra_dict`.

    It refers to the dicts weakly, so they have to be `OrderedDict`s or other subclasses of dict.
    """

    next_id = 0

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        extras = [extra_dict] if isinstance(extra_dict, dict) else extra_dict or ()
        self._refer_to(hooks_dict, RemovableHandle.next_id, extras)

    def _refer_to(self, hooks: Any, key: int, extras: Any = ()) -> None:
        self.hooks_dict_ref = weakref.ref(hooks)
        self.extra_dict_ref = tuple(map(weakref.ref, extras))
        self.id = key
        RemovableHandle.next_id = max(RemovableHandle.next_id, key + 1)

    def remove(self) -> None:
        """Remove the hook, if it is still there."""
        for reference in (self.hooks_dict_ref, *self.extra_dict_ref):
            if (hooks := reference()) is not None:
                hooks.pop(self.id, None)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.hooks_dict_ref(), self.id, tuple(extra() for extra in self.extra_dict_ref)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        hooks, key, *rest = state
        extras = [extra for extra in (rest and rest[0]) or () if extra is not None]
        self._refer_to(OrderedDict() if hooks is None else hooks, key, extras)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def unserializable_hook(f: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a hook as one that is meant to be left out when its tensor is saved."""
    f.__torch_unserializable__ = True  # type: ignore[attr-defined]
    return f
