"""Installs a `torch` distribution of a few lines, which switches a whole environment.

The files go straight into place, as the PyPA's "Recording installed projects" describes. That
needs no installer, which an environment made by uv lacks, and any installer can remove them.
"""

from __future__ import annotations

import contextlib
import csv
import importlib.metadata
import importlib.util
import os
import site
import sys
import sysconfig
from pathlib import Path

from .._loading.alias import TORCH_METADATA
from .torch_stubs import torch_stubs

_INFO = f"torch-{TORCH_METADATA.rpartition('Version: ')[2].strip()}.dist-info"
_PACKAGE = '''\
"""Rushlight under PyTorch's name. `pip uninstall torch` removes this."""

import sys

import rushlight

sys.modules["torch"] = rushlight
rushlight.install()
'''


def _remove(names: set[str], directory: Path) -> None:
    """Delete files, and the folders that they leave empty, which would import as packages."""
    paths = [directory / name for name in names]
    paths += [Path(importlib.util.cache_from_source(p)) for p in paths if p.suffix == ".py"]
    for path in paths:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            os.removedirs(path.parent)


def write_distribution(directory: Path) -> None:
    """Install into this site-packages, in place of any earlier release's files."""
    files = {
        f"{_INFO}/METADATA": TORCH_METADATA + "Summary: Rushlight as torch\n",
        f"{_INFO}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{_INFO}/INSTALLER": "rushlight\n",
        "torch/__init__.py": _PACKAGE,
        "functorch/__init__.py": "from torch.func._functorch import *\n",
        **torch_stubs(),
    }
    record = f"{_INFO}/RECORD"
    earlier = {
        str(name)
        for found in importlib.metadata.distributions(name="torch", path=[str(directory)])
        for name in found.files or ()
    }
    for name in files:
        if name not in earlier and os.path.lexists(directory / name):
            raise FileExistsError(f"{directory / name} belongs to something else; remove it first")
    _remove(earlier - {record, *files}, directory)
    # The record comes first, so that an interrupted run can be repeated or undone.
    (directory / _INFO).mkdir(parents=True, exist_ok=True)
    with open(directory / record, "w", encoding="utf-8", newline="") as rows:
        csv.writer(rows).writerows((name, "", "") for name in [record, *files])
    for name, text in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # uv links an environment's files to its cache, so they are not written through.
        path.unlink(missing_ok=True)
        path.write_text(text, encoding="utf-8")


def _site_packages() -> Path:
    """Where pip would install."""
    is_managed = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    if is_managed and sys.prefix == sys.base_prefix:
        sys.exit("this Python's packages are managed by the system; use a virtual environment")
    shared = sysconfig.get_path("purelib")
    is_for_user = site.ENABLE_USER_SITE and not os.access(shared, os.W_OK)
    return Path(site.getusersitepackages() if is_for_user else shared)


def provide_torch() -> None:
    """Install or renew the distribution, or exit with the reason."""
    for installed in importlib.metadata.distributions(name="torch"):
        if not installed.version.endswith("+rushlight"):
            sys.exit(f"PyTorch {installed.version} is installed; `pip uninstall torch` first")
    directory = _site_packages()
    try:
        write_distribution(directory)
    except OSError as error:
        sys.exit(f"torch could not be provided: {error}")
    print(f"torch is now Rushlight in {directory}")
