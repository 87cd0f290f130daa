"""The contexts of containers as JSON, in the format of PyTorch's `treespec_dumps`."""

from __future__ import annotations

import json
import sys
from collections import defaultdict, namedtuple
from enum import Enum
from functools import reduce
from typing import Any

from ._nodes import (
    NO_SERIALIZED_TYPE_NAME_FOUND,
    SERIALIZED_TYPE_TO_PYTHON_TYPE,
    SUPPORTED_SERIALIZED_TYPES,
    Context,
)


def name_of(kind: Any) -> str:
    found = SUPPORTED_SERIALIZED_TYPES.get(kind)
    if found is None or found.serialized_type_name == NO_SERIALIZED_TYPE_NAME_FOUND:
        raise NotImplementedError(f"{kind} was not registered with a serialized_type_name")
    return found.serialized_type_name


def type_named(name: str) -> Any:
    if name not in SERIALIZED_TYPE_TO_PYTHON_TYPE:
        raise NotImplementedError(f"no type is registered with the serialized_type_name {name!r}")
    return SERIALIZED_TYPE_TO_PYTHON_TYPE[name]


def _loaded_class(module: str, name: str, base: type) -> Any:
    """Text from outside can name a class, but cannot import a module."""
    found = reduce(
        lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module)
    )
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(
            f"{module}.{name} is not a subclass of {base.__name__} that has been imported"
        )
    return found


def _write_member(value: object) -> dict[str, object]:
    if not isinstance(value, Enum):
        raise TypeError(f"a context that holds {type(value)} needs a to_dumpable_context")
    kind = type(value)
    return {"__enum__": True, "fqn": f"{kind.__module__}:{kind.__qualname__}", "name": value.name}


def _read_member(fields: dict[str, Any]) -> object:
    if "__enum__" not in fields:
        return fields
    module, _, name = fields["fqn"].partition(":")
    return _loaded_class(module, name, Enum)[fields["name"]]


def write_context(kind: Any, context: Context) -> object:
    if kind is namedtuple:
        return name_of(context)
    if kind is defaultdict:
        return {
            "default_factory_module": context[0].__module__,
            "default_factory_name": context[0].__qualname__,
            "dict_context": context[1],
        }
    convert = SUPPORTED_SERIALIZED_TYPES[kind].to_dumpable_context
    return convert(context) if convert else json.dumps(context, default=_write_member)


def read_context(kind: Any, written: Any) -> Context:
    if kind is namedtuple:
        return type_named(written)
    if kind is defaultdict:
        module, name = written["default_factory_module"], written["default_factory_name"]
        return [_loaded_class(module, name, object), written["dict_context"]]
    convert = SUPPORTED_SERIALIZED_TYPES[kind].from_dumpable_context
    return convert(written) if convert else json.loads(written, object_hook=_read_member)
