"""The fused nodes against numerical derivatives, NumPy and their own formulas."""

import itertools
import math

import numpy as np
import pytest
from scipy import special

import rushlight as torch
from rushlight import nn
from rushlight._dispatch.decompositions import recurrent
from rushlight.autograd import gradcheck, gradgradcheck
from rushlight.nn import functional as F


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def leaf(*shape):
    return (torch.rand(shape, dtype=torch.float64) * 0.9 + 0.05).requires_grad_()


def check_derivatives(function, *inputs):
    assert gradcheck(function, inputs) and gradgradcheck(function, inputs)
    outputs = function(*inputs)
    total = sum(y.sin().sum() for y in (outputs if isinstance(outputs, tuple) else [outputs]))
    fused = torch.autograd.grad(total, inputs, retain_graph=True)
    for ours, formula in zip(
        fused, torch.autograd.grad(total, inputs, create_graph=True), strict=True
    ):
        assert torch.allclose(ours, formula, atol=1e-12)


PAIR_LOSSES = [
    (F.mse_loss, {}, lambda x, y: (x - y) ** 2),
    (F.l1_loss, {}, lambda x, y: abs(x - y)),
    (F.huber_loss, {"delta": 0.3}, lambda x, y: special.huber(0.3, x - y)),
    (F.smooth_l1_loss, {"beta": 0.3}, lambda x, y: special.huber(0.3, x - y) / 0.3),
    (F.binary_cross_entropy, {}, lambda x, y: -y * np.log(x) - (1 - y) * np.log1p(-x)),
    (F.binary_cross_entropy_with_logits, {}, lambda x, y: np.logaddexp(0, x) - x * y),
]
REDUCTIONS = {"none": lambda x: x, "mean": np.mean, "sum": np.sum}


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(("loss", "options", "formula"), PAIR_LOSSES)
def test_pair_losses(loss, options, formula, reduction):
    for count, dtype in itertools.product([1, 7, 8, 13, 70_001], [torch.float32, torch.float64]):
        x, y = leaf(count, 2).detach().to(dtype).unbind(1)
        expected = REDUCTIONS[reduction](formula(x.double().numpy(), y.double().numpy()))
        result = loss(x, y, reduction=reduction, **options).numpy()
        np.testing.assert_allclose(result, expected, rtol=50 * torch.finfo(dtype).eps)
    check_derivatives(
        lambda x, y: loss(x.T, y, reduction=reduction, **options), leaf(3, 2), leaf(2, 3)
    )
    target = leaf(9).detach()
    check_derivatives(lambda x: loss(x, target, reduction=reduction, **options), leaf(9))


@pytest.mark.parametrize("classes", [1, 3, 8, 21])
def test_cross_entropy(classes):
    x, weight, target = leaf(11, classes), leaf(classes).detach(), torch.randint(classes, (11,))
    target[4] = -100
    kept = target.numpy() >= 0
    picked = special.log_softmax(x.detach().numpy(), 1)[kept, target.numpy()[kept]]
    expected = np.average(-picked, weights=weight.numpy()[target.numpy()[kept]])
    assert F.cross_entropy(x, target, weight).item() == pytest.approx(expected, abs=1e-13)
    for loss, reduction in itertools.product([F.cross_entropy, F.nll_loss], REDUCTIONS):
        if classes < 8:
            check_derivatives(lambda x, f=loss, r=reduction: f(x, target, weight, reduction=r), x)


def test_ignored_rows_get_no_gradient_whatever_they_hold():
    x = torch.tensor([[0.0, 0.0], [math.nan, -math.inf]], requires_grad=True)
    F.cross_entropy(x, torch.tensor([0, -100])).backward()
    assert x.grad.tolist() == [[-0.5, 0.5], [0, 0]]
    x.grad, loss = None, F.cross_entropy(x, torch.tensor([-100, -100]))
    loss.backward()
    assert loss.isnan() and x.grad.tolist() == [[0, 0], [0, 0]]


def test_large_losses_do_not_depend_on_the_thread_count():
    x, target, threads = torch.randn(3001, 50), torch.randint(50, (3001,)), torch.get_num_threads()
    results = []
    for count in (1, 3):
        torch.set_num_threads(count)
        results.append((F.cross_entropy(x, target).item(), F.mse_loss(x, x * 0).item()))
    torch.set_num_threads(threads)
    assert results[0] == results[1]


@pytest.mark.parametrize("kind", [recurrent.TANH, recurrent.RELU, recurrent.GRU, recurrent.LSTM])
@pytest.mark.parametrize(("steps", "reverse"), [((), False), ((2,), True), ((6,), False)])
def test_recurrent_layer(kind, steps, reverse):
    def tensors(size):
        width, state = size * (1, 1, 3, 4)[kind], (1,) * len(steps) + (2, size)
        cell = [leaf(*state)] if kind == recurrent.LSTM else []
        return [
            leaf(*steps, 2, 1),
            leaf(width, 1),
            leaf(width, size),
            leaf(width),
            leaf(width),
            leaf(*state),
            *cell,
        ]

    def run(layer, x, w_ih, w_hh, b_ih, b_hh, hidden, cell=None):
        results = layer(
            kind, reverse, x - 0.5, hidden, cell, w_ih, w_hh - 0.5, b_ih - 0.5, b_hh - 0.5
        )
        return tuple(result for result in results if result is not None)

    inputs = tensors(11)
    for ours, formula in zip(
        run(torch._C._recurrent_layer, *inputs),
        run(recurrent.recurrent_layer, *inputs),
        strict=True,
    ):
        assert torch.allclose(ours, formula, atol=1e-12)
    check_derivatives(lambda *x: run(torch._C._recurrent_layer, *x), *tensors(2))


