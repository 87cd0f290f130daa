"""Random operands, and numerical checks of values and derivatives."""

import numpy as np

import rushlight as torch

INEXACT = ["float32", "float64", "complex64", "complex128"]


def normal(rng, shape, dtype="float64"):
    values = rng.standard_normal(shape)
    if dtype.startswith("complex"):
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values, dtype)


def adjoint(array):
    return array.conj().swapaxes(-1, -2)


def layouts(array):
    """Tensors equal to `array`: contiguous, with dimensions in reverse order, and with gaps."""
    plain = torch.tensor(array)
    spaced = torch.stack([plain, plain * 0], -1)[..., 0]
    order = list(reversed(range(array.ndim)))
    return [plain, plain.permute(order).contiguous().permute(order), spaced]


def assert_close(got, expected, slack=1):
    """To within rounding errors of the largest element."""
    got, expected = got.numpy(force=True), np.asarray(expected)
    assert got.shape == expected.shape
    if got.dtype.kind in "iub":
        np.testing.assert_array_equal(got, expected)
    else:
        scale = np.abs(expected).max(initial=1)
        np.testing.assert_allclose(got, expected, 0, 50 * slack * np.finfo(got.dtype).eps * scale)


def _project(tensors):
    total = 0
    for tensor in [tensors] if isinstance(tensors, torch.Tensor) else tensors:
        parts = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
        weights = np.sin(np.arange(1.0, parts.numel() + 1) ** 2).reshape(tuple(parts.shape))
        total = total + (parts * torch.tensor(weights)).sum()
    return total


def assert_derivatives(function, *arrays):
    """First and second derivatives agree with central differences along each input."""

    def value_and_slope(points, create_graph=True):
        leaves = [torch.tensor(point, requires_grad=True) for point in points]
        # Squaring makes the incoming gradient depend on the inputs.
        value = _project(function(*leaves)) ** 2
        return leaves, value, torch.autograd.grad(value, leaves, create_graph=create_graph)

    leaves, _, first = value_and_slope(arrays)
    second = torch.autograd.grad(_project(first), leaves)
    for fused, recorded in zip(value_and_slope(arrays, False)[2], first, strict=True):
        assert_close(fused, recorded.numpy(force=True), 100)
    rng, step = np.random.default_rng(1), 1e-6
    for index, array in enumerate(arrays):
        direction = normal(rng, array.shape, str(array.dtype))
        ends = []
        for sign in (1, -1):
            moved = [*arrays[:index], array + sign * step * direction, *arrays[index + 1 :]]
            _, value, slope = value_and_slope(moved, False)
            ends.append(np.array([value.item(), _project(slope).item()]))
        claimed = [np.vdot(d[index].numpy(force=True), direction).real for d in (first, second)]
        np.testing.assert_allclose(claimed, (ends[0] - ends[1]) / (2 * step), rtol=2e-5, atol=1e-6)
