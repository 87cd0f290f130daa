"""Primitives: the operations that the gate shows to handlers.

One is called with a value for each of its `parameters`, by position. The native ones come from the
declarations in `_ops`, whose `_declare.py` explains the attributes. `primitive` makes one of a
Python function that handlers cannot see through, because it uses NumPy or branches on data.

`op.decomposition` is None, or takes the same arguments and makes the same results of other
operations.
"""

from __future__ import annotations

from .._C import Tensor, _Primitive
from .._loading.lazy_modules import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any


REQUIRED = object()
# As the annotation of a parameter, a dimension that `vmap` has to move.
Dim = int
_NUMBERS = {"__builtins__": {}, "inf": float("inf"), "nan": float("nan")}
# The annotations of a Python function that the parser reads. Others are taken as they come.
_TYPES = {
    "Tensor": ("Tensor", "Plain"), "Operand": ("Operand", "Plain"),
    "Sequence[Tensor]": ("Tensors", "Plain"), "list[Tensor]": ("Tensors", "Plain"),
    "Dim": ("Int", "Dim"), "Dims": ("Ints", "Dim"), "Nested": ("Nested", "Plain"),
}  # fmt: skip


class Parameter:
    """`type` and `role` are enumerators of csrc/transforms/overload.h."""

    __slots__ = ("annotation", "default", "keyword_only", "name", "role", "type")

    def __init__(
        self,
        name: str,
        annotation: str,
        type: str,
        role: str = "Plain",
        keyword_only: bool = False,
        default: Any = REQUIRED,
    ) -> None:
        self.name, self.annotation, self.type, self.role = name, annotation, type, role
        self.keyword_only, self.default = keyword_only, default


def _loaded_on_call(module: str, name: str) -> Callable[..., Any]:
    function = None

    def decomposition(*args: Any) -> Any:
        nonlocal function
        function = function or getattr(load(module), name)
        return function(*args)

    return decomposition


def _fill_in(
    op: _Primitive, name: str, identifier: str, parameters: list[Parameter], **fields: Any
) -> None:
    traits, home = fields.pop("traits", ()), fields.pop("decomposed_in", None)
    vars(op).update(
        {
            "rank": 0,
            "written_places": (),
            "linear": (),
            "factor": None,
            "autocast": None,
            "functional": None,
        },
        name=name,
        identifier=identifier,
        parameters=parameters,
        positions={parameter.name: index for index, parameter in enumerate(parameters)},
        signature=f"({', '.join(f'{each.name}: {each.annotation}' for each in parameters)})",
        mutates="Mutates" in traits,
        is_view="View" in traits,
        decomposition=home and _loaded_on_call(f"rushlight.{home}", identifier),
    )
    vars(op).update(fields)


def _defaults(parameters: list[Parameter]) -> tuple[Any, ...]:
    return tuple(None if each.default is REQUIRED else each.default for each in parameters)


def describe_primitive(op: _Primitive, name: str, identifier: str, literal: str) -> tuple[Any, ...]:
    """Give a native primitive its attributes, from what the build wrote. Returns its defaults."""
    rows, fields = eval(literal, _NUMBERS)
    parameters = [Parameter(*row) for row in rows]
    _fill_in(op, name, identifier, parameters, **fields)
    return _defaults(parameters)


def define(
    function: Callable[..., Any],
    name: str,
    parameters: list[Parameter],
    kind: str = "Opaque",
    *,
    rank: int = 0,
    linear: tuple[str, ...] = (),
    mutates: bool = False,
    calls_back: bool = False,
    **fields: Any,
) -> _Primitive:
    """A primitive that calls `function` with every argument by position."""

    def mask(flags: Iterable[bool]) -> int:
        return sum(flag << index for index, flag in enumerate(flags))

    rows = tuple(
        (each.name, each.type, each.default is None or "None" in each.annotation, each.role)
        for each in parameters
    )
    required = mask(each.default is REQUIRED for each in parameters)
    is_linear = mask(each.name in linear for each in parameters)
    op = _Primitive(
        function,
        name,
        rows,
        _defaults(parameters),
        required,
        kind,
        rank,
        is_linear,
        mutates,
        calls_back,
    )
    fields |= {"kind": kind, "rank": rank, "linear": linear, "traits": ["Mutates"] * mutates}
    _fill_in(op, name, name, parameters, function=function, **fields)
    return op


def primitive(
    kind: str, *, unmapped: tuple[str, ...] = (), **options: Any
) -> Callable[[Callable[..., Any]], _Primitive]:
    """Make a function of positional parameters a primitive. It must take meta tensors too."""

    def decorate(function: Any) -> _Primitive:
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = function.__defaults__ or ()
        parameters: list[Parameter] = []
        for name, default in zip(
            names[::-1], [*defaults[::-1], *[REQUIRED] * len(names)], strict=False
        ):
            annotation = function.__annotations__[name]
            type, role = _TYPES.get(annotation.removesuffix(" | None"), ("Object", "Plain"))
            role = "Unmapped" if name in unmapped else role
            parameters.insert(0, Parameter(name, annotation, type, role, False, default))
        op = define(function, function.__name__, parameters, kind, is_ours=True, **options)
        vars(op)["__doc__"] = function.__doc__
        return op

    return decorate


def map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    """`value`, with `change` applied to the tensors in it and in its lists, tuples and dicts."""
    if isinstance(value, Tensor):
        return change(value)
    if type(value) is dict:
        return {key: map_tensors(change, item) for key, item in value.items()}
    if type(value) in (list, tuple) or hasattr(value, "n_fields"):
        return type(value)([map_tensors(change, item) for item in value])
    return value


def tensors_in(value: Any) -> Iterator[Tensor]:
    """The tensors that `map_tensors` would change, in order."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def written_by(op: _Primitive, args: tuple[Any, ...]) -> list[Tensor]:
    """The arguments that this call writes to."""
    if op.mutates:
        return [args[0]]
    return list(tensors_in(args[op.positions["out"]])) if "out" in op.positions else []
