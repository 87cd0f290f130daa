"""All that a function reads from outside, as checks for csrc/python/compile/guards.cpp.

An object is known if it was there before the call and the function has reached it. Each has a
register, which the checks fill on every call by the path that first led to it. Any other object
that the function holds is its own. Containers are guarded whole, and attributes as they are read.
"""

from __future__ import annotations

import functools
import sys
import types
import weakref
from _thread import _local
from collections import OrderedDict
from typing import Any, NamedTuple

from .. import _C
from .._C import Tensor
from .bytecode import Unrecordable
from .purity import STATELESS_TYPES, has_readable_state

ABSENT: Any = object()
_MOST_REGISTERS = 20_000
_DEEPEST = 60
_SCALARS = frozenset(
    [type(None), bool, int, float, complex, str, bytes, range, type(...), type(NotImplemented)]
)
_MEMBERS = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


class Row(NamedTuple):
    code: str
    source: int = 0
    target: int = 0
    number: int = 0
    object: Any = None


class Table:
    """A dict of which single keys are guarded, or all."""

    def __init__(self, mapping: dict[Any, Any], register: int, is_pinned: bool) -> None:
        self.mapping, self.register, self.is_pinned = mapping, register, is_pinned
        self.rows: list[Row] = []
        self.read: dict[Any, Any] = {}  # with what each key held before the call
        self.overwritten: set[Any] = set()  # before they were read
        self.is_whole = False


def is_constant(value: object) -> bool:
    kind = type(value)
    if kind in _SCALARS or isinstance(value, _C._Constant):
        return True
    if kind in (tuple, _C.Size, frozenset):
        return all(map(is_constant, value))  # type: ignore[call-overload]
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.number | numpy.bool_ | numpy.dtype)


