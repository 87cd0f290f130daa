"""Calls that put a scale factor before what it scales, as in `weight.add_(-rate, grad)`."""

from __future__ import annotations

import warnings
from numbers import Number
from typing import Any

from .._C import Tensor
from .._core.constants import NAMED, layout
from .._loading import callbacks

_Forms = dict[int, list[tuple[str, ...]]]

# By the number of positional arguments: the keyword that each stands for, or "" for an operand.
_SUM: _Forms = {3: [("", "alpha", "")]}
_BLEND: _Forms = {4: [("", "value", "", "")]}
_PRODUCT: _Forms = {
    4: [("", "beta", "", ""), ("beta", "", "", "")],
    5: [("", "beta", "alpha", "", ""), ("beta", "", "alpha", "", "")],
}
_FORMS = {
    "add": _SUM, "sub": _SUM, "addcmul": _BLEND, "addcdiv": _BLEND,
    "addmm": _PRODUCT, "addmv": _PRODUCT, "addbmm": _PRODUCT, "baddbmm": _PRODUCT,
}  # fmt: skip


def _fits(keyword: str, value: object) -> bool:
    if isinstance(value, Tensor):
        return not keyword or value.ndim == 0
    return bool(keyword) and isinstance(value, Number)


def modernized(
    name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]] | None:
    """Today's arguments for a call in an older form, which is warned of. None for another call."""
    for form in _FORMS.get(name.removesuffix("_"), {}).get(len(args), ()):
        pairs = list(zip(form, args, strict=True))
        # The last operand of a sum may be a number too.
        checked = pairs[:-1] if len(args) == 3 and isinstance(args[-1], Number) else pairs
        if all(_fits(keyword, value) and keyword not in kwargs for keyword, value in checked):
            factors = {keyword: value for keyword, value in pairs if keyword}
            advice = f"{name}: pass {' and '.join(factors)} by keyword; this form is deprecated"
            warnings.warn(advice, stacklevel=3)
            return [value for keyword, value in pairs if not keyword], kwargs | factors
    return None


def call_in_older_form(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """For a native operation whose arguments fit none of its signatures."""
    if isinstance(wanted := kwargs.get("layout"), layout) and wanted is not NAMED["strided"]:
        return callbacks.make_in_layout(function, args, kwargs)
    modern = modernized(function.__name__, args, kwargs)
    return function(*modern[0], **modern[1]) if modern else NotImplemented
