"""`testing.assert_close` and `testing.make_tensor`."""

import math

import numpy as np
import pytest

import rushlight as rl

NAN, INF = math.nan, math.inf
# Each takes a library's `tensor`, and gives the two values, the options and the outcome.
CASES = [
    lambda t: (t([1.0, INF]), t([1.000001, INF]), {}, None),
    lambda t: (t([1.0]), t([1.0001]), {}, AssertionError),
    lambda t: (t([1.0]).half(), t([1.001]).half(), {}, None),
    lambda t: (t([1.0]), t([INF]), {}, AssertionError),
    lambda t: (t([NAN]), t([NAN]), {}, AssertionError),
    lambda t: (t([NAN]), t([NAN]), {"equal_nan": True}, None),
    lambda t: (t([2**60]), t([2**60 + 1]), {}, AssertionError),
    lambda t: (t([-1]), t([1]), {"rtol": 0, "atol": 2}, None),
    lambda t: (t([-1]), t([1]), {"rtol": 0, "atol": 1}, AssertionError),
    lambda t: (t([True]), t([False]), {}, AssertionError),
    lambda t: (t(1j), t(1.1j), {}, AssertionError),
    lambda t: (t([1.0]), t([1]), {}, AssertionError),
    lambda t: (t([1.0]), t([1]), {"check_dtype": False}, None),
    lambda t: (t([1.0]), t([[1.0]]), {}, AssertionError),
    lambda t: (t([1, 1])[::2], t([1]), {"check_stride": True}, AssertionError),
    lambda t: ({"a": [t(1.0), 2, None]}, {"a": (t(1.0), 2, None)}, {}, None),
    lambda t: ({"a": 1}, {"b": 1}, {}, AssertionError),
    lambda t: ([1], [1, 2], {}, AssertionError),
    lambda t: (1, 1.0, {}, AssertionError),
    lambda t: (1.0, INF, {}, AssertionError),
    lambda t: (np.ones(2), np.ones(2) + 1e-9, {}, None),
    lambda t: (t([1.0]), np.ones(1), {}, TypeError),
    lambda t: ("a", "a", {}, TypeError),
    lambda t: (1, 1, {"rtol": 1}, ValueError),
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", ["rushlight", "torch"])
def test_outcomes(name, case):
    library = pytest.importorskip(name)
    actual, expected, options, error = case(library.tensor)
    if error is None:
        assert library.testing.assert_close(actual, expected, **options) is None
    else:
        with pytest.raises(error):
            library.testing.assert_close(actual, expected, **options)


def test_message_says_where_and_by_how_much():
    with pytest.raises(
        AssertionError, match=r"(?s)^Oh: .*1 / 2 .*1\.0 at index \(1,\).*item \[0\]"
    ):
        rl.testing.assert_close([rl.tensor([1.0, 2])], [rl.tensor([1.0, 3])], msg="Oh: {}".format)


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float32", "complex128"])
@pytest.mark.parametrize("options", [{}, {"low": 0.5, "high": 5}, {"noncontiguous": True}])
def test_make_tensor_draws_pytorchs_values(name, options):
    made = []
    for library in (rl, pytest.importorskip("torch")):
        library.manual_seed(0)
        dtype = getattr(library, name)
        made.append(library.testing.make_tensor(2, 3, dtype=dtype, device="cpu", **options))
    assert made[0].stride() == made[1].stride()
    assert made[0].tolist() == made[1].tolist()
