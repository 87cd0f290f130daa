"""A sample of the operation table as a function of its tensors."""

import rushlight as torch

from .operations import SAMPLES, tensors_in

COMPUTING = [
    sample
    for sample in SAMPLES
    if not (sample.bookkeeping or sample.random or sample.uninitialized or sample.around)
    and tensors_in(sample.build())
]


def tensors_of(sample, seed, requires_grad=False):
    return tensors_in(sample.build(seed=seed, requires_grad=requires_grad))


def as_function(sample):
    """It writes to copies, and returns those too."""

    def function(*tensors):
        given = [each.clone() for each in tensors] if sample.in_place else tensors
        remaining = iter(given)

        def placed(value):
            if isinstance(value, torch.Tensor):
                return next(remaining)
            if isinstance(value, dict):
                return {key: placed(item) for key, item in value.items()}
            return type(value)(map(placed, value)) if type(value) in (list, tuple) else value

        args, kwargs = placed(sample.build())
        results = tensors_in(sample.function(*args, **kwargs))
        return (*results, *given) if sample.in_place else tuple(results)

    return function


def assert_close(actual, expected, tolerance=1e-9):
    for found, wanted in zip(actual, expected, strict=True):
        is_double = wanted.dtype in (torch.float64, torch.complex128)
        bound = tolerance if is_double else max(tolerance, 1e-5)
        torch.testing.assert_close(found, wanted, rtol=bound, atol=bound, equal_nan=True)


def stacked(rows):
    return [torch.stack(column) for column in zip(*rows, strict=True)]
