"""Layers and losses as functions, with their weights as arguments."""

from ..._C import Tensor as Tensor
from ..._C import _has_torch_function, _has_torch_function_variadic
from ..._dispatch.torch_function import handle_torch_function as handle_torch_function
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

has_torch_function = _has_torch_function
has_torch_function_unary = has_torch_function_variadic = _has_torch_function_variadic