class Guards:
    def __init__(self, argument_count: int, on_known: Any) -> None:
        self.register_count = max(argument_count, 1)
        self.registers: dict[int, int] = {}  # by id
        self.tensors: list[Tensor] = []
        self.tables: dict[int, Table] = {}  # by id
        self.copies: list[tuple[Any, Any]] = []  # of each list and set, before the call
        self.cells: dict[int, tuple[Any, Any]] = {}  # by id: the cell, and what it held
        self._objects: list[Any] = []
        self._unpinned: set[int] = set()
        self._parts: list[Row | Table] = []
        self._last: list[Row] = []  # they may need any register
        self._versions: set[type] = set()
        self._members: set[tuple[int, Any]] = set()
        self._on_known = on_known
        self._depth = 0

    def rows(self) -> tuple[Row, ...]:
        rows: list[Row] = []
        for part in self._parts:
            if not isinstance(part, Table):
                rows.append(part)
            elif part.rows:
                span = len(part.rows) + 1
                opening, seal = (Row(code, part.register, 0, span) for code in ("Dict", "Seal"))
                rows += opening, *part.rows, seal
        return *rows, *self._last

    def checks_per_call(self) -> int:
        """Those that run even when no dict has changed."""
        return len(self._parts) + len(self._last) + 4 * len(self.tensors)

    def is_known(self, value: object) -> bool:
        return id(value) in self.registers

    def _new_registers(self, count: int = 1) -> int:
        self.register_count += count
        if self.register_count > _MOST_REGISTERS:
            raise Unrecordable("it reads more Python objects than would be worth checking")
        return self.register_count - count

    def root(self, value: Any) -> None:
        """Know an object that is the same in every call, given the checks so far."""
        if not (self.is_known(value) or is_constant(value)):
            register = self._new_registers()
            self._parts.append(Row("Root", 0, register, 0, value))
            self.know(value, register, True, [])

    def know(self, value: Any, register: int, is_pinned: bool, rows: Any = None) -> None:
        """`register` holds `value`. Checks of which object it is go in `rows`.

        A pinned object must be the same one in each call. Arguments need only be alike.
        """
        rows = self._parts if rows is None else rows
        if is_constant(value):
            has_bits = type(value) in _SCALARS or isinstance(
                value, float | tuple | frozenset | _C._Constant
            )
            rows.append(Row("Equal" if has_bits else "Is", register, 0, 0, value))
            return
        if self.is_known(value):
            if isinstance(value, STATELESS_TYPES) and id(value) not in self._unpinned:
                rows.append(Row("Is", register, 0, 0, value))
            else:
                self._last.append(Row("Same", register, self.registers[id(value)]))
            return
        self.registers[id(value)] = register
        self._objects.append(value)
        if not is_pinned:
            self._unpinned.add(id(value))
        self._depth += 1
        if self._depth > _DEEPEST:
            raise Unrecordable("it reads containers that are nested too deeply")
        self._describe(value, register, is_pinned, rows)
        self._depth -= 1
        self._on_known(value)

    def _describe(self, value: Any, register: int, is_pinned: bool, rows: list[Any]) -> None:
        kind = type(value)
        if isinstance(value, Tensor):
            self.tensors.append(value)
        elif kind is types.FunctionType and not is_pinned:
            self._parts.append(Row("Code", register, 0, 0, value.__code__))
            self.member(value, types.FunctionType.__globals__, expects=value.__globals__)
        elif isinstance(value, STATELESS_TYPES):
            self._unpinned.discard(id(value))
            rows.append(Row("Is", register, 0, 0, value))
        elif not has_readable_state(kind):
            raise Unrecordable(f"it reads a {kind.__name__}, whose state cannot be checked")
        elif isinstance(value, list | tuple):
            first = self._new_registers(len(value))
            self._parts.append(Row("Elements", register, first, len(value), kind))
            items = list(list.__iter__(value) if isinstance(value, list) else tuple.__iter__(value))
            if isinstance(value, list):
                self.copies.append((value, items))
            for place, item in enumerate(items):
                self.know(item, first + place, is_pinned)
        elif isinstance(value, dict):
            rows.append(Row("Type", register, 0, 0, kind))
            self.read_all(self._table(value, register, is_pinned))
        elif kind is set and all(map(is_constant, value)):
            self.copies.append((value, set(value)))
            self._parts.append(Row("Equal", register, 0, 0, set(value)))
        elif kind is frozenset and all(isinstance(each, type) for each in value):
            rows.append(Row("Is", register, 0, 0, value))
        elif isinstance(value, set | frozenset):
            raise Unrecordable("it reads a set of objects")
        elif kind is not types.CellType:
            rows.append(Row("Type", register, 0, 0, kind))
            self._describe_instance(value, register, is_pinned, rows)
        self.version(kind)

    def _describe_instance(
        self, value: Any, register: int, is_pinned: bool, rows: list[Any]
    ) -> None:
        kind = type(value)
        if kind in _MEMBERS:
            for name in _MEMBERS[kind]:
                self.member(value, vars(kind)[name])
            return
        if isinstance(value, int | float | str):
            # Such as a member of an IntEnum, whose value is in no attribute.
            rows.append(Row("Is", register, 0, 0, value))
        elif is_pinned:
            rows.append(Row("Address", register, 0, id(value)))
        # What is one object now may be two later, and the other way round.
        others = (
            [each for each in self._objects[:-1] if type(each) is kind] if self._unpinned else []
        )
        for other in others:
            if not is_pinned or id(other) in self._unpinned:
                self.keep_apart(value, other)
        if isinstance(value, types.SimpleNamespace):
            self.read_all(self.attributes(value))

    def keep_apart(self, first: object, second: object) -> None:
        self._last.append(Row("Distinct", self.registers[id(first)], self.registers[id(second)]))

    def keep_apart_from_its_kind(self, container: object) -> None:
        for other in self._objects:
            if type(other) is type(container) and other is not container:
                self.keep_apart(container, other)

    def pin(self, value: object) -> None:
        self._last.append(Row("Is", self.registers[id(value)], 0, 0, value))

    def pin_addresses(self) -> None:
        """For text, in which an object may show its address."""
        for value in self._objects:
            if id(value) in self._unpinned and not isinstance(value, Tensor | tuple | list | dict):
                self._last.append(Row("Address", self.registers[id(value)], 0, id(value)))

    def entry(self, mapping: dict[Any, Any], key: Any) -> None:
        """A dict that only C code reads still has the same object under `key`."""
        table, register = self.namespace(mapping), self._new_registers()
        table.rows += (
            Row("Key", table.register, register, True, key),
            Row("Is", register, 0, 0, mapping[key]),
        )

    def pin_weakly(self, value: object) -> weakref.ref[Any]:
        reference = weakref.ref(value)
        self._last.append(Row("Weak", self.registers[id(value)], 0, 0, reference))
        return reference

    def version(self, kind: type) -> None:
        """No attribute of the class, or of its bases, has been set."""
        if kind.__flags__ & 1 << 8 == 0 and kind not in self._versions:  # Py_TPFLAGS_IMMUTABLETYPE
            self._versions.add(kind)
            self._parts.append(Row("Version", 0, 0, 0, kind))

    def code(self, function: types.FunctionType) -> None:
        self._parts.append(Row("Code", self.registers[id(function)], 0, 0, function.__code__))

    def _table(self, mapping: dict[Any, Any], register: int, is_pinned: bool) -> Table:
        if id(mapping) not in self.tables:
            self.tables[id(mapping)] = table = Table(mapping, register, is_pinned)
            self._parts.append(table)
        return self.tables[id(mapping)]

    def _reach(
        self, mapping: dict[Any, Any], load: Row, is_pinned: bool, rows: Any = None
    ) -> Table:
        """The table of a dict that `load` finds, without knowing all that is in it."""
        (self._parts if rows is None else rows).append(load)
        if (table := self.tables.get(id(mapping))) is not None:
            self._last.append(Row("Same", load.target, table.register))
        return self._table(mapping, load.target, is_pinned)

    def namespace(self, mapping: dict[str, Any]) -> Table:
        """The table of a module's globals."""
        if (table := self.tables.get(id(mapping))) is not None:
            return table
        return self._reach(mapping, Row("Root", 0, self._new_registers(), 0, mapping), True)

    def attributes(self, value: Any) -> Table:
        """The table of a known object's `__dict__`."""
        base: Any = _local if isinstance(value, _local) else object
        mapping = base.__getattribute__(value, "__dict__")
        if isinstance(value, types.ModuleType):
            return self.namespace(mapping)
        if (id(value), "__dict__") in self._members:
            return self.tables[id(mapping)]
        self._members.add((id(value), "__dict__"))
        load = Row("Attributes", self.registers[id(value)], self._new_registers(), 0, type(value))
        return self._reach(mapping, load, id(value) not in self._unpinned)

    def inner_table(self, table: Table, key: Any) -> Table | None:
        """The table of the plain dict under `key`, if there is one."""
        value = dict.get(table.mapping, key)
        if type(value) is not dict or key in table.overwritten:
            self.read(table, key)
            return None
        if table.read.get(key) is value and id(value) in self.tables:
            return self.tables[id(value)]
        table.read[key] = value
        load = Row("Key", table.register, self._new_registers(), True, key)
        return self._reach(value, load, table.is_pinned, table.rows)

    def tables_in_list(self, table: Table, key: str) -> list[Table]:
        """The tables of the dicts in the list under `key`."""
        mappings = table.mapping[key]
        if key not in table.read:
            register, first = self._new_registers(), self._new_registers(len(mappings))
            table.rows.append(Row("Key", table.register, register, True, key))
            self._parts.append(Row("Elements", register, first, len(mappings), list))
            for place, mapping in enumerate(mappings):
                self._reach(
                    mapping, Row("Type", first + place, first + place, 0, dict), table.is_pinned
                )
        return [self.tables[id(mapping)] for mapping in mappings]

    def read(self, table: Table, key: Any) -> Any:
        """Guard what `key` holds, unless the function put that there, and return it."""
        value = dict.get(table.mapping, key, ABSENT)
        if key in table.overwritten or table.read.get(key, value) is not value:
            return value
        # A dict that was only passed through has not been read yet.
        if (key in table.read or table.is_whole) and (
            type(value) is not dict or self.is_known(value)
        ):
            return value
        register, table.read[key] = self._new_registers(), value
        table.rows.append(Row("Key", table.register, register, value is not ABSENT, key))
        if value is not ABSENT:
            self.know(value, register, table.is_pinned, table.rows)
        return value

    def write(self, table: Table, key: str) -> None:
        """Before a store. A constant that stays as it was then needs only its guard."""
        if is_constant(dict.get(table.mapping, key, ABSENT)):
            self.read(table, key)
        elif key not in table.read and not table.is_whole:
            table.overwritten.add(key)

    def read_all(self, table: Table) -> None:
        if table.is_whole:
            return
        if table.overwritten or any(
            dict.get(table.mapping, k, ABSENT) is not v for k, v in table.read.items()
        ):
            raise Unrecordable("it looks through all attributes of an object that it has changed")
        items, table.is_whole = list(dict.items(table.mapping)), True
        table.read = dict(items)
        if not items:
            self._parts.append(Row("Size", table.register))
            return
        first = self._new_registers(2 * len(items))
        table.rows.append(Row("Items", table.register, first, len(items)))
        for place, part in enumerate(part for item in items for part in item):
            self.know(part, first + place, table.is_pinned, table.rows)
        if isinstance(table.mapping, OrderedDict) and len(items) > 1:
            places = {id(key): first + 2 * place for place, (key, _) in enumerate(items)}
            order = tuple(places[id(key)] for key in OrderedDict.__iter__(table.mapping))
            self._last.append(Row("Order", table.register, 0, 0, order))
            self.copies.append((table.mapping, list(OrderedDict.__iter__(table.mapping))))

    def member(self, owner: Any, descriptor: Any, expects: Any = ABSENT) -> None:
        """Guard a slot of a known object."""
        if (id(owner), descriptor) in self._members:
            return
        self._members.add((id(owner), descriptor))
        try:
            value = descriptor.__get__(owner)
        except AttributeError:
            value = ABSENT
        register = self._new_registers()
        self._parts.append(
            Row("Member", self.registers[id(owner)], register, value is not ABSENT, descriptor)
        )
        if expects is not ABSENT:
            self._parts.append(Row("Is", register, 0, 0, expects))
        elif value is not ABSENT:
            self.know(value, register, id(owner) not in self._unpinned)

    def closure(self, function: types.FunctionType) -> None:
        """Know the cells of a known function."""
        if id(function) in self._unpinned:
            self.member(function, types.FunctionType.__closure__)
        for cell in function.__closure__ or ():
            self.root(cell)

    def cell(self, cell: types.CellType) -> None:
        """Guard what a known cell holds."""
        if id(cell) in self.cells:
            return
        value, register = contents_of(cell), self._new_registers()
        self.cells[id(cell)] = cell, value
        self._parts.append(Row("Cell", self.registers[id(cell)], register, value is not ABSENT))
        if value is not ABSENT:
            self.know(value, register, id(cell) not in self._unpinned)

    def has_no_attributes(self, tensor: Tensor) -> None:
        if (id(tensor), "bare") not in self._members:
            self._members.add((id(tensor), "bare"))
            self._parts.append(Row("Bare", self.registers[id(tensor)]))


def contents_of(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT
