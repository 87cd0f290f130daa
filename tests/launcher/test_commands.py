"""--check, --compare and --version."""

import subprocess
import sys

import pytest

from rushlight._launcher.check import check
from rushlight._launcher.compare import lines_agree

SCRIPT = """\
import torch as th, os.path
import torch.fx.passes
from torch import utils as u, no_such
raise SystemExit(th.ones(1) + th.Tensor.unheard_of + u.benchmark.Timer + u.absent.deeper + os.gone)
"""


def launcher(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "rushlight", *arguments], capture_output=True, text=True
    )


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_check_lists_missing_names_with_their_lines(tmp_path, capsys, encoding, newline):
    (tmp_path / "script.py").write_text(SCRIPT, encoding, newline=newline)
    assert check([str(tmp_path)]) == 1
    found = [line.rpartition(".py:")[2] for line in capsys.readouterr().out.splitlines()[:-1]]
    assert found == [
        "4: torch.Tensor.unheard_of",
        "2: torch.fx",
        "3: torch.no_such",
        "4: torch.utils.absent",
    ]


def test_check_passes_clean_code_and_names_what_it_cannot_read(tmp_path, capsys):
    (tmp_path / "good.py").write_text("import torch\ntorch.ones(1)")
    assert check([str(tmp_path / "good.py"), "json"]) == 0
    (tmp_path / "bad.py").write_text("def (")
    assert check([str(tmp_path)]) == check(["no_such_package"]) == 2
    assert "bad.py cannot be read" in capsys.readouterr().err


def test_only_differences_beyond_rounding_count():
    assert lines_agree("loss 0.1234 [ 1.00001e3, -0.0]", "loss 0.1235 [1000.0,  0.0]")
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


def test_version_names_the_instruction_set_and_threads(monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_ISA", "baseline")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert launcher("--version").stdout.endswith("baseline kernels, 3 threads\n")
