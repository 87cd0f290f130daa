"""Small valid calls of every operation, for the checks that all of them go through.

    for sample in SAMPLES:
        args, kwargs = sample.build(torch.float64, seed=0, requires_grad=True)
        result = sample.function(*args, **kwargs)

tests/operations/test_samples.py fails if an operation has no sample, or if a flag is untrue.
"""

from . import autograd, factories, fft, indexing, linalg, nn, pointwise, random, reductions, shaping
from . import statistics as statistical_samples
from . import tensors as tensor_samples
from .sample import Sample, labelled, tensors_in

__all__ = ["SAMPLES", "Sample", "tensors_in"]

FAMILIES = [
    pointwise, factories, shaping, indexing, reductions, linalg, fft, nn, random, tensor_samples,
    autograd, statistical_samples,
]  # fmt: skip
SAMPLES = labelled(sample for family in FAMILIES for group in family.TABLE for sample in group)
