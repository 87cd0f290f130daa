"""Draws."""

from dataclasses import replace

from .sample import alone, call, every_form, methods
from .values import DTYPE, IMAGE, MATRIX, VECTOR, chance, listed, positive

CHANCE, POSITIVE = chance(3, 4), positive(3, 4)

# fmt: off
_CONSTANT = [
    alone("rand randn", call(2, 3), call((4, 5), dtype=DTYPE)),
    alone("randint", call(9, (2, 3)), call(-5, 5, (4,), dtype=DTYPE)),
    alone("randperm", call(6), call(6, dtype=DTYPE)),
    alone("rand_like randn_like", call(MATRIX)),
    alone("randint_like", call(MATRIX, 9), call(MATRIX, -5, 5)),
    alone("normal", call(MATRIX, positive(4)), call(MATRIX, 0.5), call(1.0, POSITIVE),
          call(1.0, 0.5, (2, 3))),
    alone("bernoulli Tensor.bernoulli", call(CHANCE), call(MATRIX, 0.5)),
    methods("bernoulli_", call(MATRIX), call(MATRIX, chance(4))),
    every_form("multinomial", call(chance(4), 2), call(CHANCE, 1), call(CHANCE, 6, True)),
    methods("uniform_ normal_ cauchy_ log_normal_", call(MATRIX), call(VECTOR, 0.5, 2.0)),
    methods("random_", call(MATRIX), call(MATRIX, 9), call(MATRIX, -5, 5)),
    methods("exponential_ geometric_", call(MATRIX, 0.5)),
    alone("poisson _sample_dirichlet", call(POSITIVE)),
    # Its gradient keeps the draw's quantile, which the same seed does not.
    alone("_standard_gamma", call(POSITIVE)),
    alone("binomial", call(listed([3.0, 50.0, 7.0, 1.0]), CHANCE)),
]
_DIFFERENTIABLE = [
    every_form("dropout feature_dropout alpha_dropout feature_alpha_dropout native_dropout",
               call(IMAGE, 0.25, True)),
    alone("dropout dropout2d dropout3d alpha_dropout feature_alpha_dropout",
          call(IMAGE, 0.25, True), within="nn.functional."),
    alone("nn.functional.dropout1d", call(MATRIX, 0.25)),
    every_form("rrelu", call(MATRIX, training=True)),
    alone("nn.functional.rrelu", call(MATRIX, training=True)),
    alone("nn.functional.gumbel_softmax", call(MATRIX), call(MATRIX, 0.5, dim=0)),
]
TABLE = [
    [replace(sample, random=True, differentiable=False) for group in _CONSTANT for sample in group],
    [replace(sample, random=True) for group in _DIFFERENTIABLE for sample in group],
    alone("dropout", call(MATRIX, 0.25, False)),
    alone("_standard_gamma_grad", call(POSITIVE, POSITIVE), differentiable=False),
    alone("_dirichlet_grad", call(CHANCE, CHANCE, listed(2.0)), differentiable=False),
]
# fmt: on
