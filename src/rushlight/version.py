"""The release of PyTorch whose API Rushlight matches, and the toolkits it was built without."""

from . import torch_version

__version__ = str(torch_version.__version__)
debug = False
cuda: str | None = None
hip: str | None = None
rocm: str | None = None
xpu: str | None = None
git_version = "Unknown"
