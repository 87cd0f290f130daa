"""Finds one graph inside another, and puts a third in its place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._C import Tensor
from ._naming import _fetch
from ._symbolic_trace import Tracer, symbolic_trace
from .graph import Graph
from .graph_module import GraphModule, _copy_attr
from .node import Node, _leaves_of, map_arg

__all__ = ["Match", "ReplacedPatterns", "replace_pattern", "replace_pattern_with_filters"]

_Source = Callable[..., Any] | Graph
_Pairs = dict[Node, Any]


class Match(NamedTuple):
    """`nodes_map` maps the pattern's nodes to the graph's, and `anchor` is the pattern's result."""

    anchor: Node
    nodes_map: _Pairs


@dataclass
class ReplacedPatterns:
    """A `Match`, and the nodes that took its place."""

    anchor: Node
    nodes_map: _Pairs
    replacements: list[Node]


@dataclass
class _Occurrence:
    anchors: list[Node]
    nodes_map: _Pairs
    placeholder_nodes: list[Any]
    returning_nodes: list[Node]

    @property
    def inside(self) -> set[Node]:
        return {found for own, found in self.nodes_map.items() if own.op != "placeholder"}

    @property
    def readers(self) -> set[Node]:
        return {user for result in self.returning_nodes for user in result.users} - self.inside


def _graph_of(source: _Source) -> Graph:
    if isinstance(source, Graph):
        return source
    return (source if isinstance(source, GraphModule) else symbolic_trace(source)).graph


def _constant_of(node: Node) -> Tensor | None:
    """The tensor that tracing stored under a name that it made up."""
    is_made_up = node.op == "get_attr" and node.target.startswith("_tensor_constant")
    return _fetch(node.graph.owning_module, node.target) if is_made_up else None


def _same_target(own: Node, found: Node) -> bool:
    if own.op != found.op:
        return False
    if (wanted := _constant_of(own)) is None:
        return own.target == found.target
    held = _fetch(found.graph.owning_module, found.target)
    return isinstance(held, Tensor) and held.dtype == wanted.dtype and held.equal(wanted)


def _agree(own: Any, found: Any, pairs: _Pairs, ignore_literals: bool) -> bool:
    """Whether a value of the pattern matches one of the graph. It extends `pairs`."""

    def all_agree(first: Any, second: Any) -> bool:
        return len(first) == len(second) and all(
            _agree(left, right, pairs, ignore_literals)
            for left, right in zip(first, second, strict=True)
        )

    if isinstance(own, Node):
        if own in pairs or own.op == "placeholder":
            return bool(pairs.setdefault(own, found) == found)
        if not isinstance(found, Node) or not _same_target(own, found):
            return False
        if any(other is found for key, other in pairs.items() if key.op != "placeholder"):
            return False
        pairs[own] = found
        return all_agree((own.args, own.kwargs), (found.args, found.kwargs))
    if isinstance(own, tuple | list):
        return isinstance(found, tuple | list) and all_agree(own, found)
    if isinstance(own, dict):
        has_keys = isinstance(found, dict) and own.keys() == found.keys()
        return has_keys and all_agree([*own.values()], [found[key] for key in own])
    if isinstance(own, slice) and isinstance(found, slice):
        return all_agree((own.start, own.stop, own.step), (found.start, found.stop, found.step))
    return not isinstance(found, Node) and (ignore_literals or bool(own == found))


def _occurrences(pattern: Graph, graph: Graph, ignore_literals: bool) -> Iterator[_Occurrence]:
    results = _leaves_of(pattern.output_node().args)
    inputs = pattern.find_nodes(op="placeholder")
    if unused := [node for node in pattern.nodes if node.op != "output" and not node.users]:
        raise ValueError(f"a pattern cannot have dead code, and nothing reads {unused}")
    if not all(isinstance(each, Node) and each.op != "placeholder" for each in results):
        raise ValueError("a pattern must compute each of its results")

    def extend(pairs: _Pairs, remaining: list[Node]) -> Iterator[_Pairs]:
        if not remaining:
            yield pairs
            return
        for candidate in graph.nodes:
            if _agree(remaining[0], candidate, tried := dict(pairs), ignore_literals):
                yield from extend(tried, remaining[1:])

    for pairs in extend({}, results):
        found = _Occurrence(results, pairs, [pairs[n] for n in inputs], [pairs[n] for n in results])
        inside = found.inside
        hidden = inside.difference(found.returning_nodes)
        given = [leaf for leaf in _leaves_of(found.placeholder_nodes) if isinstance(leaf, Node)]
        # Only results may be read from outside, and none before the last input is ready.
        is_closed = all(inside.issuperset(node.users) for node in hidden)
        in_order = all(source < reader for source in given for reader in found.readers)
        if is_closed and in_order and inside.isdisjoint(given):
            yield found


