"""--check."""

import ast
import importlib
import inspect
import json
import sys
import textwrap

import pytest
from support.public_modules import importable_public_modules

from rushlight._compat.absent import is_unusable
from rushlight._launcher.check import _find_lack, check

SCRIPT = """\
import torch as th, os.path
import torch.fx.absent
from torch import utils as u, no_such
raise SystemExit(th.ones(1) + th.Tensor.unheard_of + u.benchmark.Timer + u.absent.deeper + os.gone)
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_check_lists_missing_names_with_their_lines(tmp_path, capsys, encoding, newline):
    (tmp_path / "script.py").write_text(SCRIPT, encoding, newline=newline)
    assert check([str(tmp_path)]) == 1
    found = [line.rpartition(".py:")[2] for line in capsys.readouterr().out.splitlines()[:-1]]
    assert found == [
        "4: torch.Tensor.unheard_of",
        "2: torch.fx.absent",
        "3: torch.no_such",
        "4: torch.utils.absent",
    ]


def test_check_passes_clean_code_and_names_what_it_cannot_read(tmp_path, capsys):
    (tmp_path / "good.py").write_text("import torch\ntorch.ones(1)")
    assert check([str(tmp_path / "good.py"), "json"]) == 0
    (tmp_path / "bad.py").write_text("def (")
    assert check([str(tmp_path)]) == check(["no_such_package"]) == 2
    assert "bad.py cannot be read" in capsys.readouterr().err


def found_by_check(path, capsys, status=1):
    assert check([str(path)]) == status
    return [line.partition(":")[2] for line in capsys.readouterr().out.splitlines()[:-1]]


def test_check_follows_scopes_and_aliases(tmp_path, capsys):
    (tmp_path / "script.py").write_text("""\
try:
    import torch
except ImportError:
    torch = object(); F = None
from torch.utils import data
import rushlight as own
F = torch.nn.functional
def batch(data): return data.of_a_parameter, F.first
def picture():
    from pictures import functional as F
    return F.of_another_library, own.second
class Holder:
    data = 1
    def method(self, x): return data.third, x.to_mkldnn(), x.values()
