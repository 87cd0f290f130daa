"""Comparing tensors, numbers, and containers of them."""

from __future__ import annotations

import cmath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import rushlight as torch

from .._C import Tensor

# The relative and the absolute tolerance. Other dtypes must be equal.
_TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}
_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.cdouble}


class _Mismatch(Exception):
    """The values differ."""


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _leaves(actual: Any, expected: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
    """Corresponding items, each with the subscripts that lead to it."""
    keys: Any
    if _is_sequence(actual) and _is_sequence(expected) and len(actual) == len(expected):
        keys = range(len(actual))
    elif isinstance(actual, Mapping) and isinstance(expected, Mapping) and {*actual} == {*expected}:
        keys = actual.keys()
    else:
        yield actual, expected, path
        return
    for key in keys:
        yield from _leaves(actual[key], expected[key], f"{path}[{key!r}]")


def _as_number(value: object) -> Any:
    """The Python number that `value` is, or None."""
    value = value.item() if isinstance(value, np.generic) else value
    return next((kind(value) for kind in _NUMBER_DTYPES if isinstance(value, kind)), None)


def _common_dtype(first: torch.dtype, second: torch.dtype) -> torch.dtype:
    if first is second:
        return first
    # The wider unsigned types take no part in promotion.
    unsigned = (torch.uint16, torch.uint32, torch.uint64)
    first, second = (torch.int64 if each in unsigned else each for each in (first, second))
    return torch.promote_types(first, second)


def _widened(tensor: Tensor) -> Any:
    dtype = torch.cdouble if tensor.is_complex() else torch.float64
    exact = not (tensor.is_floating_point() or tensor.is_complex())
    return (tensor if exact else tensor.to(dtype)).numpy(force=True)


def _values_at_same_places(actual: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
    first, second = (each.to_sparse_coo().coalesce() for each in (actual, expected))
    if not first.indices().equal(second.indices()):
        raise _Mismatch(
            f"The indices of the sparse tensors do not match: {first.indices()} != "
            f"{second.indices()}."
        )
    return first.values(), second.values()


@dataclass
class _Comparison:
    allow_subclasses: bool
    rtol: float | None
    atol: float | None
    equal_nan: bool
    check_dtype: bool
    attributes: list[str]

    def compare(self, actual: Any, expected: Any) -> None:
        if _is_sequence(actual) and _is_sequence(expected):
            raise _Mismatch(
                f"The length of the sequences mismatch: {len(actual)} != {len(expected)}"
            )
        if isinstance(actual, Mapping) and isinstance(expected, Mapping):
            raise _Mismatch(
                "The keys of the mappings do not match.\n"
                f"Only in `expected`: {[k for k in expected if k not in actual]}\n"
                f"Only in `actual`: {[k for k in actual if k not in expected]}"
            )
        numbers = _as_number(actual), _as_number(expected)
        if None not in numbers and isinstance(numbers[0], bool) == isinstance(numbers[1], bool):
            return self._compare_numbers(*numbers)
        if actual is None or expected is None:
            if actual is not expected:
                raise _Mismatch(f"None mismatch: {actual} is not {expected}")
            return None
        related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
        comparable = related if self.allow_subclasses else type(actual) is type(expected)
        if not comparable or not isinstance(actual, Tensor | np.ndarray):
            raise TypeError(f"assert_close cannot compare {type(actual)} with {type(expected)}")
        return self._compare_tensors(
            *(
                each if isinstance(each, Tensor) else torch.from_numpy(each.copy("K"))
                for each in (actual, expected)
            )
        )

    def _tolerances(self, *dtypes: Any) -> tuple[float, float]:
        if self.rtol is not None and self.atol is not None:
            return self.rtol, self.atol
        rtols, atols = zip(*(_TOLERANCES.get(d.to_real(), (0, 0)) for d in dtypes), strict=True)
        return max(rtols), max(atols)

    def _compare_numbers(self, actual: Any, expected: Any) -> None:
        if self.check_dtype and type(actual) is not type(expected):
            raise _Mismatch(f"The (d)types do not match: {type(actual)} != {type(expected)}.")
        rtol, atol = self._tolerances(_NUMBER_DTYPES[type(actual)], _NUMBER_DTYPES[type(expected)])
        if actual == expected or (self.equal_nan and cmath.isnan(actual) and cmath.isnan(expected)):
            return
        gap = abs(actual - expected)
        if cmath.isfinite(gap) and gap <= atol + rtol * abs(expected):
            return
        raise _Mismatch(
            f"Scalars are not {'close' if rtol or atol else 'equal'}!\n\n"
            f"Expected {expected} but got {actual}.\n"
            f"Absolute difference: {gap} (up to {atol} allowed)\n"
            f"Relative difference: {gap / abs(expected) if expected else cmath.inf} "
            f"(up to {rtol} allowed)"
        )

    def _compare_tensors(self, actual: Tensor, expected: Tensor) -> None:
        for name in self.attributes:
            first, second = (
                each.stride() if name == "stride()" else getattr(each, name)
                for each in (actual, expected)
            )
            if first != second:
                raise _Mismatch(
                    f"The values for attribute '{name}' do not match: {first} != {second}."
                )
        if actual.is_meta or expected.is_meta:
            return
        if actual.layout != expected.layout:
            actual, expected = actual.to_dense(), expected.to_dense()
        elif actual.layout != torch.strided:
            actual, expected = _values_at_same_places(actual.detach(), expected.detach())
        rtol, atol = self._tolerances(actual.dtype, expected.dtype)
        common = _common_dtype(actual.dtype, expected.dtype)
        got, wanted = (_widened(each.detach().to(common)) for each in (actual, expected))
        with np.errstate(all="ignore"):
            gaps, scale = _gaps(got, wanted), np.abs(wanted * 1.0)
            close = (got == wanted) | (np.isfinite(gaps) & (gaps <= atol + rtol * scale))
            if self.equal_nan:
                close |= np.isnan(got) & np.isnan(wanted)
            if close.all():
                return
            lines = [
                _greatest("absolute", np.where(close, 0, gaps), atol),
                _greatest("relative", np.where(close, 0, gaps / scale), rtol),
            ]
        count = np.count_nonzero(~close)
        raise _Mismatch(
            f"{'Tensor-likes' if actual.dim() else 'Scalars'} are not "
            f"{'close' if rtol or atol else 'equal'}!\n\n"
            f"Mismatched elements: {count} / {close.size} ({count / close.size:.1%})\n"
            + "\n".join(lines)
        )


def _gaps(got: Any, wanted: Any) -> Any:
    if got.dtype.kind in "fc":
        return np.abs(got - wanted)
    # Unsigned, the distance between any two integers is exact.
    return np.maximum(got, wanted).astype(np.uint64) - np.minimum(got, wanted).astype(np.uint64)


def _greatest(kind: str, gaps: Any, allowed: float) -> str:
    index = tuple(map(int, np.unravel_index(np.argmax(gaps), gaps.shape)))
    return f"Greatest {kind} difference: {gaps[index]} at index {index} (up to {allowed} allowed)"


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless `|actual - expected| <= atol + rtol * |expected|` throughout.

    Takes tensors, arrays, numbers, and sequences and mappings of them. The tolerances default by
    dtype. `msg` replaces the message, or is a function that rewrites it.
    """
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError(f"assert_close takes both tolerances or neither, not {rtol=} and {atol=}")
    checks = {
        "shape": True,
        "layout": check_layout,
        "stride()": check_stride,
        "device": check_device,
        "dtype": check_dtype,
    }
    attributes = [name for name, wanted in checks.items() if wanted]
    comparison = _Comparison(allow_subclasses, rtol, atol, equal_nan, check_dtype, attributes)
    for first, second, path in _leaves(actual, expected, ""):
        try:
            comparison.compare(first, second)
        except _Mismatch as mismatch:
            text = str(mismatch) + (f"\n\nThe failure occurred for item {path}" if path else "")
            raise AssertionError(msg(text) if callable(msg) else msg or text) from None


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> None:
    """The predecessor of `assert_close`, which converts its arguments and has other defaults."""
    actual = torch.as_tensor(actual)
    if not isinstance(expected, Tensor):
        expected = torch.tensor(expected, dtype=actual.dtype)
    if rtol is None and atol is None:
        defaults = {torch.half: (1e-3, 1e-3), torch.float: (1e-4, 1e-5), torch.double: (1e-5, 1e-8)}
        rtol, atol = max(defaults.get(each.dtype, (0, 0)) for each in (actual, expected))
    assert_close(
        actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg
    )
