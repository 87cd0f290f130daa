"""What an entry of the table is, and how a family lists its entries."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from inspect import isdatadescriptor

import numpy as np

import rushlight as torch

from .values import Recipe


@dataclass(frozen=True)
class Sample:
    name: str  # under `rushlight`, such as "add", "Tensor.add_", "linalg.svd" or "_C._nansum"
    args: tuple  # with a `Recipe` wherever something is made afresh
    kwargs: dict
    # Its floating results have gradients for the arguments that `build` makes require them.
    differentiable: bool = True
    random: bool = False  # it draws from the default generator
    in_place: bool = False  # it changes the elements or the shape of an argument
    data_dependent: bool = False  # the shape of a result depends on the elements
    reads_data: bool = False  # it turns elements into a Python value, or into its own argument
    uninitialized: bool = False  # its result has elements that are not set
    bookkeeping: bool = False  # it concerns settings, memory or the graph, and computes nothing
    # Called with the operation and the arguments, for a call that makes sense only inside others.
    around: Callable | None = None
    label: str = ""  # unique in the table

    def __str__(self):
        return self.label

    @property
    def operation(self):
        """The function, method or property that the name stands for."""
        return find(self.name)

    @property
    def function(self):
        operation = self.operation
        if self.around:
            return lambda *args, **kwargs: self.around(operation, *args, **kwargs)
        return operation.__get__ if isdatadescriptor(operation) else operation

    def build(self, dtype=torch.float64, seed=0, requires_grad=False):
        """Fresh arguments, with the same values in float32 and float64.

        The difference between those of two seeds is a direction in which they stay valid, as a
        symmetric matrix must stay symmetric. Tensors that require grad are leaves.
        """
        random = np.random.default_rng(seed)

        def made(value):
            if isinstance(value, Recipe):
                return value.build(random, dtype, requires_grad and self.differentiable)
            return type(value)(map(made, value)) if type(value) in (list, tuple) else value

        return made(self.args), {key: made(value) for key, value in self.kwargs.items()}


def find(name):
    return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), torch)


def tensors_in(value):
    """The tensors among arguments or results, in order."""
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    is_group = isinstance(value, list | tuple)
    return [tensor for item in value for tensor in tensors_in(item)] if is_group else []


def call(*args, **kwargs):
    return args, kwargs


def _writes(name):
    return name.endswith("_") and not name.endswith("__")


def alone(names, *calls, within="", **flags):
    """A sample for each call of each of the names, which are separated by spaces."""
    return [
        Sample(within + name, args, kwargs, **{"in_place": _writes(name)} | flags)
        for name in names.split()
        for args, kwargs in calls
    ]


def _other_forms(sample):
    name = sample.operation.__name__
    is_native = getattr(torch._C, name, None) is sample.operation
    if not (is_native or find(name) is sample.operation):
        return []
    forms = [f"{name}_" if find(f"{name}_") else f"_C.{name}_"]
    if isinstance(sample.args[0], Recipe):
        forms += [f"Tensor.{name}", f"Tensor.{name}_"]
    return [
        replace(sample, name=form, in_place=sample.in_place or _writes(form))
        for form in forms
        if find(form)
    ]


def every_form(names, *calls, **options):
    """The same, and the same calls of whichever methods and in-place forms those names have."""
    samples = alone(names, *calls, **options)
    return [form for sample in samples for form in (sample, *_other_forms(sample))]


def methods(names, *calls, **flags):
    return alone(names, *calls, within="Tensor.", **flags)


def private(names, *calls, **flags):
    return alone(names, *calls, within="_C.", **flags)


def labelled(samples):
    counts, result = Counter(), []
    for sample in samples:
        result.append(replace(sample, label=f"{sample.name}-{counts[sample.name]}"))
        counts[sample.name] += 1
    return result
