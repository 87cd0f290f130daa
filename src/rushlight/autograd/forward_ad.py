"""Forward mode: tensors that carry a tangent through every operation."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _C
from .._C import Tensor
from .._dispatch.tangents import level as _levels
from ..utils._contextlib import _DecoratorContextManager
from ._forward import _fitted

__all__ = [
    "UnpackedDualTensor",
    "dual_level",
    "enter_dual_level",
    "exit_dual_level",
    "make_dual",
    "unpack_dual",
]


class UnpackedDualTensor(NamedTuple):
    """The two parts of a dual tensor."""

    primal: Tensor
    tangent: Tensor | None


def _entered() -> list[_levels.DualLevel]:
    return [each for each in _C._handlers() if isinstance(each, _levels.DualLevel)]


def _numbered(caller: str, level: int | None) -> _levels.DualLevel:
    levels = _entered()
    if not levels or not (level is None or 0 <= level < len(levels)):
        raise RuntimeError(f"{caller}: no such level exists. Enter one with dual_level()")
    return levels[-1 if level is None else level]


def enter_dual_level() -> int:
    """Start a level of forward mode on this thread, and return its number."""
    _levels.DualLevel().__enter__()
    return len(_entered()) - 1


def exit_dual_level(*, level: int | None = None) -> None:
    """End the innermost level. Its dual tensors go on as their primals."""
    leaving = _numbered("exit_dual_level", level)
    if leaving is not _entered()[-1]:
        raise RuntimeError("exit_dual_level: only the innermost level can be left")
    leaving.__exit__()
    leaving.end()


class dual_level(_DecoratorContextManager):
    """A context in which `make_dual` works. Levels nest, and each has its own tangents."""

    def __enter__(self) -> int:
        return enter_dual_level()

    def __exit__(self, *exception: Any) -> None:
        exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A view of `tensor` that carries `tangent`, at the innermost level unless one is named."""
    chosen = _numbered("make_dual", level)
    return _levels.make_dual(tensor, _fitted("make_dual", tensor, tangent).clone(), chosen)


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """A view of `tensor` without its tangent, and a copy of that tangent or None."""
    if level is None and not _entered():
        return UnpackedDualTensor(tensor, None)
    primal, tangent = _levels.unpack_dual(tensor, _numbered("unpack_dual", level))
    return UnpackedDualTensor(primal, None if tangent is None else tangent.clone())


def __getattr__(name: str) -> int:
    if name != "_current_level":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return len(_entered()) - 1
