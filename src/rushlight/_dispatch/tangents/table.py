"""What the rules of a level work with. A tangent is never written to, but replaced."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _DualLevel
from ..handlers import RuleBook
from ..windows import Window, check_views_known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BOOK = RuleBook()
rule, rewrite = BOOK.rule, BOOK.rewrite


def is_inexact(value: object) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


class Table(_DualLevel):
    """Methods are called beneath the level."""

    # The user's own derivatives that were recorded under the level: see graph.py.
    callbacks: list[Any] | None = None
    is_passing_tangents = is_repeating = False

    def dual(self, primal: Tensor, tangent: Tensor | None) -> Tensor:
        """A view of `primal` with this tangent."""
        return self.set_own(primal[...], tangent)

    def tangent_or_zeros(self, tensor: Tensor) -> Tensor:
        tangent = self.tangent_of(tensor)
        return _C.zeros_like(tensor) if tangent is None else tangent

    def give(self, result: Tensor, tangent: Tensor | None) -> Tensor:
        """Give a new tensor its tangent, which may have been computed from it."""
        if tangent is None or not is_inexact(result):
            return result
        if tangent.dtype is not result.dtype:
            tangent = tangent.to(result.dtype)
        if tangent.shape != result.shape:
            tangent = tangent.expand(result.shape)
        # A gradient with respect to the result must not pass through the result's own tangent.
        return self.set_own(result[...] if result.requires_grad else result, tangent)

    def store(self, target: Tensor, tangent: Tensor | None) -> None:
        """After a write to `target`, which its root and the root's other views see too."""
        check_views_known("forward AD", target)
        root = self.root_of(target)
        if root is target or not is_inexact(root) or not _C._shares_storage(root, target):
            self.set_own(target, tangent)
        elif tangent is not None or self.tangent_of(root) is not None:
            part = _C.zeros_like(target) if tangent is None else tangent
            self.set_own(root, Window(root, target).written(self.tangent_or_zeros(root), part))


def tangent_of_view(level: Table, view: Tensor, root: Tensor, whole: Tensor) -> Tensor | None:
    """The level calls this when a view's root has another tangent than it had."""
    if not _C._shares_storage(root, view):
        return None
    return level.beneath(lambda: Window(root, view).read(whole))
