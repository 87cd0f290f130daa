"""Recipes for the arguments of samples."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import rushlight as torch


@dataclass(frozen=True)
class Recipe:
    make: Callable  # of a NumPy generator and a floating dtype
    constant: bool = False  # it never requires grad

    def build(self, random, dtype, requires_grad):
        value = self.make(random, dtype)
        is_inexact = isinstance(value, torch.Tensor) and (
            value.is_floating_point() or value.is_complex()
        )
        return (
            value.requires_grad_() if requires_grad and is_inexact and not self.constant else value
        )

    def then(self, change):
        """What `change` makes of this value."""
        return replace(self, make=lambda random, dtype: change(self.make(random, dtype)))


def constant(recipe):
    return replace(recipe, constant=True)


def fresh(make):
    """Whatever `make()` gives."""
    return Recipe(lambda random, dtype: make(), constant=True)


def _spread(random, shape, low, high):
    """Values apart from each other and from the multiples of a half, where the kinks are."""
    count = math.prod(shape)
    values = (
        low + (high - low) * (random.permutation(count) + random.uniform(0.3, 0.7, count)) / count
    )
    margin = min(0.02, 0.1 * (high - low) / max(count, 1))
    beside = values - np.round(2 * values) / 2
    values += np.where(abs(beside) < margin, np.copysign(margin, beside), 0)
    return values.astype(np.float32).reshape(shape)


def real(*shape, low=-2.0, high=2.0):
    return Recipe(
        lambda random, dtype: torch.tensor(_spread(random, shape, low, high), dtype=dtype)
    )


def positive(*shape):
    return real(*shape, low=0.5, high=3.0)


def chance(*shape):
    return real(*shape, low=0.1, high=0.9)


def complex_valued(*shape):
    return real(*shape, 2).then(lambda pairs: torch.view_as_complex(pairs).clone())


def with_nan(*shape):
    """Every fifth element is NaN."""
    holes = np.arange(math.prod(shape)).reshape(shape) % 5 == 1
    return real(*shape).then(lambda values: values.masked_fill(torch.tensor(holes), math.nan))


def signs(*shape):
    return constant(real(*shape).then(torch.sign))


def integers(*shape, low=0, high):
    """From `low` up to `high`, which is left out."""
    return Recipe(lambda random, dtype: torch.tensor(random.integers(low, high, shape)))


def mask(*shape):
    """Some elements are true and some are not. How many depends on the seed."""

    def make(random, dtype):
        count = math.prod(shape)
        return torch.tensor((random.permutation(count) < random.integers(1, count)).reshape(shape))

    return Recipe(make)


def listed(values):
    """These very values. Floats take the dtype that the sample is built in."""

    def make(random, dtype):
        tensor = torch.tensor(values)
        return tensor.to(dtype) if tensor.is_floating_point() else tensor

    return Recipe(make, constant=True)


def invertible(*shape):
    """Matrices with a dominant diagonal, and so with eigenvalues that are real and far apart."""
    rows, columns = shape[-2:]
    diagonal = np.eye(rows, columns) * (2 + 2 * np.arange(columns))
    noise = real(*shape, low=-0.25, high=0.25)
    return noise.then(lambda values: values + values.new_tensor(diagonal))


def positive_definite(*shape):
    return invertible(*shape).then(lambda matrix: (matrix + matrix.mT) / 2)


def lower(*shape):
    return invertible(*shape).then(torch.tril)


def upper(*shape):
    return invertible(*shape).then(torch.triu)


# The dtype that the sample is built in.
DTYPE = Recipe(lambda random, dtype: dtype)
NUMBER, VECTOR, MATRIX, CUBE = real(), real(4), real(3, 4), real(2, 3, 4)
SQUARE, COMPLEX = real(3, 3), complex_valued(3, 4)
SIGNAL, IMAGE, VOLUME = real(2, 4, 6), real(2, 4, 5, 6), real(1, 2, 4, 4, 5)
