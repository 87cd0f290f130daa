"""The package's Python modules import each other in one direction only, and layer by layer."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import pytest

import rushlight

# From the bottom up. A module goes by the longest name here that it starts with.
LAYERS = [
    "_loading",
    "_C",
    "_core _tensor _utils return_types storage torch_version types "
    "utils.__init__ utils._contextlib utils._pytree utils.deterministic utils.hooks",
    "_dispatch",
    "_composite",
    "_compat",
    "__init__",
    "amp autograd fft linalg special",
    "nn",
    # With whatever is not listed, so a new module may import all of the above, and they not it.
    "autograd.profiler autograd.profiler_util",
]
TOP = len(LAYERS) - 1


def layer_of(file):
    """`file` is a dotted path in the package, such as "nn.__init__"."""
    found = [
        (len(name), layer)
        for layer, names in enumerate(LAYERS)
        for name in names.split()
        if f"{file}.".startswith(f"{name}.")
    ]
    return max(found)[1] if found else TOP


def nodes_that_run(node):
    """Those in functions too. Annotations and `if TYPE_CHECKING:` never run."""
    yield node
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        children = node.orelse
    else:
        unread = [getattr(node, field, None) for field in ("annotation", "returns")]
        children = [child for child in ast.iter_child_nodes(node) if child not in unread]
    for child in children:
        yield from nodes_that_run(child)


def modules_named(tree, package, modules):
    """By statements, by a string given to a function, and as attributes of the top module."""
    top, nodes = package.partition(".")[0], list(nodes_that_run(tree))
    imports = [alias for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    spellings = {alias.asname or top for alias in imports if alias.name == top}
    yield from (alias.name for alias in imports)
    for node in nodes:
        match node:
            case ast.ImportFrom(module=module, level=level, names=aliases):
                source = resolve_name("." * level + (module or ""), package)
                named = (f"{source}.{alias.name}" for alias in aliases)
                yield from (name if name in modules else source for name in named)
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith(
                    ("load", "placeholder", "import_module", "__import__")
                ):
                    yield name
            case ast.Attribute() if ast.unparse(node).partition(".")[0] in spellings:
                if (name := f"{top}.{ast.unparse(node).partition('.')[2]}") in modules:
                    yield name


def import_graph(directory):
    """For each file, the files that it makes Python run. Both are dotted paths in the package."""
    top = directory.name
    paths = {
        ".".join(path.relative_to(directory).with_suffix("").parts): path
        for path in directory.rglob("*.py")
    }
    files = {f"{top}.{file}".removesuffix(".__init__"): file for file in [*paths, "_C"]}
    graph = {"_C": set()}
    for file, path in paths.items():
        package = f"{top}.{file}".rpartition(".")[0]
        graph[file] = set()
        for name in modules_named(ast.parse(path.read_bytes()), package, files):
            if name.partition(".")[0] != top or name.startswith(f"{top}._C."):
                continue
            assert name in files, f"{file} imports {name}, which does not exist"
            graph[file].add(files[name])
            # The packages around a module run first, unless they hold the importer too.
            while not f"{package}.".startswith(f"{(name := name.rpartition('.')[0] or top)}."):
                graph[file].add(files[name])
    return graph


def upward_imports(graph):
    return sorted(
        f"{file} imports {target}"
        for file, targets in graph.items()
        for target in targets
        if layer_of(target) > layer_of(file)
    )


@pytest.fixture(scope="module")
def graph():
    graph = import_graph(Path(rushlight.__file__).parent)
    assert "nn.modules.module" in graph["nn.modules.linear"]
    return graph


def test_there_are_no_cycles(graph):
    graphlib.TopologicalSorter(graph).prepare()


def test_no_layer_imports_a_higher_one(graph):
    assert upward_imports(graph) == []


def test_the_layers_name_what_exists(graph):
    for name in " ".join(LAYERS).split():
        assert any(f"{file}.".startswith(f"{name}.") for file in graph), name


def graph_of(directory, **sources):
    for file, text in {"__init__": "", **sources}.items():
        path = directory / "package" / f"{file.replace('.', '/')}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    return import_graph(directory / "package")


@pytest.mark.parametrize(
    "lower",
    [
        "from .new import x",
        "def f():\n    from . import new",
        "import package.new",
        "from .new.inner import x",
        "import package as torch\ndef f():\n    return torch.new.x",
        "def f():\n    return load('package.new')",
        "if TYPE_CHECKING:\n    pass\nelse:\n    from . import new",
    ],
)
def test_a_cycle_and_an_upward_import_are_found(tmp_path, lower):
    graph = graph_of(tmp_path, nn=lower, **{"new.__init__": "from .. import nn", "new.inner": ""})
    assert "nn imports new.__init__" in upward_imports(graph)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(graph).prepare()
