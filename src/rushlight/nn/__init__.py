"""Layers, losses and the `Module` class that models are built from."""

from . import attention, common_types, functional, grad, init, modules, parallel, parameter, utils
from ._factory import factory_kwargs
from .modules import *  # noqa: F403
from .parallel import DataParallel
from .parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter
