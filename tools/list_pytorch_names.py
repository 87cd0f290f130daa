"""Rewrites the table of PyTorch's modules and names from the installed PyTorch.

It imports every module and records what kind of thing each name is. `_loading/name_table.py`
describes the format.
"""

from __future__ import annotations

import builtins
import contextlib
import enum
import importlib
import inspect
import pkgutil
import re
import sys
import tempfile
import typing
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import torch

TABLE = Path(__file__).resolve().parent.parent / "src/rushlight/_loading/pytorch_names.txt"
# Programs, tests, bundled packages and generated kernels, which no library imports.
NOT_FOR_IMPORT = re.compile(
    r"\.(__main__|_?examples?|benchmarks|tests|_?vendor\w*|serialized_patterns|artifacts)\b"
    r"|^torch\.(testing\._internal|ops\.|classes\.)"
)
WORD = re.compile(r"[\w.:-]{0,40}", re.ASCII)
CONTAINERS = {dict: "{}", list: "[]", set: "set()", tuple: "()"}


def import_tree(name: str) -> None:
    try:
        module = importlib.import_module(name)
    except Exception as error:
        print(f"{name} is left out: {error!r:.100}")
        return
    for child in pkgutil.iter_modules(vars(module).get("__path__", []), f"{name}."):
        if not NOT_FOR_IMPORT.search(child.name):
            import_tree(child.name)


def find_modules() -> dict[str, ModuleType]:
    import_tree("torch")
    modules = {
        name: module
        for name, module in sys.modules.items()
        if name.partition(".")[0] == "torch" and not NOT_FOR_IMPORT.search(name)
    }
    return {name: modules[name] for name in sorted(modules) if parent(name) in ("", *modules)}


def parent(name: str) -> str:
    return name.rpartition(".")[0]


def is_settings(module: ModuleType) -> bool:
    """Whether it only tunes the compiler. The settings under `utils` would change results."""
    return hasattr(type(module), "get_config_copy") and ".utils." not in module.__name__


def members(module: ModuleType) -> dict[str, object]:
    if is_settings(module):
        return {name: getattr(module, name) for name in module.get_config_copy()}
    names = {*dir(module), *vars(module).get("__all__", ())}
    # Some modules of `backends` are wrappers, whose attributes are those of another.
    if type(module) is not ModuleType and "m" in names:
        names = {*names, *dir(type(module)), *dir(module.m)} - {"m"}
    found = {}
    for name in sorted(names):
        if name.isidentifier() and not name.endswith("__") and name != "TYPE_CHECKING":
            with contextlib.suppress(Exception):
                found[name] = getattr(module, name)
    return found


def literal(value: object) -> str | None:
    """The source of a number or a single word."""
    is_word = type(value) is str and WORD.fullmatch(value)
    is_number = type(value) in (bool, int, float) and abs(value) < 2**64  # type: ignore[arg-type]
    return repr(value) if value is None or is_word or is_number else None


def has_identity(value: object) -> bool:
    """Whether two names for this object are meant to be one thing."""
    return not isinstance(value, str | bytes | int | float | tuple | frozenset | None)


def text_attribute(value: object, name: str, default: str) -> str:
    """Some objects raise when they are asked for any attribute, and others make one up."""
    with contextlib.suppress(Exception):
        if isinstance(text := getattr(value, name), str):
            return text
    return default


def privacy(dotted: str) -> int:
    return sum(part.startswith("_") for part in dotted.split("."))


def choose_homes(namespaces: dict[str, dict[str, object]]) -> dict[int, tuple[str, str]]:
    """For each object, the one of its names that a user would write."""
    # A module takes its place in `sys.modules` when it has run, and so before its importers.
    holders = defaultdict(list)
    for module in [name for name in sys.modules if name in namespaces]:
        for name, value in namespaces[module].items():
            if has_identity(value) and not is_settings(sys.modules[module]):
                holders[id(value)].append((module, name))

    def rank(place: tuple[str, str]) -> tuple[object, ...]:
        module, name = place
        value = namespaces[module][name]
        definer = holders[id(value)][0][0]
        if isinstance(value, type) or inspect.isfunction(value):
            definer = value.__module__
        is_public_twin = not privacy(module) and definer.endswith(module[len(parent(module)) :])
        is_own = f"{definer}.".startswith(f"{module}.") or is_public_twin
        exports = name in vars(sys.modules[module]).get("__all__", ())
        is_native = inspect.isbuiltin(value) and not privacy(f"{module}.{name}")
        is_renamed = name != text_attribute(value, "__name__", name)
        return (
            not (is_own or exports or is_native),
            privacy(module),
            not is_own,
            module.count("."),
            privacy(name),
            is_renamed,
            place,
        )

    return {key: min(places, key=rank) for key, places in holders.items()}


