"""The vocabulary of declarations.

A declaration is a function with PyTorch's signature and a docstring, under `@pointwise` or
`@native`. Its own name is unique in the project. `name=` gives another name to Python and C++,
and declarations in one family that share it are overloads, tried in order. A family's `HEADERS`
lists what its derivatives include, and `KERNEL_HEADERS` what its formulas do. With
`WIDE_KERNELS = True`, its formulas that sum a series are also built for AVX-512.

Annotations, and the C++ types that they become:

    Tensor, Mask        const Tensor&; a Mask is a bool tensor that pointwise promotion ignores
    Operand             Operand: a tensor or a number
    Scalar              Scalar: a number, which pointwise promotion ignores
    int, float, bool    int64_t, double, bool
    str                 std::string_view
    Ints, Shape         IntArrayRef: an int or a sequence; a Shape may be spread, as in zeros(2, 3)
    Dim, NewDim         int64_t: a dimension of the input, or of a result that has one more
    Dims, SpreadDims    IntArrayRef: dimensions; the second may be spread
    ReducedDims         IntArrayRef: dimensions, where None stands for all of them
    list[Tensor]        TensorList
    DType, Device, Layout, MemoryFormat
    Generator, object   GeneratorImpl* and PyObject*, null for None
    Nested              PyObject*, which may hold tensors in lists, tuples, dicts and slices
    Data                the same for elements to copy, which only a handler looks through
    **options: Options  TensorOptions, from dtype=, device=, requires_grad= and the rest
    T | None            std::optional<T>, OptionalIntArrayRef, or an undefined Tensor

Results are Tensor, Scalar, int, float, bool, DType, None, `object` (an Object), `tuple[Tensor,
Tensor]` (a std::tuple) or `tuple[Tensor, ...]` (a TensorVector). A name that ends in one
underscore writes to its first argument, and returns it as a const Tensor&.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Tensor: TypeAlias = Any
Mask: TypeAlias = Any
Operand: TypeAlias = Any
Scalar: TypeAlias = Any
Ints: TypeAlias = Any
Shape: TypeAlias = Any
Dim: TypeAlias = Any
NewDim: TypeAlias = Any
Dims: TypeAlias = Any
SpreadDims: TypeAlias = Any
ReducedDims: TypeAlias = Any
Nested: TypeAlias = Any
Data: TypeAlias = Any
DType: TypeAlias = Any
Device: TypeAlias = Any
Layout: TypeAlias = Any
Generator: TypeAlias = Any
Options: TypeAlias = Any

# Whether a function takes `out=`, and what that tensor's dtype means. Composites use these too.
#
#   True          The result is cast, unless its kind would be lost, as that of a float in an int.
#   "exact"       It must be the result's dtype. For an operation that writes its own destination,
#                 that is bool for a predicate, and else the dtype of the first argument.
#   "truth"       It must be bool or uint8.
#   "sets_dtype"  It is the `dtype` argument, which may not be given as another.
#   "flat"        The same, for a factory of vectors, which fills any shape of the right length.
#   "widens"      As True, but the first argument is cast first if that gives it more precision.
Out: TypeAlias = bool | Literal["exact", "truth", "sets_dtype", "flat", "widens"]


class MemoryFormat(enum.Enum):
    Contiguous = "contiguous_format"
    Preserve = "preserve_format"


class Kind(enum.Enum):
    """How a result depends on the arguments, which is all that most handlers need to know."""

    # Each element comes from those at its place, after broadcasting.
    Elementwise = enum.auto()
    # It works along the dimensions that it is given, alike for each index of the others.
    Along = enum.auto()
    # It works on the last `rank` dimensions, and broadcasts over those before them.
    Leading = enum.auto()
    # The input's elements, in the shape that it is given.
    Shape = enum.auto()
    # New elements, which depend on those of no tensor.
    Factory = enum.auto()
    Random = enum.auto()
    # The elements decide a Python value or the result's shape, so meta tensors are refused.
    ReadsData = enum.auto()
    # Any other function of the elements.
    Opaque = enum.auto()
    # It shows or changes where the elements are.
    Memory = enum.auto()
    # It reads or changes what autograd knows.
    Graph = enum.auto()
    # It reads only what a wrapper has too, such as sizes. No handler sees it.
    Query = enum.auto()
    # The library's own state. Neither a handler nor `__torch_function__` sees it.
    Control = enum.auto()


class Autocast(enum.Enum):
    """What CPU autocast does to an operation's floating inputs."""

    LOWER = "lower"
    FLOAT32 = "float32"
    WIDEST = "widest"


