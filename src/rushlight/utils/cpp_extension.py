"""Compiles users' C++ against the loaded core, and imports it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType

from .. import _C
from .._core import headers as _headers

__all__ = ["get_default_build_root", "include_paths", "load", "load_inline"]

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# The core's inline functions rely on the last three.
_FLAGS = [
    "-std=c++20",
    "-O2",
    "-fPIC",
    "-fno-plt",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
]
# With the core's handler, a daemon thread inside the extension is safe at exit.
_LINK_FLAGS = ["-Wl,--wrap=__gxx_personality_v0"] if sys.platform == "linux" else []
_MOST_BUILDS = 3

_StrPath = str | os.PathLike[str]


def include_paths() -> list[str]:
    """The directories that an extension is compiled with."""
    return [_headers.get_include(), sysconfig.get_path("include")]


def get_default_build_root() -> str:
    """The cache of built extensions, unless `TORCH_EXTENSIONS_DIR` names another."""
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return os.path.join(cache, "rushlight", "extensions")


def _digest(parts: Iterable[bytes]) -> str:
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(digests).hexdigest()[:24]


@functools.cache
def _build_id() -> str:
    """Changes whenever the core or its headers do."""
    headers = [
        header
        for folder in Path(_headers.get_include()).iterdir()
        for header in folder.rglob("*.h")
    ]
    return _digest(path.read_bytes() for path in [Path(_C.__file__), *sorted(headers)])


def _compiler() -> list[str]:
    command = shlex.split(os.environ.get("CXX") or "c++")
    if shutil.which(command[0]) is None:
        raise RuntimeError(
            f"the C++ compiler {command[0]!r} was not found; install GCC 12 or Clang 14 or later "
            "(on Debian, `apt install g++`), or set CXX"
        )
    return command


def _run_compiler(name: str, command: list[str], verbose: bool) -> None:
    if verbose:
        print(shlex.join(command), file=sys.stderr)
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise RuntimeError(f"Error building extension '{name}':\n{done.stdout}{done.stderr}")
    if verbose:
        print(done.stdout + done.stderr, end="", file=sys.stderr)


def _prerequisites(rule_file: Path) -> list[str]:
    """The files in the compiler's Makefile rule, which leaves out system headers."""
    rule = os.fsdecode(rule_file.read_bytes()).replace(" \\\n", " ").partition(":")[2]
    # A tab is part of a name, though only GCC escapes it.
    words = re.findall(r"(?:\\ |[^ \n])+", rule.partition("\n")[0])
    # The backslashes before an escaped blank are doubled.
    return [re.sub(r"(\\*)\1\\([ \t])|\\(#)|\$(\$)", r"\1\2\3\4", word) for word in words]


def _library_for(directory: Path, inputs: Sequence[str]) -> Path:
    return directory / f"{_digest(Path(path).read_bytes() for path in inputs)}.so"


def _replace(path: Path, text: str) -> None:
    # A temporary file itself would be readable by its owner only, whatever the umask.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)


def _build(
    name: str,
    directory: Path,
    sources: list[str],
    flags: list[str],
    link_flags: list[str],
    verbose: bool,
) -> Path:
    """The library for the sources and headers as they are now, built if it is not there.

    Files appear only by renaming, so processes that build at once each see whole ones.
    """
    manifest = directory / "inputs.json"
    with contextlib.suppress(FileNotFoundError):
        if (library := _library_for(directory, json.loads(manifest.read_bytes()))).exists():
            return library
    compiler = _compiler()
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        objects = [f"{scratch}/{index}.o" for index in range(len(sources))]
        rule, built = Path(scratch, "rule"), Path(scratch, "built")

        def run_on_sources(*mode: str) -> list[str]:
            """Returns the files that go into the library."""
            read = [word for word in link_flags if os.path.isfile(word)]
            for source, output in zip(sources, objects, strict=True):
                options = [*mode, "-MT", "rule", "-MF", str(rule), "-o", output]
                _run_compiler(name, [*compiler, *flags, *options, source], verbose)
                read += _prerequisites(rule)
            return read

        # A library is filed under its inputs only if they were the same before and after.
        inputs = run_on_sources("-MM")
        for _ in range(_MOST_BUILDS):
            library = _library_for(directory, inputs)
            inputs = run_on_sources("-MMD", "-c")
            link = [*compiler, "-shared", *objects, *link_flags, "-o", str(built)]
            _run_compiler(name, link, verbose)
            if _library_for(directory, inputs) == library:
                built.replace(library)
                _replace(manifest, json.dumps(inputs))
                return library
    raise RuntimeError(f"Error building extension '{name}': its sources keep changing")


