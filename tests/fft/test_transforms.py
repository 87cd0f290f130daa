"""Fourier transforms and windows."""

import numpy as np
import pytest
from support.reduction_checks import assert_close, assert_derivatives, normal

import rushlight as torch

FAMILIES = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]


def signal_for(name, *shape):
    return normal(*shape, dtype=np.float64 if name in ("rfft", "ihfft") else np.complex128)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("norm", [None, "forward", "ortho"])
def test_transforms(name, norm):
    reference = pytest.importorskip("scipy.fft")
    array = signal_for(name, 3, 4, 5)
    calls = [("", None, -1), ("", 7, 1), ("", 2, 0), ("2", (3, 8), (2, 0)), ("n", None, None)]
    for suffix, size, dim in calls:
        ours = getattr(torch.fft, name + suffix)
        expected = getattr(reference, name + suffix)(array, size, dim, norm)
        assert_close(ours(torch.tensor(array), size, dim, norm), expected)
        assert_derivatives(lambda x, f=ours, size=size, dim=dim: f(x, size, dim, norm), array)


@pytest.mark.parametrize("name", FAMILIES)
def test_real_inputs(name):
    transform = getattr(torch.fft, name)
    assert_derivatives(transform, normal(2, 6))
    assert transform(torch.arange(6)).dtype.to_real() == torch.float32
    assert transform(torch.ones(6, device="meta")).shape == transform(torch.ones(6)).shape


@pytest.mark.parametrize("n", [1, 4, 5])
def test_frequencies_and_shifts(n):
    for name in ("fftfreq", "rfftfreq"):
        assert_close(
            getattr(torch.fft, name)(n, 0.3, dtype=torch.float64), getattr(np.fft, name)(n, 0.3)
        )
    for name in ("fftshift", "ifftshift"):
        assert_close(
            getattr(torch.fft, name)(torch.tensor(normal(n, 3))),
            getattr(np.fft, name)(normal(n, 3)),
        )


def test_stft_frames():
    array, window = normal(30), normal(5, seed=1)
    padded = np.pad(array, 4, "reflect")
    frames = [padded[at : at + 8] * np.pad(window, (1, 2)) for at in range(0, 31, 3)]
    spectra = torch.tensor(array).stft(8, 3, 5, torch.tensor(window), return_complex=True)
    assert_close(spectra, np.fft.rfft(frames).T)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("center", [False, True])
def test_istft_undoes_stft(dtype, center):
    x = torch.tensor(normal(2, 32, dtype=dtype))
    window = torch.hamming_window(8, dtype=torch.float64)
    shared = {"n_fft": 8, "window": window, "center": center, "normalized": True}
    spectra = x.stft(**shared, return_complex=True)
    assert_close(spectra.istft(**shared, return_complex=x.is_complex()), x)
    assert_derivatives(
        lambda s: s.istft(**shared, length=40, return_complex=x.is_complex()), spectra.numpy()
    )


WINDOWS = {
    "bartlett": {}, "blackman": {}, "cosine": {}, "exponential": {"tau": 2}, "gaussian": {"std": 2},
    "general_cosine": {"a": [0.4, 0.3, 0.2]}, "general_hamming": {"alpha": 0.7}, "hamming": {},
    "hann": {}, "kaiser": {"beta": 12.0}, "nuttall": {},
}  # fmt: skip


@pytest.mark.parametrize("name", WINDOWS)
def test_windows(name):
    reference = getattr(pytest.importorskip("scipy.signal.windows"), name)
    for length in (0, 1, 2, 7, 8):
        for sym in (False, True):
            expected = reference(length, sym=sym, **WINDOWS[name])
            make = getattr(torch.signal.windows, name)
            assert_close(make(length, sym=sym, dtype=torch.float64, **WINDOWS[name]), expected)
            if older := getattr(torch, f"{name}_window", None):
                assert_close(older(length, not sym, requires_grad=True), expected, 1e-7)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (RuntimeError, lambda x: torch.fft.fft(x, 0)),
        (RuntimeError, lambda x: torch.fft.fft(x, norm="other")),
        (RuntimeError, lambda x: torch.fft.fft(x.half())),
        (RuntimeError, lambda x: torch.fft.rfft(x.cfloat())),
        (RuntimeError, lambda x: torch.fft.fftn(x, dim=(0, -1))),
        (RuntimeError, lambda x: torch.fft.fftn(x, s=(2, 2))),
        (IndexError, lambda x: torch.fft.fft2(x)),
        (RuntimeError, lambda x: x.stft(4)),
        (RuntimeError, lambda x: x.stft(16, center=False, return_complex=True)),
        (RuntimeError, lambda x: x.stft(4, return_complex=True).istft(4, window=torch.zeros(4))),
        (RuntimeError, lambda x: torch.hann_window(3, dtype=torch.int64)),
        (ValueError, lambda x: torch.signal.windows.hann(-1)),
    ],
)
def test_bad_input(error, call):
    with pytest.raises(error):
        call(torch.ones(8))
