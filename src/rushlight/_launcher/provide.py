"""Installs a `torch` distribution of a few lines, which switches a whole environment."""

from __future__ import annotations

import base64
import hashlib
import importlib.metadata
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from .._alias import TORCH_METADATA
from .torch_stubs import torch_stubs

_RELEASE = "torch-" + TORCH_METADATA.rpartition("Version: ")[2].strip()
_WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_PACKAGE = '''\
"""Rushlight under PyTorch's name. `pip uninstall torch` removes this."""

import sys

import rushlight

sys.modules["torch"] = rushlight
rushlight.install()
'''


def _write_wheel(directory: Path) -> Path:
    files = {
        "torch/__init__.py": _PACKAGE,
        "functorch/__init__.py": "from torch.func._functorch import *\n",
        **torch_stubs(),
        f"{_RELEASE}.dist-info/METADATA": TORCH_METADATA + "Summary: Rushlight as torch\n",
        f"{_RELEASE}.dist-info/WHEEL": _WHEEL,
    }
    record = f"{_RELEASE}.dist-info/RECORD"
    rows = []
    for name, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
        rows.append(f"{name},sha256={digest.rstrip('=')},{len(text.encode())}\n")
    files[record] = "".join(rows) + f"{record},,\n"
    path = directory / f"{_RELEASE}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


def provide_torch() -> int:
    """Have pip install the distribution, and return its exit status."""
    for installed in importlib.metadata.distributions(name="torch"):
        if not installed.version.endswith("+rushlight"):
            sys.exit(f"PyTorch {installed.version} is installed; `pip uninstall torch` first")
    with tempfile.TemporaryDirectory() as directory:
        command = ["-m", "pip", "install", "--no-index", str(_write_wheel(Path(directory)))]
        return subprocess.run([sys.executable, *command], check=False).returncode
