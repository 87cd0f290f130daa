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
    """A function that runs the environment's Python, and its site-packages. It has no pip."""
    venv.create(tmp_path, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(tmp_path)}))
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
    if (pip := importlib.util.find_spec("pip")) is None:
        pytest.skip("needs pip")
    # Linking is quicker than installing, and brings no neighbour along.
    (site / "pip").symlink_to(Path(pip.origin).parent)
    before = sorted(site.iterdir())
    assert python("-m", "rushlight", "--provide-torch").returncode == 0
    done = python("-c", "import torch.nn as nn, torch; print(torch.__spec__.name, nn.Linear)")
    assert done.stdout == "rushlight <class 'torch.nn.modules.linear.Linear'>\n", done.stderr
    assert python("-c", "from functorch import make_functional").returncode == 0
    assert "already satisfied" in python("-m", "pip", "install", "torch>=2.8,<3").stdout
    assert python("-m", "pip", "freeze").stdout == "torch==2.13.0+rushlight\n"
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


def test_uv_sees_and_removes_the_distribution(environment, tmp_path):
    python, site = environment
    options = ["--offline", "--no-cache", "--no-config", "--python", tmp_path]
    command = [pytest.importorskip("uv").find_uv_bin(), "pip"]

    def uv(*words):
        return subprocess.check_output([*command, *words, *options], text=True)

    before = sorted(site.iterdir())
    assert python("-m", "rushlight", "--provide-torch").returncode == 0
    assert python("-c", "import torch, functorch").returncode == 0
    uv("install", "torch>=2.8")
    assert uv("freeze") == "torch==2.13.0+rushlight\n"
    uv("uninstall", "torch")
    assert sorted(site.iterdir()) == before


def files_in(site):
    return {path: path.is_file() and path.read_bytes() for path in site.glob("*torch*/**/*")}


@pytest.mark.parametrize("release", ["2.13.0", "2.12.0"])
def test_providing_again_leaves_what_a_first_run_would(environment, release):
    python, site = environment
    assert python("-m", "rushlight", "--provide-torch").returncode == 0
    fresh = files_in(site)
    info = next(site.glob("torch-*")).rename(site / f"torch-{release}+rushlight.dist-info")
    (site / "torch/gone").mkdir()
    stale = ["torch/gone/a.pyi", f"{info.name}/direct_url.json"]
    for name in [*stale, "torch/__init__.pyi"]:
        (site / name).write_text("{}")
    record = (info / "RECORD").read_text().replace("2.13.0", release)
    (info / "RECORD").write_text(record + "".join(f"{name},,\n" for name in stale))
    assert python("-m", "rushlight", "--provide-torch").returncode == 0
    assert files_in(site) == fresh


def test_files_of_another_package_are_left_alone(environment):
    python, site = environment
    (site / "functorch").mkdir()
    (site / "functorch/__init__.py").write_text("mine = 1")
    before = files_in(site)
    done = python("-m", "rushlight", "--provide-torch")
    assert done.returncode == 1 and "belongs to something else" in done.stderr
    assert files_in(site) == before