def test_second_derivatives_of_a_cell_that_feeds_itself():
    cell, x = nn.GRUCell(2, 2).double(), leaf(1, 2)
    check_derivatives(lambda *_: cell(x, cell(x, x)), x, cell.weight_hh)


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention(is_causal):
    def attend(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal)

    inputs = leaf(2, 3, 70, 5), leaf(2, 3, 5, 67).mT, leaf(2, 3, 67, 9), leaf(3, 1, 67)
    q, k, v, mask = (x.detach().numpy() for x in inputs)
    scores = q @ k.swapaxes(2, 3) / math.sqrt(5) + mask
    scores = np.where(np.tri(70, 67), scores, -np.inf) if is_causal else scores
    for mode in (torch.no_grad, torch.enable_grad):
        with mode():
            result = attend(*inputs).detach().numpy()
        np.testing.assert_allclose(result, special.softmax(scores, -1) @ v, rtol=1e-12)
    check_derivatives(attend, leaf(2, 2, 3), leaf(2, 3, 3), leaf(2, 3, 2), leaf(3))


def test_a_query_that_sees_nothing_gives_zeros():
    x = leaf(2, 3)
    result = F.scaled_dot_product_attention(x, x, x, torch.tensor([[True], [False]]))
    assert result[1].tolist() == [0, 0, 0]
    check_derivatives(
        lambda x: F.scaled_dot_product_attention(x, x, x, torch.tensor([[True], [False]])), x
    )


def test_ctc_loss_sums_over_every_alignment():
    logits = leaf(5, 1, 3)
    chances = logits.softmax(2)[:, 0].tolist()
    for target in ([], [1], [2, 2], [1, 2, 1]):
        total = sum(
            math.prod(chances[t][label] for t, label in enumerate(path))
            for path in itertools.product(range(3), repeat=5)
            if [label for label, _ in itertools.groupby(path) if label] == target
        )

        def loss(x, target=target):
            labels = torch.tensor(target, dtype=torch.int64)
            return F.ctc_loss(x.log_softmax(2), labels, [5], [len(target)], reduction="sum")

        assert loss(logits).item() == pytest.approx(-math.log(total)) and gradcheck(loss, [logits])
    impossible = (logits.log_softmax(2), torch.tensor([1, 1, 1, 1]), [5], [4])
    assert F.ctc_loss(*impossible).isinf() and F.ctc_loss(*impossible, zero_infinity=True) == 0
    with pytest.raises(NotImplementedError):
        torch.autograd.grad(loss(logits), logits, create_graph=True)[0].square().sum().backward()


@pytest.mark.parametrize(
    "run",
    [
        lambda x: F.mse_loss(x, torch.zeros_like(x)),
        lambda x: nn.GRU(3, 2).double()(x.flatten(0, 1) if x.dim() != 4 else x[0])[0].sum(),
        lambda x: F.scaled_dot_product_attention(x, x, x).sum(),
    ],
)
def test_a_write_before_backward_is_caught(run):
    x = leaf(1, 1, 2, 3) * 1
    loss = run(x)
    x.add_(1)
    with pytest.raises(RuntimeError, match=r"inplace|in-place"):
        loss.backward()


def test_a_saved_tensor_that_shrank_is_refused():
    layer = nn.LSTM(2, 3)
    loss = layer(torch.ones(4, 1, 2))[0].sum()
    layer.weight_hh_l0.data = torch.ones(1)
    with pytest.raises(RuntimeError):
        loss.backward()


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda x: F.binary_cross_entropy(x * 2, x), RuntimeError),
        (lambda x: F.binary_cross_entropy(x, x[0]), ValueError),
        (lambda x: F.mse_loss(x, x, reduction="all"), ValueError),
        (lambda x: F.cross_entropy(x, torch.tensor([0])), ValueError),
        (lambda x: F.cross_entropy(x, torch.tensor([0, 3])), IndexError),
        (lambda x: F.cross_entropy(x[:, :0], torch.tensor([0, 0])), IndexError),
        (lambda x: F.cross_entropy(x, x[:, 0]), RuntimeError),
        (lambda x: F.nll_loss(x, torch.tensor([0, 1]), x[:, 0]), RuntimeError),
        (lambda x: F.ctc_loss(x, torch.tensor([3]), [2], [1]), RuntimeError),
        (lambda x: F.ctc_loss(x, torch.tensor([1]), [3], [1]), RuntimeError),
        (lambda x: nn.LSTM(2, 2)(x), RuntimeError),
        (lambda x: nn.LSTM(3, 2)(x[:0]), RuntimeError),
        (lambda x: nn.GRU(3, 2)(x, x), RuntimeError),
        (lambda x: nn.GRUCell(3, 2)(x, x), RuntimeError),
        (lambda x: nn.GRUCell(3, 3)(x, x.double()), RuntimeError),
        (lambda x: F.scaled_dot_product_attention(x, x.T, x), RuntimeError),
    ],
)
def test_bad_input(action, error):
    with pytest.raises(error):
        action(torch.ones(2, 3))


def test_sdpa_kernel_needs_a_cpu_backend():
    backend, x = nn.attention.SDPBackend, torch.ones(2, 3)
    with nn.attention.sdpa_kernel(backend.MATH):
        assert torch.equal(F.scaled_dot_product_attention(x, x, x), x)
    with pytest.raises(RuntimeError), nn.attention.sdpa_kernel([backend.CUDNN_ATTENTION]):
        F.scaled_dot_product_attention(x, x, x)
