"""Copies of a module's parameters, buffers and children in its `__dict__`.

With them, `self.weight` is an ordinary attribute, and the class can do without the slot that calls
`__getattr__`, which keeps CPython from specialising any attribute access. A class either mirrors
and has the generic slot, or does neither. Once it has stopped, it never starts again, as some of
its instances then have no copies.
"""

from __future__ import annotations

import weakref
from collections import OrderedDict
from copy import deepcopy
from typing import Any

from ... import _C

REGISTRIES = ("_parameters", "_buffers", "_modules")
# A class that overrides one of these sees members itself, or makes instances behind our back.
_INTERCEPTORS = ("__getattr__", "__getattribute__", "__setstate__", "__deepcopy__", "__copy__")
# The attribute that holds the registries being mirrored, which shows when one has been replaced.
_FOLLOWED = "_mirrored"
_ABSENT = object()

_usual_interceptors: list[object] = []
_unmirrored_classes: weakref.WeakSet[type] = weakref.WeakSet()


class Members(dict[str, Any]):
    """A dict whose writes reach the `__dict__` of each module that owns it."""

    __slots__ = ("__weakref__", "owners")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Weak, or a module would be a cycle. Shallow copies make more than one.
        self.owners: tuple[weakref.ref[Any], ...] = ()

    def _reflect(self, name: str, old: object, new: object) -> None:
        for reference in self.owners:
            if (module := reference()) is not None:
                _reflect(module, name, old, new)

    def __setitem__(self, name: str, value: Any) -> None:
        old = self.get(name, _ABSENT)
        dict.__setitem__(self, name, value)
        self._reflect(name, old, value)

    def __delitem__(self, name: str) -> None:
        self._reflect(name, dict.pop(self, name), _ABSENT)

    def pop(self, name: str, *default: Any) -> Any:
        if name in self:
            self._reflect(name, self[name], _ABSENT)
        return dict.pop(self, name, *default)

    def popitem(self) -> tuple[str, Any]:
        name, value = dict.popitem(self)
        self._reflect(name, value, _ABSENT)
        return name, value

    def clear(self) -> None:
        while self:
            self.popitem()

    def setdefault(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def update(self, *args: Any, **kwargs: Any) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __ior__(self, other: Any) -> Members:  # type: ignore[override,misc]
        self.update(other)
        return self

    def copy(self) -> Members:
        return Members(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Members:
        twin = memo[id(self)] = Members()
        for name, value in self.items():
            twin[name] = deepcopy(value, memo)
        return twin

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Pickles name only classes that PyTorch can load too.
        return OrderedDict, (), None, None, iter(self.items())


def _reflect(module: Any, name: str, old: object, new: object) -> None:
    attributes = module.__dict__
    current = attributes.get(name, _ABSENT)
    if current is _ABSENT:
        if new is _ABSENT:
            return
        for base in type(module).__mro__:
            if name in base.__dict__:
                # What the class defines comes first, and only `__getattr__` can come second.
                _stop_mirroring(type(module))
                return
        attributes[name] = new
    elif current is old:  # anything else was put there on purpose, and hides the member
        if new is _ABSENT:
            del attributes[name]
        else:
            attributes[name] = new


def _interceptors(cls: type) -> list[object]:
    return [getattr(cls, name, None) for name in _INTERCEPTORS]


def remember_usual_class(cls: type) -> None:
    """Note what `Module` itself defines, before anything can patch it."""
    _usual_interceptors[:] = _interceptors(cls)


def _stop_mirroring(cls: Any) -> None:
    _unmirrored_classes.add(cls)
    # Any write to this attribute has CPython work out the slot again.
    own = vars(cls).get("__getattr__")
    type.__setattr__(cls, "__getattr__", own or cls.__getattr__)
    if own is None:
        type.__delattr__(cls, "__getattr__")


def without_copies(attributes: dict[str, Any]) -> dict[str, Any]:
    """What a module's `__dict__` would be with no mirror."""
    kept = attributes.copy()
    for members in kept.pop(_FOLLOWED, ()):
        for name, value in members.items():
            if kept.get(name, _ABSENT) is value:
                del kept[name]
    return kept


def _owns(module: Any, members: Any) -> bool:
    for owner in getattr(members, "owners", ()):  # noqa: SIM110  (a generator doubles the cost)
        if owner() is module:
            return True
    return False


def detach(module: Any) -> None:
    """Remove the module's copies, and stop following its registries."""
    attributes = module.__dict__
    if _FOLLOWED not in attributes:
        return
    for members in attributes[_FOLLOWED]:
        if _owns(module, members):
            members.owners = tuple(
                owner for owner in members.owners if owner() is not module and owner() is not None
            )
        else:  # the copies came from another module's dict, and have not been kept current
            for name in members:
                attributes.pop(name, None)
    for name in attributes.keys() - without_copies(attributes).keys():
        del attributes[name]


def attach(module: Any) -> None:
    """Start to mirror a module that has no copies, if its class and registries allow it."""
    cls = type(module)
    registries: list[Any] = [module.__dict__.get(registry) for registry in REGISTRIES]
    mirrors = (
        cls not in _unmirrored_classes
        and _interceptors(cls) == _usual_interceptors
        and all(type(members) is Members for members in registries)
    )
    _C._tune_module_class(cls, mirrors)
    if not mirrors:
        if cls not in _unmirrored_classes:
            _stop_mirroring(cls)
        return
    module.__dict__[_FOLLOWED] = tuple(registries)
    for members in registries:
        living = [owner for owner in members.owners if owner() is not None]
        members.owners = (*living, weakref.ref(module))
        for name, value in members.items():
            _reflect(module, name, _ABSENT, value)


def update(module: Any) -> None:
    """Make the mirror right again, after the class or the `__dict__` changed unannounced."""
    detach(module)
    attach(module)


def ensure_attached(module: Any) -> None:
    """Before a write to a registry: catch up if the `__dict__` was filled from another module."""
    followed = module.__dict__.get(_FOLLOWED)
    if followed and not _owns(module, followed[0]):
        update(module)
