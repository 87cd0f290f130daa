"""What a call leaves behind in Python: its result, and its changes to objects from outside."""

from __future__ import annotations

import types
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from .. import _C
from .._C import Tensor
from .bytecode import Unrecordable
from .guards import ABSENT, Guards, Table, contents_of, is_constant
from .purity import STATELESS_TYPES, native_base

_MOST_OBJECTS = 2000

# Takes one replay's outputs, the known objects that it keeps, and what it has built so far.
Maker = Callable[[Any, Any, dict[int, Any]], Any]


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (is_constant(old) and type(old) is type(new) and repr(old) == repr(new))


def _changed_keys(table: Table) -> list[Any]:
    if table.is_whole:
        keys = [*table.read, *(key for key in table.mapping if key not in table.read)]
    else:
        keys = list(table.read)
    now = table.mapping
    changed = [k for k in keys if not _is_same(table.read.get(k, ABSENT), dict.get(now, k, ABSENT))]
    return [*changed, *table.overwritten]


def _changed_sequences(guards: Guards) -> Iterator[Any]:
    for container, before in guards.copies:
        if isinstance(container, set):
            if container != before:
                yield container
        elif len(container) != len(before) or not all(map(_is_same, before, container)):
            yield container


def _is_reordered(table: Table) -> bool:
    kept = [key for key in table.read if key in table.mapping]
    return table.is_whole and kept != list(dict.keys(table.mapping))[: len(kept)]


def _follows_its_stores(guards: Guards, container: Any) -> bool:
    """Whether an OrderedDict's new order is only that of the keys that were set and deleted."""
    if not isinstance(container, OrderedDict) or not _changed_keys(guards.tables[id(container)]):
        return False
    return list(OrderedDict.__iter__(container)) == list(dict.keys(container))


def changed_containers(guards: Guards) -> list[Any]:
    """The dicts, lists and sets from outside that are no longer as they were."""
    tables = [each.mapping for each in guards.tables.values() if _changed_keys(each)]
    return [*tables, *_changed_sequences(guards)]


def _set_item(mapping: Any, key: Any, value: Any) -> None:
    base: Any = OrderedDict if isinstance(mapping, OrderedDict) else dict
    if value is ABSENT:
        base.pop(mapping, key, None)
    else:
        base.__setitem__(mapping, key, value)


def _set_items(sequence: list[Any], *items: Any) -> None:
    list.__setitem__(sequence, slice(None), items)


def _set_cell(cell: types.CellType, value: Any) -> None:
    cell.cell_contents = value


