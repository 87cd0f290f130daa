"""Samplers that may reject draws, and the implicit gradients of those that are continuous."""

from __future__ import annotations

from .._declare import Generator, Kind, Tensor, native
from .._symbols import cpp


@native(method=False, kind=Kind.Random)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Poisson draws with these rates."""


poisson.derivative(input=lambda grad: grad.zeros_like())


@native(method=False, kind=Kind.Random)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The number of successes in `count` trials of chance `prob`."""


@native(name="_standard_gamma", cpp_name="standard_gamma", method=False, kind=Kind.Random)
def standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Gamma draws with these concentrations and a rate of one."""


standard_gamma.derivative(
    input=lambda grad, input, result: grad * cpp.standard_gamma_grad(input, result)
)


@native(
    name="_standard_gamma_grad", cpp_name="standard_gamma_grad", method=False, kind=Kind.Elementwise
)
def standard_gamma_grad(input: Tensor, output: Tensor) -> Tensor:
    """How a gamma draw moves with its concentration, while its quantile stays the same."""


@native(name="_sample_dirichlet", cpp_name="sample_dirichlet", method=False, kind=Kind.Random)
def sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Dirichlet draws, with the concentrations along the last dimension."""


@native(name="_dirichlet_grad", cpp_name="dirichlet_grad", method=False, kind=Kind.Elementwise)
def dirichlet_grad(x: Tensor, alpha: Tensor, total: Tensor) -> Tensor:
    """How a draw from Beta(alpha, total - alpha) moves with `alpha`, divided by `1 - x`."""
