"""The types that count as containers, and how each is taken apart and put together."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ..._C import Size

PyTree: TypeAlias = Any
Context: TypeAlias = Any
KeyPath: TypeAlias = tuple[Any, ...]
FlattenFunc: TypeAlias = Callable[[Any], tuple[Iterable[Any], Context]]
UnflattenFunc: TypeAlias = Callable[[Iterable[Any], Context], Any]
IsLeaf: TypeAlias = Callable[[Any], bool] | None
Function: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class SequenceKey:
    """A step of a path: a position."""

    idx: int

    def __str__(self) -> str:
        return f"[{self.idx!r}]"

    def get(self, sequence: Any) -> Any:
        """What this step leads to."""
        return sequence[self.idx]


@dataclass(frozen=True)
class MappingKey:
    """A step of a path: a key."""

    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, mapping: Any) -> Any:
        """What this step leads to."""
        return mapping[self.key]


@dataclass(frozen=True)
class GetAttrKey:
    """A step of a path: an attribute."""

    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, obj: Any) -> Any:
        """What this step leads to."""
        return getattr(obj, self.name)


class NodeDef(NamedTuple):
    """How one type of container is taken apart and put together."""

    type: Any
    flatten_fn: FlattenFunc
    unflatten_fn: UnflattenFunc
    flatten_with_keys_fn: FlattenFunc | None


class _SerializeNodeDef(NamedTuple):
    """How one type of container is written by `treespec_dumps`."""

    typ: Any
    serialized_type_name: str
    to_dumpable_context: Function | None
    from_dumpable_context: Function | None


@dataclass(frozen=True)
class ConstantNode:
    """The context of an object whose class was given to `register_constant`."""

    value: Any


NO_SERIALIZED_TYPE_NAME_FOUND = "NO_SERIALIZED_TYPE_NAME_FOUND"
STANDARD_DICT_TYPES = frozenset({dict, OrderedDict, defaultdict})
BUILTIN_TYPES = STANDARD_DICT_TYPES | {tuple, list, deque, namedtuple}
SUPPORTED_NODES: dict[Any, NodeDef] = {}
SUPPORTED_SERIALIZED_TYPES: dict[Any, _SerializeNodeDef] = {}
SERIALIZED_TYPE_TO_PYTHON_TYPE: dict[str, Any] = {}
CONSTANT_NODES: set[type] = set()


def register_pytree_node(
    cls: Any,
    flatten_fn: FlattenFunc,
    unflatten_fn: UnflattenFunc,
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Function | None = None,
    from_dumpable_context: Function | None = None,
    flatten_with_keys_fn: FlattenFunc | None = None,
) -> None:
    """Make `cls` a container: `flatten_fn` gives (children, context), and `unflatten_fn` undoes it.

    The other options serve `treespec_dumps` and the functions with paths.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    _register_pytree_node(
        cls,
        flatten_fn,
        unflatten_fn,
        serialized_type_name=serialized_type_name,
        to_dumpable_context=to_dumpable_context,
        from_dumpable_context=from_dumpable_context,
        flatten_with_keys_fn=flatten_with_keys_fn,
    )


def _register_pytree_node(
    cls: Any,
    flatten_fn: FlattenFunc,
    unflatten_fn: UnflattenFunc,
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Function | None = None,
    from_dumpable_context: Function | None = None,
    flatten_with_keys_fn: FlattenFunc | None = None,
) -> None:
    """`register_pytree_node`, in place of any earlier registration."""
    if (to_dumpable_context is None) != (from_dumpable_context is None):
        raise ValueError("pass both to_dumpable_context and from_dumpable_context, or neither")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)
    name = serialized_type_name or NO_SERIALIZED_TYPE_NAME_FOUND
    SUPPORTED_SERIALIZED_TYPES[cls] = _SerializeNodeDef(
        cls, name, to_dumpable_context, from_dumpable_context
    )
    if serialized_type_name:
        SERIALIZED_TYPE_TO_PYTHON_TYPE[name] = cls


def _deregister_pytree_node(cls: Any) -> None:
    """Make `cls` a leaf again."""
    del SUPPORTED_NODES[cls]
    name = SUPPORTED_SERIALIZED_TYPES.pop(cls).serialized_type_name
    SERIALIZED_TYPE_TO_PYTHON_TYPE.pop(name, None)
    CONSTANT_NODES.discard(cls)


def register_dataclass(
    cls: Any,
    *,
    field_names: list[str] | None = None,
    drop_field_names: list[str] | None = None,
    serialized_type_name: str | None = None,
) -> None:
    """Make `cls` a container of its fields, but for those that are None or are dropped."""
    if dataclasses.is_dataclass(cls):
        given = [field.name for field in dataclasses.fields(cls) if field.init]
        dropped = drop_field_names or []
        if field_names is not None and {*field_names, *dropped} != set(given):
            raise ValueError(f"field_names and drop_field_names must together be {given}")
        field_names = field_names or [name for name in given if name not in dropped]
    elif field_names is None:
        raise ValueError(f"{cls} is not a dataclass, so field_names must be given")

    def with_keys(node: Any) -> tuple[list[Any], Context]:
        kept = [name for name in field_names if getattr(node, name) is not None]
        empty = [name for name in field_names if name not in kept]
        return [(GetAttrKey(name), getattr(node, name)) for name in kept], [kept, empty]

    def flatten(node: Any) -> tuple[list[Any], Context]:
        pairs, context = with_keys(node)
        return [value for _, value in pairs], context

    _register_pytree_node(
        cls,
        flatten,
        lambda values, names: cls(**_dict_unflatten(values, names[0]), **dict.fromkeys(names[1])),
        serialized_type_name=serialized_type_name,
        flatten_with_keys_fn=with_keys,
    )


