"""Each sampler follows its law, as SciPy states it."""

import numpy as np
import pytest
from scipy import stats

import rushlight as torch

dist = torch.distributions
COUNT = 20000
LEVEL = 1e-3
WEIGHTS = [0.1, 0.2, 0.3, 0.4]
BY_WEIGHT = stats.rv_discrete(values=(range(4), WEIGHTS))


def empty(dtype=torch.float64):
    return torch.empty(COUNT, dtype=dtype)


def full(value):
    return empty().fill_(value)


def draws(distribution):
    return distribution.sample((COUNT,))


CONTINUOUS = [
    ("torch.rand(COUNT)", stats.uniform()),
    ("empty().uniform_(-2, 3)", stats.uniform(-2, 5)),
    ("torch.randn(COUNT)", stats.norm()),
    ("empty().normal_(1, 2)", stats.norm(1, 2)),
    ("empty()[::2].normal_()", stats.norm()),
    ("torch.normal(full(1), full(3))", stats.norm(1, 3)),
    ("empty().exponential_(4)", stats.expon(scale=0.25)),
    ("empty().cauchy_(1, 2)", stats.cauchy(1, 2)),
    ("empty().log_normal_(0, 0.5)", stats.lognorm(0.5)),
    *((f"torch._standard_gamma(full({a}))", stats.gamma(a)) for a in (0.1, 1, 30)),
    (
        "torch._sample_dirichlet(torch.tensor([0.5, 2, 3]).expand(COUNT, 3))[:, 1]",
        stats.beta(2, 3.5),
    ),
    ("draws(dist.Laplace(1, 2))", stats.laplace(1, 2)),
    ("draws(dist.StudentT(3))", stats.t(3)),
    ("draws(dist.FisherSnedecor(3, 7))", stats.f(3, 7)),
    ("draws(dist.Gumbel(1, 2))", stats.gumbel_r(1, 2)),
    ("draws(dist.GeneralizedPareto(1, 2, -0.3))", stats.genpareto(-0.3, 1, 2)),
    ("draws(dist.GeneralizedPareto(1, 2, 0))", stats.expon(1, 2)),
    ("draws(dist.VonMises(0, 2))", stats.vonmises(2)),
    ("draws(dist.Weibull(2, 3))", stats.weibull_min(3, scale=2)),
    ("draws(dist.LKJCholesky(3, 2.0))[:, 2, 0]", stats.beta(2.5, 2.5, -1, 2)),
    ("draws(dist.Wishart(9, torch.eye(2, dtype=float)))[:, 1, 1]", stats.chi2(9)),
]
DISCRETE = [
    ("torch.randint(-3, 9, (COUNT,))", stats.randint(-3, 9)),
    ("torch.randint(2**40, (COUNT,)) // 2**37", stats.randint(0, 8)),
    ("empty(torch.uint8).random_().long()", stats.randint(0, 256)),
    ("torch.stack([torch.randperm(5) for _ in range(2000)])[:, 3]", stats.randint(0, 5)),
    ("empty().bernoulli_(0.3)", stats.bernoulli(0.3)),
    ("torch.bernoulli(full(0.8).float())", stats.bernoulli(0.8)),
    ("torch.dropout(full(0.75), 0.25, True).round()", stats.bernoulli(0.75)),
    ("empty().geometric_(0.2)", stats.geom(0.2)),
    ("torch.multinomial(torch.tensor(WEIGHTS), COUNT, True)", BY_WEIGHT),
    ("torch.multinomial(torch.tensor(WEIGHTS).expand(COUNT, 4), 3)[:, 0]", BY_WEIGHT),
    *((f"torch.poisson(full({rate}))", stats.poisson(rate)) for rate in (0.5, 9.9, 10, 3000)),
    *(
        (f"torch.binomial(full({n}), full({p}))", stats.binom(n, p))
        for n, p in [(5, 0.3), (30, 0.9), (40, 0.3), (5000, 0.7)]
    ),
    ("draws(dist.NegativeBinomial(3, 0.4))", stats.nbinom(3, 0.6)),
    ("draws(dist.Geometric(0.3))", stats.geom(0.3, loc=-1)),
    ("draws(dist.Multinomial(6, torch.tensor(WEIGHTS)))[:, 2]", stats.binom(6, 0.3)),
]


@pytest.mark.parametrize(("call", "law"), CONTINUOUS, ids=[call for call, _ in CONTINUOUS])
def test_continuous(call, law):
    torch.manual_seed(1)
    assert stats.kstest(eval(call).numpy(), law.cdf).pvalue > LEVEL


@pytest.mark.parametrize(("call", "law"), DISCRETE, ids=[call for call, _ in DISCRETE])
def test_discrete(call, law):
    torch.manual_seed(1)
    values = eval(call).numpy()
    assert (law.pmf(values) > 0).all()
    edges = np.unique(law.ppf(np.linspace(0.02, 0.98, 30)))
    edges = edges[edges < law.support()[1]]
    observed = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    expected = len(values) * np.diff([0, *law.cdf(edges), 1])
    assert stats.chisquare(observed, expected).pvalue > LEVEL
