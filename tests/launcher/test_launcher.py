"""The launcher behaves as `python` does, and `torch` is Rushlight in it and in its children."""

import signal
import subprocess
import sys
import textwrap

import pytest

REPORT = """
import sys
print(sys.argv, sys.path, __name__, globals().get("__file__"), sorted(globals()))
def fail():
    raise KeyError("deep")
fail()
"""


def python(*arguments, cwd=None):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, timeout=60
    )
    return done.returncode, done.stdout, done.stderr


def launch(tmp_path, source):
    (tmp_path / "case.py").write_text(textwrap.dedent(source))
    status, output, errors = python("-m", "rushlight", "case.py", cwd=tmp_path)
    assert status == 0, errors
    return output.split()


@pytest.mark.parametrize(
    "arguments",
    [
        ["folder/report.py", "-m", "--x"],
        ["-m", "folder.report", "a"],
        ["-c", REPORT, "a"],
        ["folder", "a"],
        ["missing.py"],
        ["-m", "missing"],
        ["-c", "raise SystemExit(7)"],
        ["-c", "def ("],
    ],
)
def test_arguments_path_status_and_traceback_are_pythons(tmp_path, arguments):
    (tmp_path / "folder").mkdir()
    for name in ("report.py", "__main__.py"):
        (tmp_path / "folder" / name).write_text(REPORT)
    ours, theirs = (
        python("-m", "rushlight", *arguments, cwd=tmp_path),
        python(*arguments, cwd=tmp_path),
    )
    assert ours[:2] == theirs[:2]
    # From 3.13, only the interpreter itself can show the lines of `-c`.
    if arguments[0] != "-c" or sys.version_info < (3, 13):
        assert ours[2] == theirs[2]


@pytest.mark.parametrize(
    ("heading", "encoding", "newline"),
    [("", "utf-8-sig", "\r\n"), ("# coding: latin-1\n", "latin-1", "\r\n"), ("", "utf-8", "\r")],
)
def test_a_script_reads_the_same_however_it_was_saved(tmp_path, heading, encoding, newline):
    source = f'{heading}import torch\nprint(ascii("""é\n"""))\nif 0: torch.absent\n'
    (tmp_path / "case.py").write_text(source, encoding, newline=newline)
    assert python("-m", "rushlight", "case.py", cwd=tmp_path) == (0, "'\\xe9\\n'\n", "")
    report = python("-m", "rushlight", "--check", "case.py", cwd=tmp_path)[1]
    assert report.startswith(f"case.py:{4 + bool(heading)}: torch.absent")


def test_an_interrupt_ends_the_process_by_its_signal():
    assert python("-m", "rushlight", "-c", "raise KeyboardInterrupt")[0] == -signal.SIGINT


def test_usage_is_an_error_without_a_program():
    for arguments in ([], ["-m"], ["--unknown"]):
        status, _, errors = python("-m", "rushlight", *arguments)
        assert status == 2 and errors.startswith("usage")


def test_both_names_give_one_module_with_pytorchs_name(tmp_path):
    assert launch(tmp_path, """
        import importlib.metadata, sys
        from torch import utils
        import rushlight, rushlight.utils, torch, torch.utils
        assert torch is rushlight
        assert utils is sys.modules["rushlight.utils"] is sys.modules["torch.utils"]
        assert type(utils) is type(sys) and importlib.metadata.version("torch").startswith("2.13.0")
        try:
            import torch._no_such_module
        except ImportError:
            print(torch.__name__, utils.__name__, torch.Tensor.__module__, torch.dtype.__module__)
    """) == ["torch", "torch.utils", "torch", "torch"]  # fmt: skip


def test_children_keep_the_alias(tmp_path):
    assert launch(tmp_path, """
        import multiprocessing, subprocess, sys
        import torch
        def package(_):
            return torch.__spec__.name
        if __name__ == "__main__":
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.map(package, [0]), flush=True)
            code = "import torch; print(torch.__spec__.name)"
            subprocess.run([sys.executable, "-c", code], check=True)
    """) == ["rushlight"] * 3  # fmt: skip


def test_install_refuses_once_another_torch_is_imported():
    code = "import sys, rushlight; sys.modules['torch'] = sys; rushlight.install()"
    assert "RuntimeError: the real PyTorch is already imported" in python("-c", code)[2]


def test_threads_that_race_to_a_submodule_all_see_it_whole(tmp_path):
    assert launch(tmp_path, """
        from concurrent.futures import ThreadPoolExecutor
        from torch import utils
        with ThreadPoolExecutor(4) as pool:
            print(*pool.map(lambda _: "data" in vars(utils), range(4)))
    """) == ["True"] * 4  # fmt: skip


def test_imports_that_head_older_scripts(tmp_path):
    source = """
        import torch.onnx, torch.utils.model_zoo
        from torch.functional import F, Tensor, einsum
        from functorch import vmap
        print(F is torch.nn.functional, Tensor is torch.Tensor, einsum is torch.einsum)
        print(vmap is torch.func.vmap, not torch.onnx.is_in_onnx_export())
    """
    assert launch(tmp_path, source) == ["True"] * 5
