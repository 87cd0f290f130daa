"""Models that a repository publishes as the functions of its `hubconf.py`."""

from __future__ import annotations

import builtins
import importlib.util
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Literal
from urllib.error import HTTPError
from urllib.parse import quote

from ._downloads import download_url_to_file, get_dir

Trust = bool | Literal["check"] | None

_HOST = "https://github.com"
_REPOSITORY = re.compile(r"([\w-]+)/([\w.-]+)(?::([\w./+-]+))?", re.ASCII)


def _confirm_trust(owner: str, name: str, trust_repo: Trust) -> None:
    """A repository's code runs with the user's rights, so only the user can allow it."""
    record, entry = Path(get_dir(), "trusted_list"), f"{owner}_{name}"
    is_listed = record.exists() and entry in record.read_text(encoding="utf-8").split()
    if trust_repo is False or not (trust_repo is True or is_listed):
        question = f"Download and run the code of {owner}/{name}, now and in future? (y/N) "
        if not (sys.stdin and sys.stdin.isatty() and input(question).lower() in ("y", "yes")):
            raise RuntimeError(
                f"Untrusted repository {owner}/{name}; pass trust_repo=True to run it"
            )
    if not is_listed:
        with record.open("a", encoding="utf-8") as file:
            print(entry, file=file)


def _download_archive(urls: builtins.list[str], path: Path, verbose: bool) -> bool:
    """Try each address in turn. False if none has an archive."""
    for url in urls:
        try:
            download_url_to_file(url, path, progress=False)
        except HTTPError as error:
            if error.code != 404:
                raise
        else:
            if verbose:
                print(f'Downloaded: "{url}"', file=sys.stderr)
            return True
    return False


def _fetch(
    github: str, force_reload: bool, skip_validation: bool, trust_repo: Trust, verbose: bool
) -> Path:
    """The folder in the cache that holds `owner/name[:ref]`."""
    parts = _REPOSITORY.fullmatch(github)
    if not parts or ".." in github:
        raise ValueError(f"expected a repository as owner/name or owner/name:ref, not {github!r}")
    owner, name, ref = parts.groups()
    cache = Path(get_dir())
    labels = [ref.replace("/", "_")] if ref else ["main", "master"]
    folders = [cache / f"{owner}_{name}_{label}" for label in labels]
    folder = next(filter(Path.exists, folders), folders[0])
    if folder.exists() and not force_reload:
        if verbose:
            print(f"Using cache found in {folder}", file=sys.stderr)
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    _confirm_trust(owner, name, trust_repo)
    # The host serves a fork's commit under this repository's name too, but not a fork's branch.
    refs = [f"refs/heads/{ref}", f"refs/tags/{ref}", *[ref] * skip_validation] if ref else ["HEAD"]
    urls = [f"{_HOST}/{owner}/{name}/archive/{quote(each)}.zip" for each in refs]
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        path, unpacked = Path(scratch, "archive.zip"), Path(scratch, "unpacked")
        if not _download_archive(urls, path, verbose):
            raise ValueError(f"Cannot find {github}. A commit needs skip_validation=True")
        with zipfile.ZipFile(path) as archive:
            archive.extractall(unpacked)
        (root,) = unpacked.iterdir()
        shutil.rmtree(folder, ignore_errors=True)
        root.rename(folder)
    return folder


@contextmanager
def _entry_points(folder: str | os.PathLike[str]) -> Iterator[ModuleType]:
    """The folder's `hubconf.py`, for a block in which the folder's modules can be imported."""
    directory = os.fspath(folder)
    sys.path.insert(0, directory)
    try:
        spec = importlib.util.spec_from_file_location("hubconf", Path(directory, "hubconf.py"))
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        yield module
    finally:
        sys.path.remove(directory)


def _entry_point(module: ModuleType, model: str) -> Callable[..., Any]:
    needed = getattr(module, "dependencies", ())
    if absent := [n for n in needed if n not in sys.modules and not importlib.util.find_spec(n)]:
        raise RuntimeError(f"Missing dependencies: {', '.join(absent)}")
    if not callable(found := getattr(module, model, None)):
        raise RuntimeError(f"Cannot find callable {model} in hubconf")
    return found


def load(
    repo_or_dir: str,
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: Trust = "check",
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Call the function `model` of a GitHub repository, or of a folder with `source="local"`.

    This runs the repository's code. A download needs `trust_repo=True`, now or earlier, or a yes at
    the terminal. A ref that is neither a branch nor a tag needs `skip_validation`.
    """
    if source.lower() not in ("github", "local"):
        raise ValueError(f'Unknown source {source!r}: it is "github" or "local"')
    folder: str | Path = repo_or_dir
    if source.lower() == "github":
        folder = _fetch(repo_or_dir, force_reload, skip_validation, trust_repo, verbose)
    with _entry_points(folder) as module:
        return _entry_point(module, model)(*args, **kwargs)


def list(
    github: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: Trust = "check",
    verbose: bool = True,
) -> builtins.list[str]:
    """The names that `load` takes for this repository."""
    with _entry_points(
        _fetch(github, force_reload, skip_validation, trust_repo, verbose)
    ) as module:
        return [n for n in dir(module) if callable(getattr(module, n)) and not n.startswith("_")]


def help(
    github: str,
    model: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: Trust = "check",
) -> str | None:
    """The docstring of one of the repository's models."""
    with _entry_points(_fetch(github, force_reload, skip_validation, trust_repo, True)) as module:
        return _entry_point(module, model).__doc__
