"""Each form of convolution beside the general one, which complex numbers take."""

import numpy as np
import pytest
from support.instruction_sets import assert_tests_pass_on, every_narrower_set
from support.matrix_checks import assert_close, normal
from support.reduction_checks import assert_same_bits_on_any_threads

import rushlight as torch
from rushlight.nn import functional as F

CASES = [
    # Winograd's, with filters that are kept and not, part vectors, long lines and groups.
    ((2, 16, 13, 18), (20, 16, 3, 3), {"padding": 1}),
    ((1, 70, 9, 14), (67, 70, 3, 3), {"padding": (0, 2)}),
    ((3, 34, 8, 75), (36, 17, 3, 3), {"padding": (3, 1), "groups": 2}),
    # Gathered patches: few pixels with many channels, a long batch, one response.
    ((1, 90, 5, 5), (70, 90, 3, 3), {"padding": 1}),
    ((9, 3, 45, 47), (20, 3, 7, 5), {"stride": 2, "padding": 3}),
    ((3, 8, 12, 13), (26, 4, 2, 3), {"stride": (3, 2), "dilation": (2, 2), "groups": 2}),
    ((5, 6, 4, 4), (17, 6, 4, 4), {}),
    ((2, 5, 300), (33, 5, 9), {"padding": 4, "stride": 3}),
    ((2, 4, 5, 6, 7), (16, 4, 3, 2, 3), {"padding": 1, "stride": (2, 1, 1)}),
    # One tap.
    ((3, 40, 9, 9), (50, 20, 1, 1), {"groups": 2}),
    ((2, 24, 17, 18), (30, 24, 1, 1), {"stride": 2}),
    ((4, 24, 1, 1), (30, 24, 1, 1), {}),
    ((2, 24, 3, 3), (30, 24, 1, 1), {"padding": 1}),
    # Taps that see only padding.
    ((5, 20, 1, 2), (24, 20, 3, 3), {"padding": 1}),
    ((70, 4, 2, 3), (6, 4, 5, 3), {"padding": (2, 4), "stride": (2, 1), "dilation": (1, 4)}),
    # Planes: depthwise, several boxes each way, every kind of stride.
    ((2, 85, 12, 12), (85, 1, 3, 3), {"padding": 1, "groups": 85}),
    ((1, 9, 37, 70), (18, 1, 5, 5), {"padding": 2, "stride": 2, "groups": 9}),
    ((2, 6, 150, 61), (7, 6, 3, 4), {"padding": (1, 5), "dilation": (2, 3)}),
    ((2, 2, 5000), (3, 2, 6), {"padding": 9, "stride": 3}),
    ((1, 8, 4, 9, 20), (8, 1, 3, 3, 3), {"padding": 1, "dilation": (2, 1, 1), "groups": 8}),
    ((40, 1, 28, 28), (32, 1, 3, 3), {}),
    # More padding than any copy could hold.
    ((1, 2, 5, 5), (3, 2, 3, 3), {"padding": 10**6, "stride": 10**6}),
]


def random_case(seed):
    rng = np.random.default_rng(seed)
    rank, groups = rng.integers(1, 4), rng.choice([1, 1, 3, 9])
    kernel, stride, dilation = rng.integers(1, 4, (3, rank))
    sizes = dilation * (kernel - 1) + rng.integers(1, [0, 70, 24, 7][rank], rank)
    channels, filters = rng.choice([1, 1, 2, 5, 18], 2)
    settings = {"stride": stride, "dilation": dilation, "padding": rng.integers(0, 5, rank)}
    settings = {name: values.tolist() for name, values in settings.items()}
    image = (rng.integers(1, 4), groups * channels, *sizes)
    return image, (groups * filters, channels, *kernel), {**settings, "groups": int(groups)}


def in_channels_last(tensor):
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.contiguous(memory_format=formats.get(tensor.dim(), torch.contiguous_format))


