"""Makes what stands for a name that PyTorch 2.13 has and Rushlight lacks.

Another name for something that we have gives that thing, and a question gets its answer. The rest
can be imported, annotated with and subclassed, and raise when they are used.

A library that finds a function will call it, so one that we lack hides from probes, and the library
takes its fallback. In the namespaces that are out of scope nothing hides: there a library asks
`is_available` before it calls, and a failed import would stop it for nothing.
"""

from __future__ import annotations

import builtins
import sys

from .._loading import name_table
from .._loading.lazy_modules import TableLoader, load, placeholder
from . import dispatch_keys
from .absent import Absent, is_unusable, only_raises, refusing
from .refusals import Hidden, excluded_subject, refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    Namespace = dict[str, Any]

_TYPES = ("class", "enum", "error", "label", "protocol")


@only_raises
class _Value:
    """Stands for an object that is no class or function. It can be a default or a key."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __deepcopy__(self, memo: object) -> _Value:
        return self

    def __getattr__(self, attribute: str) -> NoReturn:
        raise AttributeError(attribute if attribute == "_name" else str(refusal(self._name)))

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise refusal(self._name)

    __call__ = __bool__ = __enter__ = __exit__ = __getitem__ = __setitem__ = __iter__ = _refuse
    __contains__ = __index__ = __len__ = _refuse


def parse_literal(source: str) -> object:
    from ast import literal_eval

    return literal_eval(source)


def _make(module: str, name: str, kind: str, detail: str) -> object:
    path = f"{module}.{name}".partition(".")[2]
    body: Namespace = {"__module__": module, "__doc__": f"Stands for PyTorch's `{path}`."}
    match kind:
        case "function":
            function = refusing(path)
            function.__module__ = module
            return function
        case "class" if name in dispatch_keys.__all__:
            return getattr(dispatch_keys, name)
        case "class":
            body |= {each: _Value(f"{path}.{each}") for each in detail.split(",") if each}
            return type(name, (Absent,), body)
        case "protocol":
            return type(name, (), body | {"__class_getitem__": classmethod(lambda cls, _: cls)})
        case "error":
            return type(name, (getattr(builtins, detail),), body)
        case "enum":
            from enum import Enum

            pairs = (member.partition("=") for member in detail.split(",") if member)
            members = {key: parse_literal(value) for key, _, value in pairs}
            return Enum(name, members, module=module)
        case "constant":
            return parse_literal(detail)
        case "annotation" | "typevar":
            import typing

            return typing.TypeVar(name) if kind == "typevar" else typing.Any
    return _Value(path)


def _ours(module: str) -> str:
    package, dot, rest = module.partition(".")
    return f"rushlight{dot}{rest}" if package == "torch" else module


def _is_probe() -> bool:
    """Whether the lookup comes from `hasattr` or `getattr`, or is inside a `try`."""
    import dis

    frame = sys._getframe()
    machinery = (f"{__package__}.", "rushlight._loading.")
    while frame.f_back and frame.f_globals.get("__spec__") is not None:
        if not frame.f_globals["__spec__"].name.startswith(machinery):
            break
        frame = frame.f_back
    code, place = frame.f_code, frame.f_lasti
    operation = dis.opname[code.co_code[place]]
    is_named = operation.startswith(("IMPORT_", "LOAD_", "CALL_INTRINSIC"))
    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return not is_named or any(each.start <= place < each.end for each in handlers)


def _resolve(namespace: Namespace, name: str) -> object:
    module = namespace["__name__"]
    entries = name_table.names_in(module)
    if name in namespace:
        return namespace[name]
    kind, detail = entries[name]
    answers = load("rushlight._compat.answers")
    if answer := answers.find(f"{module}.{name}".partition(".")[2]):
        return answer
    if kind == "module":
        return placeholder(_ours(f"{module}.{name}"))
    if kind.startswith("from:"):
        home = load(_ours(kind.removeprefix("from:")))
        if not detail:
            return home
        try:
            return getattr(home, detail)
        except AttributeError:
            if not kind.startswith("from:torch"):
                raise
        return _resolve(vars(home), detail)
    key = _ours(module), name
    if key not in _made:
        _made.setdefault(key, _make(module, name, kind, detail))
    return _made[key]


# Stand-ins that hide from probes cannot be kept in their modules.
_made: dict[tuple[str, str], Any] = {}


def find(namespace: Namespace, name: str) -> object:
    """The `__getattr__` of the module whose globals are `namespace`."""
    module = namespace["__name__"]
    entries = name_table.names_in(module)
    if name == "__all__" and isinstance(namespace["__loader__"], TableLoader):
        return [each for each in entries if not each.startswith("_")]
    if any(kind == "setting" for kind, _ in entries.values()) and "patch" not in namespace:
        load("rushlight._compat.compiler_settings").add_settings(namespace, entries)
    if name not in entries and name not in namespace:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    found = _resolve(namespace, name)
    can_hide = not isinstance(found, type | type(sys)) and is_unusable(found)
    if not can_hide or excluded_subject(module.partition(".")[2]):
        return namespace.setdefault(name, found)
    if _is_probe():
        raise Hidden(str(refusal(f"{module}.{name}".partition(".")[2])))
    return found


def add_types_and_modules(namespace: Namespace) -> None:
    """Complete a module that has no `__getattr__`, but for its functions."""
    module, package = namespace["__name__"], vars(sys.modules["rushlight"])
    for name, (kind, detail) in name_table.read_row(module, ("function", "object")).items():
        if name in namespace:
            continue
        if kind == "module":
            namespace[name] = placeholder(_ours(f"{module}.{name}"))
        elif kind in _TYPES:
            namespace[name] = _made.setdefault(
                (_ours(module), name), _make(module, name, kind, detail)
            )
        elif kind == "from:torch" and detail in package:
            namespace[name] = package[detail]
        elif kind.startswith("from:torch") and not detail:
            other = _ours(kind.removeprefix("from:"))
            namespace[name] = sys.modules.get(other) or placeholder(other)
