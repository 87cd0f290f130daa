"""The functions of `fft`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor, _fourier_transform
from .._core.define import composite, submodule_composite
from ._transform import POWERS, Kind, is_inverse, transform

_Ints = int | Sequence[int] | None
_Transform = Callable[..., Tensor]
_LAST_TWO = (-2, -1)


def _family(
    name: str, kind: Kind, what: str, hermitian: bool = False
) -> tuple[_Transform, _Transform, _Transform]:
    """One transform over one, two and any number of dimensions."""
    takes_real, gives_real, inverse = kind == "rfft", kind == "irfft", is_inverse(kind, hermitian)
    powers = {norm: pair[inverse] for norm, pair in POWERS.items()}

    def along_one(
        input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None
    ) -> Tensor:
        is_plain = type(dim) is int and (n is None or type(n) is int) and norm in powers
        if is_plain and isinstance(input, Tensor):
            native = _fourier_transform(
                input, n, dim, takes_real, gives_real, inverse, powers[norm]
            )
            if native:
                return native[0]
        if n == -1:
            raise RuntimeError(f"{name}: Invalid number of data points ({n}) specified")
        return transform(name, kind, hermitian, input, n, dim, norm)

    def native_two(input: Tensor, power: float) -> tuple[Tensor, ...]:
        if gives_real:
            first = _fourier_transform(input, None, -2, False, False, inverse, power)
            return first and _fourier_transform(first[0], None, -1, False, True, inverse, power)
        first = _fourier_transform(input, None, -1, takes_real, False, inverse, power)
        return first and _fourier_transform(first[0], None, -2, False, False, inverse, power)

    def along_two(
        input: Tensor, s: _Ints = None, dim: _Ints = _LAST_TWO, norm: str | None = None
    ) -> Tensor:
        is_plain = s is None and dim is _LAST_TWO and norm in powers
        if is_plain and isinstance(input, Tensor) and (native := native_two(input, powers[norm])):
            return native[0]
        return transform(f"{name}2", kind, hermitian, input, s, dim, norm)

    def along_any(
        input: Tensor, s: _Ints = None, dim: _Ints = None, norm: str | None = None
    ) -> Tensor:
        return transform(f"{name}n", kind, hermitian, input, s, dim, norm)

    def define(function: _Transform, suffix: str, where: str) -> _Transform:
        function.__doc__ = f"{what}, over {where}."
        return composite(
            name=name + suffix, function=False, method=False, out=True, autocast="float32"
        )(function)

    return (
        define(along_one, "", "one dimension"),
        define(along_two, "2", "two dimensions"),
        define(along_any, "n", "`dim`, or the last `len(s)` dimensions, or all"),
    )


fft, fft2, fftn = _family("fft", "fft", "The spectrum of a signal")
ifft, ifft2, ifftn = _family("ifft", "ifft", "The signal that has a spectrum")
rfft, rfft2, rfftn = _family("rfft", "rfft", "Half of the spectrum of a real signal")
irfft, irfft2, irfftn = _family("irfft", "irfft", "The real signal, from half of its spectrum")
hfft, hfft2, hfftn = _family("hfft", "irfft", "The spectrum, from half of a Hermitian signal", True)
ihfft, ihfft2, ihfftn = _family(
    "ihfft", "rfft", "Half of the signal that has a real spectrum", True
)


def _frequencies(name: str, bins: range, n: int, d: float, options: dict[str, Any]) -> Tensor:
    result = torch.empty(len(bins) if n >= 0 else n, **options)
    if not (result.is_floating_point() or result.is_complex()):
        raise RuntimeError(f"{name} requires a floating point or complex dtype, not {result.dtype}")
    numbers = torch.arange(bins.start, bins.stop, dtype=torch.float64, device=result.device)
    result.detach().copy_(numbers.roll(bins.start) / (n * d))
    return result


@submodule_composite(out="flat", factory=True)
def fftfreq(n: int, d: float = 1.0, **options: Any) -> Tensor:
    """The frequency of each bin of `fft`, for `n` samples that are `d` apart."""
    return _frequencies("fftfreq", range(-(n // 2), (n + 1) // 2), n, d, options)


@submodule_composite(out="flat", factory=True)
def rfftfreq(n: int, d: float = 1.0, **options: Any) -> Tensor:
    """The frequency of each bin of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies("rfftfreq", range(n // 2 + 1), n, d, options)


def _roll_by_half(input: Tensor, dim: _Ints, direction: int) -> Tensor:
    if type(dim) is int or (dim is None and input.dim() == 1):
        return input.roll(direction * (input.size(dim or 0) // 2), dim or 0)
    dims = range(input.dim()) if dim is None else dim if isinstance(dim, Sequence) else [dim]
    if not dims:
        return input.clone()
    return input.roll([direction * (input.size(d) // 2) for d in dims], list(dims))


@submodule_composite()
def fftshift(input: Tensor, dim: _Ints = None) -> Tensor:
    """Move the zero frequency to the middle of `dim`, or of every dimension."""
    return _roll_by_half(input, dim, 1)


@submodule_composite()
def ifftshift(input: Tensor, dim: _Ints = None) -> Tensor:
    """Undo `fftshift`."""
    return _roll_by_half(input, dim, -1)
