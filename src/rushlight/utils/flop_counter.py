"""Counting of arithmetic, which is absent. Lightning makes a counter even if it never counts."""

from __future__ import annotations

from typing import Any, NoReturn

from .._compat.absent import only_raises

__all__ = ["FlopCounterMode"]


@only_raises
class FlopCounterMode:
    """A counter that raises NotImplementedError when it is entered, and so stays empty."""

    def __init__(
        self, mods: Any = None, depth: int = 2, display: bool = True, custom_mapping: Any = None
    ) -> None:
        self.mods, self.depth, self.display = mods, depth, display
        self.custom_mapping = custom_mapping

    def __enter__(self) -> NoReturn:
        raise NotImplementedError(
            "torch.utils.flop_counter is not available; in Lightning, leave example_input_array "
            "unset or pass enable_model_summary=False"
        )

    def __exit__(self, *exception: object) -> None:
        pass

    def get_flop_counts(self) -> dict[str, dict[Any, int]]:
        """The counts by module and operation: none."""
        return {}

    def get_total_flops(self) -> int:
        """The sum of the counts: 0."""
        return 0