rows = [data.of_a_loop for data in ()]
torch.version.cuda.split(), torch.jit.save, "\\d"
""")
    assert found_by_check(tmp_path, capsys) == [
        "14: torch.Tensor.to_mkldnn",
        "16: torch.jit.save exists, but raises when it is used",
        "8: torch.nn.functional.first",
        "11: torch.second",
        "14: torch.utils.data.third",
    ]


def test_check_reads_notebooks(tmp_path, capsys):
    sources = [
        ["!pip install \\\n", "  torch\n", "%matplotlib inline\n", "import torch; torch.a"],
        "%%bash\nls -l torch.no",
        "%%time\nif True:\n    files = !ls\n    %timeit -n 5 torch.b()\ntorch.ones?\n",
        "  await torch.c(1\n  % 2)",
        "this is not Python at all",
    ]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    cells.insert(1, {"cell_type": "markdown", "source": "torch.no"})
    (tmp_path / "book.ipynb").write_text(json.dumps({"cells": cells}), "utf-8-sig")
    found = found_by_check(tmp_path, capsys, status=2)
    assert found == ["cell 1:4: torch.a", "cell 4:4: torch.b", "cell 5:1: torch.c"]
    (tmp_path / "book.ipynb").write_text("[]")
    assert check([str(tmp_path)]) == 2 and "not a notebook" in capsys.readouterr().err


def test_check_leaves_out_environments_and_refuses_a_folder_without_code(tmp_path, capsys):
    for folder in ".hidden", "env":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "other.py").write_text("import torch.fx")
    (tmp_path / "env" / "pyvenv.cfg").touch()
    assert check([str(tmp_path)]) == 2 and "no scripts" in capsys.readouterr().err


def test_check_finds_part_of_a_package_without_importing_it(tmp_path, capsys, monkeypatch):
    (tmp_path / "some_library").mkdir()
    (tmp_path / "some_library" / "__init__.py").write_text("import torch.a; raise SystemExit")
    (tmp_path / "some_library" / "part.py").write_text("import torch.b")
    monkeypatch.syspath_prepend(tmp_path)
    assert found_by_check("some_library.part", capsys) == ["1: torch.b"]
    assert found_by_check("some-library", capsys) == ["1: torch.a", "1: torch.b"]


@pytest.mark.parametrize(
    "name",
    [
        "nn.parallel.DistributedDataParallel",
        "cuda.Stream",
        "cuda.FloatTensor",
        "distributed.barrier",
    ],
)
def test_what_only_raises_counts_as_missing(tmp_path, capsys, name):
    (tmp_path / "script.py").write_text(f"import torch\ntorch.{name}.inner\ntorch.FloatTensor")
    assert found_by_check(tmp_path, capsys) == [
        f"2: torch.{name} exists, but raises when it is used"
    ]


def always_raises(function):
    if not inspect.isfunction(function) or function.__code__.co_filename.startswith("<"):
        return False
    match ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body:
        case [ast.FunctionDef(body=[ast.Raise()] | [ast.Expr(ast.Constant()), ast.Raise()])]:
            return True
    return False


def test_whatever_only_raises_is_marked():
    found = {}
    for module in map(importlib.import_module, importable_public_modules()):
        for name in (name for name in dir(module) if not name.startswith("_")):
            value = getattr(module, name)
            parts = [value]
            if inspect.isclass(value):
                parts = [getattr(value, method, None) for method in ("__init__", "__enter__")]
            if "rushlight" in str(getattr(value, "__module__", "")) and any(
                map(always_raises, parts)
            ):
                found[name] = is_unusable(value)
    assert "DistributedDataParallel" in found
    # It is registered, and never called.
    assert [name for name, is_marked in found.items() if not is_marked] == ["fallthrough_kernel"]


def test_a_package_that_a_module_needs_is_named(tmp_path, capsys, monkeypatch):
    (tmp_path / "extra.py").write_text("import not_installed")
    utils = sys.modules[importlib.import_module("rushlight.utils").__spec__.name]
    monkeypatch.setattr(utils, "__path__", [*utils.__path__, str(tmp_path)])
    assert _find_lack("torch.utils.extra.Thing") == (
        "torch.utils.extra needs the not_installed package"
    )


def write_notebook(folder, *sources, encoding="utf-8", **rest):
    cells = [{"cell_type": "code", "source": source} for source in ["import torch", *sources]]
    text = json.dumps({"cells": cells, **rest}, ensure_ascii=False)
    (folder / "book.ipynb").write_text(text, encoding)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("pip install 'a>=1' b\ntorch.no", 2),
        ("cd ../my data\nmatplotlib inline\ntorch.no", 3),
        ("time torch.no()", 1),
        ("best = %timeit -o -n 3 -r2 torch.no(\n  1)", 1),
        ("%prun -s cumulative torch.no()", 1),
        ("%%timeit x = torch.no\nx + 1", 1),
        ("# a title\n\n%%capture output\ntorch.no", 4),
        ("%%writefile model.py\ntorch.no", 2),
        ("a, self.b['c'] = !ls\ntorch.no", 2),
        ("!wget \\\n  a.org/3d/01.zip \\\n  -q\r\ntorch.no", 4),
        ("!echo it's (\n!echo ]\ntorch.no", 3),
        ("try:\n  import a\n  !a\nexcept ImportError:\n  % pip install a\ntorch.no", 6),
        ("torch.ones(1).sum??\n?torch.b\ntorch.*c*?\ntorch.no", 4),
        ('!ls\ntext = """\n%s and"""; x = (5\n%torch.no)', 4),
        (">>> for x in y:\n...     torch.no", 2),
        ("In [1]: if x:\n   ...:     torch.no", 2),
        ("\n  x = 1\ntorch.no", 3),
        ("async with a as b:\n    await torch.no", 2),
        ("# \u2028\x0c\ntorch.no", 2),
    ],
)
def test_python_is_found_among_ipythons_commands(tmp_path, capsys, source, line):
    write_notebook(tmp_path, source)
    assert found_by_check(tmp_path, capsys) == [f"cell 2:{line}: torch.no"]


@pytest.mark.parametrize("source", ["%%writefile a.txt\ntorch.no", "#\n%%sh\nls torch.no", "", []])
def test_cells_without_python_are_passed_over(tmp_path, capsys, source):
    write_notebook(tmp_path, source)
    assert found_by_check(tmp_path, capsys, status=0) == []


def test_a_notebook_in_another_language_is_passed_over(tmp_path, capsys):
    write_notebook(tmp_path, "x <- torch.no; f <- ~", metadata={"kernelspec": {"language": "R"}})
    assert found_by_check(tmp_path, capsys, status=0) == []


@pytest.mark.parametrize(
    ("source", "cause"),
    [("!ls\nprint 'a'", "line 2 is not Python"), ("f(1,\n% 2", "line 1"), (None, "no source")],
)
def test_a_broken_cell_is_named_and_the_rest_are_read(tmp_path, capsys, source, cause):
    write_notebook(tmp_path, source, "torch.no")
    assert check([str(tmp_path)]) == 2
    printed = capsys.readouterr()
    assert "cell 2 cannot be read" in printed.err and cause in printed.err
    assert "cell 3:1: torch.no" in printed.out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_notebooks_in_any_unicode_encoding(tmp_path, capsys, encoding):
    write_notebook(tmp_path, "größe = torch.no", encoding=encoding)
    assert found_by_check(tmp_path, capsys) == ["cell 2:1: torch.no"]


@pytest.mark.parametrize("end", ["", "\n"])
def test_notebooks_from_before_format_4(tmp_path, capsys, end):
    cells = [
        {"cell_type": "heading", "source": ["torch.title"]},
        {"cell_type": "code", "input": [f"import torch{end}", "torch.no"]},
    ]
    (tmp_path / "OLD.IPYNB").write_text(json.dumps({"worksheets": [{"cells": cells}]}))
    assert found_by_check(tmp_path, capsys) == ["cell 2:2: torch.no"]


@pytest.mark.parametrize(
    "content",
    [
        "# coding: cp1252\nimport torch\nnaïve = torch.no".encode("cp1252"),
        b"!pip install torch\r\nimport torch\r\nawait torch.no",
        b"\rimport torch\rtorch.no",
    ],
)
def test_scripts_however_they_were_saved(tmp_path, capsys, content):
    (tmp_path / "script.py").write_bytes(content)
    assert found_by_check(tmp_path, capsys) == ["3: torch.no"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_script_that_python_cannot_decode_is_named(tmp_path, capsys, encoding):
    (tmp_path / "script.py").write_text("\n\n'naïve'", encoding)
    assert check([str(tmp_path)]) == 2
    assert "save it as UTF-8" in capsys.readouterr().err


def test_what_only_the_table_of_names_has_is_missing(tmp_path, capsys):
    from rushlight._launcher.check import check

    (tmp_path / "uses.py").write_text(
        "import torch.distributed.elastic\n"
        "from torch.distributed.fsdp import FullyShardedDataParallel\n"
        "from torch.utils._triton import has_triton\n"
    )
    assert check([str(tmp_path / "uses.py")]) == 1
    assert [line.partition(": ")[2] for line in capsys.readouterr().out.splitlines()[:-1]] == [
        "torch.distributed.elastic imports, but is not implemented",
        "torch.distributed.fsdp.FullyShardedDataParallel exists, but raises when it is used",
    ]
