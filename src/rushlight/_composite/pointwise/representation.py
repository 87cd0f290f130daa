"""Taking floating-point and complex numbers apart, and putting them together."""

from __future__ import annotations

from ... import _C, return_types
from ..._C import Tensor
from ..._core.constants import NAMED
from ..._core.define import composite
from .._shared import as_inexact, check_tensors, export_in_place

_Frexp = return_types._define("frexp", "mantissa exponent")


_COMPLEX_OF = {NAMED["float32"]: NAMED["complex64"], NAMED["float64"]: NAMED["complex128"]}


def _check_parts(operation: str, first: Tensor, second: Tensor, out: Tensor | None) -> None:
    if not (isinstance(first, Tensor) and isinstance(second, Tensor)):
        check_tensors(operation, first, second)
    wanted = _COMPLEX_OF.get(first.dtype)
    if wanted is None or first.dtype is not second.dtype:
        raise RuntimeError(
            f"{operation}: expected two float32 or two float64 tensors, "
            f"but got {first.dtype} and {second.dtype}"
        )
    if isinstance(out, Tensor) and out.dtype is not wanted:
        raise RuntimeError(f"{operation}: `out` must have dtype {wanted}, but has {out.dtype}")


@composite(name="complex", method=False)
def from_parts(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The complex numbers with these real and imaginary parts."""
    _check_parts("complex", real, imag, out)
    return _C._complex(real, imag, out=out)


@composite(method=False, autocast="float32")
def polar(abs: Tensor, angle: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The complex numbers with these magnitudes and angles."""
    _check_parts("polar", abs, angle, out)
    return _C._complex(abs * angle.cos(), abs * angle.sin(), out=out)


@composite(out=True)
def angle(input: Tensor) -> Tensor:
    """The angle of a complex number in radians; 0 or pi for a real one."""
    check_tensors("angle", input)
    if input.is_complex():
        return _C.atan2(input.imag, input.real)
    return _C._angle_of_real(input)


@composite()
def isreal(input: Tensor) -> Tensor:
    """Whether each element has no imaginary part."""
    check_tensors("isreal", input)
    return input.imag == 0 if input.is_complex() else _C.ones_like(input, dtype=NAMED["bool"])


@composite(out="exact")
def frexp(input: Tensor) -> tuple[Tensor, Tensor]:
    """Mantissas of magnitude in [0.5, 1), and int32 exponents, that `ldexp` puts together."""
    check_tensors("frexp", input)
    if not input.is_floating_point():
        raise RuntimeError(f"frexp only supports floating-point dtypes, but got {input.dtype}")
    return _Frexp((_C._mantissa(input), _C._binary_exponent(input.detach()).int()))


@composite(inplace=True, out=True)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2 ** other`."""
    check_tensors("ldexp", input, other)
    if input.is_complex() or other.is_floating_point() or other.is_complex():
        return input * other.to((input.new_empty(()) * as_inexact(other)).dtype).exp2()
    return _C._ldexp(input, other)


export_in_place("ldexp_")
