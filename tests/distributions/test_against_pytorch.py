"""Every distribution, divergence and transform gives what PyTorch's does."""

import copy
import importlib
import inspect
import pickle
import pkgutil

import numpy as np
import pytest
from support.distribution_cases import DISTRIBUTIONS, as_array, assert_same, gradients, namespace

import rushlight

oracle = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Singular sample")

# PyTorch approximates Bessel functions here, to about this error.
TOLERANCES = {"VonMises": 1e-5}
# PyTorch's implicit gradients are fitted approximations. test_reparameterization.py checks ours.
IMPLICIT = ("Beta", "Chi2", "Dirichlet", "FisherSnedecor", "Gamma", "InverseGamma", "StudentT")
# PyTorch takes this one for uniform in its cdf, icdf and the gradient of its draws.
# test_accuracy.py and test_reparameterization.py check ours.
NEARLY_UNIFORM = "ContinuousBernoulli(0.5 + x / 5000)"


def both(expression, **options):
    spaces = [namespace(library, **options) for library in (rushlight, oracle)]
    return spaces, [eval(expression, names) for names in spaces]


def family(expression):
    return expression.partition("(")[0]


def assert_same_with_gradients(spaces, outputs, tolerance=1e-9):
    assert_same(*outputs, tolerance)
    if np.isfinite(as_array(outputs[1])).all():
        ours, theirs = map(gradients, spaces, outputs)
        np.testing.assert_allclose(ours, theirs, rtol=10 * tolerance, atol=10 * tolerance)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "expression", [e for e in DISTRIBUTIONS if family(e) != "LKJCholesky"] + ["LKJCholesky(2, a)"]
)
def test_a_seed_gives_the_same_samples(expression, dtype):
    """PyTorch's larger LKJ draws do not follow the law, so ours have a goodness-of-fit test."""
    _, pair = both(expression, dtype=dtype)
    for shape in [(), (4, 5)]:
        samples = []
        for library, distribution in zip((rushlight, oracle), pair, strict=True):
            library.manual_seed(3)
            samples.append(distribution.sample(library.Size(shape)))
        assert_same(*samples, 1e-9 if dtype == "float64" else 2e-4)
    assert not pair[0].sample().requires_grad


@pytest.mark.parametrize("expression", [e for e in DISTRIBUTIONS if e != NEARLY_UNIFORM])
def test_rsample_gradients(expression):
    spaces, pair = both(expression)
    assert pair[0].has_rsample == pair[1].has_rsample
    if pair[1].has_rsample:
        samples = []
        for library, distribution in zip((rushlight, oracle), pair, strict=True):
            library.manual_seed(3)
            # The backward of PyTorch's Wishart.rsample raises, unless it may not redraw.
            options = {"max_try_correction": 0} if family(expression) == "Wishart" else {}
            samples.append(distribution.rsample(library.Size([2]), **options))
        is_implicit = family(expression) in (*IMPLICIT, "Wishart")
        assert_same_with_gradients(spaces, samples, 1e-3 if is_implicit else 1e-9)


@pytest.fixture
def oracle_constants_in_float64():
    oracle.set_default_dtype(oracle.float64)
    yield
    oracle.set_default_dtype(oracle.float32)