def all_results(arrays, settings, dtype, arrange=(torch.Tensor.contiguous,) * 2):
    """The responses, the three gradients, and the transposed form with a bias."""
    x, w, b = (torch.tensor(array).to(dtype) for array in arrays)
    leaves = [each.requires_grad_() for each in (arrange[0](x), arrange[1](w), b)]
    y = getattr(F, f"conv{x.dim() - 2}d")(*leaves, **settings)
    grad = arrange[0](torch.tensor(normal(np.random.default_rng(1), y.shape, "float32")).to(dtype))
    results = (y.detach(), *torch.autograd.grad(y, leaves, grad))
    if min(y.shape[2:]) < 9:
        return results
    transposed = getattr(F, f"conv_transpose{x.dim() - 2}d")
    bias = torch.arange(x.size(1)).to(dtype)
    return *results, transposed(grad, leaves[1].detach(), bias, **settings)


def operands(image, kernel):
    rng = np.random.default_rng(0)
    return [normal(rng, shape, "float32") for shape in (image, kernel, kernel[:1])]


@pytest.mark.parametrize(("image", "kernel", "settings"), [*CASES, *map(random_case, range(60))])
def test_values_and_gradients(image, kernel, settings):
    arrays, plain = operands(image, kernel), torch.Tensor.contiguous
    expected = [x.real.numpy() for x in all_results(arrays, settings, torch.complex128)]
    for dtype, arrange in [
        (torch.float32, (plain, plain)),
        (torch.float32, (in_channels_last, in_channels_last)),
        (torch.float32, (plain, in_channels_last)),
        (torch.float64, (plain, plain)),
        (torch.float64, (in_channels_last, plain)),
    ]:
        for got, want in zip(all_results(arrays, settings, dtype, arrange), expected, strict=True):
            assert_close(got, want)


@pytest.mark.parametrize(("image", "kernel", "settings"), CASES)
def test_threads_change_no_bit(image, kernel, settings):
    arrays = operands(image, kernel)
    assert_same_bits_on_any_threads(lambda: all_results(arrays, settings, torch.float32))


@pytest.mark.parametrize("channels", [16, 64, 256])
def test_winograd_error_is_within_its_bound(channels):
    """The figure in docs/accuracy.md."""
    x, w, _ = map(torch.tensor, operands((2, channels, 24, 24), (32, channels, 3, 3)))
    exact = F.conv2d(x.double(), w.double(), padding=1)
    error = (F.conv2d(x, w, padding=1) - exact) / exact.square().mean().sqrt()
    assert error.square().mean().sqrt() < 2e-6
    assert error.abs().max() < 2e-5


@pytest.mark.parametrize("value", [np.inf, np.nan])
@pytest.mark.parametrize(("filters", "groups"), [(32, 1), (32, 32)])
def test_a_value_that_is_not_finite_reaches_only_its_own_responses(value, filters, groups):
    x, w, _ = map(torch.tensor, operands((1, 32, 16, 16), (filters, 32 // groups, 3, 3)))
    x[0, :, 6, 9] = value
    is_reached = torch.zeros(1, filters, 16, 16, dtype=torch.bool)
    is_reached[..., 5:8, 8:11] = True
    assert torch.equal(~F.conv2d(x, w, padding=1, groups=groups).isfinite(), is_reached)


def test_an_infinite_pixel_reaches_only_the_taps_that_see_it():
    x, w = torch.ones(1, 1, 5, 5), torch.ones(1, 1, 3, 3, requires_grad=True)
    x[0, 0, 2, 4] = np.inf
    F.conv2d(x, w).sum().backward()
    assert w.grad[0, 0].tolist() == [[9, 9, np.inf]] * 3


def test_whole_numbers_and_masks_stay_exact():
    x, w, _ = map(torch.tensor, operands((1, 32, 16, 16), (32, 32, 3, 3)))
    assert torch.equal(
        F.conv2d(x.round(), w.round()), F.conv2d(x.round().long(), w.round().long()).float()
    )
    w[..., 2, :] = 0
    changed = x.clone()
    changed[..., 6:, :] *= 3
    before, after = (F.conv2d(image, w, padding=1)[..., :6, :] for image in (x, changed))
    assert torch.equal(before, after)


@every_narrower_set
def test_other_instruction_sets(instruction_set):
    assert_tests_pass_on(instruction_set, [__file__], "not other_instruction_sets")
