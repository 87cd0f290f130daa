"""Losses and attention on masked scores, confident predictions and extreme scales."""

import math
from math import exp, inf, log

import pytest
from pytest import approx

import rushlight as torch
from rushlight import nn
from rushlight._dispatch.decompositions import attention
from rushlight.autograd import gradcheck, gradgradcheck
from rushlight.nn import functional as F


@pytest.fixture(params=[False, True], ids=["fused", "create_graph"])
def evaluate(request):
    """A function's sum, and then its gradient, by either kind of backward."""

    def run(function, values):
        x = torch.tensor(values, requires_grad=True)
        result = function(x).sum()
        (slopes,) = torch.autograd.grad(result, x, create_graph=request.param)
        return [result.item(), *slopes.flatten().tolist()]

    return run


def like(x, *values):
    return torch.tensor(values)[: x.size(-1)].expand_as(x)


MASKABLE = {
    "soft targets": lambda x: F.cross_entropy(x, like(x, 0.4, 0.6, 0)),
    "weighted": lambda x: F.cross_entropy(x, like(x, 0.4, 0.6, 0), like(x, 2.0, 3, 4)[0]),
    "kl_div": lambda x: F.kl_div(x.log_softmax(1), like(x, 0.4, 0.6, 0), reduction="sum"),
    "log_target": lambda x: F.kl_div(
        x.log_softmax(1), like(x, 0.4, 0.6, 0).log(), reduction="sum", log_target=True
    ),
    "teacher": lambda x: F.kl_div((x / 2).log_softmax(1), x.softmax(1), reduction="sum"),
    "log teacher": lambda x: F.kl_div(
        (x / 2).log_softmax(1), x.log_softmax(1), reduction="sum", log_target=True
    ),
    "soft teacher": lambda x: F.cross_entropy(x / 2, x.softmax(1)),
    "binary": lambda x: F.binary_cross_entropy_with_logits(x, like(x, 0.4, 1, 0), reduction="sum"),
    "binary teacher": lambda x: F.binary_cross_entropy_with_logits(
        x / 2, x.sigmoid(), reduction="sum"
    ),
    "pos_weight": lambda x: F.binary_cross_entropy_with_logits(
        x, like(x, 0.4, 1, 0), reduction="sum", pos_weight=torch.tensor(3.0)
    ),
    "no weight": lambda x: F.binary_cross_entropy_with_logits(
        x, like(x, 0.4, 1, 1), like(x, 2.0, 1, 0), reduction="sum"
    ),
    "multilabel": lambda x: F.multilabel_soft_margin_loss(x, like(x, 0.0, 1, 0)) * x.size(1),
    "poisson": lambda x: F.poisson_nll_loss(x, like(x, 2.0, 1, 0), full=True, reduction="sum"),
    "margin": lambda x: F.multi_margin_loss(x, torch.tensor([0])) * x.size(1),
}


@pytest.mark.parametrize("name", MASKABLE)
def test_a_masked_class_without_mass_changes_nothing(name, evaluate):
    expected = evaluate(MASKABLE[name], [[0.3, 1.0]])
    assert evaluate(MASKABLE[name], [[0.3, 1.0, -inf]]) == approx([*expected, 0], abs=1e-6)


def test_mass_on_a_masked_class_costs_infinity_and_nan_is_not_hidden():
    logits, target = torch.tensor([[0.0, -inf]]), torch.tensor([[0.5, 0.5]])
    losses = [F.cross_entropy, F.binary_cross_entropy_with_logits]
    losses += [lambda x, y: F.kl_div(x, y, reduction="sum")]
    losses += [lambda x, y: F.kl_div(x, y.log(), reduction="sum", log_target=True)]
    for loss in losses:
        assert loss(logits, target).item() == inf
        assert loss(torch.tensor([[0.0, math.nan]]), torch.tensor([[1.0, 0.0]])).isnan()


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_rows_and_classes_without_weight_may_hold_anything(smoothing, evaluate):
    def loss(x):
        labels, weight = torch.tensor([0, 2, -100])[: len(x)], torch.tensor([1.0, 2, 0])
        return F.cross_entropy(x, labels, weight, label_smoothing=smoothing)

    rows = [[0.3, 1.0, -inf], [0.5, 0.1, -inf]]
    expected = evaluate(loss, [[*row[:2], -200.0] for row in rows])
    assert evaluate(loss, [*rows, [math.nan, -inf, 0]]) == approx([*expected, 0, 0, 0], abs=1e-6)


def test_negative_smoothing_is_refused():
    with pytest.raises(RuntimeError, match="label_smoothing"):
        F.cross_entropy(torch.zeros(1, 2), torch.tensor([0]), label_smoothing=-0.1)