@pytest.mark.usefixtures("oracle_constants_in_float64")
@pytest.mark.parametrize("expression", DISTRIBUTIONS)
def test_methods_and_moments(expression):
    spaces, pair = both(expression)
    oracle.manual_seed(5)
    value = as_array(pair[1].sample((4,)))
    for names, distribution in zip(spaces, pair, strict=True):
        tensor = names["torch"].tensor(value, requires_grad=not pair[1].support.is_discrete)
        names.update(
            d=distribution, value=tensor, leaves=names["leaves"] + [tensor] * tensor.requires_grad
        )
    calls = [
        "d.log_prob(value)",
        "d.log_prob(value[0])",
        "d.mean",
        "d.variance",
        "d.stddev",
        "d.entropy()",
        "d.enumerate_support()",
        "d.enumerate_support(False)",
    ]
    calls += ["d.cdf(value).detach()", "d.icdf(p)"] * (expression != NEARLY_UNIFORM)
    calls += ["d.mode.detach()"] * (family(expression) != "Kumaraswamy")
    calls += [f"d.{name}" for name in pair[1].arg_constraints]
    calls += ["d._log_normalizer(*d._natural_params)"] * hasattr(pair[1], "_log_normalizer")
    for call in calls:
        try:
            expected = eval(call, spaces[1])
        except NotImplementedError:
            with pytest.raises(NotImplementedError):
                eval(call, spaces[0])
            continue
        print("comparing", call)
        outputs = [eval(call, spaces[0]), expected]
        assert_same_with_gradients(spaces, outputs, TOLERANCES.get(family(expression), 1e-8))


@pytest.mark.parametrize("expression", DISTRIBUTIONS)
def test_structure_and_expand(expression):
    _, (ours, theirs) = both(expression)
    assert repr(ours).split() == repr(theirs).split() or theirs.batch_shape == ()
    assert vars(theirs).keys() <= vars(ours).keys()
    assert (ours.batch_shape, ours.event_shape) == (theirs.batch_shape, theirs.event_shape)
    assert repr(ours.support).partition("(")[0] == repr(theirs.support).partition("(")[0]
    larger = ours.expand((4, *ours.batch_shape))
    assert type(larger) is type(ours)
    value = larger.sample((2,))
    assert value.shape == (2, 4, *ours.batch_shape, *ours.event_shape)
    assert_same(larger.log_prob(value), ours.log_prob(value))


@pytest.mark.parametrize("expression", DISTRIBUTIONS)
def test_pickle_and_copy(expression):
    names = namespace(rushlight)
    names.update({name: names[name].detach() for name in "abxpvLS"})
    original = eval(expression, names)
    value = original.sample()
    for duplicate in (pickle.loads(pickle.dumps(original)), copy.deepcopy(original)):
        assert_same(duplicate.log_prob(value), original.log_prob(value), 0)


def test_classes_have_the_same_paths_bases_and_members():
    assert sorted(rushlight.distributions.__all__) == sorted(oracle.distributions.__all__)
    for info in pkgutil.iter_modules(oracle.distributions.__path__):
        ours, theirs = (
            importlib.import_module(f"{top}.distributions.{info.name}")
            for top in ("rushlight", "torch")
        )
        assert set(getattr(theirs, "__all__", ())) <= set(dir(ours))
        for name, kind in vars(theirs).items():
            if inspect.isclass(kind) and kind.__module__ == theirs.__name__ and name != "_Match":
                own = getattr(ours, name)
                assert own.__module__ == ours.__name__
                assert [b.__name__ for b in own.__bases__] == [b.__name__ for b in kind.__bases__]
                members = {member for member in vars(kind) if not member.startswith("__")}
                assert members - {"_backward_cls"} <= set(dir(own))
                if "__init__" in vars(kind):
                    parameters = (
                        list(inspect.signature(c.__init__).parameters) for c in (own, kind)
                    )
                    assert next(parameters) == next(parameters)


BY_FAMILY = {family(expression): expression for expression in reversed(DISTRIBUTIONS)} | {
    "Uniform": "Uniform(x.abs() - 0.3, x.abs() + a)",
    "MultivariateNormal": "MultivariateNormal(x, S * a[:, :1, None])",
    "Pareto": "Pareto(p, 2 * b)",
}
PAIRS = [
    (BY_FAMILY[p.__name__], BY_FAMILY[q.__name__])
    for p, q in oracle.distributions.kl._KL_REGISTRY
    if p.__name__ not in ("ExponentialFamily", "TransformedDistribution")
] + [
    ("LogNormal(x, a)", "LogNormal(v, b)"),
    ("Wishart(a[0] + 5, S)", "Wishart(b[0] + 4, S)"),
    ("Beta(a, b)", "Uniform(-a, 1 + b)"),
    ("ContinuousBernoulli(p)", "Uniform(-a, 1 + b)"),
    *(
        ("Uniform(p / 3, p)", q)
        for q in ("Beta(a, b)", "ContinuousBernoulli(p)", "Pareto(p / 99, a)")
    ),
]


