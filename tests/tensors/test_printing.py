"""Tensors print as PyTorch's do."""

import numpy as np
import pytest

import rushlight as rl

SHAPES = [(), (1,), (7,), (40,), (3, 20), (2, 3, 4), (1200,), (40, 40), (8, 2, 70), (0,), (2, 0)]
OPTIONS = [
    {},
    {"precision": 2, "linewidth": 50},
    {"sci_mode": True},
    {"sci_mode": False},
    {"profile": "short"},
    {"threshold": 5, "edgeitems": 1},
    {"threshold": 5, "edgeitems": 0},
]


def sample_arrays():
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        for scale in (1e-6, 1, 50, 1e9):
            normal = rng.standard_normal(shape) * scale
            special = np.where(rng.random(shape) < 0.3, rng.choice([np.nan, -np.inf, 0]), normal)
            for values in (normal, np.round(normal), special, normal + 1j * np.round(normal * 3)):
                yield np.array(values)
            yield np.array(normal, np.float32)
            yield np.array(normal, np.int64)
        yield np.array(rng.random(shape) < 0.5)
        yield np.array(rng.random(shape) * 200, np.uint8)


@pytest.fixture
def restored_options():
    yield
    rl.set_printoptions(profile="default")


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_text_is_pytorchs(options, restored_options):
    torch = pytest.importorskip("torch")
    rl.set_printoptions(**options)
    torch.set_printoptions(**options)
    try:
        for array in sample_arrays():
            assert repr(rl.from_numpy(array)) == repr(torch.from_numpy(array))
    finally:
        torch.set_printoptions(profile="default")


def test_remarks():
    leaf = rl.ones(2, dtype=rl.float64, requires_grad=True)
    assert repr(leaf) == "tensor([1., 1.], dtype=torch.float64, requires_grad=True)"
    assert repr(leaf.float()) == "tensor([1., 1.], grad_fn=<ToCopyBackward0>)"
    assert repr(rl.empty(0, 3, dtype=rl.int64)) == "tensor([], size=(0, 3), dtype=torch.int64)"
    assert repr(rl.empty(2, device="meta")) == "tensor(..., device='meta', size=(2,))"


def test_subclass_prints_its_name():
    class Grid(rl.Tensor):
        pass

    assert repr(Grid([[1, 2], [3, 4]])) == "Grid([[1., 2.],\n      [3., 4.]])"


def test_huge_tensor_reads_only_what_it_shows():
    assert repr(rl.ones(1).expand(2**60)) == "tensor([1., 1., 1.,  ..., 1., 1., 1.])"


def test_format():
    assert f"{rl.tensor(0.5):.2f} {rl.tensor(7):03d} {rl.ones(1)}" == "0.50 007 tensor([1.])"
    with pytest.raises(TypeError):
        f"{rl.ones(2):.2f}"


def test_unknown_profile_is_refused():
    with pytest.raises(ValueError, match="tiny"):
        rl.set_printoptions(profile="tiny")
