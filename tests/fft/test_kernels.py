"""The transforms against NumPy's and SciPy's, for each way that lines are given lanes."""

import math

import numpy as np
import pytest
import scipy.fft
from support.instruction_sets import assert_tests_pass_on, every_narrower_set

import rushlight as rl
from rushlight.autograd import grad, gradcheck, gradgradcheck
from rushlight.testing import assert_close

TRANSFORMS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]


@pytest.fixture(autouse=True)
def seeded():
    rl.manual_seed(0)


def assert_accurate(name, x, n=None, dim=-1):
    expected = getattr(np.fft, name)(x.to(rl.promote_types(x.dtype, rl.float64)).numpy(), n, dim)
    error = np.linalg.norm(getattr(rl.fft, name)(x, n, dim).numpy() - expected)
    assert error <= 4 * rl.finfo(x.dtype).eps * np.linalg.norm(expected), (name, x.shape, n, dim)


def signals(name, dtype, *shape):
    generator = rl.Generator().manual_seed(0)
    dtypes = [dtype] if name in ("rfft", "ihfft") else [dtype, dtype.to_complex()]
    return [rl.randn(shape, dtype=each, generator=generator) for each in dtypes]


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("dtype", [rl.float32, rl.float64], ids=str)
def test_few_and_many_lines_of_any_length(name, dtype):
    for length in [2, 3, 14, 64, 127, 128, 254, 400, 1155, 4096, 5000, 9375, 131 * 2, 1009, 4099]:
        for lines in (1, 11):
            for x in signals(name, dtype, lines, length):
                assert_accurate(name, x)
                assert_accurate(name, x.T.contiguous(), length + 5, 0)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_lines_with_gaps_and_repeats(name):
    for x in signals(name, rl.float32, 5, 20, 2, 18):
        for view in (x[..., ::2], x.permute(3, 0, 2, 1), x[:, :, :1].expand(-1, -1, 3, -1)):
            for dim in range(4):
                assert_accurate(name, view, 12, dim)


@pytest.mark.parametrize("dtype", [rl.float32, rl.float64], ids=str)
def test_a_long_line(dtype):
    assert_accurate("rfft", *signals("rfft", dtype, 3 << 16))


def signal_for(name, *shape, dtype=rl.float64):
    return rl.randn(shape, dtype=dtype if name in ("rfft", "ihfft") else dtype.to_complex())


def test_every_short_length():
    for length in [*range(1, 131), 210, 243, 500, 512, 1000, 1024, 2048]:
        real, spectrum = signal_for("rfft", length), signal_for("fft", length)
        for name, x in [("fft", real), ("fft", spectrum), ("rfft", real), ("irfft", spectrum)]:
            expected = getattr(np.fft, name)(x.numpy(), length)
            np.testing.assert_allclose(getattr(rl.fft, name)(x, length), expected, 0, 1e-12)


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("dtype", [rl.float32, rl.float64])
@pytest.mark.parametrize("norm", [None, "forward", "ortho"])
def test_transforms_and_their_adjoints(name, dtype, norm):
    x = signal_for(name, 3, 12, 4, dtype=dtype)[:, ::2].requires_grad_()
    calls = [("", n, dim) for n in (None, 1, 2, 5, 8, 14, 131) for dim in (0, 1, -1)]
    others = [("2", None, (2, 0)), ("2", None, (-2, -1)), ("n", (2, 7, 5), None)]
    tolerance = {"rtol": 0, "atol": 1000 * rl.finfo(dtype).eps}
    for suffix, n, dim in calls + others:
        y = getattr(rl.fft, name + suffix)(x, n, dim, norm)
        expected = getattr(scipy.fft, name + suffix)(x.detach().numpy(), n, dim, norm)
        assert_close(y, rl.tensor(expected), **tolerance)
        seed, direction = rl.randn_like(y) / y.numel(), rl.randn_like(x)
        moved = getattr(rl.fft, name + suffix)(direction, n, dim, norm)
        pulled = (grad(y, x, seed)[0].conj() * direction).sum().real
        assert_close(pulled, (seed.conj() * moved).sum().real, **tolerance)


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("shape", [(2, 5, 6), (131, 2), (2, 131)])
def test_the_last_two_dimensions_by_default(name, shape):
    x = signal_for(name, *shape)
    for norm in (None, "forward", "ortho"):
        expected = getattr(scipy.fft, name + "2")(x.numpy(), norm=norm)
        assert_close(getattr(rl.fft, name + "2")(x, norm=norm), rl.tensor(expected))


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


def test_only_what_is_used_of_a_vast_line_is_read():
    assert rl.fft.rfft(rl.ones(1).expand(2**58), 4).tolist() == [4, 0, 0]
    with pytest.raises((RuntimeError, MemoryError)):
        rl.fft.rfft(rl.ones(1), 2**63 - 1)


@every_narrower_set
def test_other_instruction_sets(instruction_set):
    assert_tests_pass_on(instruction_set, [__file__], "not other_instruction_sets")
