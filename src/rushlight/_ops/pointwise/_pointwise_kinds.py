"""The kinds of pointwise declaration that several families share."""

from __future__ import annotations

from functools import partial

from .._declare import (
    FLOATING,
    INEXACT,
    Kind,
    native,
    pointwise,
)

# Real numbers without the bools.
ORDERED = ("integer", "floating")

# For `needs_tensor`.
EITHER = ("input", "other")

# Functions of real or complex numbers, and of real numbers only. Integers become floats.
analytic = partial(pointwise, categories=INEXACT, integers_to_float=True, inplace_function=True)
real_valued = partial(analytic, categories=FLOATING)
# In `_C` only, for a submodule or a composite to call.
private = partial(real_valued, public=False, method=False, inplace=False)
# A kernel that only C++ and derivatives call.
internal = partial(pointwise, function=False, method=False, inplace=False)
# The slope of a function, declared for the sake of its own derivative. Differentiating its formula
# step by step would cancel, or pass through values that are out of range.
slope = partial(internal, categories=INEXACT)
real_slope = partial(internal, categories=FLOATING)
# An operation whose C++ checks its arguments and chooses among such kernels.
choosing = partial(native, destination=True, inplace=True, out=True, kind=Kind.Elementwise)
