"""The generator, and what the samplers do with unusual and bad arguments."""

import copy
import pickle
from math import inf, nan

import pytest

import rushlight as torch
from rushlight.nn import functional


def test_a_generator_survives_pickling_and_copying():
    generator = torch.Generator().manual_seed(-1)
    torch.randn(1, generator=generator)
    duplicates = [
        pickle.loads(pickle.dumps(generator)),
        copy.deepcopy(generator),
        generator.clone_state(),
    ]
    expected = torch.randn(3, generator=generator).tolist()
    for duplicate in duplicates:
        assert duplicate.initial_seed() == 2**64 - 1
        assert torch.randn(3, generator=duplicate).tolist() == expected


def test_seed_picks_a_new_seed_that_can_be_replayed():
    seed = torch.seed()
    first = torch.rand(3).tolist()
    assert torch.initial_seed() == seed != torch.seed()
    torch.manual_seed(seed)
    assert torch.rand(3).tolist() == first


def test_fork_rng_restores_the_stream_even_after_an_error():
    before = torch.get_rng_state().tolist()
    with pytest.raises(KeyError), torch.random.fork_rng(devices=[]):
        torch.randn(3)
        raise KeyError
    assert torch.get_rng_state().tolist() == before
    with torch.random.fork_rng(enabled=False):
        torch.rand(1)
    assert torch.get_rng_state().tolist() != before


BAD_CALLS = {
    RuntimeError: [
        "x.uniform_(2, 1)", "x.uniform_(0, inf)", "x.uniform_(nan, 1)", "x.uniform_(-3e38, 3e38)",
        "x.normal_(0, -1)", "x.normal_(0, nan)", "x.expand(2, 3).normal_()", "x.exponential_(0)",
        "x.cauchy_(0, 0)", "x.log_normal_(0, 0)", "x.geometric_(1)", "x.bernoulli_(1.5)",
        "x.bernoulli_(torch.tensor([0.5, 0.5, nan]))", "x.bernoulli_(torch.ones(2, 3))",
        "x.random_(3, 3)", "x.char().random_(300)", "x.half().random_(10**6)",
        "x.random_(2**30 + 1, 2**30 + 3)", "x.cfloat().random_()", "x.long().exponential_()",
        "x.clone().requires_grad_().uniform_()", "torch.normal(x, -x)", "torch.randperm(-1)",
        "torch.randperm(300, dtype=torch.uint8)", "torch.rand(-1)", "torch.poisson(-x)",
        "torch.rand(3, out=x, dtype=torch.float64)", "torch._standard_gamma(-x)",
        "torch.binomial(x, x.double())", "x.multinomial(4)", "x.multinomial(0)",
        "(x * 0).multinomial(1)", "(x * inf).multinomial(2, True)", "(-x).multinomial(1)",
        "x[:0].multinomial(2, True)", "x.long().multinomial(1)", "torch.dropout(x, 2, True)",
        "torch.set_rng_state(x.byte())", "torch.set_rng_state(torch.zeros(5056).byte())",
        "torch.Generator().manual_seed(1.5)", "torch.Generator('cuda')",
        "functional.dropout1d(x)", "torch.multinomial(x, 3, out=x)",
    ],
    NotImplementedError: [
        "torch.rand(2, dtype=int)", "torch.randn(2, dtype=int)", "x.long().bernoulli()",
    ],
    ValueError: [
        "torch.manual_seed(2**64)", "torch.manual_seed(-(2**63) - 1)", "functional.dropout(x, -1)",
    ],
    TypeError: ["torch.set_rng_state(x)", "torch.set_rng_state([1])", "torch.rand(2, generator=1)"],
}  # fmt: skip


@pytest.mark.parametrize(
    ("error", "call"), [(error, call) for error, calls in BAD_CALLS.items() for call in calls]
)
def test_a_bad_call_raises_and_changes_nothing(error, call):
    x, state = torch.ones(3), torch.get_rng_state().tolist()
    with pytest.raises(error):
        eval(call, {"torch": torch, "functional": functional, "x": x, "inf": inf, "nan": nan})
    assert x.tolist() == [1, 1, 1]
    assert torch.get_rng_state().tolist() == state


def test_parameters_that_are_not_finite_do_not_hang():
    odd = torch.tensor([nan, inf])
    assert str(torch._standard_gamma(odd).tolist()) == "[nan, inf]"
    assert str(torch.binomial(odd, torch.tensor(0.5)).tolist()) == "[nan, inf]"
    assert torch.binomial(torch.tensor(5.0), torch.tensor(nan)).isnan()
    assert torch.poisson(odd[1]) == inf
    assert torch._sample_dirichlet(odd).isnan().all()


def test_large_whole_numbers_stay_inside_their_range():
    torch.manual_seed(0)
    values = torch.empty(500).random_(2**24 + 1, 2**24 + 8).tolist()
    assert 2**24 + 1 <= min(values) < max(values) < 2**24 + 8


def test_meta_tensors_draw_nothing():
    state = torch.get_rng_state().tolist()
    assert torch.randn(3, 4, device="meta").uniform_().shape == (3, 4)
    assert torch.get_rng_state().tolist() == state


def test_draws_pass_no_gradient_to_what_they_replace():
    leaf = torch.full((3,), 0.5, requires_grad=True)
    total = (
        leaf.clone().normal_() + torch.normal(leaf, leaf) + leaf.bernoulli() + torch.poisson(leaf)
    )
    total.sum().backward()
    assert leaf.grad.tolist() == [0, 0, 0]


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize(
    ("name", "shape", "channel_dims"),
    [
        ("dropout1d", (40, 3), 1),
        ("dropout1d", (5, 8, 3), 2),
        ("dropout2d", (5, 8, 2, 2), 2),
        ("dropout3d", (40, 2, 2, 2), 1),
        ("dropout3d", (5, 8, 1, 2, 2), 2),
    ],
)
def test_channel_dropout_drops_whole_channels(name, shape, channel_dims, inplace):
    torch.manual_seed(0)
    input = torch.ones(shape)
    result = getattr(functional, name)(input, 0.5, inplace=inplace)
    assert (result is input) == inplace
    assert {frozenset(row) for row in result.flatten(channel_dims).reshape(40, -1).tolist()} == {
        frozenset([0]),
        frozenset([2]),
    }


def test_the_gradient_of_dropout_is_its_mask():
    input = torch.ones(50, requires_grad=True)
    result = functional.dropout(input, 0.3)
    result.sum().backward()
    assert input.grad.tolist() == result.tolist()
