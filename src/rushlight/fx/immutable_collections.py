"""The lists and dicts in a node's arguments. A change in place would escape `Node.users`."""

from __future__ import annotations

from typing import Any, NoReturn

from ..utils import _pytree

__all__ = ["immutable_dict", "immutable_list"]


def _refuse(self: object, *args: Any, **kwargs: Any) -> NoReturn:
    """Raises, since the collection cannot change."""
    raise TypeError(
        f"'{type(self).__name__}' object does not support mutation: "
        "assign a changed copy to the node's args or kwargs"
    )


class immutable_list(list[Any]):
    """A list that cannot change."""

    __delitem__ = __iadd__ = __imul__ = __setitem__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)


class immutable_dict(dict[Any, Any]):
    """A dict that cannot change."""

    __delitem__ = __ior__ = __setitem__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __init__(self, items: Any = (), /, **named: Any) -> None:
        super().__init__(items, **named)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


_pytree.register_pytree_node(
    immutable_list, lambda items: (list(items), None), lambda items, _: immutable_list(items)
)
_pytree.register_pytree_node(
    immutable_dict,
    lambda items: (list(items.values()), list(items)),
    lambda values, keys: immutable_dict(zip(keys, values, strict=True)),
)
