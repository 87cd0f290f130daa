"""`functorch`, the name that the transforms had before they moved to `torch.func`."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor
from ..nn.modules.module import Module
from ._forward import hessian, jacfwd, jvp
from ._modules import functional_call, stack_module_state
from ._reverse import grad, grad_and_value, jacrev, vjp
from ._vmap import vmap

__all__ = [
    "FunctionalModule", "FunctionalModuleWithBuffers", "combine_state_for_ensemble", "grad",
    "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp", "make_functional",
    "make_functional_with_buffers", "vjp", "vmap",
]  # fmt: skip

Tensors = tuple[Tensor, ...]


class _Stateless(Module):
    def __init__(self, model: Module) -> None:
        super().__init__()
        self.param_names = tuple(name for name, _ in model.named_parameters())
        self.buffer_names = tuple(name for name, _ in model.named_buffers())
        # Each call supplies the values, so the copy needs only their shapes.
        shapes: dict[int, Any] = {id(buffer): buffer.to("meta") for buffer in model.buffers()}
        for parameter in model.parameters():
            shapes[id(parameter)] = torch.nn.Parameter(
                parameter.detach().to("meta"), parameter.requires_grad
            )
        self.stateless_model = copy.deepcopy(model, shapes)

    def _run(
        self, params: Iterable[Tensor], buffers: Iterable[Tensor], args: Any, kwargs: Any
    ) -> Any:
        state = dict(zip(self.param_names, params, strict=True))
        state.update(zip(self.buffer_names, buffers, strict=True))
        return functional_call(self.stateless_model, state, args, kwargs)


class FunctionalModule(_Stateless):
    """A model that takes its parameters as its first argument."""

    def forward(self, params: Iterable[Tensor], *args: Any, **kwargs: Any) -> Any:
        return self._run(params, (), args, kwargs)


class FunctionalModuleWithBuffers(_Stateless):
    """A model that takes its parameters and its buffers as its first two arguments."""

    def forward(
        self, params: Iterable[Tensor], buffers: Iterable[Tensor], *args: Any, **kwargs: Any
    ) -> Any:
        return self._run(params, buffers, args, kwargs)


def _copied_parameters(model: Module, frozen: bool) -> Tensors:
    return tuple(
        torch.nn.Parameter(parameter.detach().clone(), parameter.requires_grad and not frozen)
        for parameter in model.parameters()
    )


def make_functional(
    model: Module, disable_autograd_tracking: bool = False
) -> tuple[FunctionalModule, Tensors]:
    """`model` as a function of its parameters, and a copy of those. It must have no buffers."""
    if list(model.buffers()):
        raise RuntimeError("make_functional: use make_functional_with_buffers for this model")
    return FunctionalModule(model), _copied_parameters(model, disable_autograd_tracking)


def make_functional_with_buffers(
    model: Module, disable_autograd_tracking: bool = False
) -> tuple[FunctionalModuleWithBuffers, Tensors, Tensors]:
    """`model` as a function of its parameters and buffers, and copies of both."""
    return (
        FunctionalModuleWithBuffers(model),
        _copied_parameters(model, disable_autograd_tracking),
        tuple(buffer.detach().clone() for buffer in model.buffers()),
    )


def combine_state_for_ensemble(
    models: Sequence[Module],
) -> tuple[FunctionalModuleWithBuffers, Tensors, Tensors]:
    """Like models as one function, with their parameters and buffers stacked for `vmap`."""
    params, buffers = stack_module_state(models)
    return (
        FunctionalModuleWithBuffers(models[0]),
        tuple(stacked.detach() for stacked in params.values()),
        tuple(buffers.values()),
    )
