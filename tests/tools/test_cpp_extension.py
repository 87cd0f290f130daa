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