def foreign_home(name: str, value: object) -> tuple[str, str] | None:
    """Where another package keeps this object. The name is empty for a module."""
    if isinstance(value, ModuleType):
        return value.__name__, ""
    for owner in (text_attribute(value, "__module__", "typing"), "typing", "types"):
        if owner.partition(".")[0] != "torch" and has_identity(value):
            for known_as in (text_attribute(value, "__name__", name), name):
                if getattr(sys.modules.get(owner), known_as, None) is value:
                    return owner, known_as
    return None


def describe_class(name: str, kind: type) -> tuple[str, str]:
    if issubclass(kind, BaseException):
        base = next(base for base in kind.__mro__ if vars(builtins).get(base.__name__) is base)
        return "error", f"{name}={base.__name__}"
    if issubclass(kind, enum.Enum):
        values = {key: literal(member.value) for key, member in kind.__members__.items()}
        listed = [f"{key}={value or repr(key)}" for key, value in values.items()]
        return "enum", ",".join([name, *listed])
    if vars(kind).get("_is_protocol"):
        return "protocol", name
    attributes = [*dir(kind), *dir(type(kind))]
    constants = [key for key in attributes if key.isupper() and key[0] != "_" and len(key) > 1]
    # The core's enumerations are not Python's, and list their members here.
    constants += [key for key in vars(kind).get("__entries", ()) if key.isidentifier()]
    return "class", ",".join([name, *dict.fromkeys(constants)])


def describe(name: str, value: object) -> tuple[str, str]:
    if isinstance(value, type):
        return describe_class(name, value)
    if isinstance(value, typing.TypeVar):
        return "typevar", name
    if type(value).__module__ in ("typing", "types", "collections.abc") and typing.get_args(value):
        return "annotation", name
    if inspect.isroutine(value):
        return "function", name
    # These are only ever subscripted, in annotations.
    if type(value).__name__ == "BroadcastingListCls":
        return "class", name
    if isinstance(value, torch.dtype | torch.layout | torch.qscheme):
        return "label", name
    # True is mostly a claim about PyTorch's build.
    if value is not True and (source := literal(value)):
        return "constant", f"{name}={source}"
    return "object", name


def entries(
    module: str, namespace: dict[str, object], homes: dict[int, tuple[str, str]], modules: set[str]
) -> Iterator[tuple[str, str]]:
    """The group and the text of each entry in a module's row."""
    is_package = any(parent(other) == module for other in modules)
    for name, value in namespace.items():
        if is_settings(sys.modules[module]):
            source = literal(value) or CONTAINERS.get(type(value), "None")
            yield "setting", f"{name}={source}"
            continue
        if isinstance(value, ModuleType) and f"{module}.{name}" in modules:
            continue
        home = foreign_home(name, value) or homes.get(id(value), (module, name))
        if home == (module, name):
            yield describe(name, value)
            continue
        is_standard = home[0].partition(".")[0] in sys.stdlib_module_names
        is_known = home[0] in modules or (is_standard and module.count(".") + privacy(module) < 4)
        is_defined_here = text_attribute(value, "__module__", "") == module
        # What the depths of the private packages import for themselves would double the table.
        is_offered = name in vars(sys.modules[module]).get("__all__", ())
        is_reached = is_package or not privacy(parent(module)) or module.count(".") < 3
        if is_known and (is_defined_here or is_offered or is_reached or ".distributed._" in module):
            yield f"from:{home[0]}", name if name == home[1] else f"{name}={home[1]}"
    yield from (
        ("module", other[len(module) + 1 :]) for other in modules if parent(other) == module
    )


def main() -> None:
    warnings.showwarning = lambda *args: None
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        modules = find_modules()
    namespaces = {name: members(module) for name, module in modules.items()}
    homes, names = choose_homes(namespaces), set(modules)
    rows, index, offset = [], [], 0
    for module, namespace in namespaces.items():
        groups = defaultdict(list)
        for group, text in entries(module, namespace, homes, names):
            groups[group].append(text)
        texts = (" ".join([group, *sorted(groups[group])]) for group in sorted(groups))
        rows.append("\t".join([module, *texts]) + "\n")
        index.append(f"{module} {offset}{'.' if 'module' in groups else ''}")
        offset += len(rows[-1])
    TABLE.write_bytes("".join([" ".join(index), "\n", *rows]).encode("ascii"))


if __name__ == "__main__":
    main()
