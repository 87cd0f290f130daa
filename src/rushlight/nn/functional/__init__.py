"""Layers and losses as functions, with their weights as arguments."""

from ..._C import Tensor as Tensor
from ...overrides import handle_torch_function as handle_torch_function
from ...overrides import has_torch_function as has_torch_function
from ...overrides import has_torch_function_unary as has_torch_function_unary
from ...overrides import has_torch_function_variadic as has_torch_function_variadic
from ._activations import *  # noqa: F403
from ._attention import *  # noqa: F403
from ._class_losses import *  # noqa: F403
from ._convolution import *  # noqa: F403
from ._distances import *  # noqa: F403
from ._dropout import *  # noqa: F403
from ._embedding import *  # noqa: F403
from ._linear import *  # noqa: F403
from ._normalization import *  # noqa: F403
from ._padding import *  # noqa: F403
from ._pooling import *  # noqa: F403
from ._regression_losses import *  # noqa: F403
from ._resampling import *  # noqa: F403
from ._vision import *  # noqa: F403
