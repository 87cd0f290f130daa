"""The top-level spellings of layers, compared with PyTorch's."""

import numpy as np
import pytest

import rushlight as rl

CALLS = [
    "kl_div(a, b.abs())",
    "kl_div(a, b.abs(), 1)",
    "margin_ranking_loss(a, b, c.sign())",
    "hinge_embedding_loss(a, b.sign())",
    "triplet_margin_loss(a, b, c)",
    "binary_cross_entropy_with_logits(a, b.sigmoid())",
    "kl_div(a, b, 2, log_target=True)",
    "margin_ranking_loss(a, b, c.sign(), 0.3, 0)",
    "hinge_embedding_loss(a, b.sign(), 0.5, 2)",
    "cosine_embedding_loss(a, b, c[:, 0].sign(), 0.1)",
    "triplet_margin_loss(a, b, c, 0.5, 3.0, 1e-3, True, 0)",
    "poisson_nll_loss(a.abs(), b.abs() * 3, False, True, 1e-3, 2)",
    "binary_cross_entropy_with_logits(a, b.sigmoid(), c.abs(), c[0].exp(), 0)",
    "grid_sampler(image, image[..., :2], 2, 1, True)",
    "affine_grid_generator(image[:, 0, :2], [2, 1, 3, 4], False)",
    "embedding_renorm_(a, b.argmax(0)[:2], 1.0, 2.0)",
    "native_layer_norm(image, [3, 3], b[:, :3], None, 1e-3)",
    "native_group_norm(image, a[0], a[1], 2, 4, 9, 2, 1e-3)",
    "native_batch_norm(image, a[0], a[1], None, None, True, 0.1, 1e-3)",
    "native_batch_norm(image, a[0], a[1], b[0], b[1].exp(), False, 0.1, 1e-3)",
    "norm_except_dim(image, 3, 1)",
    "norm_except_dim(image, 2, -1)",
    "vander(a[0])",
    "vander((a[0] * 3).int(), 3, True)",
    "vander(a[0], 0)",
    "spmm(a, b.T)",
]


def results(library, call):
    rng = np.random.default_rng(0)
    shapes = {"a": (3, 4), "b": (3, 4), "c": (3, 4), "image": (2, 4, 3, 3)}
    inputs = {name: library.tensor(rng.standard_normal(shape)) for name, shape in shapes.items()}
    found = eval(f"library.{call}", {"library": library, **inputs})
    return [tensor.numpy() for tensor in (found if isinstance(found, tuple) else [found])]


@pytest.mark.parametrize("call", CALLS)
def test_values(call):
    theirs = results(pytest.importorskip("torch"), call)
    for ours, expected in zip(results(rl, call), theirs, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-10, atol=1e-12, strict=True)


def test_unknown_code_is_refused():
    with pytest.raises(RuntimeError, match="reduction"):
        rl.kl_div(rl.ones(1), rl.ones(1), 3)