@pytest.mark.parametrize("margin", [18.0, 60.0])
def test_a_confident_prediction_keeps_its_loss_and_gradient(margin, evaluate):
    tail, one = exp(-margin), torch.ones(1)
    for sign in (1, -1):
        expected = approx([tail, -sign * tail], rel=1e-5, abs=0)
        label = one * (sign > 0)
        assert (
            evaluate(lambda x, y=sign * one: F.soft_margin_loss(x, y), [sign * margin]) == expected
        )
        for weight in (None, one):
            loss = nn.BCEWithLogitsLoss(pos_weight=weight)
            assert evaluate(lambda x, f=loss, y=label: f(x, y), [sign * margin]) == expected
    found = evaluate(lambda x: F.cross_entropy(x, torch.tensor([1])), [[0.0, margin, 0.0]])
    assert found == approx([2 * tail, tail, -2 * tail, tail], rel=1e-5, abs=0)


def test_binary_cross_entropy_near_its_ends(evaluate):
    def against(label):
        return lambda x: F.binary_cross_entropy(x, torch.tensor([label]))

    assert evaluate(against(1.0), [1e-20]) == approx([-log(1e-20), -1e20])
    assert evaluate(against(0.0), [1e-20]) == approx([0, 1])
    assert evaluate(against(1.0), [0.0]) == approx([100, -1e12])
    ends = torch.tensor([0.0, 1.0])
    found = evaluate(lambda y: F.binary_cross_entropy(ends, y, reduction="sum"), [0.0, 1.0])
    assert found == [0, 100, -100]


@pytest.mark.parametrize("log_input", [False, True])
def test_the_full_poisson_loss_of_a_large_count(log_input):
    count = torch.tensor(2.0**22)
    loss = F.poisson_nll_loss(count.log() if log_input else count, count, log_input, full=True)
    assert loss.item() == approx(log(2 * math.pi * 2**22) / 2, rel=1e-5)


def test_squares_out_of_range_do_not_spoil_a_loss_that_is_in_range():
    zero = torch.zeros(1)
    loss = F.gaussian_nll_loss(zero + 1e20, zero, zero + 1e38)
    assert loss.item() == approx((log(1e38) + 100) / 2)
    assert F.smooth_l1_loss(zero + 1e-25, zero, beta=2e-25).item() * 1e25 == approx(0.25)


def test_ctc_loss_with_a_masked_label(evaluate):
    def loss(x):
        return F.ctc_loss(x.log_softmax(-1), torch.tensor([1]), [2], [1], reduction="sum")

    total, *slopes = evaluate(loss, [[0.0, 0.0, -inf]] * 2)
    assert (total, slopes) == (approx(-log(0.75)), approx([1 / 6, -1 / 6, 0] * 2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("need_weights", [True, False])
def test_a_sequence_of_padding_attends_to_nothing(need_weights, dtype):
    torch.manual_seed(0)
    layer = nn.MultiheadAttention(4, 2, dtype=dtype)
    nn.init.ones_(layer.out_proj.bias)
    x = torch.randn(3, 2, 4, dtype=dtype, requires_grad=True)
    padding = torch.tensor([[False, True, False], [True] * 3])
    output, weights = layer(x, x, x, padding, need_weights)
    output.square().sum().backward()
    assert (output[:, 1] == 1).all() and (x.grad[:, 1] == 0).all()
    assert all(p.grad.isfinite().all() for p in layer.parameters())
    if need_weights:
        assert weights.sum(-1).flatten().tolist() == approx([1] * 3 + [0] * 3, abs=0.01)


def test_the_masked_softmax_agrees_with_its_general_path(monkeypatch):
    torch.manual_seed(0)
    scores = torch.randn(11, 3, dtype=torch.float64, requires_grad=True)
    mask = torch.zeros(3, 11, dtype=torch.float64)
    mask[0], mask[1, :9] = -inf, -inf

    def weights(x):
        return attention.weights_of(x.T + mask)

    fused = weights(scores)
    assert gradcheck(weights, scores) and gradgradcheck(weights, scores)
    monkeypatch.setattr(torch._C, "_attention_softmax", lambda scores: None)
    torch.testing.assert_close(fused, weights(scores))


@pytest.mark.parametrize("extra", ["add_bias_kv", "add_zero_attn"])
def test_the_causal_hint_does_not_hide_added_keys(extra):
    torch.manual_seed(0)
    layer, x = nn.MultiheadAttention(4, 2, **{extra: True}), torch.randn(3, 4)
    mask = nn.Transformer.generate_square_subsequent_mask(3)
    hinted = layer(x, x, x, need_weights=False, attn_mask=mask, is_causal=True)[0]
    torch.testing.assert_close(hinted, layer(x, x, x, attn_mask=mask)[0])
