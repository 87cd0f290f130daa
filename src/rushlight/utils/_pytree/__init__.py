"""Nested containers as a flat list of leaves and a description of the nesting."""

from __future__ import annotations

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._nodes import (
    BUILTIN_TYPES,
    CONSTANT_NODES,
    NO_SERIALIZED_TYPE_NAME_FOUND,
    SERIALIZED_TYPE_TO_PYTHON_TYPE,
    STANDARD_DICT_TYPES,
    SUPPORTED_NODES,
    SUPPORTED_SERIALIZED_TYPES,
    ConstantNode,
    Context,
    FlattenFunc,
    Function,
    GetAttrKey,
    IsLeaf,
    KeyPath,
    MappingKey,
    NodeDef,
    PyTree,
    SequenceKey,
    UnflattenFunc,
    _deregister_pytree_node,
    _dict_flatten,
    _dict_unflatten,
    _get_node_type,
    _list_flatten,
    _list_unflatten,
    _namedtuple_flatten,
    _namedtuple_unflatten,
    _ordereddict_unflatten,
    _register_namedtuple,
    _register_pytree_node,
    _SerializeNodeDef,
    _tuple_unflatten,
    is_constant_class,
    is_namedtuple,
    is_namedtuple_class,
    is_namedtuple_instance,
    is_structseq,
    is_structseq_class,
    is_structseq_instance,
    register_constant,
    register_dataclass,
    register_pytree_node,
)

# Pickles name these.
for _kind in ConstantNode, GetAttrKey, MappingKey, NodeDef, SequenceKey:
    _kind.__module__ = __name__

_private_register_pytree_node = _register_pytree_node
_tuple_flatten, _ordereddict_flatten = _list_flatten, _dict_flatten
_is_namedtuple_instance = is_namedtuple_instance
_dict_flatten_with_keys = SUPPORTED_NODES[dict].flatten_with_keys_fn
_list_flatten_with_keys = SUPPORTED_NODES[list].flatten_with_keys_fn
_tuple_flatten_with_keys = SUPPORTED_NODES[tuple].flatten_with_keys_fn


def tree_is_leaf(tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    """Whether `tree` is not a registered container, or `is_leaf` says to treat it as a leaf."""
    return (is_leaf is not None and is_leaf(tree)) or _get_node_type(tree) not in SUPPORTED_NODES


@dataclass(init=False)
class TreeSpec:
    """The nesting of a tree. A leaf has None as its `type`."""

    type: Any
    context: Context
    children_specs: list[TreeSpec]
    num_leaves: int

    def __init__(self, type: Any, context: Context, children_specs: list[TreeSpec]) -> None:
        self.type, self.context, self.children_specs = type, context, children_specs
        count = 1 if type is None else 0
        for child in children_specs:
            count += child.num_leaves
        self.num_leaves = count

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))

    def __repr__(self) -> str:
        if self.is_leaf():
            return "*"
        return f"TreeSpec({self.type.__name__}, {self.context}, {self.children_specs})"

    @property
    def num_children(self) -> int:
        """How many subtrees the root has."""
        return len(self.children_specs)

    @property
    def num_nodes(self) -> int:
        """How many containers and leaves there are."""
        return 1 + sum(child.num_nodes for child in self.children_specs)

    @property
    def _children(self) -> list[TreeSpec]:
        return self.children_specs

    @property
    def _context(self) -> Context:
        return self.context

    def is_leaf(self) -> bool:
        """Whether the tree is one leaf."""
        return self.type is None

    def children(self) -> list[TreeSpec]:
        """The specs of the root's subtrees."""
        return list(self.children_specs)

    def child(self, index: int) -> TreeSpec:
        """The spec of one of the root's subtrees."""
        return self.children_specs[index]

    def unflatten(self, leaves: Iterable[Any]) -> PyTree:
        """The tree of this shape with these leaves."""
        listed = list(leaves)
        if len(listed) != self.num_leaves:
            raise ValueError(f"got {len(listed)} leaves for {self}, which has {self.num_leaves}")
        return listed[0] if self.type is None else self._build(iter(listed))

    def _build(self, leaves: Iterator[Any]) -> PyTree:
        children = []
        for child in self.children_specs:
            children.append(next(leaves) if child.type is None else child._build(leaves))
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def _children_of(self, tree: PyTree) -> list[Any]:
        kind = _get_node_type(tree)
        if {kind, self.type} <= STANDARD_DICT_TYPES:
            keys = self.context[1] if self.type is defaultdict else self.context
            if set(keys) == set(tree):
                return [tree[key] for key in keys]
        elif kind is self.type:
            children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
            listed = list(children)
            if len(listed) == self.num_children and (kind is deque or context == self.context):
                return listed
        raise ValueError(f"Node mismatch: expected {self}, but got {tree_structure(tree)}")

    def flatten_up_to(self, tree: PyTree) -> list[PyTree]:
        """The subtrees of `tree` at the places where this has leaves."""
        if self.is_leaf():
            return [tree]
        pairs = zip(self.children_specs, self._children_of(tree), strict=True)
        return [leaf for spec, child in pairs for leaf in spec.flatten_up_to(child)]


