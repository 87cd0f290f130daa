"""--provide-torch switches a whole environment, here a new one that reaches no registry."""

import importlib.util
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import rushlight


@pytest.fixture
def environment(tmp_path):
    """A function that runs the environment's Python, and its site-packages."""
    pip = importlib.util.find_spec("pip")
    if pip is None:
        pytest.skip("needs pip")
    venv.create(tmp_path, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(tmp_path)}))
    # Linking the two packages is quicker than installing them, and brings no neighbour along.
    (site / "pip").symlink_to(Path(pip.origin).parent)
    (site / "rushlight").symlink_to(Path(rushlight.__file__).parent)
    variables = {"PATH": os.defpath, "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    # A sanitized core cannot be loaded without these.
    variables |= {
        key: os.environ[key] for key in os.environ.keys() & {"LD_PRELOAD", "ASAN_OPTIONS"}
    }

    def python(*arguments):
        command = [tmp_path / "bin" / Path(sys.executable).name, *arguments]
        return subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)

    return python, site


def test_torch_is_provided_until_it_is_uninstalled(environment):
    python, site = environment
    before = sorted(site.iterdir())
    assert python("-m", "rushlight", "--provide-torch").returncode == 0
    done = python("-c", "import torch.nn as nn, torch; print(torch.__spec__.name, nn.Linear)")
    assert done.stdout == "rushlight <class 'torch.nn.modules.linear.Linear'>\n", done.stderr
    assert python("-c", "from functorch import make_functional").returncode == 0
    assert "already satisfied" in python("-m", "pip", "install", "torch>=2.8,<3").stdout
    assert python("-m", "pip", "uninstall", "-y", "torch").returncode == 0
    assert "No module named 'torch'" in python("-c", "import torch").stderr
    assert sorted(site.iterdir()) == before


def test_an_installed_pytorch_is_left_alone(environment):
    python, site = environment
    (site / "torch-2.9.0.dist-info").mkdir()
    (site / "torch-2.9.0.dist-info" / "METADATA").write_text("Name: torch\nVersion: 2.9.0\n")
    before = sorted(site.iterdir())
    done = python("-m", "rushlight", "--provide-torch")
    assert done.returncode == 1 and "PyTorch 2.9.0 is installed" in done.stderr
    assert sorted(site.iterdir()) == before
