"""The native transforms against NumPy's in float64, for each way that lines are given lanes."""

import numpy as np
import pytest
from support.instruction_sets import assert_tests_pass_on, every_narrower_set

import rushlight as rl

NAMES = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]


def assert_accurate(name, x, n=None, dim=-1):
    expected = getattr(np.fft, name)(x.to(rl.promote_types(x.dtype, rl.float64)).numpy(), n, dim)
    error = np.linalg.norm(getattr(rl.fft, name)(x, n, dim).numpy() - expected)
    assert error <= 4 * rl.finfo(x.dtype).eps * np.linalg.norm(expected), (name, x.shape, n, dim)


def signals(name, dtype, *shape):
    generator = rl.Generator().manual_seed(0)
    dtypes = [dtype] if name in ("rfft", "ihfft") else [dtype, dtype.to_complex()]
    return [rl.randn(shape, dtype=each, generator=generator) for each in dtypes]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [rl.float32, rl.float64], ids=str)
def test_few_and_many_lines_of_any_length(name, dtype):
    for length in [2, 3, 14, 64, 127, 128, 254, 400, 1155, 4096, 5000, 9375, 131 * 2]:
        for lines in (1, 11):
            for x in signals(name, dtype, lines, length):
                assert_accurate(name, x)
                assert_accurate(name, x.T.contiguous(), length + 5, 0)


@pytest.mark.parametrize("name", NAMES)
def test_lines_with_gaps_and_repeats(name):
    for x in signals(name, rl.float32, 5, 20, 2, 18):
        for view in (x[..., ::2], x.permute(3, 0, 2, 1), x[:, :, :1].expand(-1, -1, 3, -1)):
            for dim in range(4):
                assert_accurate(name, view, 12, dim)


@pytest.mark.parametrize("dtype", [rl.float32, rl.float64], ids=str)
def test_a_long_line(dtype):
    assert_accurate("rfft", *signals("rfft", dtype, 3 << 16))


@every_narrower_set
def test_other_instruction_sets(instruction_set):
    assert_tests_pass_on(instruction_set, [__file__], "not other_instruction_sets")
