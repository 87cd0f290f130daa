"""The native QR of small inputs agrees with NumPy's, behind it."""

import math

import pytest

import rushlight as rl
from rushlight import _C
from rushlight.linalg import _orthogonal
from rushlight.testing import assert_close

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
