"""Tensors of a module that are computed from other parameters whenever they are read."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rushlight as torch

from ..._C import Tensor
from ..modules.container import ModuleDict, ModuleList
from ..modules.module import Module
from ..parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "transfer_parametrizations_and_params",
    "type_before_parametrizations",
]


class _Cache(threading.local):
    values: dict[Module, Tensor] | None = None


_cache = _Cache()


@contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor only once within this block."""
    outer = _cache.values
    _cache.values = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.values = outer


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _check_alike(what: str, value: Any, expected: Tensor, *, shape: bool = True) -> None:
    if not isinstance(value, Tensor):
        raise ValueError(f"{what} must be a Tensor, got {type(value).__name__}")
    if value.dtype != expected.dtype or (shape and value.shape != expected.shape):
        raise ValueError(
            f"{what} is {value.dtype} {list(value.shape)}, but may not change the dtype or shape "
            f"from {expected.dtype} {list(expected.shape)}"
        )


def _preimage(parametrization: Any, value: Any) -> Any:
    """What gives `value`, or `value` itself if the parametrization cannot say."""
    try:
        with torch.no_grad():
            return (
                parametrization.right_inverse(value)
                if hasattr(parametrization, "right_inverse")
                else value
            )
    except NotImplementedError:
        return value


class ParametrizationList(ModuleList):
    """The chain of modules that computes one tensor, and the `original` ones that it starts from.

    Unless `unsafe`, the chain must give the dtype and shape that the tensor had.
    """

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if len(modules) == 0:
            raise ValueError("ParametrizationList requires one or more modules.")
        super().__init__(modules)
        self.unsafe = unsafe
        before, source = original.detach(), original
        for module in reversed(modules):
            source = _preimage(module, source)
        self.is_tensor = isinstance(source, Tensor)
        if not self.is_tensor and not (
            isinstance(source, Sequence) and all(isinstance(x, Tensor) for x in source)
        ):
            raise ValueError(
                f"right_inverse must return a Tensor or a sequence of them, got {source!r}"
            )
        self.ntensors = 1 if self.is_tensor else len(source)
        if self.is_tensor:
            _check_alike("the result of right_inverse", source, before, shape=False)
            # The same object stays the parameter, so an optimizer that has it keeps working.
            original.data = source
            _register(self, "original", original)
        else:
            for name, part in zip(self._original_names(), source, strict=True):
                part = Parameter(part) if isinstance(original, Parameter) else part
                _register(self, name, part.requires_grad_(original.requires_grad))
        try:
            if not unsafe:
                _check_alike("a parametrization's result", self(), before)
        except BaseException:
            original.data = before
            raise

    def _original_names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def right_inverse(self, value: Any) -> None:
        """Set the originals so that the chain gives `value`."""
        with torch.no_grad():
            for module in reversed(list(self)):
                if not hasattr(module, "right_inverse"):
                    raise RuntimeError(
                        f"parametrization {type(module).__name__} does not implement right_inverse."
                    )
                value = module.right_inverse(value)
        parts = [value] if self.is_tensor else value
        if not isinstance(parts, Sequence) or len(parts) != self.ntensors:
            raise ValueError(f"right_inverse must return {self.ntensors} tensors, got {value!r}")
        originals = [getattr(self, name) for name in self._original_names()]
        for original, part in zip(originals, parts, strict=True):
            _check_alike("the result of right_inverse", part, original, shape=False)
        for original, part in zip(originals, parts, strict=True):
            original.data = part

    def forward(self) -> Tensor:
        values = [getattr(self, name) for name in self._original_names()]
        for module in self:
            values = [module(*values)]
        return values[0]


