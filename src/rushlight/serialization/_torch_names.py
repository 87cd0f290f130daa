"""Checkpoints name everything `torch.*`, whatever this package is called in this process."""

from __future__ import annotations

import io
import pickle
import sys
from functools import lru_cache, reduce
from importlib import import_module
from typing import Any

from ._opcodes import globals_and_frames

# Where PyTorch's pickles find its native functions: the public module, and the names' prefix.
_NATIVE_MODULES = {
    "torch._C._nn": ("torch.nn.functional", ""),
    "torch._C._linalg": ("torch.linalg", "linalg_"),
    "torch._C._special": ("torch.special", "special_"),
    "torch._C._fft": ("torch.fft", "fft_"),
}


def as_torch(module: str) -> str:
    """The name that a module of this package has in PyTorch. Other names are unchanged."""
    package, dot, rest = module.partition(".")
    return f"torch{dot}{rest}" if package == "rushlight" else module


def _as_rushlight(module: str) -> str:
    return "rushlight" + module.removeprefix("torch")


def with_torch_names(data: bytes) -> bytes:
    """A pickle whose globals from this package have PyTorch's names.

    `pickle` writes only names that it can import, so they are changed afterwards.
    """
    if b"rushlight" not in data:
        return data
    whole, copied = memoryview(data), 0
    renamed = io.BytesIO()
    for start, end, names in globals_and_frames(data):
        # Frames are optional, and their lengths would no longer hold.
        replacement = b""
        if names is not None:
            if (public := (as_torch(names[0]), names[1])) == names:
                continue
            on_stack = data.startswith(pickle.STACK_GLOBAL, start)
            line = "{}\n{}\n".format(*public).encode()
            replacement = pickle.POP * 2 * on_stack + pickle.GLOBAL + line
        renamed.writelines((whole[copied:start], replacement))
        copied = end
    renamed.write(whole[copied:])
    return renamed.getvalue()


def find_torch_global(module: str, name: str) -> Any:
    """What a name of PyTorch's stands for here."""
    if module == "torch._C" and name.startswith("_VariableFunctions"):
        return import_module("rushlight")
    if module == "torch._C" and name.endswith("TensorBase"):
        module, name = "torch", "Tensor"
    if module == "torch.cuda" and name.endswith("Storage"):
        module = "torch"
    if module in _NATIVE_MODULES and not hasattr(sys.modules.get(_as_rushlight(module)), name):
        module, prefix = _NATIVE_MODULES[module]
        name = name.removeprefix(prefix)
    try:
        home: Any = import_module(_as_rushlight(module))
        return reduce(getattr, name.split("."), home)
    except (ImportError, AttributeError) as error:
        message = f"the checkpoint needs {module}.{name}, which Rushlight does not have"
        raise pickle.UnpicklingError(message) from error


@lru_cache(maxsize=8)
def unpickler_with_our_names(base: type) -> type:
    """That class of unpickler, finding `torch.*` in this package."""

    class Unpickler(base):
        def find_class(self, module: str, name: str) -> Any:
            if module.partition(".")[0] == "torch":
                return find_torch_global(module, name)
            return super().find_class(module, name)

        # The native unpickler looks for this before the instance can be given `load_storage`.
        def persistent_load(self, persistent_id: Any) -> Any:
            return self.load_storage(persistent_id)

    return Unpickler
