"""Running operations unseen by dispatch modes and subclasses."""

from .._dispatch.torch_dispatch import _DisableTorchDispatch

no_dispatch = _DisableTorchDispatch
