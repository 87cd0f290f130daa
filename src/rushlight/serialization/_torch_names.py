"""Checkpoints name everything `torch.*`, whatever this package is called in this process."""

from __future__ import annotations

import pickle
import pickletools
import sys
from functools import reduce
from importlib import import_module
from typing import Any

_FUNCTION_MODULES = ("nn.functional", "linalg", "special", "fft")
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


def _public_name(module: str, name: str) -> tuple[str, str]:
    """PyTorch lacks our private modules, so what they define goes by the name it is exported as."""
    module = as_torch(module)
    public, private, _ = module.partition("._")
    if module.partition(".")[0] != "torch" or not private:
        return module, name
    wanted = getattr(sys.modules.get(_as_rushlight(module)), name, None)
    for home in (public, *(f"torch.{each}" for each in _FUNCTION_MODULES)):
        for exported, value in getattr(
            sys.modules.get(_as_rushlight(home)), "__dict__", {}
        ).items():
            if (
                value is wanted is not None
                and not exported.startswith("_")
                and name.endswith(exported)
            ):
                return home, exported
    return module, name


def with_torch_names(data: bytes) -> bytes:
    """A pickle whose globals from this package have PyTorch's names.

    `pickle` writes only names that it can import, so they are changed afterwards.
    """
    operations = list(pickletools.genops(data))
    ends = [position for _, _, position in operations[1:]] + [len(data)]
    pieces = []
    # STACK_GLOBAL takes its two names from the latest strings, which may come from the memo.
    below: Any = None
    top: Any = None
    memo: dict[object, Any] = {}
    for (opcode, argument, start), end in zip(operations, ends, strict=True):
        piece = data[start:end]
        if opcode.name == "FRAME":
            # Frames are optional, and their lengths would no longer hold.
            continue
        if opcode.name in ("GLOBAL", "STACK_GLOBAL"):
            on_stack = opcode.name == "STACK_GLOBAL"
            names = (below, top) if on_stack else tuple(piece[1:].decode().split("\n")[:2])
            line = "{}\n{}\n".format(*_public_name(*names)).encode()
            piece = pickle.POP * 2 * on_stack + pickle.GLOBAL + line
        if opcode.name == "MEMOIZE" or opcode.name.endswith("PUT"):
            memo[len(memo) if argument is None else argument] = top
        else:
            below, top = top, memo[argument] if opcode.name.endswith("GET") else argument
        pieces.append(piece)
    return b"".join(pieces)


def find_torch_global(module: str, name: str) -> Any:
    """What a name of PyTorch's stands for here."""
    if module == "torch._C" and name.startswith("_VariableFunctions"):
        return import_module("rushlight")
    if module == "torch._C" and name.endswith("TensorBase"):
        module, name = "torch", "Tensor"
    if module == "torch.cuda" and name.endswith("Storage"):
        module = "torch"
    module, prefix = _NATIVE_MODULES.get(module, (module, ""))
    try:
        home: Any = import_module(_as_rushlight(module))
        return reduce(getattr, name.removeprefix(prefix).split("."), home)
    except (ImportError, AttributeError) as error:
        message = f"the checkpoint needs {module}.{name}, which Rushlight does not have"
        raise pickle.UnpicklingError(message) from error


def unpickler_with_our_names(pickle_module: Any) -> type:
    """That module's Unpickler, finding `torch.*` in this package."""

    class Unpickler(pickle_module.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if module.partition(".")[0] == "torch":
                return find_torch_global(module, name)
            return super().find_class(module, name)

    return Unpickler
