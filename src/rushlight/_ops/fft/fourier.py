"""The Fourier transform along one dimension."""

from __future__ import annotations

from .._declare import Dim, Kind, Tensor, native


@native(
    name="_fourier_transform",
    cpp_name="fourier_transform",
    kind=Kind.Along,
    linear=("input",),
    public=False,
    method=False,
)
def fourier_transform(
    input: Tensor,
    n: int | None,
    dim: Dim,
    takes_real: bool,
    gives_real: bool,
    is_inverse: bool,
    power: float,
) -> tuple[Tensor, ...]:
    """The Fourier transform along `dim`, divided by its length to the `power`.

    If one side is real, the other is half of a Hermitian sequence. It gives no results for
    arguments that its caller has yet to convert or refuse.
    """
