import os
import shlex
import shutil
import subprocess
import sys

import pytest

import rushlight as torch
from rushlight.utils.cpp_extension import load, load_inline

SOURCE = """
torch::Tensor scale(const torch::Tensor& x, torch::Scalar by, std::optional<torch::Tensor> shift) {
  TORCH_CHECK(x.dim() == 1, "x has ", x.dim(), " dimensions");
  return shift ? x * by + *shift : x * by;
}
std::tuple<torch::Tensor, int64_t> made(torch::IntArrayRef size) {
  return {torch::zeros(size), torch::get_num_threads()};
}
std::vector<double> numbers(int8_t a, double b, bool c) { return {1.0 * a, b, 1.0 * c}; }
"""
DOC = 'A "quoted"\\ line\n*/ é'
# Needs no headers of ours, so it compiles at once.
BARE = """
#include <Python.h>
#include "answer.h"
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "bare", ANSWER, -1};
PyMODINIT_FUNC PyInit_bare() { return PyModule_Create(&definition); }
"""


@pytest.fixture(scope="module")
def extension():
    return load_inline("sample", SOURCE, functions={"scale": DOC, "made": "", "numbers": ""})


def test_arguments_and_results_cross_over(extension):
    x = torch.ones(2, requires_grad=True)
    extension.scale(x, 3, x).sum().backward()
    assert x.grad.tolist() == [4, 4]
    assert extension.scale(torch.full((1,), 1j).conj(), 2, None).tolist() == [-2j]
    assert extension.numbers(-3, 2, True) == [-3, 2, 1]
    assert extension.scale.__doc__ == DOC


def test_an_extension_shares_the_cores_defaults_and_threads(extension):
    with torch.TensorOptions(dtype=torch.float64):
        zeros, threads = extension.made([2, 3])
    assert (zeros.dtype, zeros.shape, threads) == (torch.float64, (2, 3), torch.get_num_threads())


def test_bad_calls_raise(extension):
    with pytest.raises(RuntimeError, match="x has 2 dimensions"):
        extension.scale(torch.ones(1, 1), 1, None)
    with pytest.raises(TypeError, match="argument 1 cannot be float"):
        extension.numbers(1.5, 2, True)
    with pytest.raises(TypeError, match="takes 3 arguments"):
        extension.numbers(1)
    with pytest.raises(OverflowError):
        extension.numbers(128, 2, True)


def test_a_compile_error_shows_the_compilers_message():
    with pytest.raises(RuntimeError, match="no_such_name"):
        load_inline("broken", "int x = no_such_name;", no_implicit_headers=True)


def test_a_missing_compiler_and_bad_names_are_explained(monkeypatch):
    with pytest.raises(ValueError, match="identifier"):
        load_inline("../up", "")
    with pytest.raises(ValueError, match="identifier"):
        load_inline("fine", "", functions=['f", 0); //'])
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match="apt install g"):
        load_inline("fine", "")


@pytest.fixture
def bare_source(tmp_path):
    folder = tmp_path / "with space $"
    folder.mkdir()
    (folder / "answer.h").write_text('#define ANSWER "one"')
    (folder / "bare.cpp").write_text(BARE)
    return folder / "bare.cpp"


def test_the_cache_follows_the_content_of_headers(bare_source, capsys):
    assert load("bare", bare_source).__doc__ == "one"
    assert load("bare", bare_source, verbose=True).__doc__ == "one"
    assert capsys.readouterr().err == ""
    bare_source.with_name("answer.h").write_text('#define ANSWER "two"')
    assert load("bare", bare_source).__doc__ == "two"


def test_processes_can_build_at_once(bare_source):
    code = (
        "import sys, rushlight as r; print(r.utils.cpp_extension.load('bare', sys.argv[1]).__doc__)"
    )
    builds = [
        subprocess.Popen([sys.executable, "-c", code, bare_source], stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    assert [build.communicate(timeout=120)[0] for build in builds] == [b"one\n"] * 3


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_headers_are_followed_whatever_their_folder_is_called(tmp_path, monkeypatch, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    monkeypatch.setenv("CXX", compiler)
    # Clang writes a backslash as a slash.
    folder = tmp_path / ("a\tb: #é$ \u2003" + "\\ c\\d" * (compiler == "g++"))
    folder.mkdir()
    (folder / "bare.cpp").write_text(BARE)
    for answer in "one", "two":
        (folder / "answer.h").write_text(f'#define ANSWER "{answer}"')
        assert load("bare", folder / "bare.cpp", build_directory=folder).__doc__ == answer


def test_a_relative_include_path_follows_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "bare.cpp").write_text(BARE)
    for answer in "one", "two":
        (tmp_path / answer).mkdir()
        (tmp_path / answer / "answer.h").write_text(f'#define ANSWER "{answer}"')
        monkeypatch.chdir(tmp_path / answer)
        assert load("bare", tmp_path / "bare.cpp", ["-I."]).__doc__ == answer


def test_the_cache_follows_a_linked_object(bare_source, tmp_path):
    bare_source.with_name("answer.h").write_text("extern const char ANSWER[];")
    for answer in "one", "two":
        text = f'extern const char ANSWER[] = "{answer}";'
        command = ["c++", "-fPIC", "-c", "-xc++", "-", "-o", tmp_path / "answer.o"]
        subprocess.run(command, input=text, text=True, check=True)
        assert load("bare", bare_source, extra_ldflags=[f"{tmp_path}/answer.o"]).__doc__ == answer


def edit_after_each_compilation(header, command, monkeypatch):
    compiler = header.parent.parent / "compiler"
    edit = f"{command} {shlex.quote(str(header))}"
    compiler.write_text(f'#!/bin/sh\nc++ "$@" || exit\ncase " $* " in *" -c "*) {edit};; esac\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))


def test_a_header_edited_during_the_build_is_not_taken_for_what_was_built(bare_source, monkeypatch):
    header = bare_source.with_name("answer.h")
    edit_after_each_compilation(header, "sed -i s/one/two/", monkeypatch)
    assert [load("bare", bare_source).__doc__ for _ in range(2)] == ["two", "two"]


def test_sources_that_never_settle_are_an_error(bare_source, monkeypatch):
    edit_after_each_compilation(bare_source.with_name("answer.h"), "echo >>", monkeypatch)
    with pytest.raises(RuntimeError, match="keep changing"):
        load("bare", bare_source)


def test_a_module_made_in_phases_is_executed_and_cached_under_the_umask(tmp_path):
    text = """
    #include <Python.h>
    static int describe(PyObject* self) { return PyModule_SetDocString(self, "executed"); }
    static PyModuleDef_Slot phases[] = {{Py_mod_exec, (void*)describe}, {}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "phased", "", 0, nullptr, phases};
    PyMODINIT_FUNC PyInit_phased() { return PyModuleDef_Init(&definition); }
    """
    before = os.umask(0o027)
    try:
        module = load_inline("phased", text, no_implicit_headers=True, build_directory=tmp_path)
    finally:
        os.umask(before)
    assert module.__doc__ == "executed"
    modes = {path.suffix: path.stat().st_mode & 0o777 for path in tmp_path.glob("*/*")}
    assert modes == {".cpp": 0o640, ".json": 0o640, ".so": 0o750}