class Stores:
    """`finish(outputs, *kept)` makes them again, and returns the result."""

    def __init__(self, tape: _C._Tape, guards: Guards, result: Any, returns_item: bool) -> None:
        self._tape, self._guards = tape, guards
        self._read_number = result if returns_item and type(result) is float else ABSENT
        self.outputs: list[Any] = []
        self.kept: list[int] = []  # registers
        self._makers: dict[int, Maker | None] = {}
        stores = list(self._stores())
        self.finish: Callable[..., Any] | None = None
        make_result = self._maker(result)
        if stores or len(self.outputs) != 1 or self.outputs[0] is not result:
            self.finish = self._finisher(stores, make_result, result)

    def _finisher(self, stores: list[Maker], make_result: Maker, result: Any) -> Callable[..., Any]:
        is_flat = type(result) is tuple and list(map(id, result)) == list(map(id, self.outputs))
        if is_flat and not stores:
            return tuple

        def finish(outputs: tuple[Any, ...], *kept: Any) -> Any:
            built: dict[int, Any] = {}
            for store in stores:
                store(outputs, kept, built)
            return make_result(outputs, kept, built)

        return finish

    def _stores(self) -> Iterator[Maker]:
        guards = self._guards
        for table in list(guards.tables.values()):
            if _is_reordered(table):
                raise Unrecordable("it reorders a dict from outside")
            keys = _changed_keys(table)
            if keys and guards.is_known(table.mapping):
                guards.keep_apart_from_its_kind(table.mapping)
            for key in keys:
                value = dict.get(table.mapping, key, ABSENT)
                yield self._calling(
                    _set_item, self._kept(table.register), *map(self._maker, (key, value))
                )
        for container in _changed_sequences(guards):
            if _follows_its_stores(guards, container):
                continue
            if not isinstance(container, list):
                raise Unrecordable(f"it changes a {type(container).__name__} from outside")
            guards.keep_apart_from_its_kind(container)
            yield self._calling(_set_items, *map(self._maker, (container, *container)))
        for cell, before in list(guards.cells.values()):
            if not _is_same(before, now := contents_of(cell)):
                if now is ABSENT:
                    raise Unrecordable("it deletes a variable from outside")
                yield self._calling(_set_cell, self._maker(cell), self._maker(now))

    def _kept(self, register: int) -> Maker:
        if register not in self.kept:
            self.kept.append(register)
        place = self.kept.index(register)
        return lambda outputs, kept, built: kept[place]

    @staticmethod
    def _calling(function: Callable[..., Any], *makers: Maker) -> Maker:
        return lambda *values: function(*[make(*values) for make in makers])

    def _maker(self, value: Any) -> Maker:
        guards = self._guards
        if value is ABSENT or (is_constant(value) and value is not self._read_number):
            return lambda *_: value
        if guards.is_known(value):
            return self._kept(guards.registers[id(value)])
        if id(value) not in self._makers:
            if len(self._makers) > _MOST_OBJECTS:
                raise Unrecordable("it leaves behind more objects than would be worth rebuilding")
            self._makers[id(value)] = None
            self._makers[id(value)] = self._maker_of_own(value)
        if (maker := self._makers[id(value)]) is None:
            raise Unrecordable("it leaves behind an object that holds itself")
        return maker

    def _maker_of_own(self, value: Any) -> Maker:
        if isinstance(value, Tensor) or value is self._read_number:
            if isinstance(value, Tensor) and (vars(value) or not self._tape.has_made(value)):
                raise Unrecordable("it leaves behind a tensor that no operation made as it is")
            place = len(self.outputs)
            self.outputs.append(value)
            return lambda outputs, kept, built: outputs[place]
        if isinstance(value, type | types.ModuleType):
            return lambda *_: value
        make, key = self._calling(*self._recipe(value)), id(value)

        def make_once(outputs: Any, kept: Any, built: dict[int, Any]) -> Any:
            if key not in built:
                built[key] = make(outputs, kept, built)
            return built[key]

        return make_once

    def _recipe(self, value: Any) -> tuple[Any, ...]:
        """A function that makes an object like `value`, and the makers of its arguments."""
        kind: Any = type(value)
        if isinstance(value, tuple) and hasattr(kind, "n_fields"):
            return lambda *items: kind(items), *map(self._maker, value)
        base: Any = native_base(kind)
        has_slots = any(vars(each).get("__slots__") for each in kind.__mro__)
        if (
            base not in (object, tuple, list, dict, OrderedDict, types.SimpleNamespace)
            or has_slots
            or isinstance(value, (*STATELESS_TYPES, defaultdict))
        ):
            raise Unrecordable(f"it leaves behind a {kind.__name__}")
        items: list[Any] = []
        if isinstance(value, dict):
            items = [part for item in base.items(value) for part in item]
        elif isinstance(value, tuple | list):
            items = list(base.__iter__(value))
        attributes = getattr(value, "__dict__", {})
        names, count = list(attributes), len(items)

        def make(*parts: Any) -> Any:
            own = parts[:count]
            made = tuple.__new__(kind, own) if base is tuple else base.__new__(kind)
            if base is list:
                list.extend(made, own)
            elif issubclass(base, dict):
                for place in range(0, count, 2):
                    base.__setitem__(made, own[place], own[place + 1])
            if names:
                vars(made).update(zip(names, parts[count:], strict=True))
            return made

        return make, *map(self._maker, (*items, *attributes.values()))
