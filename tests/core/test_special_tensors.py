"""The slow path, for meta tensors and lazy views."""

import pytest

import rushlight as torch
from rushlight.overrides import BaseTorchFunctionMode


def meta(*sizes, dtype=None):
    return torch.ones(sizes, dtype=dtype, device="meta")


def test_a_meta_out_is_resized_and_returned():
    out = meta(0)
    assert torch.cumsum(meta(3), 0, out=out) is out
    pair = meta(0), meta(0, dtype=torch.int64)
    result = torch.sort(meta(2, 3), out=pair)
    assert result.values is pair[0] and result.indices is pair[1]
    assert [out.shape, pair[0].shape, pair[1].shape] == [(3,), (2, 3), (2, 3)]


def test_real_data_is_never_written_from_meta():
    real = torch.zeros(2, 2)
    for write in [
        lambda: real.addmm_(meta(2, 2), meta(2, 2)),
        lambda: torch.cumsum(meta(2, 2), 0, out=real),
    ]:
        with pytest.raises(RuntimeError, match="same device"):
            write()
    assert not real.any()


def test_sampling_on_meta_draws_nothing():
    x, own = meta(3), torch.Generator()
    before = torch.get_rng_state(), own.get_state()
    for options in {}, {"generator": own}:
        for name in "bernoulli", "poisson", "_standard_gamma", "_sample_dirichlet", "rand_like":
            assert getattr(torch, name)(x, **options).is_meta
        for name in "bernoulli_", "normal_", "uniform_", "exponential_", "random_", "cauchy_":
            assert getattr(x, name)(**options) is x
        for sample in torch.normal, torch.binomial:
            assert sample(x, x, **options).is_meta
        assert torch.multinomial(x, 2, **options).shape == (2,)
    assert torch.poisson(x, own).is_meta
    assert torch.nn.functional.dropout(x).is_meta
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.equal(own.get_state(), before[1])


def test_a_conjugate_view_is_written_however_it_is_given():
    z = torch.tensor([1j, 2 + 1j])
    out = torch.empty(0, dtype=z.dtype).conj()
    assert torch.cumsum(z, 0, out=out) is out
    assert out.tolist() == [1j, 2 + 2j]
    assert torch.neg_(input=out) is out
    assert out.tolist() == [-1j, -2 - 2j]
    pair = z.conj().imag, torch.empty(2, dtype=torch.int64)
    assert torch.sort(torch.tensor([5.0, 4.0]), out=pair).values is pair[0]
    assert z.tolist() == [-4j, 2 - 5j]


def test_endless_nesting_is_refused_under_a_mode_too():
    loop = []
    loop.append(loop)
    with BaseTorchFunctionMode(), pytest.raises(ValueError, match="nested at most 64 deep"):
        torch.tensor(loop)
