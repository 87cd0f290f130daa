"""The native QR of small inputs and the native Fourier transforms agree with NumPy's."""

import math

import numpy as np
import pytest

import rushlight as rl
from rushlight import _C
from rushlight.autograd import grad, gradcheck, gradgradcheck
from rushlight.fft import _functions, _transform
from rushlight.linalg import _orthogonal
from rushlight.testing import assert_close

TRANSFORMS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
FACTORISATIONS = {
    "reduced": rl.linalg.qr,
    "complete": lambda A: rl.linalg.qr(A, "complete"),
    "r": lambda A: rl.linalg.qr(A, "r"),
    "raw": rl.geqrf,
}


@pytest.fixture(autouse=True)
def seeded():
    rl.manual_seed(0)


def through_numpy(function):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_orthogonal, "_small_qr", lambda *arguments: ())
        for module in (_functions, _transform):
            patch.setattr(module, "_fourier_transform", lambda *arguments: ())
        return function()


def check_factors(A, mode, **tolerances):
    ours = FACTORISATIONS[mode](A)
    assert_close(ours, through_numpy(lambda: FACTORISATIONS[mode](A)), **tolerances)


@pytest.mark.parametrize("mode", FACTORISATIONS)
@pytest.mark.parametrize("dtype", [rl.float32, rl.float64])
def test_qr_of_any_shape_and_layout(mode, dtype):
    for shape in [(1, 1), (1, 5), (5, 1), (4, 4), (7, 3), (3, 7), (24, 24), (2, 3, 5, 4)]:
        A = rl.randn(shape, dtype=dtype)
        spread = rl.stack([A, A], -1)[..., 1]
        for matrices in (A, A.mT.contiguous().mT, spread, A.expand(2, *shape)):
            assert _C._small_qr(matrices, mode)
            check_factors(matrices, mode)


@pytest.mark.parametrize("mode", FACTORISATIONS)
def test_qr_skips_the_reflections_that_lapack_skips(mode):
    A = rl.randn(4, 4, dtype=rl.float64)
    eye = rl.eye(4, dtype=rl.float64)
    for matrix in (A.triu(), A * 0, eye, -eye, eye.flip(0), A * (1 - eye[1]), A.triu() + 1e-200):
        assert _C._small_qr(matrix, mode)
        check_factors(matrix, mode)


@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1e-130, 1e130, 1e150, 1e300, math.inf, math.nan])
def test_qr_of_extreme_values(scale):
    A = rl.randn(3, 4, 3, dtype=rl.float64)
    A[1, :, 1] *= scale
    check_factors(A, "reduced", atol=0, rtol=1e-9, equal_nan=True)


def test_qr_of_a_batch_that_is_split_over_threads():
    A = rl.randn(2000, 3, 3)
    check_factors(A, "reduced")
    A[-1, 0, 0] = math.inf
    assert not _C._small_qr(A, "reduced")


def test_qr_leaves_the_rest_to_numpy():
    one = rl.ones(1, 1)
    others = [one[0], one[:0], one.half(), one.long(), one.cfloat(), one.to("meta")]
    for A in [*others, one.expand(2**29, 2**29), one.expand(2**18, 1), one.expand(64, 64)]:
        assert _C._small_qr(A, "complete") == ()
    with pytest.raises(RuntimeError, match="expected mode"):
        rl.linalg.qr(one, "raw")
    with pytest.raises((RuntimeError, MemoryError)):
        rl.linalg.qr(one.expand(2**50, 2, 2))


def signal_for(name, *shape, dtype=rl.float64):
    return rl.randn(shape, dtype=dtype if name in ("rfft", "ihfft") else dtype.to_complex())


