"""Works out which `torch.*` names a syntax tree uses, through its imports and aliases."""

from __future__ import annotations

import ast
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
_SCOPES = *_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef

# The methods of PyTorch's tensors that Rushlight may lack, and that little else is likely to have.
_TELLING_METHODS = frozenset({
    "chalf", "hash_tensor", "int_repr", "q_per_channel_axis", "q_per_channel_scales",
    "q_per_channel_zero_points", "q_scale", "q_zero_point", "record_stream", "to_mkldnn",
    "to_padded_tensor", "to_sparse_bsc", "to_sparse_bsr",
})  # fmt: skip

# What each variable stands for under `torch`, or None for anything else.
Meanings = Mapping[str, str | None]


def _under_torch(name: str) -> str | None:
    package, dot, rest = name.partition(".")
    return f"torch{dot}{rest}" if package in ("torch", "rushlight") else None


def _nodes_of_scope(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """In the order of the source. An inner scope is given, but not what is in it."""
    pending = list(reversed(body))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, _SCOPES):
            pending += reversed(list(ast.iter_child_nodes(node)))


def _imported(node: ast.AST) -> Iterator[tuple[str, str, str]]:
    """For each name in an import: its full name, the variable bound, and what that then means."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield alias.name, alias.asname or top, alias.name if alias.asname else top
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            name = f"{'.' * node.level}{node.module}.{alias.name}".removesuffix(".*")
            yield name, alias.asname or alias.name, name


def _meaning(node: ast.AST | None, meanings: Meanings) -> str | None:
    path = []
    while isinstance(node, ast.Attribute):
        path.append(node.attr)
        node = node.value
    root = meanings.get(node.id) if isinstance(node, ast.Name) else None
    return root and ".".join([root, *reversed(path)])


def _bind(body: Sequence[ast.AST], outer: Meanings) -> Meanings:
    """A variable that one scope binds to two different things has no meaning that is certain."""
    own: dict[str, str | None] = {}
    meanings = ChainMap(own, outer)  # type: ignore[arg-type]
    values: dict[ast.AST, ast.expr] = {}
    seen: defaultdict[str, set[str | None]] = defaultdict(set)
    for node in _nodes_of_scope(body):
        bound = [(variable, _under_torch(name)) for _, variable, name in _imported(node)]
        match node:
            case ast.Assign(targets=targets, value=value):
                values |= dict.fromkeys(targets, value)
            case ast.Name(id="torch", ctx=ast.Store()):
                # From a lazy import, or a stand-in for when the package is absent.
                bound = [("torch", "torch")]
            case ast.Name(id=name, ctx=ast.Store()):
                match values.get(node):
                    case ast.Constant(value=None):
                        # The usual stand-in after an ImportError.
                        pass
                    case assigned:
                        bound = [(name, _meaning(assigned, meanings))]
            case ast.arg(arg=name) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                bound = [(name, None)]
        for variable, meaning in bound:
            seen[variable].add(meaning)
            own[variable] = meaning if len(seen[variable]) == 1 else None
    return meanings


def _uses_in(body: Sequence[ast.AST], meanings: Meanings) -> Iterator[tuple[int, str]]:
    pending = [(body, meanings, meanings)]
    while pending:
        body, meanings, inherited = pending.pop()
        for node in _nodes_of_scope(body):
            if isinstance(node, _SCOPES):
                inner = list(ast.iter_child_nodes(node))
                bound = _bind(inner, inherited)
                # Methods do not see their class's variables.
                pending.append(
                    (inner, bound, inherited if isinstance(node, ast.ClassDef) else bound)
                )
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                names = (_under_torch(name) for name, _, _ in _imported(node))
                yield from ((node.lineno, name) for name in names if name)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                if name := _meaning(node, meanings):
                    yield node.lineno, name
                elif node.attr in _TELLING_METHODS:
                    yield node.lineno, f"torch.Tensor.{node.attr}"


def torch_names_used(trees: Mapping[str, ast.Module]) -> Iterator[tuple[str, str]]:
    """The place and the name of each use, in order. The trees share their globals."""
    meanings = _bind(list(trees.values()), {})
    for label, tree in trees.items():
        for line, name in sorted(_uses_in([tree], meanings)):
            yield f"{label}:{line}", name
