"""A seed gives PyTorch's numbers, and leaves the generator where PyTorch leaves it."""

import numpy as np
import pytest

import rushlight

FLOATS = ["float32", "float64", "float16", "bfloat16"]
DRAWS = [
    *(
        call.replace("D", f"dtype=torch.{dtype}")
        for dtype in FLOATS
        for call in [
            "torch.rand(9001, D)",
            "(torch.rand(1), torch.rand(700, D))[1]",
            "torch.empty(9001, D).uniform_(-0.3, 0.77)",
            "torch.empty(4, 6, D)[:, ::2].t().uniform_()",
            "torch.randn(15, D)",
            "torch.randn(5003, D)",
            "torch.empty(5, D).normal_(0.3, 1.7)",
            "torch.empty(4, 5, D).t().normal_()",
            "torch.empty(50, D).random_()",
            "torch.empty(50, D).random_(5, None)",
            "torch.empty(50, D).exponential_(0.7)",
            "torch.empty(50, D).cauchy_(1, 2.3)",
            "torch.empty(50, D).log_normal_(0.1, 0.7)",
            "torch.empty(50, D).geometric_(0.1)",
            "torch.empty(5, 9, D).t().bernoulli_(0.3)",
            "torch.empty(5, 9, D).t().bernoulli_(torch.rand(5))",
            "torch.bernoulli(torch.rand(5, 9, D).t())",
            "torch.multinomial(torch.rand(9, 5, D), 1)",
            "torch.randperm(200, D)",
        ]
    ),
    *(
        call.replace("D", f"dtype=torch.{dtype}")
        for dtype in FLOATS[:2]
        for call in [
            "torch.empty(100, D).normal_(0.3, 1.7)",
            "torch.normal(torch.rand(7, D), torch.rand(3, 1, D))",
            "torch.normal(0.5, torch.rand(40, D))",
            "torch.normal(torch.rand(40, D), 0.3)",
            "torch.normal(2, 3, (4, 5), D)",
            "torch.multinomial(torch.rand(9, 5, D).t(), 4)",
            "torch.multinomial(torch.rand(3, 80, D), 100, True)",
            "torch.dropout(torch.rand(9, 5, D).t(), 0.3, True)",
            "torch.feature_dropout(torch.rand(3, 5, 2, D), 0.3, True)",
            "torch.alpha_dropout(torch.rand(30, D), 0.3, True)",
            "torch.feature_alpha_dropout_(torch.rand(3, 5, 2, D), 0.3, True)",
            "torch.native_dropout(torch.rand(30, D), 0.3, True)[0]",
            "torch.poisson(torch.rand(50, 40, D).t() * 40)",
            "torch.binomial(torch.randint(200, (3000,), D), torch.rand(3000, D))",
            "torch.rand(3, out=torch.empty(0, D))",
            "torch.randn_like(torch.empty(3, 9, D).t())",
        ]
    ),
    *(
        f"torch.empty(20, dtype=torch.{dtype}).random_()"
        for dtype in ["bool", "uint8", "int8", "int16", "int32", "int64"]
    ),
    "torch.view_as_real(torch.randn(3, dtype=torch.complex64))",
    "torch.view_as_real(torch.randn(30, dtype=torch.complex128))",
    "torch.view_as_real(torch.rand(3, dtype=torch.complex64))",
    "torch.randint(-5, 5, (700,))",
    "torch.randint(2**28 - 1, (9,))",
    "torch.randint(2**28, (9,), dtype=torch.int32)",
    "torch.randint_like(torch.empty(9), 3, 50)",
    "torch.empty(9, dtype=torch.int64).random_(-5, None)",
    "torch.empty(9, dtype=torch.int64).random_(-(2**63), None)",
    "torch.empty(9).random_(0, 2**30)",
    "torch.empty(9, dtype=torch.int32).geometric_(0.2)",
    "torch.randperm(60000)",
    "torch.bernoulli(torch.rand(9), out=torch.empty(0, dtype=torch.int32))",
    "torch.multinomial(torch.rand(9), 3, out=torch.empty(0, dtype=torch.int64))",
]


@pytest.fixture(scope="module")
def oracle():
    return pytest.importorskip("torch")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("call", DRAWS)
def test_same_numbers_and_state(oracle, call):
    outcomes = []
    for library in (rushlight, oracle):
        library.manual_seed(11)
        drawn = eval(call, {"torch": library})
        state = library.get_rng_state().tolist()[: 24 + 624 * 8]
        outcomes.append((drawn.tolist(), str(drawn.dtype), drawn.stride(), state))
    ours, theirs = outcomes
    assert ours[1:] == theirs[1:]
    np.testing.assert_array_equal(ours[0], theirs[0])


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("name", ["_standard_gamma", "_sample_dirichlet"])
def test_gamma_draws_agree_to_the_last_places(oracle, name, dtype):
    concentrations = np.random.default_rng(0).uniform(0.05, 4, (500, 4)).astype(dtype)
    outcomes = []
    for library in (rushlight, oracle):
        library.manual_seed(11)
        outcomes.append(getattr(library, name)(library.tensor(concentrations)).numpy())
    np.testing.assert_allclose(*outcomes, rtol=32 * np.finfo(dtype).eps)


def test_states_cross_between_the_libraries(oracle):
    for source, target in [(rushlight, oracle), (oracle, rushlight)]:
        for words in (0, 1, 620, 700):
            generator = source.Generator().manual_seed(2**40 + 3)
            source.randn(min(words, 1), generator=generator)
            source.rand(words, generator=generator)
            state = target.tensor(generator.get_state().tolist(), dtype=target.uint8)
            resumed = target.Generator().set_state(state)
            assert resumed.initial_seed() == 2**40 + 3
            expected = source.randn(5, generator=generator).tolist()
            assert target.randn(5, generator=resumed).tolist() == expected


def test_single_float32_normals_are_the_float64_ones_rounded():
    outcomes = []
    for dtype in (rushlight.float32, rushlight.float64):
        rushlight.manual_seed(5)
        shapes = [(1, 1), (1, 4), (1, 7), (1001, 999)]
        drawn = [rushlight.empty(shape, dtype=dtype).t().normal_().flatten() for shape in shapes]
        outcomes.append(rushlight.cat(drawn).float().numpy())
    np.testing.assert_array_equal(*outcomes)


def test_the_words_are_those_of_mt19937():
    words = np.random.RandomState(7).randint(0, 2**32, 2000, dtype=np.uint32)
    rushlight.manual_seed(7)
    assert rushlight.rand(2000).tolist() == ((words & 0xFFFFFF) / 2**24).tolist()
