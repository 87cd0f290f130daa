"""Expressions that build each distribution and transform, in either library."""

import importlib

import numpy as np

# `a` and `b` are positive, `x` is real and `p` is a probability, each of shape (2, 3). `v` is a
# real vector, `L` a Cholesky factor and `S` the matrix that it factors, each of three rows.
DISTRIBUTIONS = [
    "Bernoulli(p)", "Bernoulli(logits=x)", "Beta(a, b)", "Binomial(7, p)", "Binomial(90, logits=x)",
    "Categorical(p)", "Categorical(logits=x)", "Categorical(logits=v)", "Cauchy(x, a)", "Chi2(a)",
    "ContinuousBernoulli(p)", "ContinuousBernoulli(logits=x)",
    "ContinuousBernoulli(0.5 + x / 5000)",
    "Dirichlet(a)", "Exponential(a)", "FisherSnedecor(3 * a, 4 * b)", "Gamma(a, b)",
    "GeneralizedPareto(x, a, p - 0.4)", "Geometric(p)", "Geometric(logits=x)", "Gumbel(x, a)",
    "HalfCauchy(a)", "HalfNormal(a)", "Independent(Normal(x, a), 1)", "InverseGamma(a, b)",
    "Kumaraswamy(a, b)", "LKJCholesky(4, a)", "Laplace(x, a)", "LogNormal(x, a)",
    "LogisticNormal(x, a)", "LowRankMultivariateNormal(x, L[:, :2], a)",
    "MixtureSameFamily(Categorical(p), Normal(x, a))",
    "MixtureSameFamily(Categorical(p[:, 0]), Independent(Normal(x, a), 1))",
    "Multinomial(6, p)", "MultivariateNormal(x, S)", "MultivariateNormal(v, precision_matrix=S)",
    "MultivariateNormal(v, scale_tril=L * a[:, :1, None])", "NegativeBinomial(3 * a, p)",
    "Normal(x, a)", "Normal(v, 2)", "OneHotCategorical(p)",
    "OneHotCategoricalStraightThrough(logits=x)", "Pareto(a, b)", "Poisson(10 * a)",
    "RelaxedBernoulli(a[0, 0] + 1, p)", "RelaxedOneHotCategorical(a[0, 0] + 1, logits=x)",
    "StudentT(2 * a, x, b)", "Uniform(x, x + a)", "VonMises(x, a)", "Weibull(a, b + 1)",
    "Wishart(a[0] + 5, S)", "Wishart(6, precision_matrix=S)",
    "TransformedDistribution(Normal(v, 0.5), [TanhTransform(), AffineTransform(x, -a)])",
    "TransformedDistribution(Normal(x, a), "
    "[AffineTransform(v, 2.0, 1), ReshapeTransform((3,), (3, 1))])",
]  # fmt: skip


def namespace(library, *, seed=0, dtype="float64"):
    """The names that the expressions use. The tensors require gradients."""
    rng = np.random.default_rng(seed)
    factor = np.tril(rng.normal(size=(3, 3)) / 2, -1) + np.diag(rng.uniform(1, 2, 3))
    arrays = {
        "a": rng.uniform(0.4, 3, (2, 3)),
        "b": rng.uniform(0.4, 3, (2, 3)),
        "x": rng.normal(size=(2, 3)),
        "p": rng.uniform(0.05, 0.95, (2, 3)),
        "v": rng.normal(size=3),
        "L": factor,
        "S": factor @ factor.T,
    }
    leaves = {
        name: library.tensor(array, dtype=getattr(library, dtype), requires_grad=True)
        for name, array in arrays.items()
    }
    package = importlib.import_module(f"{library.__name__}.distributions")
    return {**vars(package), **leaves, "torch": library, "leaves": list(leaves.values())}


def as_array(tensor):
    return tensor.detach().numpy()


def assert_same(ours, theirs, tolerance=1e-9):
    assert tuple(ours.shape) == tuple(theirs.shape)
    assert str(ours.dtype) == str(theirs.dtype)
    np.testing.assert_allclose(as_array(ours), as_array(theirs), rtol=tolerance, atol=tolerance)


def gradients(names, output):
    """The gradient of a weighted sum of `output` for every leaf, as one array."""
    library, leaves = names["torch"], names["leaves"]
    weights = library.tensor(np.linspace(1, 2, output.numel()), dtype=output.dtype)
    found = [None] * len(leaves)
    if output.requires_grad:
        total = (output.reshape(-1) * weights).sum()
        found = library.autograd.grad(total, leaves, allow_unused=True, retain_graph=True)
    pairs = zip(found, leaves, strict=True)
    return np.concatenate(
        [np.zeros(x.numel()) if g is None else as_array(g).ravel() for g, x in pairs]
    )
