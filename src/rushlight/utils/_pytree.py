"""Nested containers as a flat list of leaves and a description of the nesting."""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from .._C import Size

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


SUPPORTED_NODES: dict[Any, NodeDef] = {}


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

    The other options serve `treespec_dumps`, which is not provided.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    if (to_dumpable_context is None) != (from_dumpable_context is None):
        raise ValueError("pass both to_dumpable_context and from_dumpable_context, or neither")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)


_register_pytree_node = _private_register_pytree_node = register_pytree_node


def _register_builtin(cls: Any, flatten: FlattenFunc, unflatten: UnflattenFunc) -> None:
    def with_keys(node: Any) -> tuple[list[Any], Context]:
        children, context = flatten(node)
        if isinstance(node, dict):
            keys: Iterable[Any] = map(MappingKey, node)
        elif cls is namedtuple:
            keys = map(GetAttrKey, node._fields)
        else:
            keys = map(SequenceKey, range(len(node)))
        return list(zip(keys, children, strict=True)), context

    register_pytree_node(cls, flatten, unflatten, flatten_with_keys_fn=with_keys)


def _dict_flatten(mapping: Any) -> tuple[list[Any], Context]:
    return list(mapping.values()), list(mapping)


def _dict_unflatten(values: Iterable[Any], keys: Context) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


_register_builtin(tuple, lambda node: (node, None), lambda values, _: tuple(values))
# A plain tuple comes back, since a map may turn the sizes into anything.
_register_builtin(Size, lambda node: (node, None), lambda values, _: tuple(values))
_register_builtin(list, lambda node: (node, None), lambda values, _: list(values))
_register_builtin(deque, lambda node: (node, node.maxlen), deque)
_register_builtin(namedtuple, lambda node: (node, type(node)), lambda values, cls: cls(*values))
_register_builtin(dict, _dict_flatten, _dict_unflatten)
_register_builtin(OrderedDict, _dict_flatten, lambda *parts: OrderedDict(_dict_unflatten(*parts)))
_register_builtin(
    defaultdict,
    lambda node: (node.values(), [node.default_factory, list(node)]),
    lambda values, context: defaultdict(context[0], _dict_unflatten(values, context[1])),
)


def _get_node_type(tree: PyTree) -> Any:
    kind = type(tree)
    if kind in SUPPORTED_NODES or not isinstance(tree, tuple):
        return kind
    if hasattr(kind, "n_fields"):
        # The named results of operations, whose types are made on first use.
        _register_builtin(kind, lambda node: (node, None), lambda values, _: kind(values))
    return namedtuple if hasattr(kind, "_fields") and kind not in SUPPORTED_NODES else kind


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
        if {kind, self.type} <= {dict, OrderedDict, defaultdict}:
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
_LEAF = TreeSpec(None, None, [])


def treespec_leaf() -> TreeSpec:
    """The spec of a tree that is one leaf."""
    return _LEAF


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


def _broadcast_to_and_flatten(tree: PyTree, treespec: TreeSpec) -> list[Any] | None:
    """A value for each leaf of `treespec`, from a tree that may stop short. None if none fits."""
    values, prefix = tree_flatten(tree)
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