# Where most decompositions are.
DECOMPOSITIONS = "_dispatch.decompositions"

# The categories of dtype that a pointwise operation computes on.
FLOATING = ("floating",)
INEXACT = ("floating", "complex")
INTEGRAL = ("boolean", "integer")
REAL = ("boolean", "integer", "floating")
NUMERIC = ("integer", "floating", "complex")
ALL = ("boolean", "integer", "floating", "complex")


@dataclass(kw_only=True, eq=False)
class Declaration:
    """Use as a decorator, through `pointwise` or `native`."""

    kind: Kind
    rank: int = 0  # for Kind.Leading
    unmapped: tuple[str, ...] = ()  # tensor parameters that the kind does not speak for
    # The parameters that it is linear in, taken together. Apart from a `factor`, which multiplies
    # the parameter before it, no other has a derivative.
    linear: tuple[str, ...] = ()
    factor: str | None = None
    autocast: Autocast | None = None
    name: str | None = None
    cpp_name: str | None = None  # where `name` will not do in C++
    aliases: tuple[str, ...] = ()
    function: bool = True  # in `_C`
    public: bool = True  # and so in `rushlight`
    method: bool = True
    inplace: bool = False  # also `name_`, as a method
    inplace_function: bool = False  # and as a function
    out: Out = False
    out_apart_from: tuple[str, ...] = ()  # arguments that may not share elements with `out`
    needs_tensor: tuple[str, ...] = ()  # operands of which Python must make at least one a tensor
    node_name: str | None = None
    derivatives: dict[str, Callable[..., Any]] = field(default_factory=dict)

    def __call__(self, definition: Callable[..., Any]) -> Any:
        self.definition = definition
        return self

    def derivative(self, **by_input: Callable[..., Any]) -> None:
        """For each input, a function of `grad` and any of the arguments and `result`.

        Only what it uses is saved. The engine undoes broadcasting and casts. For complex values it
        is `grad` times the conjugate of the slope. A pointwise function gives None for an input
        that only helps to compute the value, and that no gradient flows to.
        """
        self.derivatives = by_input


@dataclass(kw_only=True, eq=False)
class pointwise(Declaration):
    """The body is the formula, and returns a value or a condition. It is run on symbols."""

    kind: Kind = Kind.Elementwise
    categories: tuple[str, ...] = ALL
    integers_to_float: bool = False
    returns_bool: bool = False
    refuses_bools: bool = False  # even where another operand would promote them
    returns_real: bool = False  # the real part of what the formula gives for complex inputs
    # Beside half precision, a number is rounded to it first, as in a comparison.
    rounds_numbers: bool = False
    slopes_round_numbers: bool = False
    inplace: bool = True
    out: Out = True
    fallbacks: dict[str, Callable[..., Any]] = field(default_factory=dict)

    def fallback(self, **by_input: Callable[..., Any]) -> None:
        """The derivative to use once a tensor that the first one reads has been overwritten.

        It is for an operation on one tensor, whose caller may write to the input or the result.
        """
        self.fallbacks = by_input


@dataclass(kw_only=True, eq=False)
class native(Declaration):
    """The body is empty.

    With a derivative, C++ defines `native::<name>` and the build wraps it in the recording of a
    node. Without one, C++ defines `<name>` itself: out of other operations, with a `Recording`
    of its own, or with no gradient. For meta tensors, it makes its checks, allocates on meta and
    returns before its kernel.
    """

    # The module of the package that has this operation again, made of others, as a function with
    # the declaration's name and parameters. See `_dispatch/decompositions`.
    decomposition: str | None = None
    fields: str | None = None  # of a named tuple, separated by spaces
    view: bool = False  # the result shares memory with the first argument
    detaches: bool = False  # and yet has no derivative
    is_property: bool = False
    assignable: bool = False  # assigning to the property writes to the view that it gives
    # Unless this is set, the gate refuses meta beside cpu, and meta for Kind.ReadsData.
    checks_devices: bool = False
    mutates: bool = False  # writes to its first argument, though its name does not say so
    writes: tuple[str, ...] = ()  # other tensor parameters that an opaque operation may write to
    calls_back: bool = False  # runs the program's own code, such as hooks
    overridable: bool = True  # `__torch_function__` is offered it
    lazy_bits: bool = False  # takes tensors with the conjugate or negative bit unresolved
    # C++ takes a last `Destination`, and so writes the in-place and `out=` forms without a copy.
    destination: bool = False
    # The C++ expression that is the whole implementation, for accessors.
    expression: str | None = None