def register_constant(cls: Any) -> None:
    """Make the instances of `cls` part of a tree's spec, and no leaves of it."""
    if cls.__eq__ is object.__eq__ or cls.__hash__ is None:
        raise TypeError(f"register_constant needs {cls} to define __eq__ and __hash__")

    def flatten(node: Any) -> tuple[list[Any], Context]:
        return [], ConstantNode(node)

    _register_pytree_node(cls, flatten, lambda _, held: held.value, flatten_with_keys_fn=flatten)
    CONSTANT_NODES.add(cls)


def is_constant_class(cls: Any) -> bool:
    """Whether `cls` was given to `register_constant`."""
    return isinstance(cls, type) and cls in CONSTANT_NODES


def _register_namedtuple(cls: Any, *, serialized_type_name: str) -> None:
    """Name a class of named tuples for `treespec_dumps`."""
    SUPPORTED_SERIALIZED_TYPES[cls] = _SerializeNodeDef(cls, serialized_type_name, None, None)
    SERIALIZED_TYPE_TO_PYTHON_TYPE[serialized_type_name] = cls


def _register_builtin(
    cls: Any, flatten: FlattenFunc, unflatten: UnflattenFunc, name: str | None = None
) -> None:
    def with_keys(node: Any) -> tuple[list[Any], Context]:
        children, context = flatten(node)
        if isinstance(node, dict):
            keys: Iterable[Any] = map(MappingKey, node)
        elif cls is namedtuple:
            keys = map(GetAttrKey, node._fields)
        else:
            keys = map(SequenceKey, range(len(node)))
        return list(zip(keys, children, strict=True)), context

    if cls in BUILTIN_TYPES:
        name = f"{cls.__module__}.{cls.__name__}"
    _register_pytree_node(
        cls, flatten, unflatten, serialized_type_name=name, flatten_with_keys_fn=with_keys
    )


def _dict_flatten(mapping: Any) -> tuple[list[Any], Context]:
    return list(mapping.values()), list(mapping)


def _dict_unflatten(values: Iterable[Any], keys: Context) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _list_flatten(sequence: Any) -> tuple[list[Any], Context]:
    return list(sequence), None


def _list_unflatten(values: Iterable[Any], context: Context) -> list[Any]:
    return list(values)


def _tuple_unflatten(values: Iterable[Any], context: Context) -> tuple[Any, ...]:
    return tuple(values)


def _namedtuple_flatten(node: Any) -> tuple[list[Any], Context]:
    return list(node), type(node)


def _namedtuple_unflatten(values: Iterable[Any], kind: Context) -> Any:
    return kind(*values)


def _ordereddict_unflatten(values: Iterable[Any], keys: Context) -> OrderedDict[Any, Any]:
    return OrderedDict(zip(keys, values, strict=True))


_register_builtin(tuple, _list_flatten, _tuple_unflatten)
# A plain tuple comes back, since a map may turn the sizes into anything.
_register_builtin(Size, _list_flatten, _tuple_unflatten, "torch.Size")
_register_builtin(list, _list_flatten, _list_unflatten)
_register_builtin(deque, lambda node: (list(node), node.maxlen), deque)
_register_builtin(namedtuple, _namedtuple_flatten, _namedtuple_unflatten)
_register_builtin(dict, _dict_flatten, _dict_unflatten)
_register_builtin(OrderedDict, _dict_flatten, _ordereddict_unflatten)
_register_builtin(
    defaultdict,
    lambda node: (list(node.values()), [node.default_factory, list(node)]),
    lambda values, context: defaultdict(context[0], _dict_unflatten(values, context[1])),
)


def is_namedtuple_class(cls: Any) -> bool:
    """Whether `cls` comes from `namedtuple` or `NamedTuple`."""
    is_tuple = isinstance(cls, type) and issubclass(cls, tuple)
    return is_tuple and hasattr(cls, "_fields") and hasattr(cls, "_make")


def is_structseq_class(cls: Any) -> bool:
    """Whether `cls` is a named tuple written in C, as the results of operations are."""
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "n_fields")


def is_namedtuple_instance(obj: object) -> bool:
    """`is_namedtuple_class` of the type of `obj`."""
    return is_namedtuple_class(type(obj))


def is_structseq_instance(obj: object) -> bool:
    """`is_structseq_class` of the type of `obj`."""
    return is_structseq_class(type(obj))


def is_namedtuple(obj: object) -> bool:
    """Whether `obj` is a named tuple, or a class of them."""
    return is_namedtuple_class(obj) or is_namedtuple_instance(obj)


def is_structseq(obj: object) -> bool:
    """Whether `obj` is a tuple with names that is written in C, or a class of them."""
    return is_structseq_class(obj) or is_structseq_instance(obj)


def _get_node_type(tree: PyTree) -> Any:
    kind = type(tree)
    if kind in SUPPORTED_NODES or not isinstance(tree, tuple):
        return kind
    if hasattr(kind, "n_fields"):
        # The named results of operations, whose types are made on first use.
        _register_builtin(kind, _list_flatten, lambda values, _: kind(values))
    return namedtuple if hasattr(kind, "_fields") and kind not in SUPPORTED_NODES else kind
