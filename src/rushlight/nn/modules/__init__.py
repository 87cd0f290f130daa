"""Every layer, at the path where PyTorch's pickles look for it."""

from .activation import *  # noqa: F403
from .container import *  # noqa: F403
from .linear import *  # noqa: F403
from .module import Module

__all__ = [name for name, value in sorted(globals().items()) if isinstance(value, type)]
