"""Random factories, fills and samplers. docs/random.md says which numbers a seed gives."""

from __future__ import annotations

from functools import partial

from .._declare import (
    Generator,
    Ints,
    Kind,
    Operand,
    Options,
    Shape,
    Tensor,
    native,
)

factory = partial(native, method=False, lazy_bits=True, kind=Kind.Random)
# A factory's `out=` is an overload of its own, because its dtype decides what is drawn.
factory_to_out = partial(native, method=False, kind=Kind.Random)
fill = partial(native, function=False, kind=Kind.Random)


@factory()
def rand(size: Shape, *, generator: Generator | None = None, **options: Options) -> Tensor:
    """Numbers drawn uniformly from [0, 1)."""


@factory_to_out(name="rand", cpp_name="rand_out")
def rand_out(
    size: Shape, *, out: Tensor | None, generator: Generator | None = None, **options: Options
) -> Tensor: ...


@factory()
def randn(size: Shape, *, generator: Generator | None = None, **options: Options) -> Tensor:
    """Numbers drawn from the standard normal distribution."""


@factory_to_out(name="randn", cpp_name="randn_out")
def randn_out(
    size: Shape, *, out: Tensor | None, generator: Generator | None = None, **options: Options
) -> Tensor: ...


@factory()
def randint(
    low: int, high: int, size: Ints, *, generator: Generator | None = None, **options: Options
) -> Tensor:
    """Whole numbers drawn uniformly from [low, high), where `low` is 0 unless given."""


@factory_to_out(name="randint", cpp_name="randint_out")
def randint_out(
    low: int,
    high: int,
    size: Ints,
    *,
    out: Tensor | None,
    generator: Generator | None = None,
    **options: Options,
) -> Tensor: ...


@factory(name="randint", expression="randint(0, high, size, generator, options)")
def randint_below(
    high: int, size: Ints, *, generator: Generator | None = None, **options: Options
) -> Tensor: ...


@factory_to_out(
    name="randint",
    cpp_name="randint_out",
    expression="randint_out(0, high, size, out, generator, options)",
)
def randint_below_out(
    high: int,
    size: Ints,
    *,
    out: Tensor | None,
    generator: Generator | None = None,
    **options: Options,
) -> Tensor: ...


@factory()
def randperm(n: int, *, generator: Generator | None = None, **options: Options) -> Tensor:
    """The numbers from 0 to `n - 1` in a random order."""


@factory_to_out(name="randperm", cpp_name="randperm_out")
def randperm_out(
    n: int, *, out: Tensor | None, generator: Generator | None = None, **options: Options
) -> Tensor: ...


@factory()
def rand_like(input: Tensor, *, generator: Generator | None = None, **options: Options) -> Tensor:
    """`rand`, with the shape, layout, dtype and device of `input`."""


@factory()
def randn_like(input: Tensor, *, generator: Generator | None = None, **options: Options) -> Tensor:
    """`randn`, with the shape, layout, dtype and device of `input`."""


@factory()
def randint_like(
    input: Tensor, low: int, high: int, *, generator: Generator | None = None, **options: Options
) -> Tensor:
    """`randint`, with the shape, layout, dtype and device of `input`."""


@factory(name="randint_like", expression="randint_like(input, 0, high, generator, options)")
def randint_below_like(
    input: Tensor, high: int, *, generator: Generator | None = None, **options: Options
) -> Tensor: ...


@native(method=False, node_name="NormalBackward3", kind=Kind.Random)
def normal(mean: Tensor, std: Tensor, *, generator: Generator | None = None) -> Tensor:
    """Normal draws with these means and standard deviations, whose gradients are zero."""


normal.derivative(mean=lambda grad: grad.zeros_like(), std=lambda grad: grad.zeros_like())


@native(name="normal", method=False, node_name="NormalBackward1", kind=Kind.Random)
def normal_of_means(
    mean: Tensor, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor: ...


normal_of_means.derivative(mean=lambda grad: grad.zeros_like())


@native(name="normal", method=False, node_name="NormalBackward2", kind=Kind.Random)
def normal_of_deviations(
    mean: float, std: Tensor, *, generator: Generator | None = None
) -> Tensor: ...


normal_of_deviations.derivative(std=lambda grad: grad.zeros_like())


@native(
    name="normal",
    cpp_name="normal_around_out",
    method=False,
    needs_tensor=("mean", "std"),
    kind=Kind.Random,
)
def normal_around_out(
    mean: Operand, std: Operand = 1.0, *, out: Tensor | None, generator: Generator | None = None
) -> Tensor: ...


@factory(name="normal")
def normal_of_size(
    mean: float, std: float, size: Ints, *, generator: Generator | None = None, **options: Options
) -> Tensor: ...


@factory_to_out(name="normal", cpp_name="normal_out")
def normal_of_size_out(
    mean: float,
    std: float,
    size: Ints,
    *,
    out: Tensor | None,
    generator: Generator | None = None,
    **options: Options,
) -> Tensor: ...


@native(kind=Kind.Random)
def bernoulli(input: Tensor, *, generator: Generator | None = None) -> Tensor:
    """Ones and zeros, where the chance of a one is `p` if given and else the element of `input`."""


bernoulli.derivative(input=lambda grad: grad.zeros_like())


@native(name="bernoulli", cpp_name="bernoulli_out", method=False, kind=Kind.Random)
def bernoulli_out(
    input: Tensor, *, out: Tensor | None, generator: Generator | None = None
) -> Tensor: ...


@native(name="bernoulli", kind=Kind.Random)
def bernoulli_like(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor: ...


bernoulli_like.derivative(input=lambda grad: grad.zeros_like())


@native(kind=Kind.Random)
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """For each row of weights, `num_samples` indices drawn in proportion to them."""


@native(name="multinomial", cpp_name="multinomial_out", method=False, kind=Kind.Random)
def multinomial_out(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    out: Tensor | None,
    generator: Generator | None = None,
) -> Tensor: ...


@fill()
def uniform_(
    input: Tensor, from_: float = 0.0, to: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers drawn uniformly from [from, to)."""


@fill()
def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with normal draws."""


@fill()
def random_(
    input: Tensor, from_: int, to: int | None, *, generator: Generator | None = None
) -> Tensor:
    """Fill with whole numbers from [from, to), by default 0 to the last that the dtype can hold."""


@fill(name="random_", expression="random_(input, 0, to, generator)")
def random_below(input: Tensor, to: int, *, generator: Generator | None = None) -> Tensor: ...


@fill(name="random_")
def random_unbounded(input: Tensor, *, generator: Generator | None = None) -> Tensor: ...


@native(function=False, kind=Kind.Random, checks_devices=True)
def bernoulli_(input: Tensor, p: Tensor, *, generator: Generator | None = None) -> Tensor:
    """Fill with ones and zeros, where `p` is the chance of a one."""


@native(name="bernoulli_", function=False, kind=Kind.Random)
def bernoulli_of_number(
    input: Tensor, p: float = 0.5, *, generator: Generator | None = None
) -> Tensor: ...


@fill()
def exponential_(
    input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with exponential draws of rate `lambd`."""


@fill()
def cauchy_(
    input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with Cauchy draws, where `sigma` is half the interquartile range."""


@fill()
def log_normal_(
    input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws whose logarithm is normal, with this mean and standard deviation."""


@fill()
def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to and including the first success, of chance `p`."""


@native(method=False, kind=Kind.Random)
def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """If `train`, zero each element with chance `p`, and divide the others by `1 - p`."""


@native(method=False, kind=Kind.Random)
def dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """The in-place form of `dropout`."""