@pytest.mark.parametrize(("p", "q"), PAIRS)
def test_kl_divergence(p, q):
    spaces, firsts = both(p)
    others, seconds = both(q, seed=1)
    outputs = []
    for names, other, first, second in zip(spaces, others, firsts, seconds, strict=True):
        names["leaves"] = names["leaves"] + other["leaves"]
        outputs.append(names["kl_divergence"](first, second))
    if family(p) == "Wishart":
        # PyTorch sums each natural parameter over the event's dimensions, which `df` lacks.
        rushlight.manual_seed(0)
        value = firsts[0].sample((4000,))
        ratios = as_array(firsts[0].log_prob(value) - seconds[0].log_prob(value))
        assert (abs(as_array(outputs[0]) - ratios.mean(0)) < 4 * ratios.std(0) / 4000**0.5).all()
    else:
        assert_same_with_gradients(spaces, outputs)


TRANSFORMS = [
    "ExpTransform()", "SigmoidTransform()", "SoftplusTransform()", "TanhTransform(1)",
    "AffineTransform(v, -a)", "AffineTransform(1, 2.5, 1)", "AffineTransform(0, b, 2)",
    "ComposeTransform([ExpTransform(), PowerTransform(v)])", "StickBreakingTransform()",
    "CorrCholeskyTransform()", "SoftmaxTransform()", "AbsTransform()", "identity_transform",
    "LowerCholeskyTransform()", "PositiveDefiniteTransform()", "ReshapeTransform((2, 3), (6,))",
    "IndependentTransform(ExpTransform(), 2)", "CumulativeDistributionTransform(Normal(v, a + 1))",
    "CatTransform([ExpTransform(), TanhTransform()], -1, [2, 1])",
    "CatTransform([AffineTransform(0, 2, 1), AffineTransform(0, v, 1)], 1)",
    "StackTransform([ExpTransform(), TanhTransform()], 1)",
    "ComposeTransform([ExpTransform(), StickBreakingTransform(), "
    "ReshapeTransform((2, 4), (8,))], 1)",
    *(
        f"{registry}(constraints.{constraint})"
        for registry in ("biject_to", "transform_to")
        for constraint in [
            "real_vector", "positive", "less_than(v)", "unit_interval", "interval(v, v + a)",
            "simplex", "corr_cholesky", "stack([constraints.real, constraints.positive], 1)",
        ]
    ),
]  # fmt: skip


@pytest.mark.parametrize("expression", TRANSFORMS)
def test_transforms(expression):
    spaces, pair = both(expression)
    source = (
        "S - L"
        if "LowerCh" in expression or "Definite" in expression
        else "torch.stack([x, a - b])"
    )
    for names, transform in zip(spaces, pair, strict=True):
        names.update(t=transform, z=eval(source, names))
    for call in [
        "t(z)",
        "t.inv(t(z) * 1)",
        "t.log_abs_det_jacobian(z, t(z))",
        "t.inv.log_abs_det_jacobian(t(z), z)",
    ]:
        try:
            expected = eval(call, spaces[1])
        except NotImplementedError:
            with pytest.raises(NotImplementedError):
                eval(call, spaces[0])
            continue
        assert_same_with_gradients(spaces, [eval(call, spaces[0]), expected])
    for fact in [
        "t.bijective",
        "t.domain.event_dim",
        "t.codomain.event_dim",
        "repr(t)",
        "tuple(t.forward_shape(z.shape))",
        "tuple(t.inverse_shape(t(z).shape))",
        "t.inv.inv == t",
        "t.codomain.check(t(z)).tolist()",
    ]:
        assert eval(fact, spaces[0]) == eval(fact, spaces[1]), fact
