"""Taking floating-point and complex numbers apart, and putting them together."""

from __future__ import annotations

from ... import _C, return_types
from ..._C import Tensor
from ..._constants import NAMED
from .._define import composite
from ._shared import LARGEST, as_inexact, check_real, check_tensors, export_in_place

_Frexp = return_types._define("frexp", "mantissa exponent")


def _check_parts(operation: str, first: Tensor, second: Tensor, out: Tensor | None) -> None:
    check_tensors(operation, first, second)
    if first.dtype != second.dtype or first.dtype not in (NAMED["float32"], NAMED["float64"]):
        raise RuntimeError(
            f"{operation}: expected two float32 or two float64 tensors, "
            f"but got {first.dtype} and {second.dtype}"
        )
    wanted = NAMED["complex64" if first.dtype == NAMED["float32"] else "complex128"]
    if isinstance(out, Tensor) and out.dtype != wanted:
        raise RuntimeError(f"{operation}: `out` must have dtype {wanted}, but has {out.dtype}")


@composite(name="complex", method=False)
def from_parts(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The complex numbers with these real and imaginary parts."""
    _check_parts("complex", real, imag, out)
    return _C._complex(real, imag, 1j, out=out)


@composite(method=False)
def polar(abs: Tensor, angle: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The complex numbers with these magnitudes and angles."""
    _check_parts("polar", abs, angle, out)
    return _C._complex(abs * angle.cos(), abs * angle.sin(), 1j, out=out)


@composite(out=True)
def angle(input: Tensor) -> Tensor:
    """The angle of a complex number in radians; 0 or pi for a real one."""
    check_tensors("angle", input)
    if input.is_complex():
        return _C.atan2(input.imag, input.real)
    # Adding zero turns -0.0, which is not negative, into 0.0.
    return _C.atan2(input.new_zeros(()), input + 0.0)


@composite()
def isreal(input: Tensor) -> Tensor:
    """Whether each element has no imaginary part."""
    check_tensors("isreal", input)
    return input.imag == 0 if input.is_complex() else _C.ones_like(input, dtype=NAMED["bool"])


@composite(inplace=True, out=True)
def nan_to_num(
    input: Tensor,
    nan: float | None = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's extremes."""
    check_tensors("nan_to_num", input)
    largest = LARGEST.get(input.dtype)
    if largest is not None:
        return _C._nan_to_num(
            input,
            0.0 if nan is None else nan,
            largest if posinf is None else posinf,
            -largest if neginf is None else neginf,
        )
    if input.is_complex():
        parts = (nan_to_num(part, nan, posinf, neginf) for part in (input.real, input.imag))
        return _C._complex(*parts, 1j)
    return input.clone()


@composite(out=True)
def frexp(input: Tensor) -> tuple[Tensor, Tensor]:
    """Mantissas of magnitude in [0.5, 1), and int32 exponents, that `ldexp` puts together."""
    check_tensors("frexp", input)
    if not input.is_floating_point():
        raise RuntimeError(f"frexp only supports floating-point dtypes, but got {input.dtype}")
    exponent = _C._binary_exponent(input.detach())
    return _Frexp((_C._ldexp(input, -exponent), exponent.int()))


@composite(inplace=True, out=True)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2 ** other`."""
    check_tensors("ldexp", input, other)
    if input.is_complex() or other.is_floating_point() or other.is_complex():
        return input * _C.pow(2.0, other.to((input.new_empty(()) * as_inexact(other)).dtype))
    return _C._ldexp(input, other)


def _next_half_precision(input: Tensor, other: Tensor) -> Tensor:
    """Neighbouring values of one sign have neighbouring bits."""
    bits, other_bits = input.view(NAMED["int16"]), other.view(NAMED["int16"])
    stepped = _C.where((input < other) == (input > 0), bits + 1, bits - 1)
    stepped = _C.where(input == 0, other_bits & -0x8000 | 1, stepped).view(input.dtype)
    return _C.where(input.isnan(), input, stepped.where((input < other) | (input > other), other))


@composite(inplace=True, out=True)
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The nearest value to `input` that its dtype has in the direction of `other`."""
    check_real("nextafter", input, other)
    result = _C._nextafter(input, other)
    if result.element_size() == 2:
        # The kernel's step is lost in rounding, but its history is right.
        exact = _next_half_precision(*(x.detach().to(result.dtype) for x in (input, other)))
        result.detach().copy_(exact)
    return result


export_in_place("nan_to_num_", "ldexp_")