def test_every_short_length():
    for length in [*range(1, 131), 210, 243, 500, 512, 1000, 1024, 2048]:
        real, spectrum = signal_for("rfft", length), signal_for("fft", length)
        assert _C._fourier_transform(real, None, 0, False, False, False, 0)
        for name, x in [("fft", real), ("fft", spectrum), ("rfft", real), ("irfft", spectrum)]:
            expected = getattr(np.fft, name)(x.numpy(), length)
            np.testing.assert_allclose(getattr(rl.fft, name)(x, length), expected, 0, 1e-12)


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("dtype", [rl.float32, rl.float64])
@pytest.mark.parametrize("norm", [None, "forward", "ortho"])
def test_transforms_and_their_gradients(name, dtype, norm):
    x = signal_for(name, 3, 12, 4, dtype=dtype)[:, ::2].requires_grad_()

    def results(suffix, n, dim):
        y = getattr(rl.fft, name + suffix)(x, n, dim, norm)
        seed = rl.randn(y.shape, dtype=y.dtype, generator=rl.Generator().manual_seed(1))
        return y, grad(y, x, seed)

    calls = [("", n, dim) for n in (None, 1, 2, 5, 8, 14) for dim in (0, 1, -1)]
    for call in [*calls, ("2", None, (2, 0)), ("n", (2, 7, 5), None)]:
        expected = through_numpy(lambda call=call: results(*call))
        assert_close(results(*call), expected, rtol=0, atol=1000 * rl.finfo(dtype).eps)


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("shape", [(2, 5, 6), (131, 2), (2, 131)])
def test_the_last_two_dimensions_by_default(name, shape):
    function, x = getattr(rl.fft, name + "2"), signal_for(name, *shape)
    for norm in (None, "forward", "ortho"):
        expected = through_numpy(lambda norm=norm: function(x, dim=[-2, -1], norm=norm))
        assert_close(function(x, norm=norm), expected)


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("n", [3, 6])
def test_derivatives_of_transforms(name, n):
    for x in (signal_for(name, 5), signal_for("rfft", 5)):
        arguments = (lambda x: getattr(rl.fft, name)(x, n), x.requires_grad_())
        assert gradcheck(*arguments)
        assert gradgradcheck(*arguments)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "ihfft"])
def test_the_real_bins_of_a_real_signal_have_the_angle_pi(name):
    spectrum = getattr(rl.fft, name)(rl.tensor([-3.0, 0.1, -2.0, 0.2, -1.0, 0.3]))
    assert spectrum.angle()[[0, 3]].tolist() == [rl.tensor(math.pi).item()] * 2


@pytest.mark.parametrize("n", [4, 5])
def test_irfft_ignores_what_a_real_signal_cannot_have(n):
    spectrum = signal_for("irfft", 3)
    expected = rl.fft.irfft(spectrum, n)
    spectrum.imag[[0, 2] if n == 4 else [0]] = math.nan
    assert rl.equal(rl.fft.irfft(spectrum, n), expected)


@pytest.mark.parametrize("value", [math.inf, math.nan])
def test_a_sample_that_is_not_finite_spoils_only_its_own_line(value):
    x = rl.ones(2, 12)
    x[0, 5] = value
    assert rl.fft.rfft(x).isfinite().tolist() == [[False] * 7, [True] * 7]


def test_lazy_conjugates_are_transformed_by_value():
    x = signal_for("fft", 8)
    assert rl.equal(rl.fft.fft(x.conj()), rl.fft.fft(x.conj_physical()))
    assert rl.equal(rl.fft.rfft(x.conj().imag), rl.fft.rfft(-x.imag))


def test_transforms_leave_the_rest_to_numpy():
    one = rl.ones(1)
    others = [one[0], one[:0], one.half(), one.long(), one.cfloat(), one.to("meta")]
    for x in [*others, one.expand(2**58), one.expand(131)]:
        assert _C._fourier_transform(x, None, -1, True, False, False, 0) == ()
    for n, dim in [(0, 0), (-1, 0), (2**63 - 1, 0), (4, 1), (4, -2)]:
        assert _C._fourier_transform(one, n, dim, True, False, False, 0) == ()
    assert rl.fft.rfft(one.expand(2**58), 4).tolist() == [4, 0, 0]
