"""A compiled module, as `torch.compile` presents one."""

from __future__ import annotations

import types
from typing import Any

from ..nn.modules.module import Module
from .functions import CompiledFunction, compile_function

_PREFIX = "_orig_mod."


class OptimizedModule(Module):
    """Calls `_orig_mod` through its recordings, and has its attributes."""

    # Pickles name the path that PyTorch has.
    __module__ = "rushlight._dynamo.eval_frame"
    _orig_mod: Module

    def __init__(self, mod: Module, name: str | None = None, warns: bool = False) -> None:
        super().__init__()
        self._modules["_orig_mod"] = mod
        del vars(self)["training"]
        self._compile_forward(name, warns)

    def _compile_forward(self, name: str | None = None, warns: bool = False) -> None:
        module: Any = self._modules["_orig_mod"]
        compiled = compile_function(module, name or type(module).__qualname__, warns)
        vars(self)["forward"], compiled.__wrapped__ = compiled, module.forward

    def _is_own(self, name: str) -> bool:
        return (
            "forward" not in vars(self)
            or name in vars(self)
            or name in ("_orig_mod", "_compiled_call_impl")
        )

    def __getattr__(self, name: str) -> Any:
        module = vars(self).get("_modules", {}).get("_orig_mod")
        if module is None or name.startswith("__"):
            raise AttributeError(f"'OptimizedModule' object has no attribute '{name}'")
        return module if name == "_orig_mod" else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not self._is_own(name):
            setattr(self._orig_mod, name, value)
            return
        super().__setattr__(name, value)
        if name == "_orig_mod":
            self._compile_forward()

    def __delattr__(self, name: str) -> None:
        if self._is_own(name):
            super().__delattr__(name)
        else:
            delattr(self._orig_mod, name)

    def __dir__(self) -> list[str]:
        return sorted({*dir(self._orig_mod), *super().__dir__()})

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

    def train(self, mode: bool = True) -> OptimizedModule:
        self._orig_mod.train(mode)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "forward"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self).pop("training", None)
        self._compile_forward()

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        # The keys of the module itself load too.
        own = [key for key in state_dict if key.startswith(prefix)]
        if not any(key.startswith(prefix + _PREFIX) for key in own):
            for key in own:
                state_dict[prefix + _PREFIX + key[len(prefix) :]] = state_dict.pop(key)
        super()._load_from_state_dict(state_dict, prefix, *rest)


def compile_callable(model: Any, name: str | None, warns: bool) -> Any:
    if isinstance(model, OptimizedModule):
        model = model._orig_mod
    if isinstance(model, Module):
        return OptimizedModule(model, name, warns)
    if not isinstance(model, type):
        return compile_function(model, name, warns)
    # A class stays one, and each instance is an argument of its compiled method.
    method = "forward" if issubclass(model, Module) else "__call__"
    if isinstance(function := vars(model).get(method), types.FunctionType):
        setattr(model, method, compile_function(function, name, warns))
    return model


def compiled_call_of(model: Any) -> CompiledFunction:
    """The function that counts the calls of whatever `compile` or `jit.script` gave."""
    if isinstance(model, Module):
        model = model._compiled_call_impl or model.forward
    model = getattr(model, "__func__", model)
    if not isinstance(model, CompiledFunction):
        raise TypeError(f"explain: {model!r} is not compiled")
    return model
