"""Inputs and comparisons that the tests of reductions share."""

import numpy as np

import rushlight as torch


def normal(*shape, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values, dtype)


def parts(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def assert_close(result, expected, tolerance=1e-10):
    """Within `tolerance` of the largest expected magnitude, with the same shapes."""
    for ours, theirs in zip(parts(result), parts(expected), strict=True):
        ours = ours.numpy(force=True)
        theirs = theirs.numpy(force=True) if hasattr(theirs, "numpy") else np.asarray(theirs)
        assert ours.shape == theirs.shape
        scale = np.abs(theirs[np.isfinite(theirs)] * 1.0).max(initial=1)
        np.testing.assert_allclose(ours * 1.0, theirs * 1.0, rtol=0, atol=tolerance * scale)


def _score(outputs):
    """A real number that depends on each differentiable element, and not linearly."""
    total = 0
    for seed, output in enumerate(parts(outputs)):
        if output.is_complex():
            output = torch.view_as_real(output.resolve_conj())
        if output.is_floating_point():
            weights = torch.tensor(normal(*output.shape, seed=seed + 100))
            total = total + (weights * (output + 0.5) ** 2).sum()
    return total


def _assert_slopes(function, arrays, create_graph):
    leaves = [torch.tensor(array, requires_grad=True) for array in arrays]
    grads = torch.autograd.grad(_score(function(*leaves)), leaves, create_graph=create_graph)
    step = 1e-6
    for index, (array, grad) in enumerate(zip(arrays, grads, strict=True)):
        direction = normal(*array.shape, dtype=array.dtype, seed=index + 50)

        def score_at(distance, index=index, direction=direction):
            moved = [a + distance * direction if i == index else a for i, a in enumerate(arrays)]
            return _score(function(*(torch.tensor(a, requires_grad=True) for a in moved))).item()

        measured = (score_at(step) - score_at(-step)) / (2 * step)
        claimed = np.vdot(grad.numpy(force=True), direction).real
        np.testing.assert_allclose(claimed, measured, rtol=2e-5, atol=1e-6)


def assert_derivatives(function, *arrays):
    """The fused, the differentiable and the second derivative match central differences."""

    def gradients(*leaves):
        return torch.autograd.grad(_score(function(*leaves)), leaves, create_graph=True)

    _assert_slopes(function, arrays, create_graph=False)
    _assert_slopes(function, arrays, create_graph=True)
    _assert_slopes(gradients, arrays, create_graph=False)


def with_threads(count, function):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        return function()
    finally:
        torch.set_num_threads(before)


def assert_same_bits_on_any_threads(function):
    alone, shared = (parts(with_threads(count, function)) for count in (1, 3))
    for first, second in zip(alone, shared, strict=True):
        assert first.numpy(force=True).tobytes() == second.numpy(force=True).tobytes()