def _give_own_class(module: Module) -> None:
    """Properties live on classes, so a parametrized module needs a class to itself."""
    base = type(module)

    def refuse_pickling(self: Module) -> None:
        raise RuntimeError("a parametrized module can be saved only through its state_dict()")

    def deep_copy(self: Module, memo: dict[int, Any]) -> Module:
        twin = memo[id(self)] = base.__new__(base)
        twin.__setstate__(copy.deepcopy(base.__getstate__(self), memo))
        # With a shared class, removing a parametrization from one would break the other.
        _give_own_class(twin)
        for name in self.parametrizations:
            _add_property(twin, name)
        return twin

    methods: dict[str, Any] = {"__getstate__": refuse_pickling}
    if not hasattr(base, "__deepcopy__"):
        methods["__deepcopy__"] = deep_copy
    module.__class__ = type(f"Parametrized{base.__name__}", (base,), methods)


def _add_property(module: Module, name: str) -> None:
    def read(self: Module) -> Tensor:
        chain = self.parametrizations[name]
        if (values := _cache.values) is None:
            return chain()
        if chain not in values:
            values[chain] = chain()
        return values[chain]

    def write(self: Module, value: Tensor) -> None:
        self.parametrizations[name].right_inverse(value)

    setattr(type(module), name, property(read, write))


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether this tensor of the module, or any of them, is parametrized."""
    chains = getattr(module, "parametrizations", None)
    if not isinstance(chains, ModuleDict):
        return False
    return len(chains) > 0 if tensor_name is None else tensor_name in chains


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """Make `module.<tensor_name>` the result of `parametrization` on what it is now.

    If that has a `right_inverse`, it finds the starting point and serves later assignments.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            current = getattr(module, tensor_name)
            image = parametrization(current)
            _check_alike("a parametrization's result", image, current)
            # Only what it can give is sure to have an inverse.
            _check_alike("the result of right_inverse", _preimage(parametrization, image), current)
        module.parametrizations[tensor_name].append(parametrization).unsafe |= unsafe
        return module
    if tensor_name not in module._parameters and tensor_name not in module._buffers:
        raise ValueError(
            f"{type(module).__name__} has no parameter or buffer named '{tensor_name}'"
        )
    chain = ParametrizationList([parametrization], getattr(module, tensor_name), unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        _give_own_class(module)
        module.parametrizations = ModuleDict()
    _add_property(module, tensor_name)
    module.parametrizations[tensor_name] = chain
    return module


def remove_parametrizations(
    module: Module, tensor_name: str, leave_parametrized: bool = True
) -> Module:
    """Make the tensor ordinary again, with its computed value or else its original one."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{type(module).__name__} has no parametrization on '{tensor_name}'")
    chain = module.parametrizations[tensor_name]
    if chain.is_tensor:
        tensor = chain.original
        if leave_parametrized:
            tensor.data = getattr(module, tensor_name)
    elif leave_parametrized:
        tensor = getattr(module, tensor_name)
        tensor = (
            Parameter(tensor, chain.original0.requires_grad)
            if isinstance(chain.original0, Parameter)
            else tensor
        )
    else:
        raise ValueError(f"'{tensor_name}' comes from several tensors, so it has no one original")
    delattr(type(module), tensor_name)
    del module.parametrizations[tensor_name]
    _register(module, tensor_name, tensor)
    if not is_parametrized(module):
        del module.parametrizations
        module.__class__ = type(module).__bases__[0]
    return module


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was made with."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def transfer_parametrizations_and_params(
    from_module: Module, to_module: Module, tensor_name: str | None = None
) -> Module:
    """Give `to_module` the same parametrizations over the same originals."""
    if not is_parametrized(from_module):
        return to_module
    for name in list(from_module.parametrizations) if tensor_name is None else [tensor_name]:
        chain = from_module.parametrizations[name]
        if not hasattr(to_module, name):
            setattr(to_module, name, Parameter(getattr(from_module, name)))
        for parametrization in chain:
            register_parametrization(to_module, name, parametrization)
        for original in chain._original_names():
            setattr(to_module.parametrizations[name], original, getattr(chain, original))
    return to_module
