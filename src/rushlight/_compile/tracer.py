"""Follows one call of a function through Python, and guards all that it reads from outside.

The rule is that no object from outside reaches a frame without being known to the guards. Each
handler runs just before its instruction, and raises Unrecordable where it cannot keep to that.
"""

from __future__ import annotations

import _operator
import functools
import os
import sys
import types
from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Tensor
from ..nn.modules.module import Module
from . import optimizers
from .attributes import REGISTRIES, Attributes
from .bytecode import Unrecordable, events_of
from .caches import guard_hit
from .disabled import DISABLED
from .guards import ABSENT, Guards, is_constant
from .monitoring import watch
from .purity import is_numpy_arithmetic, is_pure_builtin, is_pure_type

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# These are given only tensors and objects of the function's own, and keep nothing that shows.
_UNFOLLOWED = tuple(PACKAGE + name + os.sep for name in ("_dispatch", "_loading", "_compile"))
_BUILTINS = (
    types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType,
    types.MethodWrapperType, types.ClassMethodDescriptorType,
)  # fmt: skip
_MOST_EVENTS = 400_000

Function = types.FunctionType


class Tracer:
    def __init__(self, tape: _C._Tape, arguments: tuple[Any, ...]) -> None:
        self.tape = tape
        self.guards = Guards(len(arguments), self._on_known)
        self.attributes = Attributes(self.guards)
        self.events = 0
        # Whether the last call of `item` was the last thing that the function did.
        self.returns_item = False
        self.reads_strides = self.formats_objects = False
        self._plans: dict[tuple[int, int], list[Any]] = {}
        self._entered: dict[int, Any] = {}  # functions, by id
        self._own_code: set[int] = set()
        self._pure: set[Any] = set()
        self._misses: dict[Any, int] = {}  # of each cache, before the call

    def begin(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.guards.version(Tensor)
        self.guards.root(function)
        for register, argument in enumerate(arguments):
            self.guards.know(argument, register, False)
        self.call(None, False, function, *arguments)

    def _on_known(self, value: Any) -> None:
        if isinstance(value, Module):
            self.attributes.call_module(value)
        elif isinstance(value, _C._Compiled):
            self.guards.root(value._function)
        elif isinstance(value, types.BuiltinFunctionType | types.MethodWrapperType):
            self.guards.root(value.__self__)

    def enter(self, function: Function, *first: Any) -> Any:
        """What to watch in a new frame. `first` are its first arguments."""
        code = function.__code__
        if code.co_filename.startswith(_UNFOLLOWED):
            return None
        self.returns_item = False
        if (summary := _SUMMARIES.get(id(code))) and (plan := summary(self, *first)) is not False:
            return plan
        if id(function) not in self._entered:
            self._entered[id(function)] = function
            self._know_function(function)
        key = id(code), id(function.__globals__)
        if key not in self._plans:
            watch(code)
            self._plans[key] = plan = [None] * (len(code.co_code) // 2)
            for place, kind, *rest in events_of(code):
                plan[place] = getattr(self, kind), *rest
        return self._plans[key]

    def _know_function(self, function: Function) -> None:
        code, guards = function.__code__, self.guards
        if code in DISABLED:
            raise Unrecordable(f"compilation is disabled for {function.__qualname__}")
        if id(code) in self._own_code and not guards.is_known(function):
            return
        guards.root(function)
        guards.closure(function)
        is_ours = code.co_filename.startswith(PACKAGE)
        if not is_ours:
            guards.code(function)
        for name in ("__defaults__", "__kwdefaults__"):
            defaults = getattr(function, name)
            if is_ours and not is_constant(
                tuple(defaults.values()) if type(defaults) is dict else defaults
            ):
                guards.root(defaults)
            elif defaults is not None and not is_ours:
                guards.member(function, vars(Function)[name])

    # The handlers of events. Each is given the running function, a detail, and the operands.

    def refuse(self, _: Function, reason: str) -> None:
        raise Unrecordable(reason)

    def load_global(self, function: Any, name: str) -> bool:
        guards = self.guards
        if guards.read(guards.namespace(function.__globals__), name) is ABSENT:
            guards.read(guards.namespace(function.__builtins__), name)
        return True

    def store_global(self, function: Function, name: str) -> bool:
        self.guards.write(self.guards.namespace(function.__globals__), name)
        return True

    def load_cell(self, _: Function, name: str, cell: types.CellType) -> None:
        if id(cell) not in self.guards.cells and self.guards.is_known(cell):
            self.guards.cell(cell)

    store_cell = load_cell

    def load_attribute(self, _: Function, name: str, owner: Any) -> None:
        self.events += 1
        self.attributes.read(owner, name)

    def load_from_super(self, _: Function, name: str, kind: Any, base: Any, owner: Any) -> None:
        self.attributes.of_bases(owner if isinstance(owner, type) else type(owner), name)

    def store_attribute(self, _: Function, name: str, owner: Any) -> None:
        self.attributes.write(owner, name)

    def format(self, _: Function | None, detail: Any, *values: Any) -> None:
        self.formats_objects |= not all(
            is_constant(each) or isinstance(each, Tensor) for each in values
        )

    def make_function(self, _: Function, flags: Any, code: types.CodeType) -> bool:
        self._own_code.add(id(code))
        return True

    def import_name(self, function: Function, name: str, level: int, names: Any) -> bool:
        if level:
            parent = function.__globals__["__package__"].rsplit(".", level - 1)[0]
            name = f"{parent}.{name}" if name else parent
        modules = self.guards.namespace(sys.modules)
        if ABSENT in (
            self.guards.read(modules, name),
            self.guards.read(modules, name.partition(".")[0]),
        ):
            raise Unrecordable(f"it imports {name}")
        return True

    def call_unpacking(self, function: Function, _: Any, callee: Any, *packed: Any) -> None:
        positional = packed[0] if isinstance(packed[0], tuple | list) else ()
        self.call(function, False, callee, *positional, *(packed[1].values() if packed[1:] else ()))

    def call(self, _: Function | None, is_returned: bool, callee: Any, *args: Any) -> None:
        self.events += 1
        if self.events > _MOST_EVENTS:
            raise Unrecordable("it runs too much Python")
        kind = type(callee)
        if kind is Function:
            return
        if callee is str or callee is repr or callee is ascii:
            self.format(None, None, *args)
        if isinstance(callee, _BUILTINS):
            self._call_builtin(callee, args, is_returned)
        elif kind is types.MethodType:
            self.call(None, False, callee.__func__, callee.__self__, *args)
        elif kind is functools.partial:
            self.call(None, False, callee.func, *callee.args, *args, *callee.keywords.values())
        elif isinstance(callee, type):
            self._make(callee, args)
        elif isinstance(callee, _C._Compiled):
            self.call(None, False, callee._function, *args)
        elif kind is _operator.attrgetter:
            self.attributes.read_path(args[0], callee)
        elif kind is functools._lru_cache_wrapper:
            self._call_cached(callee, args)
        elif isinstance(callee, Module) and not self.guards.is_known(callee):
            self.attributes.call_module(callee)
        elif is_numpy_arithmetic(callee):
            self._check_numbers(callee, args)
        elif kind not in (_C._Composite, _C._Primitive, _operator.itemgetter):
            method = self.attributes.of_class(kind, "__call__")
            if method is not ABSENT and method is not _C._module_call_method:
                self.call(None, False, getattr(method, "__func__", method), callee, *args)

    def _call_cached(self, wrapper: Any, args: tuple[Any, ...]) -> None:
        # The library's own caches hold only what never changes.
        home = sys.modules.get(getattr(wrapper, "__module__", ""))
        if not getattr(home, "__file__", "").startswith(PACKAGE):
            self._misses.setdefault(wrapper, wrapper.cache_info().misses)
            guard_hit(self.guards, wrapper, args)

    def check_caches(self) -> None:
        """After the call."""
        for wrapper, misses in self._misses.items():
            if wrapper.cache_info().misses != misses:
                raise Unrecordable(f"it adds to the cache of {wrapper.__qualname__}")

    def _check_numbers(self, callee: Any, args: tuple[Any, ...]) -> None:
        if not all(is_constant(tuple(each) if type(each) is list else each) for each in args):
            raise Unrecordable(f"it calls numpy.{callee.__name__}")

    def _call_builtin(self, callee: Any, args: tuple[Any, ...], is_returned: bool) -> None:
        name = callee.__name__
        self.returns_item = is_returned and name == "item"
        self.reads_strides |= name == "stride"
        if name in _SPECIAL_NAMES:
            bound = getattr(callee, "__self__", None)
            given = args if bound is None or isinstance(bound, types.ModuleType) else (bound, *args)
            if self._call_specially(callee, name, given):
                return
        # A bound method is made afresh for each call.
        key = (
            callee
            if hasattr(callee, "__objclass__") and not hasattr(callee, "__self__")
            else (
                name,
                type(callee.__self__),
                isinstance(callee.__self__, type | types.ModuleType) and callee.__self__,
            )
        )
        if key not in self._pure:
            if not is_pure_builtin(callee):
                raise Unrecordable(f"it calls {callee.__qualname__}")
            self._pure.add(key)
        if name in _HIGHER_ORDER:
            self._check_callbacks(args)

    def _call_specially(self, callee: Any, name: str, args: tuple[Any, ...]) -> bool:
        """For the builtins that read or set attributes. False if this is another of that name."""
        attributes, owner = self.attributes, getattr(callee, "__objclass__", None)
        if callee in (getattr, hasattr) or (name == "__getattribute__" and owner in (object, type)):
            attributes.read(args[0], args[1])
        elif callee in (setattr, delattr) or (name in ("__setattr__", "__delattr__") and owner):
            attributes.write(args[0], args[1], skips_setattr=owner is not None)
        elif callee is vars and args:
            attributes.read(args[0], "__dict__")
        elif callee is _C._list_parameters or callee is _C._set_training:
            attributes.walk_modules(args[0])
        elif name in ("_parameters_hold", "_sample_holds", "_validate_sample"):
            attributes.check_distribution(args[0])
        elif name == "format" and any(
            self.guards.is_known(x) and not isinstance(x, Tensor | dict | list | tuple)
            for x in args
        ):
            raise Unrecordable("it formats an object's attributes")
        else:
            return False
        return True

    def _check_callbacks(self, args: tuple[Any, ...]) -> None:
        """C code that calls its argument shows no instruction for that."""
        for each in args:
            is_special = isinstance(each, _BUILTINS) and each.__name__ in _SPECIAL_NAMES
            if is_special or type(each) is _operator.attrgetter:
                raise Unrecordable("it hands a reader of attributes to a builtin")
            if callable(each) and not isinstance(each, Tensor):
                self.call(None, False, each, ABSENT)

    def _make(self, kind: type, args: tuple[Any, ...]) -> None:
        if kind is type and len(args) == 1:
            return
        attributes = self.attributes
        if not is_pure_type(kind) or (issubclass(kind, Tensor) and kind is not Tensor):
            raise Unrecordable(f"it makes a {kind.__name__}")
        if attributes.of_class(kind, "__del__") is not ABSENT:
            raise Unrecordable(f"it makes a {kind.__name__}, which has a finaliser")
        attributes.of_class(type(kind), "__call__")
        if kind.__module__ == "itertools" or kind.__name__ in ("map", "filter", "defaultdict"):
            self._check_callbacks(args)

    def _set_on_module(self, module: Any, name: str, value: Any) -> Any:
        """`Module.__setattr__` looks through all of a module's attributes, but depends on few."""
        guards = self.guards
        is_plain = type(value) is Tensor and not vars(value)
        if not guards.is_known(module) or not (is_plain or not isinstance(value, Tensor | Module)):
            return False
        tables = [guards.inner_table(guards.attributes(module), each) for each in REGISTRIES]
        if any(table is None or name in table.mapping for table in tables):
            return False
        for table in tables:
            guards.read(table, name)  # type: ignore[arg-type]
        self.attributes.write(module, name, skips_setattr=True)
        return None


_SPECIAL_NAMES = frozenset([
    "getattr", "hasattr", "setattr", "delattr", "vars", "format", "__getattribute__", "__setattr__",
    "__delattr__", "_list_parameters", "_set_training", "_parameters_hold", "_sample_holds",
    "_validate_sample",
])  # fmt: skip
_HIGHER_ORDER = frozenset(["sorted", "sort", "min", "max", "reduce", "iter", "sub", "subn"])
# Frames that are not followed. Each gives None, what to call on return, or False to decline.
_SUMMARIES: dict[int, Callable[..., Any]] = {
    id(Module.__setattr__.__code__): Tracer._set_on_module,
    id(optimizers.ZERO_GRAD.__code__): lambda tracer, *first: optimizers.zero_grad(
        tracer.guards, *first
    ),
    id(optimizers.STEP.__code__): lambda tracer, *first: optimizers.step(
        tracer.tape, tracer.guards, *first
    ),
}
