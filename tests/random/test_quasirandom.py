"""Sobol sequences."""

import numpy as np
import pytest
from scipy.stats import qmc

import rushlight
from rushlight.quasirandom import SobolEngine


def test_points_are_those_of_scipy_however_they_are_split():
    engine, expected = SobolEngine(7), qmc.Sobol(7, scramble=False).random(64)
    np.testing.assert_array_equal(engine.draw_base2(3).numpy(), expected[:8])
    out = rushlight.empty(0)
    assert engine.fast_forward(5).draw(51, out=out) is out
    np.testing.assert_array_equal(out.numpy(), expected[13:])
    np.testing.assert_array_equal(engine.reset().draw().numpy(), expected[:1])


def test_a_seed_scrambles_as_in_pytorch():
    oracle = pytest.importorskip("torch")
    ours = SobolEngine(40, scramble=True, seed=3).draw(100, dtype=rushlight.float64)
    theirs = oracle.quasirandom.SobolEngine(40, True, 3).draw(100, dtype=oracle.float64)
    np.testing.assert_array_equal(ours.numpy()[1:], theirs.numpy()[1:])
    # PyTorch rounds the first point to the default dtype.
    np.testing.assert_array_equal(ours[0].float().numpy(), theirs[0].numpy())


def test_bad_requests():
    with pytest.raises(ValueError, match="dimension"):
        SobolEngine(0)
    with pytest.raises(ValueError, match="power of two"):
        SobolEngine(1).fast_forward(3).draw_base2(1)
    with pytest.raises(RuntimeError, match="cannot advance"):
        SobolEngine(1).fast_forward(2**30).draw()


@pytest.mark.parametrize("m", [-1, 31, 2**64])
def test_a_power_of_two_beyond_the_sequence_is_refused(m):
    with pytest.raises(ValueError, match="draw_base2"):
        SobolEngine(2).draw_base2(m)
