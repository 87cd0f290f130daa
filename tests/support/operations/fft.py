"""Fourier transforms and spectrograms."""

from .sample import alone, call, every_form, private
from .values import COMPLEX, CUBE, MATRIX, complex_valued, positive, real

SPECTRA = complex_valued(2, 3, 4)


def transforms(names, matrix, cube):
    def named(suffix):
        return " ".join(f"fft.{name}{suffix}" for name in names.split())

    return [
        *alone(named(""), call(matrix), call(cube, 5, 1, "ortho")),
        *alone(named("2"), call(matrix), call(cube, (3, 2), (0, 2), "forward")),
        *alone(named("n"), call(cube), call(cube, dim=(2, 0))),
    ]


# fmt: off
TABLE = [
    transforms("fft ifft rfft ihfft", MATRIX, CUBE),
    transforms("fft ifft irfft hfft", COMPLEX, SPECTRA),
    alone("fft.fftshift fft.ifftshift", call(MATRIX), call(CUBE, 1)),
    private("_fourier_transform", call(MATRIX, None, -1, True, False, False, 0.0)),
    every_form("stft", call(real(12), 4, window=positive(4), return_complex=True),
               call(real(2, 12), 6, 2, 4, positive(4), center=False, return_complex=True)),
    every_form("istft", call(complex_valued(3, 5), 4, window=positive(4)),
               call(complex_valued(2, 4, 5), 6, 2, window=positive(6), length=7)),
]
# fmt: on
