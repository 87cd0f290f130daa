"""Tensors as text."""

from __future__ import annotations

import math
import sys

from .. import _C
from .._C import Tensor
from .._loading import callbacks
from .constants import DTYPES, NAMED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

_DEFAULTS: dict[str, float] = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80}
_PROFILES = {
    "default": _DEFAULTS,
    "short": _DEFAULTS | {"precision": 2, "edgeitems": 2},
    "full": _DEFAULTS | {"threshold": math.inf},
}


class PrintOptions:
    """What `set_printoptions` has chosen."""

    precision: int
    threshold: float
    edgeitems: int
    linewidth: int
    sci_mode: bool | None


OPTIONS = PrintOptions()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print.

    `precision` counts decimals. A tensor of more than `threshold` elements shows `edgeitems` at
    each end of a dimension. `profile` is "default", "short" or "full", and the other arguments
    override it. `sci_mode` forces or forbids exponents; None leaves that to the values.
    """
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"set_printoptions: profile is one of {list(_PROFILES)}, not {profile!r}")
    chosen = dict(zip(_DEFAULTS, (precision, threshold, edgeitems, linewidth), strict=True))
    vars(OPTIONS).update(_PROFILES[profile] if profile else {}, sci_mode=sci_mode)
    vars(OPTIONS).update({name: value for name, value in chosen.items() if value is not None})


set_printoptions(profile="default")


class _Column:
    """One notation and one width for a set of real numbers."""

    def __init__(self, values: list[Any], *, floating: bool) -> None:
        self._notation, self._point = "", ""
        if floating:
            values = [value for value in values if value and math.isfinite(value)]
            self._choose_notation([abs(value) for value in values])
        self.width = max((len(self.text(value)) for value in values), default=1)

    def _choose_notation(self, magnitudes: list[float]) -> None:
        least, most = min(magnitudes, default=1), max(magnitudes, default=1)
        scientific = OPTIONS.sci_mode
        if scientific is None:
            scientific = most / least > 1000 or most > 1e8 or least < 1e-4
        if scientific and magnitudes:
            self._notation = f".{OPTIONS.precision}e"
        elif all(value.is_integer() for value in magnitudes):
            self._notation, self._point = ".0f", "."
        else:
            self._notation = f".{OPTIONS.precision}f"

    def text(self, value: float) -> str:
        return format(value, self._notation) + (self._point if math.isfinite(value) else "")


def _shown(tensor: Tensor, *, abridged: bool) -> Any:
    """Nested lists of the elements to print, with `...` for what is left out."""
    if not abridged or tensor.dim() == 0:
        return tensor.tolist()
    size, edge = tensor.size(0), OPTIONS.edgeitems
    kept = range(size) if size <= 2 * edge else [*range(edge), ..., *range(size - edge, size)]
    return [i if i is ... else _shown(tensor.select(0, i), abridged=True) for i in kept]


def _numbers(shown: Any) -> Iterator[Any]:
    if isinstance(shown, list):
        for item in shown:
            yield from _numbers(item)
    elif shown is not ...:
        yield shown


class _Table:
    """The elements of a tensor, lined up in brackets."""

    def __init__(self, tensor: Tensor) -> None:
        self._shown = _shown(tensor, abridged=tensor.numel() > OPTIONS.threshold)
        self._ndim = tensor.dim()
        values = list(_numbers(self._shown))
        self._imaginary = None
        if tensor.is_complex():
            self._real = _Column([value.real for value in values], floating=True)
            self._imaginary = _Column([value.imag for value in values], floating=True)
            self._pitch = self._real.width + self._imaginary.width + len("j, ")
        else:
            self._real = _Column(values, floating=tensor.is_floating_point())
            self._pitch = self._real.width + len(", ")

    def _cell(self, value: Any) -> str:
        if value is ...:
            return " ..."
        if self._imaginary is None:
            return self._real.text(value).rjust(self._real.width)
        real, imaginary = self._real.text(value.real), self._imaginary.text(value.imag)
        return f"{real.rjust(self._real.width)}{'' if imaginary[0] == '-' else '+'}{imaginary}j"

    def _block(self, shown: Any, ndim: int, indent: int) -> str:
        if ndim == 0:
            return self._cell(shown)
        if shown is ...:
            return "..."
        if shown == [...]:
            return "[...]"
        if ndim == 1:
            cells = [self._cell(value) for value in shown]
            per_line = max(1, int((OPTIONS.linewidth - indent) // self._pitch))
            parts = [", ".join(cells[i : i + per_line]) for i in range(0, len(cells), per_line)]
        else:
            parts = [self._block(item, ndim - 1, indent + 1) for item in shown]
        separator = "," + "\n" * max(1, ndim - 1) + " " * (indent + 1)
        return f"[{separator.join(parts)}]"

    def text(self, indent: int) -> str:
        return self._block(self._shown, self._ndim, indent)


def _is_opaque(tensor: Tensor) -> bool:
    """Whether the elements are absent, or of a dtype that can only be stored."""
    return tensor.is_meta or tensor.dtype._name.startswith(("float8", "float4", "complex32"))


def _remarks(tensor: Tensor) -> Iterator[str]:
    """What the elements alone do not tell."""
    default = _C.get_default_dtype()
    implied = [default]
    if tensor.is_meta:
        yield "device='meta'"
    has_elements = not _is_opaque(tensor) and tensor.numel() > 0
    is_plain_empty = not _is_opaque(tensor) and tensor.shape == (0,)
    is_sparse = tensor.layout is not NAMED["strided"]
    if is_sparse or (not is_plain_empty and not (has_elements and OPTIONS.edgeitems)):
        yield f"size={tuple(tensor.shape)}"
    if is_sparse:
        yield f"nnz={tensor._nnz()}"
    if has_elements:
        wide = default is DTYPES["float64"]
        implied += [DTYPES["int64"], DTYPES["bool"], DTYPES["complex128" if wide else "complex64"]]
    if tensor.dtype not in implied:
        yield f"dtype={tensor.dtype}"
    if is_sparse:
        yield f"layout={tensor.layout}"
    try:
        node = tensor.grad_fn
    except RuntimeError:
        # A view made without grad has no valid history once its base has been written to.
        yield "grad_fn=<Invalid>"
        return
    if node is not None:
        yield f"grad_fn=<{type(node).__name__}>"
    elif tensor.requires_grad:
        yield "requires_grad=True"


def _part_text(name: str, part: Tensor, indent: int) -> str:
    """The indices or values of a sparse tensor."""
    opening = f"{name}=tensor("
    if part.numel() == 0:
        return f"{opening}[], size={tuple(part.shape)})"
    return f"{opening}{_Table(part).text(indent + len(opening))})"


def with_remarks(text: str, remarks: Iterable[str], indent: int, breaks: bool = False) -> str:
    """Close a `repr`. With `breaks`, the first remark starts a line."""
    column = math.inf if breaks else len(text) - text.rfind("\n") + 1
    for remark in remarks:
        if column + len(remark) + 2 > OPTIONS.linewidth:
            text += ",\n" + " " * indent + remark
            column = indent + len(remark)
        else:
            text += ", " + remark
            column += len(remark) + 2
    return f"{text})"


def elements_text(tensor: Tensor, indent: int) -> str:
    """The elements in their brackets, for a line that has `indent` characters before them."""
    if _is_opaque(tensor) or tensor.numel() == 0:
        return "..." if _is_opaque(tensor) else "[]"
    if isinstance(tensor._payload, type):
        tensor = callbacks.plain_copy(tensor.detach())
    return _Table(_C._alias_of_class(Tensor, tensor)).text(indent)


def tensor_text(tensor: Tensor, contents: str | None = None) -> str:
    """The `repr` of a tensor, with `contents` in place of its elements if that is given."""
    if isinstance(batch := tensor._payload, Tensor):
        return "BatchedTensor(bdim=0, value=\n    " + repr(batch).replace("\n", "\n    ") + "\n)"
    # A Parameter announces itself on a line of its own.
    parameter = getattr(sys.modules.get("rushlight.nn.parameter"), "Parameter", None)
    is_plain = type(tensor) in (Tensor, parameter)
    opening = "tensor(" if is_plain else f"{type(tensor).__name__}("
    indent = len(opening)
    if contents is None and tensor.layout is not NAMED["strided"]:
        parts = tensor._payload.parts().items()
        contents = (",\n" + " " * indent).join(
            _part_text(name, part, indent) for name, part in parts
        )
    if contents is None:
        contents = elements_text(tensor, indent)
    text = with_remarks(opening + contents, _remarks(tensor), indent, breaks=tensor.is_sparse)
    return f"Parameter({text})" if not is_plain and hasattr(tensor, "_is_param") else text
