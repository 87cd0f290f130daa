"""What this build has."""

from __future__ import annotations

from .._core import constants
from . import absent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

has_lapack = has_spectral = True
has_cuda = has_mkl = has_mps = has_openmp = False
legacy_contiguous_format = constants.NAMED["contiguous_format"]
is_vulkan_available = absent.is_available


class OutOfMemoryError(RuntimeError):
    """An accelerator has run out of memory."""


class ScriptModule(absent.Absent):
    """A compiled module, for annotations and `isinstance`. Nothing is compiled."""


class PyTorchFileReader(absent.Absent):
    """A reader of a checkpoint's records, for annotations. `load` reads checkpoints."""


def get_device_module(device: constants.device | str | None = None) -> ModuleType:
    """The module for a kind of device, such as `cuda`. By default, that of the CPU."""
    from importlib import import_module

    kind = constants.device(device or "cpu").type
    if kind not in ("cpu", "cuda", "mps", "xpu"):
        raise RuntimeError(f"the device {kind!r} has no module")
    return import_module(f"rushlight.{kind}")