PyTreeSpec = TreeSpec
_LEAF = _LEAF_SPEC = TreeSpec(None, None, [])
_is_leaf = tree_is_leaf


def treespec_leaf() -> TreeSpec:
    """The spec of a tree that is one leaf."""
    return _LEAF


def treespec_tuple(iterable: Iterable[TreeSpec] = (), /) -> TreeSpec:
    """The spec of a tuple of trees that have these specs."""
    return TreeSpec(tuple, None, _specs(iterable))


def treespec_dict(
    mapping: Mapping[Any, TreeSpec] | Iterable[tuple[Any, TreeSpec]] = (), /, **kwargs: TreeSpec
) -> TreeSpec:
    """The spec of a dict of trees that have these specs."""
    children = dict(mapping, **kwargs)
    return TreeSpec(dict, list(children), _specs(children.values()))


def _specs(children: Iterable[TreeSpec]) -> list[TreeSpec]:
    listed = list(children)
    if not all(isinstance(child, TreeSpec) for child in listed):
        raise ValueError(f"expected TreeSpecs, but got {listed}")
    return listed


def treespec_dumps(treespec: TreeSpec, protocol: int | None = None) -> str:
    """A spec as JSON. Each container in it needs a `serialized_type_name`."""
    import json

    from ._contexts import name_of, write_context

    def fields(spec: TreeSpec) -> dict[str, object]:
        if spec.is_leaf():
            return {"type": None, "context": None, "children_spec": []}
        return {
            "type": name_of(spec.type),
            "context": write_context(spec.type, spec.context),
            "children_spec": [fields(child) for child in spec.children_specs],
        }

    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"treespec_dumps takes a TreeSpec, not {type(treespec)}")
    _check_protocol(1 if protocol is None else protocol)
    return json.dumps([1, fields(treespec)])


def treespec_loads(serialized: str) -> TreeSpec:
    """The inverse of `treespec_dumps`."""
    import json

    from ._contexts import read_context, type_named

    def spec(fields: dict[str, Any]) -> TreeSpec:
        if fields["type"] is None:
            return _LEAF
        kind = type_named(fields["type"])
        children = [spec(child) for child in fields["children_spec"]]
        return TreeSpec(kind, read_context(kind, fields["context"]), children)

    protocol, root = json.loads(serialized)
    _check_protocol(protocol)
    return spec(root)


def _check_protocol(protocol: object) -> None:
    if protocol != 1:
        raise ValueError(f"Unknown protocol {protocol}: a spec is written with protocol 1")


def treespec_pprint(treespec: TreeSpec) -> str:
    """The text of a tree of this shape, with a star for each leaf."""
    return repr(treespec.unflatten([_LEAF] * treespec.num_leaves))


class _LeafSpecMeta(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TreeSpec) and instance.is_leaf()


class LeafSpec(TreeSpec, metaclass=_LeafSpecMeta):
    """An older spelling: calling it is `treespec_leaf`, and `isinstance` with it is `is_leaf`."""

    def __new__(cls) -> TreeSpec:  # type: ignore[misc]
        return _LEAF


def _flatten_into(leaves: list[Any], tree: PyTree, is_leaf: IsLeaf) -> TreeSpec:
    node = SUPPORTED_NODES.get(_get_node_type(tree) if isinstance(tree, tuple) else type(tree))
    if node is None or (is_leaf is not None and is_leaf(tree)):
        leaves.append(tree)
        return _LEAF
    children, context = node.flatten_fn(tree)
    specs = []
    for child in children:
        specs.append(_flatten_into(leaves, child, is_leaf))
    return TreeSpec(node.type, context, specs)


