"""The package's Python modules import each other in one direction only."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import pytest

import rushlight


def imports_in(node, deferred=False):
    """Each import statement that can run, and whether it is inside a function."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, deferred
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child, deferred or isinstance(node, ast.FunctionDef))


def targets(statement, package, modules):
    if isinstance(statement, ast.Import):
        return {alias.name for alias in statement.names}
    source = resolve_name("." * statement.level + (statement.module or ""), package)
    named = (f"{source}.{alias.name}" for alias in statement.names)
    return {name if name in modules else source for name in named}


def import_graph(directory):
    """For each module, those that it imports, at its top level or inside a function.

    Left out are the imports by which start-up puts off loading a module until it is needed.
    """
    paths = {
        ".".join(path.relative_to(directory.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in directory.rglob("*.py")
    }
    modules = {*paths, f"{directory.name}._C"}
    at_top, in_functions = ({name: set() for name in paths} for _ in range(2))
    for name, path in paths.items():
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        for statement, deferred in imports_in(ast.parse(path.read_text(encoding="utf-8"))):
            (in_functions if deferred else at_top)[name] |= (
                targets(statement, package, modules) & paths.keys()
            )
    start_up, pending = set(), {directory.name}
    while pending:
        start_up |= pending
        pending = set().union(*(at_top[name] for name in pending)) - start_up
    return {
        name: at_top[name]
        | (in_functions[name] & start_up if name in start_up else in_functions[name])
        for name in paths
    }


def test_there_are_no_cycles():
    graph = import_graph(Path(rushlight.__file__).parent)
    assert "rushlight.nn.modules.module" in graph["rushlight.nn.modules.linear"]
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    "second", ["from .first import x", "def f():\n    from . import first", "import package.first"]
)
def test_a_cycle_is_found(tmp_path, second):
    package = tmp_path / "package"
    package.mkdir()
    for name, text in {"__init__": "", "first": "from . import second", "second": second}.items():
        (package / f"{name}.py").write_text(text)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(package)).prepare()
