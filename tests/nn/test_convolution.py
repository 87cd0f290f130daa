import numpy as np
import pytest
from support.matrix_checks import assert_close, assert_derivatives, layouts, normal

import rushlight as torch
from rushlight.nn import functional as F


def convolve(x, w, stride=1, padding=0, dilation=1, groups=1):
    rank = x.ndim - 2
    stride, dilation = np.broadcast_to(stride, rank), np.broadcast_to(dilation, rank)
    spans = dilation * (np.array(w.shape[2:]) - 1) + 1
    if padding == "same":
        ends = [((span - 1) // 2, span // 2) for span in spans]
    else:
        ends = [(p, p) for p in np.broadcast_to(padding, rank)]
    padded = np.pad(x, [(0, 0), (0, 0), *ends])
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, x.ndim)))
    windows = windows[(..., *(slice(None, None, step) for step in [*stride, *dilation]))]
    axes = ([1, *range(-rank, 0)], range(1, w.ndim))
    pairs = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*pair, axes) for pair in pairs], -1), -1, 1)


CASES = [
    ((2, 3, 9), (4, 3, 3), {}),
    ((2, 4, 11), (6, 2, 3), {"stride": 2, "padding": 4, "dilation": 2, "groups": 2}),
    ((1, 1, 300), (2, 1, 5), {"padding": 7}),
    ((2, 2, 6), (2, 2, 4), {"padding": "same"}),
    ((2, 3, 7, 8), (4, 3, 3, 2), {"stride": (2, 1), "padding": (0, 2)}),
    ((2, 3, 5, 5), (4, 3, 1, 1), {}),
    ((2, 8, 6, 7), (16, 1, 3, 3), {"padding": 1, "groups": 8}),
    ((2, 2, 6, 7), (2, 2, 2, 3), {"padding": "same", "dilation": (3, 2)}),
    ((9, 6, 17, 19), (7, 6, 3, 3), {"padding": 1}),
    ((1, 2, 4, 5, 6), (3, 2, 2, 3, 2), {"stride": (1, 2, 3), "padding": 1, "dilation": (2, 1, 1)}),
]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize(("image", "kernel", "settings"), CASES)
def test_values_and_derivatives(image, kernel, settings, dtype):
    rng = np.random.default_rng(0)
    x, w, b = (normal(rng, shape, dtype) for shape in (image, kernel, kernel[:1]))
    conv = getattr(F, f"conv{x.ndim - 2}d")
    expected = convolve(x, w, **settings) + b.reshape(-1, *[1] * (x.ndim - 2))
    for X, W, B in zip(layouts(x), layouts(w), layouts(b), strict=True):
        assert_close(conv(X, W, B, **settings), expected)
        assert_close(conv(X[0], W, B, **settings), expected[0])
    if dtype != "float32":
        assert_derivatives(lambda *operands: conv(*operands, **settings), x, w, b)


@pytest.mark.parametrize(
    ("image", "kernel", "settings"), [c for c in CASES if c[2].get("padding") != "same"]
)
def test_the_transposed_form_is_the_adjoint(image, kernel, settings):
    rng = np.random.default_rng(0)
    x, w, b = normal(rng, image), normal(rng, kernel), normal(rng, image[1:2])
    response = convolve(x, w, **settings)
    y = normal(rng, response.shape)
    conv = getattr(F, f"conv_transpose{x.ndim - 2}d")
    shortest = conv(torch.tensor(y), torch.tensor(w), **settings).shape
    settings = {**settings, "output_padding": np.subtract(image, shortest)[2:].tolist()}
    back = conv(torch.tensor(y), torch.tensor(w), torch.tensor(b), **settings).numpy()
    back = back - b.reshape(-1, *[1] * (x.ndim - 2))
    assert np.vdot(back, x) == pytest.approx(np.vdot(y, response), rel=1e-11)
    assert_derivatives(lambda *operands: conv(*operands, **settings), y, w, b)


def test_unfold_and_fold():
    rng = np.random.default_rng(0)
    x, settings = normal(rng, (4, 3, 6, 9)), {"stride": (2, 1), "padding": 2, "dilation": (1, 2)}
    expected = convolve(x, np.eye(18).reshape(18, 3, 2, 3), **settings).reshape(4, 18, -1)
    assert_close(F.unfold(torch.tensor(x), (2, 3), **settings), expected)
    y = normal(rng, expected.shape)
    folded = F.fold(torch.tensor(y), (6, 9), (2, 3), **settings).numpy()
    assert np.vdot(folded, x) == pytest.approx(np.vdot(y, expected), rel=1e-11)
    assert_derivatives(lambda image: F.unfold(image[0], (2, 3), **settings), x)


def test_conv_tbc():
    rng = np.random.default_rng(0)
    x, w, b = normal(rng, (7, 2, 3)), normal(rng, (2, 3, 4)), normal(rng, (4,))
    expected = convolve(x.transpose(1, 2, 0), w.T, padding=1).transpose(2, 0, 1) + b
    assert_close(F.conv_tbc(*map(torch.tensor, (x, w, b)), 1), expected)


def test_an_empty_batch_gives_a_zero_gradient():
    weight = torch.ones(2, 3, 2, requires_grad=True)
    F.conv1d(torch.ones(0, 3, 5), weight).sum().backward()
    assert_close(weight.grad, np.zeros((2, 3, 2)))


X, W = torch.ones(1, 2, 4, 4), torch.ones(2, 2, 3, 3)


def test_channels_last_is_kept():
    result = F.conv2d(X.contiguous(memory_format=torch.channels_last), W)
    assert result.stride() == (8, 1, 4, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.conv2d(X[:, :1], W), "to have 2 channels"),
        (lambda: F.conv2d(X, W, torch.ones(3)), "bias"),
        (lambda: F.conv2d(X, W.double()), "same dtype"),
        (lambda: F.conv2d(X, W, stride=0), "stride"),
        (lambda: F.conv2d(X, W, padding=2**62), "padding"),
        (lambda: F.conv2d(X, W, padding=(1, 1, 1)), "padding"),
        (lambda: F.conv2d(X, W, padding="full"), "full"),
        (lambda: F.conv2d(X, W, padding="same", stride=2), "strided"),
        (lambda: F.conv2d(X, W, dilation=2), "Kernel size"),
        (lambda: F.conv2d(X, W, groups=0), "groups"),
        (lambda: F.conv_transpose2d(X, W, output_padding=1), "output padding"),
        (lambda: F.conv_transpose2d(X, W, padding=3), "output of size 0"),
        (lambda: F.unfold(X, 5), "Kernel size"),
        (lambda: F.fold(X[0], 4, 2), "9 columns"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
