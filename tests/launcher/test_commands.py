"""--check, --compare and --version."""

import json
import os
import subprocess
import sys

import pytest

from rushlight._launcher.check import check
from rushlight._launcher.compare import lines_agree, report_differences

SCRIPT = """\
import torch as th, os.path
import torch.fx.passes
from torch import utils as u, no_such
raise SystemExit(th.ones(1) + th.Tensor.unheard_of + u.benchmark.Timer + u.absent.deeper + os.gone)
"""


def launcher(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "rushlight", *arguments], capture_output=True, text=True, **options
    )


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_check_lists_missing_names_with_their_lines(tmp_path, capsys, encoding, newline):
    (tmp_path / "script.py").write_text(SCRIPT, encoding, newline=newline)
    assert check([str(tmp_path)]) == 1
    found = [line.rpartition(".py:")[2] for line in capsys.readouterr().out.splitlines()[:-1]]
    assert found == [
        "4: torch.Tensor.unheard_of",
        "2: torch.fx.passes",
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
    def method(self, x): return data.third, x.to_sparse(), x.values()
rows = [data.of_a_loop for data in ()]
torch.version.cuda.split(), torch.jit.save, "\\d"
""")
    assert found_by_check(tmp_path, capsys) == [
        "14: torch.Tensor.to_sparse",
        "8: torch.nn.functional.first",
        "11: torch.second",
        "14: torch.utils.data.third",
        "16: torch.jit.save exists, but raises if it is called",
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
    ("ours", "theirs", "count"),
    [
        ("9 steps in 0.52 s: 12,345 steps a second", "9 steps in 7.10 s: 900 steps a second", 0),
        ("| time_elapsed | 3 | 80.1it/s, 2ms", "| time_elapsed | 41 | 7.9it/s, 31ms", 0),
        ("loss 0.5, time: 1.2", "loss 0.7, time: 9.9", 1),
        ("0.5,3s", "0.7,9s", 1),
        ("3 steps", "4 steps", 1),
    ],
)
def test_timings_are_shown_but_not_counted(ours, theirs, count, capsys):
    assert report_differences([ours], [theirs]) == count
    assert f"Rushlight: {ours}" in capsys.readouterr().out


def test_only_differences_beyond_rounding_count():
    assert lines_agree("loss 0.1234 [ 1.00001e3, -0.0]", "loss 0.1235 [1000.0,  0.0]")
    assert lines_agree("nan -inf <Node object at 0x7f3a>", "nan -inf <Node object at 0x51bc>")
    for ours, theirs in [
        ("0.1234", "0.1237"),
        ("step 100000", "step 100001"),
        ("nan", "1.0"),
        ("1.", "2."),
        ("a 1", "b 1"),
    ]:
        assert not lines_agree(ours, theirs)


def test_compare_runs_both_libraries():
    pytest.importorskip("torch")
    done = launcher(
        "--compare", "-c", "import torch; print(torch.ones(2) / 3); print(torch.__spec__.name)"
    )
    assert done.returncode == 1 and "1 of 2 lines differ" in done.stdout
    assert "line 2:\n  PyTorch:   torch\n  Rushlight: rushlight" in done.stdout


def test_compare_gives_both_runs_the_same_input_and_names_a_failure():
    pytest.importorskip("torch")
    code = "import sys; assert len(sys.stdin.read()) == 10**6; print(sys.argv, set('abcdefgh'))"
    done = launcher("--compare", "-c", code, "-x", input="a" * 10**6)
    assert done.returncode == 0 and "0 of 1 lines differ" in done.stdout
    done = launcher("--compare", "-", input="import sys; sys.exit('rushlight' in sys.modules)")
    assert done.returncode == 1 and "failed on Rushlight" in done.stdout
    assert "Speed-up" not in done.stdout


def test_compare_does_not_wait_for_input_that_the_program_leaves():
    pytest.importorskip("torch")
    reading, writing = os.pipe()
    with open(reading, "rb") as stdin, open(writing, "wb", buffering=0) as open_end:
        open_end.write(b"7\n")
        done = launcher("--compare", "-c", "assert input() == '7'", stdin=stdin, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_version_names_the_instruction_set_and_threads(monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_ISA", "baseline")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert launcher("--version").stdout.endswith("baseline kernels, 3 threads\n")
