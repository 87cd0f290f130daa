"""The Python side of tensors, and the names at the top of the package that go with it."""

from . import _methods
from ._options import TensorOptions, get_default_device, set_default_device
from ._printing import set_printoptions
from ._queries import is_tensor
from ._version import __version__

__all__ = [
    "TensorOptions",
    "__version__",
    "get_default_device",
    "is_tensor",
    "set_default_device",
    "set_printoptions",
]