def _adopt_attribute(module: GraphModule, original: Node, copy: Node) -> None:
    """Give `module` what a copied node of the replacement refers to, unless it has its own."""
    if (constant := _constant_of(original)) is not None:
        tracer = Tracer()
        tracer.root = module
        copy.target = tracer.get_fresh_qualname("_tensor_constant")
        module.register_buffer(copy.target, constant)
        return
    try:
        _fetch(module, copy.target)
    except AttributeError:
        _copy_attr(original.graph.owning_module, module, copy.target)


def _substitute(
    module: GraphModule, found: _Occurrence, replacement: Graph, moved: _Pairs
) -> list[Node]:
    """Replace one occurrence. `moved` maps the results of earlier ones to their successors."""
    graph, parameters = module.graph, replacement.find_nodes(op="placeholder")
    if len(parameters) != len(found.placeholder_nodes):
        raise AssertionError("the replacement must take as many arguments as the pattern")
    given = map_arg(found.placeholder_nodes, lambda node: moved.get(node, node))
    copies = dict(zip(parameters, given, strict=True))
    with graph.inserting_before(min({*found.readers, max(found.returning_nodes)})):
        results = _leaves_of(graph.graph_copy(replacement, copies))
    if len(results) != len(found.returning_nodes):
        raise AssertionError("the replacement must have as many results as the pattern")
    for old, new in zip(found.returning_nodes, results, strict=True):
        old.replace_all_uses_with(new)
        moved[old] = new
    for node in sorted(found.inside, reverse=True):
        graph.erase_node(node)
    for original, copy in copies.items():
        if original.op in ("get_attr", "call_module"):
            _adopt_attribute(module, original, copy)
    return [copy for original, copy in copies.items() if original.op != "placeholder"]


def replace_pattern_with_filters(
    gm: GraphModule,
    pattern: _Source,
    replacement: _Source | None = None,
    match_filters: list[Callable[[Any, Graph, Graph], bool]] | None = None,
    ignore_literals: bool = False,
    replacement_callback: Callable[[Any, Graph, Graph], Graph] | None = None,
) -> list[ReplacedPatterns]:
    """`replace_pattern`, for the matches that every filter accepts.

    Filters and `replacement_callback` are called with the match, the graph and the pattern.
    """
    wanted, chosen = _graph_of(pattern), []
    taken: set[Node] = set()
    for found in _occurrences(wanted, gm.graph, ignore_literals):
        is_accepted = all(accepts(found, gm.graph, wanted) for accepts in match_filters or ())
        if is_accepted and taken.isdisjoint(found.inside):
            taken |= found.inside
            chosen.append(found)
    if (replacement is None) == (replacement_callback is None):
        raise ValueError("give either a replacement or a replacement_callback")
    fixed = None if replacement is None else _graph_of(replacement)
    moved: _Pairs = {}
    report = []
    for found in chosen:
        graph = fixed or replacement_callback(found, gm.graph, wanted)  # type: ignore[misc]
        added = _substitute(gm, found, graph, moved)
        report.append(ReplacedPatterns(found.anchors[0], found.nodes_map, added))
    gm.recompile()
    return report


def replace_pattern(gm: GraphModule, pattern: _Source, replacement: _Source) -> list[Match]:
    """Replace, in place, what computes as `pattern` does. Of overlapping matches the first wins.

    The parameters of `pattern` match anything, and are passed to `replacement` by position.
    """
    replaced = replace_pattern_with_filters(gm, pattern, replacement)
    return [Match(each.anchor, each.nodes_map) for each in replaced]
