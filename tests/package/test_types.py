"""The stubs agree with the running package, and mypy judges `import torch` programs by them."""

import importlib
import itertools
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy
import pytest
from support.public_modules import importable_public_modules

import rushlight
from rushlight._compat import stand_ins
from rushlight._launcher.provide import write_distribution

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
# Strict, but for results of modules, which are Any. What else the examples import is absent.
SETTINGS = """
[mypy]
python_executable = environment/bin/python
cache_dir = /dev/null
strict = True
warn_return_any = False
disallow_any_generics = False
disallow_untyped_decorators = False
[mypy-huggingface_hub.*,safetensors.*,tokenizers.*,ray.*]
ignore_missing_imports = True
"""
# stubtest's command would also compare each Python module with itself.
STUBTEST = """
import sys
from mypy import options, stubtest
settings = options.Options()
settings.incremental = settings.pos_only_special_methods = False
settings.ignore_errors = True
for module in stubtest.build_stubs(sys.argv[1:], settings):
    for error in stubtest.test_module(module):
        if not error.is_private_type_check_only_related():
            print(error.get_description(concise=True))
"""
ALLOWED_BY_STUBTEST = {
    # The overloads differ only in a keyword, and the run-time signature is (*args, **kwargs).
    "rushlight._C.Tensor.round",
    "rushlight._C.Tensor.round_",
    # `__new__` stands for it, since only that can say what a bare `@inference_mode` gives.
    "rushlight._C.inference_mode.__init__",
}


def exported_names(module):
    """Those in `__all__`, and the public ones that the module or its public submodules define."""
    names = set(getattr(module, "__all__", ()))
    for name in dir(module):
        home = f"{getattr(getattr(module, name), '__module__', '')}."
        if home.startswith(f"{module.__name__}.") and "._" not in home + name:
            names.add(name)
    # What only stands for a name that Rushlight lacks is rightly missing to a type checker.
    return sorted(name for name in names if (module.__name__, name) not in stand_ins._made)


def every_public_name():
    """A program that imports each public name, from `rushlight` and from `torch`."""
    aliases = (f"name{number}" for number in itertools.count())
    for name in importable_public_modules():
        for member in exported_names(importlib.import_module(name)):
            for source in (name, "torch" + name.removeprefix("rushlight")):
                yield f"from {source} import {member} as {next(aliases)}"


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """For each program, mypy's findings where `--provide-torch` has been run."""
    directory = tmp_path_factory.mktemp("types")
    # An environment of its own, or mypy would look in the real PyTorch for what Rushlight lacks.
    venv.create(directory / "environment", symlinks=True)
    (site,) = directory.glob("environment/lib/*/site-packages")
    write_distribution(site)
    for package in (numpy, rushlight):
        (site / package.__name__).symlink_to(Path(package.__file__).parent)
    (directory / "mypy.ini").write_text(SETTINGS)
    (directory / "names.py").write_text("\n".join(every_public_name()))
    programs = [directory / "names.py", *(HERE / "programs").glob("*.py"), *EXAMPLES]
    command = [sys.executable, "-m", "mypy", *programs]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert "errors in" in done.stdout, done.stdout + done.stderr
    found = {program.name: [] for program in programs}
    for name, line, message in re.findall(r"([^/\n]+):(\d+): error: (.*)", done.stdout):
        found[name].append((int(line), message))
    return found


@pytest.mark.parametrize("name", ["ordinary.py", "names.py", *(path.name for path in EXAMPLES)])
def test_mypy_accepts(errors, name):
    assert errors[name] == []


def test_mypy_finds_each_mistake(errors):
    lines = (HERE / "programs" / "mistaken.py").read_text().splitlines()
    expected = {(n, line.partition("  # ")[2]) for n, line in enumerate(lines, 1) if "  # " in line}
    assert {(n, text.rpartition("[")[2][:-1]) for n, text in errors["mistaken.py"]} == expected


def test_stubtest_passes():
    modules = ["rushlight", "rushlight._C", "rushlight.return_types"]
    done = subprocess.run(
        [sys.executable, "-c", STUBTEST, *modules], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert {line.split()[0] for line in done.stdout.splitlines()} == ALLOWED_BY_STUBTEST, (
        done.stdout
    )


def test_stubs_are_generated_from_the_source_alone(tmp_path):
    shutil.copytree(ROOT / "codegen", tmp_path / "codegen")
    built = shutil.ignore_patterns("*.so", "*.pyi", "include", "__pycache__")
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=built)
    # With no site packages there is no NumPy either.
    subprocess.run([sys.executable, "-E", "-S", "-m", "codegen.stubs"], cwd=tmp_path, check=True)
    for name in ("__init__.pyi", "_C.pyi", "return_types.pyi"):
        made, shipped = tmp_path / "src/rushlight" / name, Path(rushlight.__file__).with_name(name)
        assert made.read_bytes() == shipped.read_bytes()
