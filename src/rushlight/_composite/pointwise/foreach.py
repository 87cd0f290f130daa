"""The `_foreach_*` functions: one operation over lists of tensors, as a loop."""

from __future__ import annotations

from ..._C import Tensor
from ..._core.define import FUNCTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_UNARY = (
    "abs", "acos", "asin", "atan", "ceil", "cos", "cosh", "erf", "erfc", "exp", "expm1", "floor",
    "frac", "lgamma", "log", "log10", "log1p", "log2", "neg", "reciprocal", "round", "rsqrt",
    "sigmoid", "sign", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
)  # fmt: skip
_WITH_OPERANDS = ("add", "sub", "mul", "div", "pow", "lerp", "clamp_min", "clamp_max")
# What operands are called when they are passed by keyword, in the order of their places.
_OPERAND_NAMES = (
    "tensors1", "other", "scalar", "scalars", "exponent", "src", "mat2", "weight", "weights",
)  # fmt: skip


def _rows(name: str, tensors: Any, *operands: Any) -> list[tuple[Any, ...]]:
    """The arguments of each call. An operand is a list, or one value for every tensor."""
    if not isinstance(tensors, (list, tuple)) or not all(isinstance(x, Tensor) for x in tensors):
        raise TypeError(f"_foreach_{name}() takes a list or tuple of Tensors")
    count, columns = len(tensors), [tensors]
    for operand in operands:
        columns.append(operand if isinstance(operand, (list, tuple)) else [operand] * count)
    if count == 0 or len(set(map(len, columns))) > 1:
        lengths = list(map(len, columns))
        raise RuntimeError(f"_foreach_{name}() takes lists of one length above 0, not {lengths}")
    return list(zip(*columns, strict=True))


def _publish(name: str, results: Callable[..., Sequence[Tensor]]) -> None:
    def function(self: Any, *args: Any, **kwargs: Any) -> Any:
        made = results(name, self, *args, **kwargs)
        return self if name.endswith("_") else tuple(made)

    function.__name__ = function.__qualname__ = f"_foreach_{name}"
    function.__doc__ = f"`{name}` for each tensor of a list."
    FUNCTIONS[function.__name__] = function


def _method(name: str, tensors: Any, *operands: Any, **options: Any) -> list[Tensor]:
    if options:
        operands += tuple(options.pop(key) for key in _OPERAND_NAMES if key in options)
    if name == "pow" and isinstance(tensors, (int, float, complex)):
        return [tensors**exponent for (exponent,) in _rows(name, *operands)]
    return [getattr(row[0], name)(*row[1:], **options) for row in _rows(name, tensors, *operands)]


def _extreme(name: str, *args: Any, **kwargs: Any) -> list[Tensor]:
    clamp = name.replace("maximum", "clamp_min").replace("minimum", "clamp_max")
    return _method(clamp, *args, **kwargs)


def _scaled(
    name: str, tensors: Any, tensor1: Any, tensor2: Any, value: Any = None, *, scalars: Any = None
) -> list[Tensor]:
    if value is not None and scalars is not None:
        raise TypeError(f"_foreach_{name}() takes a value or scalars, not both")
    given = next(x for x in (value, scalars, 1) if x is not None)
    rows = _rows(
        name, tensors, tensor1, tensor2, given.tolist() if isinstance(given, Tensor) else given
    )
    return [getattr(x, name)(first, second, value=scale) for x, first, second, scale in rows]


def _powsum(name: str, tensors: Any, ord: float = 2, dtype: Any = None) -> list[Tensor]:
    return [x.to(dtype or x.dtype).abs().pow(ord).sum() for (x,) in _rows(name, tensors)]


def _norm(name: str, tensors: Any, ord: float = 2, dtype: Any = None) -> list[Tensor]:
    return [x.norm(ord, dtype=dtype) for (x,) in _rows(name, tensors)]


for _names, _results in (
    ((*_UNARY, *_WITH_OPERANDS), _method),
    (("maximum", "minimum"), _extreme),
    (("addcmul", "addcdiv"), _scaled),
):
    for _name in _names:
        _publish(_name, _results)
        _publish(f"{_name}_", _results)
for _name in ("clone", "copy_", "max", "mm", "zero_"):
    _publish(_name, _method)
_publish("norm", _norm)
_publish("powsum", _powsum)
