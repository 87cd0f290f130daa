"""The `_foreach_*` functions: one operation over lists of tensors, as a loop."""

from __future__ import annotations

from ._C import Tensor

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
# By name, for the top of the package.
FUNCTIONS: dict[str, object] = {}


def _rows(name: str, tensors: Any, *operands: Any) -> list[tuple[Any, ...]]:
    """The arguments of each call. An operand is a list, or one value for every tensor."""
    if not isinstance(tensors, list | tuple) or not all(isinstance(x, Tensor) for x in tensors):
        raise TypeError(f"_foreach_{name}() takes a list or tuple of Tensors")
    columns = [
        x if isinstance(x, list | tuple) else [x] * len(tensors) for x in (tensors, *operands)
    ]
    lengths = [len(column) for column in columns]
    if not tensors or len(set(lengths)) > 1:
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
    if name == "pow" and isinstance(tensors, int | float | complex):
        return [tensors**exponent for (exponent,) in _rows(name, *operands)]
    # Operands may be passed by keyword too.
    lists = [key for key, value in options.items() if isinstance(value, list | tuple)]
    operands += tuple(options.pop(key) for key in lists)
    return [getattr(x, name)(*rest, **options) for x, *rest in _rows(name, tensors, *operands)]


def _extreme(name: str, tensors: Any, other: Any) -> list[Tensor]:
    return _method(
        name.replace("maximum", "clamp_min").replace("minimum", "clamp_max"), tensors, other
    )


def _scaled(name: str, tensors: Any, tensor1: Any, tensor2: Any, value: Any = 1) -> list[Tensor]:
    values = value.tolist() if isinstance(value, Tensor) else value
    rows = _rows(name, tensors, tensor1, tensor2, values)
    return [getattr(x, name)(first, second, value=scale) for x, first, second, scale in rows]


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
