"""Sequences that cover the unit cube more evenly than random points do."""

from __future__ import annotations

import functools
import importlib.util
from pathlib import Path
from typing import Any, Self

import numpy as np

import rushlight as torch
from rushlight import Tensor

__all__ = ["SobolEngine"]


@functools.cache
def _polynomials() -> tuple[Any, Any]:
    """Joe and Kuo's table, from SciPy's copy. Importing `scipy.stats` would take half a second."""
    scipy = importlib.util.find_spec("scipy")
    if scipy is None or scipy.origin is None:
        raise ImportError("SobolEngine needs SciPy; install it with `pip install scipy`")
    with np.load(Path(scipy.origin).with_name("stats") / "_sobol_direction_numbers.npz") as table:
        return table["poly"].astype("int64"), table["vinit"].astype("int64")


def _direction_numbers(dimension: int, bits: int) -> Tensor:
    """Continue each dimension's first numbers by the recurrence of its primitive polynomial."""
    polynomials, first = (column[:dimension] for column in _polynomials())
    degrees = np.frexp(polynomials)[1] - 1
    numbers, rows = np.zeros((dimension, bits), "int64"), np.arange(dimension)
    numbers[:, : first.shape[1]] = first
    lags = np.arange(1, degrees.max() + 1)
    taps = (polynomials[:, None] >> (degrees[:, None] - lags).clip(0) & 1) * (
        lags <= degrees[:, None]
    )
    for bit in range(bits):
        terms = taps * numbers[:, bit - lags] << lags
        following = numbers[rows, bit - degrees] ^ np.bitwise_xor.reduce(terms, axis=1)
        numbers[:, bit] = np.where(bit < degrees, numbers[:, bit], following)
    numbers[0] = 1
    return torch.from_numpy(numbers << np.arange(bits - 1, -1, -1))


class SobolEngine:
    """Points of a Sobol sequence in `dimension` dimensions. Needs SciPy.

    With `scramble`, their bits go through a random linear map and shift, drawn from `seed` or else
    from the default generator.
    """

    MAXBIT = 30
    MAXDIM = 21201

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        if not 1 <= dimension <= self.MAXDIM:
            raise ValueError(
                f"SobolEngine: dimension must be in [1, {self.MAXDIM}], not {dimension}"
            )
        self.dimension, self.scramble, self.seed = dimension, scramble, seed
        self.sobolstate = _direction_numbers(dimension, self.MAXBIT)
        self.shift = self.sobolstate.new_zeros(dimension)
        if scramble:
            self._scramble()
        self.num_generated = 0

    def draw(
        self, n: int = 1, out: Tensor | None = None, dtype: torch.dtype | None = None
    ) -> Tensor:
        """The next `n` points, one in each row."""
        first = self.num_generated
        self.fast_forward(n)
        numbers = torch.arange(first, first + n, dtype=torch.int64, device="cpu").unsqueeze(1)
        gray_codes = numbers ^ (numbers >> 1)
        points = self.shift.repeat(n, 1)
        for bit in range(int(first + n - 1).bit_length()):
            points ^= (gray_codes >> bit & 1) * self.sobolstate[:, bit]
        result = (points.double() / 2**self.MAXBIT).to(dtype or torch.get_default_dtype())
        return result if out is None else out.resize_as_(result).copy_(result)

    def draw_base2(
        self, m: int, out: Tensor | None = None, dtype: torch.dtype | None = None
    ) -> Tensor:
        """The next `2**m` points. The total so far must be a power of two, to stay balanced."""
        if not 0 <= m <= self.MAXBIT:
            raise ValueError(f"draw_base2: m must be in [0, {self.MAXBIT}], not {m}")
        total = self.num_generated + 2**m
        if total & (total - 1):
            raise ValueError(
                f"draw_base2: {self.num_generated} points and 2**{m} more are not a power of two; "
                "use draw() if balance does not matter"
            )
        return self.draw(2**m, out, dtype)

    def reset(self) -> Self:
        """Return to the first point."""
        self.num_generated = 0
        return self

    def fast_forward(self, n: int) -> Self:
        """Skip `n` points."""
        left = 2**self.MAXBIT - self.num_generated
        if not 0 <= n <= left:
            raise RuntimeError(f"SobolEngine: cannot advance by {n} points, with {left} left")
        self.num_generated += n
        return self

    def _scramble(self) -> None:
        generator = None if self.seed is None else torch.Generator().manual_seed(self.seed)
        bits = self.MAXBIT
        like: dict[str, Any] = {"dtype": torch.int64, "device": "cpu"}
        places = torch.arange(bits, **like)
        shift_bits = torch.randint(2, (self.dimension, bits), generator=generator, **like)
        self.shift = (shift_bits << places).sum(-1)
        mixing = torch.randint(2, (self.dimension, bits, bits), generator=generator, **like)
        mixing = mixing.tril(-1) + torch.eye(bits, **like)
        # One column for each direction number, with its highest bit first.
        high_first = places.flip(0).unsqueeze(1)
        digits = self.sobolstate.unsqueeze(1) >> high_first & 1
        self.sobolstate = ((mixing @ digits & 1) << high_first).sum(1)

    def __repr__(self) -> str:
        shown = [f"dimension={self.dimension}"]
        shown += ["scramble=True"] * self.scramble + [f"seed={self.seed}"] * (self.seed is not None)
        return f"{type(self).__name__}({', '.join(shown)})"