def tree_flatten(tree: PyTree, is_leaf: IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves in order, and the spec that puts them back."""
    leaves: list[Any] = []
    return leaves, _flatten_into(leaves, tree, is_leaf)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> PyTree:
    """The inverse of `tree_flatten`."""
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"tree_unflatten takes leaves and a TreeSpec, not {type(treespec)}")
    return treespec.unflatten(leaves)


def tree_leaves(tree: PyTree, is_leaf: IsLeaf = None) -> list[Any]:
    """The leaves in order."""
    return tree_flatten(tree, is_leaf)[0]


def tree_iter(tree: PyTree, is_leaf: IsLeaf = None) -> Iterator[Any]:
    """An iterator over the leaves."""
    return iter(tree_leaves(tree, is_leaf))


def arg_tree_leaves(*args: PyTree, **kwargs: PyTree) -> list[Any]:
    """The leaves of all the arguments."""
    return tree_leaves((args, kwargs))


def tree_structure(tree: PyTree, is_leaf: IsLeaf = None) -> TreeSpec:
    """The spec of a tree."""
    return tree_flatten(tree, is_leaf)[1]


def tree_map(func: Function, tree: PyTree, *rests: PyTree, is_leaf: IsLeaf = None) -> PyTree:
    """The tree of `func(leaf, *others)`, the others being what `rests` have in its place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten(map(func, leaves, *map(spec.flatten_up_to, rests)))


def tree_map_(func: Function, tree: PyTree, *rests: PyTree, is_leaf: IsLeaf = None) -> PyTree:
    """`tree_map` for its effects. Returns `tree`."""
    leaves, spec = tree_flatten(tree, is_leaf)
    deque(map(func, leaves, *map(spec.flatten_up_to, rests)), maxlen=0)
    return tree


def _selector(kinds: Any) -> Callable[[Any], bool]:
    return (
        kinds if callable(kinds) and not isinstance(kinds, type) else lambda x: isinstance(x, kinds)
    )


def map_only(kinds: Any, /) -> Callable[[Function], Function]:
    """A decorator after which a function passes on untouched what is not of these types."""
    selects = _selector(kinds)
    return lambda func: functools.wraps(func)(lambda leaf: func(leaf) if selects(leaf) else leaf)


def tree_map_only(kinds: Any, /, func: Function, tree: PyTree, is_leaf: IsLeaf = None) -> PyTree:
    """`tree_map` over the leaves that have one of these types, or satisfy this predicate."""
    selects = _selector(kinds)
    return tree_map(lambda leaf: func(leaf) if selects(leaf) else leaf, tree, is_leaf=is_leaf)


def tree_map_only_(kinds: Any, /, func: Function, tree: PyTree, is_leaf: IsLeaf = None) -> PyTree:
    """`tree_map_only` for its effects. Returns `tree`."""
    deque(map(func, filter(_selector(kinds), tree_leaves(tree, is_leaf))), maxlen=0)
    return tree


def tree_all(pred: Function, tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    """Whether every leaf satisfies `pred`."""
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Function, tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    """Whether some leaf satisfies `pred`."""
    return any(map(pred, tree_leaves(tree, is_leaf)))


def tree_all_only(kinds: Any, /, pred: Function, tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    """`tree_all` over the leaves of these types."""
    return all(map(pred, filter(_selector(kinds), tree_leaves(tree, is_leaf))))


def tree_any_only(kinds: Any, /, pred: Function, tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    """`tree_any` over the leaves of these types."""
    return any(map(pred, filter(_selector(kinds), tree_leaves(tree, is_leaf))))


def tree_leaves_with_path(tree: PyTree, is_leaf: IsLeaf = None) -> list[tuple[KeyPath, Any]]:
    """Each leaf, after the keys that lead to it."""
    if tree_is_leaf(tree, is_leaf):
        return [((), tree)]
    flatten = SUPPORTED_NODES[_get_node_type(tree)].flatten_with_keys_fn
    if flatten is None:
        raise ValueError(f"{type(tree)} was registered without a flatten_with_keys_fn")
    return [
        ((key, *path), leaf)
        for key, child in flatten(tree)[0]
        for path, leaf in tree_leaves_with_path(child, is_leaf)
    ]


def tree_flatten_with_path(tree: PyTree, is_leaf: IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """`tree_leaves_with_path`, and the spec."""
    return tree_leaves_with_path(tree, is_leaf), tree_structure(tree, is_leaf)


def tree_map_with_path(
    func: Function, tree: PyTree, *rests: PyTree, is_leaf: IsLeaf = None
) -> PyTree:
    """`tree_map` with each leaf's path as the first argument."""
    pairs, spec = tree_flatten_with_path(tree, is_leaf)
    rows = zip(pairs, *map(spec.flatten_up_to, rests), strict=True)
    return spec.unflatten(func(*pair, *others) for pair, *others in rows)


def keystr(kp: KeyPath) -> str:
    """A path as the text that would index it."""
    return "".join(map(str, kp))


def key_get(obj: Any, kp: KeyPath) -> Any:
    """What is at the end of a path."""
    for key in kp:
        obj = key.get(obj)
    return obj


def _broadcast_to_and_flatten(
    tree: PyTree, treespec: TreeSpec, is_leaf: IsLeaf = None
) -> list[Any] | None:
    """A value for each leaf of `treespec`, from a tree that may stop short. None if none fits."""
    values, prefix = tree_flatten(tree, is_leaf)
    if prefix is _LEAF:
        return values * treespec.num_leaves
    try:
        subtrees = prefix.flatten_up_to(treespec.unflatten(range(treespec.num_leaves)))
    except ValueError:
        return None
    by_position = {
        position: value
        for value, subtree in zip(values, subtrees, strict=True)
        for position in tree_leaves(subtree)
    }
    return [by_position[position] for position in range(treespec.num_leaves)]
