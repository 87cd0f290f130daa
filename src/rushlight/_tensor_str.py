"""The parts of a tensor's `repr`, from which subclasses make their own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ._C import Tensor
from ._core import printing

PRINT_OPTS = printing.OPTIONS
_tensor_str = printing.elements_text


def _str(tensor: Tensor, *, tensor_contents: str | None = None) -> str:
    return printing.tensor_text(tensor, tensor_contents)


_str_intern = _str


def _add_suffixes(
    tensor_str: str, suffixes: Iterable[str], indent: int, force_newline: bool
) -> str:
    return printing.with_remarks(tensor_str, suffixes, indent, force_newline)


def get_printoptions() -> dict[str, Any]:
    """The arguments of `set_printoptions` that would restore the present options."""
    return dict(vars(PRINT_OPTS))


@contextmanager
def printoptions(**options: Any) -> Iterator[None]:
    """`set_printoptions` for one block."""
    before = get_printoptions()
    printing.set_printoptions(**options)
    try:
        yield
    finally:
        printing.set_printoptions(**before)