def _import_library(name: str, library: _StrPath) -> ModuleType:
    """Import an extension that was built for this core."""
    # Makes the loaded core's symbols visible, so that the extension shares all of its state.
    ctypes.CDLL(_C.__file__, os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    spec = importlib.util.spec_from_file_location(name, library)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load(
    name: str,
    sources: list[str],
    text: str | None,
    extra_cflags: Sequence[str] | None,
    extra_ldflags: Sequence[str] | None,
    extra_include_paths: Sequence[_StrPath] | None,
    build_directory: _StrPath | None,
    verbose: bool,
) -> ModuleType:
    if not _IDENTIFIER.fullmatch(name):
        raise ValueError(f"an extension's name must be an identifier, not {name!r}")
    flags = [*_FLAGS, f"-DTORCH_EXTENSION_NAME={name}"]
    flags += [word for path in include_paths() for word in ("-isystem", path)]
    flags += [f"-I{os.path.abspath(path)}" for path in extra_include_paths or ()]
    flags += [word for flag in extra_cflags or () for word in shlex.split(flag)]
    link_flags = _LINK_FLAGS + [word for flag in extra_ldflags or () for word in shlex.split(flag)]
    key = json.dumps([_build_id(), os.environ.get("CXX"), sources, text, flags, link_flags])
    root = build_directory or os.environ.get("TORCH_EXTENSIONS_DIR") or get_default_build_root()
    directory = Path(root, f"{name}-{_digest([key.encode()])}").absolute()
    directory.mkdir(parents=True, exist_ok=True)
    if text is not None:
        sources = [str(directory / "main.cpp")]
        if not os.path.exists(sources[0]):
            _replace(Path(sources[0]), text)
    return _import_library(name, _build(name, directory, sources, flags, link_flags, verbose))


def _refuse(**asked_for: object) -> None:
    for option, value in asked_for.items():
        if value:
            raise NotImplementedError(f"{option}: Rushlight builds only Python modules for the CPU")


def load(
    name: str,
    sources: _StrPath | Sequence[_StrPath],
    extra_cflags: Sequence[str] | None = None,
    *,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[_StrPath] | None = None,
    build_directory: _StrPath | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    is_python_module: bool = True,
) -> ModuleType:
    """Compile C++ files, one of which has a `PYBIND11_MODULE`, and import the result.

    The build is cached by the content of the files and their headers, the flags and the core.
    """
    _refuse(with_cuda=with_cuda, is_python_module=not is_python_module)
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    files = [str(Path(path).resolve(strict=True)) for path in paths]
    return _load(
        name,
        files,
        None,
        extra_cflags,
        extra_ldflags,
        extra_include_paths,
        build_directory,
        verbose,
    )


def _literal(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def load_inline(
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str] | None = None,
    *,
    functions: str | Sequence[str] | Mapping[str, str] | None = None,
    extra_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[_StrPath] | None = None,
    build_directory: _StrPath | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    is_python_module: bool = True,
    no_implicit_headers: bool = False,
) -> ModuleType:
    """Compile C++ text and import it.

    `functions` names what Python may call, or maps names to docstrings. Without it, the text must
    have its own `PYBIND11_MODULE`.
    """
    _refuse(cuda_sources=cuda_sources, with_cuda=with_cuda, is_python_module=not is_python_module)
    lines = [] if no_implicit_headers else ["#include <torch/extension.h>"]
    lines += [cpp_sources] if isinstance(cpp_sources, str) else cpp_sources
    if functions is not None:
        names = [functions] if isinstance(functions, str) else functions
        documented = (
            names if isinstance(names, Mapping) else {function: function for function in names}
        )
        lines.append("RUSHLIGHT_MODULE(TORCH_EXTENSION_NAME, rushlight_module) {")
        for function, doc in documented.items():
            if not _IDENTIFIER.fullmatch(function):
                raise ValueError(f"a function's name must be an identifier, not {function!r}")
            lines.append(f'  rushlight_module.def("{function}", &{function}, {_literal(doc)});')
        lines.append("}")
    text = "\n".join(lines) + "\n"
    return _load(
        name, [], text, extra_cflags, extra_ldflags, extra_include_paths, build_directory, verbose
    )
