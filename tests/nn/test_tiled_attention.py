"""Attention over many queries, beside its formula."""

import math

import numpy as np
import pytest
from support.instruction_sets import assert_tests_pass_on, every_narrower_set
from support.matrix_checks import assert_close, layouts, normal
from support.reduction_checks import assert_same_bits_on_any_threads

import rushlight as torch
from rushlight.nn import functional as F

# Queries, keys, and the features of a key and of a value.
SHAPES = [
    (290, 1, 1, 1), (15, 20, 5, 3), (70, 200, 16, 70), (131, 97, 80, 8), (300, 300, 8, 8),
    (70, 40, 260, 9),
]  # fmt: skip


def formula(query, key, value, attn_mask=None, is_causal=False):
    scores = query @ key.mT / math.sqrt(query.size(-1))
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores).triu(1) > 0, -math.inf)
    is_blind = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0) @ value


def masks_for(rng, queries, keys):
    full = np.where(rng.random((2, 1, queries, keys)) < 0.3, -np.inf, normal(rng, (queries, keys)))
    full[:, :, 3] = full[:, :, 5, :-1] = -np.inf
    full[:, :, 6] = np.finfo("float32").min
    padding = np.where(np.arange(keys) > [[[[keys // 2]]], [[[keys]]]], -np.inf, 0)
    return [{}, {"is_causal": True}, {"attn_mask": full}, {"attn_mask": padding}]


def with_gradients(attend, tensors, settings):
    leaves = [x.detach().requires_grad_() for x in tensors]
    if "attn_mask" in settings:
        settings = {"attn_mask": torch.tensor(settings["attn_mask"]).to(leaves[0].dtype)}
    result = attend(*leaves, **settings)
    grad = torch.arange(result.numel()).sin().view(result.mT.shape).mT.to(result.dtype)
    return result.detach(), *torch.autograd.grad(result, leaves, grad)


def operands(rng, queries, keys, depth, value_depth):
    shapes = (queries, depth), (keys, depth), (keys, value_depth)
    return [normal(rng, (2, 3, *shape), "float32") for shape in shapes]


@pytest.mark.parametrize("shape", SHAPES)
def test_values_and_gradients(shape):
    rng = np.random.default_rng(0)
    arrays = operands(rng, *shape)
    for settings in masks_for(rng, *shape[:2]):
        expected = with_gradients(formula, [torch.tensor(x).double() for x in arrays], settings)
        for dtype in ("float32", "float64"):
            for tensors in zip(*(layouts(x.astype(dtype)) for x in arrays), strict=True):
                results = with_gradients(F.scaled_dot_product_attention, tensors, settings)
                for got, want in zip(results, expected, strict=True):
                    assert_close(got, want.numpy())


@pytest.mark.parametrize("shape", SHAPES[2:])
def test_threads_change_no_bit(shape):
    tensors = [torch.tensor(x) for x in operands(np.random.default_rng(0), *shape)]
    attend = F.scaled_dot_product_attention
    assert_same_bits_on_any_threads(lambda: with_gradients(attend, tensors, {"is_causal": True}))


def test_what_is_saved_grows_with_the_length_and_not_its_square():
    x, saved = torch.randn(1, 1, 500, 8, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        F.scaled_dot_product_attention(x, x, x)
    assert max(tensor.numel() for tensor in saved) <= 500 * 10


def test_the_result_can_be_changed_in_place_and_a_mask_has_a_gradient():
    q, k, v = (torch.tensor(x).double() for x in operands(np.random.default_rng(0), *SHAPES[1]))
    mask = torch.zeros(15, 20, dtype=torch.float64)
    for leaf in (q, mask):
        leaf.requires_grad_()
        got, want = (
            torch.autograd.grad(attend(q, k, v, mask).mul_(3).sum(), leaf)[0]
            for attend in (F.scaled_dot_product_attention, formula)
        )
        assert_close(got, want.numpy())


def test_nan_reaches_the_queries_that_see_it():
    q, k, v = map(torch.tensor, operands(np.random.default_rng(0), *SHAPES[4]))
    k[..., 100, 0] = q[..., 7, 0] = math.nan
    is_nan = F.scaled_dot_product_attention(q, k, v, is_causal=True)[0, 0].isnan()
    assert is_nan.all(-1).tolist() == [i == 7 or i >= 100 for i in range(300)]


@pytest.mark.parametrize("mask_shape", [None, (20,), (2, 1, 1, 20), (2, 12, 1, 20)])
def test_one_query_in_each_of_a_group_of_heads(mask_shape):
    rng = np.random.default_rng(0)
    q, k, v = (torch.tensor(normal(rng, (2, *s))) for s in [(12, 1, 5), (3, 20, 5), (3, 20, 7)])
    mask = mask_shape and torch.tensor(normal(rng, mask_shape))
    expected = formula(q, k.repeat_interleave(4, 1), v.repeat_interleave(4, 1), mask)
    assert_close(F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True), expected.numpy())


@every_narrower_set
def test_other_instruction_sets(instruction_set):
    assert_tests_pass_on(instruction_set, [__file__], "not other_instruction_sets")
