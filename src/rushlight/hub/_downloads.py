"""Checkpoints that are downloaded once, and kept in the same cache as PyTorch's."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, Self
from urllib.parse import urlparse
from urllib.request import Request, urlopen

from ..serialization import MAP_LOCATION
from ..serialization import load as _load_checkpoint
from ..serialization._replacing import replacing
from ..serialization._zip_format import SIGNATURE

HASH_REGEX = re.compile(r"-([0-9a-f]+)\.")
_CHUNK_BYTES = 1 << 20
_chosen_directory: str | None = None


class tqdm:
    """A line of progress on standard error, with as much of tqdm's interface as a download uses.

    Options for the look of a bar are accepted, and there is one look.
    """

    def __init__(
        self,
        iterable: Iterable[Any] = (),
        desc: str = "",
        total: float | None = None,
        *,
        disable: bool = False,
        **look: object,
    ) -> None:
        self.iterable, self.desc, self.total, self.disable = iterable, desc, total, disable
        self.n: float = 0

    def update(self, n: float = 1) -> None:
        """Count `n` more as done."""
        self.n += n
        if not self.disable:
            done = f"{self.n / self.total:.1%}" if self.total else f"{self.n:,.0f}"
            print(f"\r{self.desc} {done}", end="", file=sys.stderr, flush=True)

    def set_description(self, desc: str = "") -> None:
        """Put this text before the count."""
        self.desc = desc

    def close(self) -> None:
        """End the line."""
        if self.n and not self.disable:
            print(file=sys.stderr)
        self.disable = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Any]:
        with self:
            for item in self.iterable:
                yield item
                self.update()


def _get_torch_home() -> str:
    default = os.path.join(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    return os.path.expanduser(os.environ.get("TORCH_HOME", default))


def get_dir() -> str:
    """The cache: what `set_dir` chose, or `hub` in `$TORCH_HOME` or `$XDG_CACHE_HOME/torch`."""
    return _chosen_directory or os.path.join(_get_torch_home(), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    """Keep downloads under the directory `d`."""
    global _chosen_directory
    _chosen_directory = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Copy `url` to `dst`, which changes only once the whole file has come.

    The file's SHA-256 must start with any `hash_prefix`. `progress` is shown on standard error.
    """
    digest, received = hashlib.sha256(), 0
    request = Request(url, headers={"User-Agent": "rushlight"})
    with urlopen(request) as response, replacing(os.path.expanduser(dst)) as file:
        while chunk := response.read(_CHUNK_BYTES):
            file.write(chunk)
            digest.update(chunk)
            received += len(chunk)
            if progress:
                print(f"\r{received / 1e6:.1f} MB", end="", file=sys.stderr, flush=True)
        if progress:
            print(file=sys.stderr)
        # A read of a given size does not raise when the connection closes early.
        promised = int(response.headers.get("Content-Length", received))
        if received < promised:
            raise OSError(f"{url} ended after {received} of {promised} bytes")
        if not digest.hexdigest().startswith(hash_prefix or ""):
            raise RuntimeError(
                f"invalid hash value for {url}: expected {hash_prefix}, got {digest.hexdigest()}"
            )


def _load_download(path: str, map_location: MAP_LOCATION, weights_only: bool) -> Any:
    with open(path, "rb") as file:
        is_zip = file.read(len(SIGNATURE)) == SIGNATURE
    if is_zip and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            # A checkpoint in the zip format has several.
            if len(members) == 1:
                with tempfile.TemporaryFile() as unpacked, archive.open(members[0]) as packed:
                    shutil.copyfileobj(packed, unpacked, _CHUNK_BYTES)
                    unpacked.seek(0)
                    return _load_checkpoint(unpacked, map_location, weights_only=weights_only)
    return _load_checkpoint(path, map_location, weights_only=weights_only)


def load_state_dict_from_url(
    url: str,
    model_dir: str | os.PathLike[str] | None = None,
    map_location: MAP_LOCATION = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    """`load` the checkpoint at `url`, downloading it into `model_dir` unless it is there already.

    With `check_hash`, a download must match the start of its SHA-256 in its name, as in
    `model-0a1b2c3d.pth`. With `weights_only=False`, the file can run any code. A zip file with
    one member stands for that member.
    """
    directory = os.path.join(get_dir(), "checkpoints") if model_dir is None else model_dir
    name = file_name or os.path.basename(urlparse(url).path)
    if not name:
        raise ValueError(f"{url} names no file; pass file_name")
    path = os.path.join(directory, name)
    if not os.path.exists(path):
        stated = HASH_REGEX.search(name) if check_hash else None
        if check_hash and not stated:
            raise ValueError(f"check_hash needs a name such as model-0a1b2c3d.pth, not {name}")
        os.makedirs(directory, exist_ok=True)
        print(f'Downloading: "{url}" to {path}')
        download_url_to_file(url, path, stated[1] if stated else None, progress)
    return _load_download(path, map_location, weights_only)
