"""The decorator that makes a Python function an operation."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._loading.exports import LazyFunction, exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, ParamSpec, Protocol, TypeVar, overload

    Function = TypeVar("Function", bound=Callable[..., Any])
    Parameters = ParamSpec("Parameters")
    Result = TypeVar("Result", covariant=True)
    # What the dtype of `out` means, as in _ops/_declare.py. With True, the result is cast to it.
    OutRule = Literal[True, "exact", "sets_dtype", "flat"]
    # What autocast does: as in _ops/_declare.py, or "parts" to cast each operation inside by its
    # own policy. A function of the arguments may choose. With None, nothing inside is cast.
    Policy = Literal["lower", "float32", "widest", "parts"] | Callable[..., str | None] | None

    class _TakingOut(Protocol[Parameters, Result]):
        """A keyword cannot be added to a `ParamSpec`, so a call with `out=` is not checked."""

        __name__: str

        @overload
        def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result: ...
        @overload
        def __call__(self, *args: Any, out: Any, **kwargs: Any) -> Result: ...

    class _AddingOut(Protocol):
        def __call__(
            self, definition: Callable[Parameters, Result], /
        ) -> _TakingOut[Parameters, Result]: ...


# The composites that the package exports, by name.
FUNCTIONS: dict[str, object] = {}


def _named(operation: Any, name: str, module: str, qualified_name: str) -> Any:
    operation.__name__, operation.__module__, operation.__qualname__ = name, module, qualified_name
    return operation


def _describe(operation: Any, doc: str | None, out: OutRule | bool, factory: bool) -> None:
    operation.__doc__, operation.takes_out, operation.is_factory = doc, bool(out), factory
    operation.autocast = None
    operation.out_rule = out if isinstance(out, str) else "casts"


def _wrap(
    definition: Callable[..., Any],
    name: str,
    *,
    out: OutRule | bool,
    factory: bool,
    is_method: bool,
) -> Any:
    operation = _C._Composite(definition, factory)
    _describe(operation, definition.__doc__, out, factory)
    return _named(operation, name, "rushlight", f"Tensor.{name}" if is_method else name)


def _in_place_form(definition: Callable[..., Any], name: str) -> Callable[..., Tensor]:
    def in_place(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        # The operation may save its input for backward, and that is about to be overwritten.
        source = input.clone() if _C.is_grad_enabled() else input
        return _C._deliver_in_place(definition(source, *args, **kwargs), input, name)

    attach(in_place, __doc__=f"The in-place form of `{name[:-1]}`.", __wrapped__=definition)
    return in_place


def composite(
    *,
    name: str | None = None,
    aliases: tuple[str, ...] = (),
    function: bool = True,
    method: bool = True,
    inplace: bool = False,
    out: OutRule | bool = False,
    factory: bool = False,
    autocast: Policy = None,
) -> Callable[[Function], Function]:
    """Make `rushlight.<name>` and `Tensor.<name>`, with `<name>_` and `out=` if asked.

    Only a `factory` sees the caller's default device and option guards.
    """

    def define(definition: Function) -> Function:
        primary = name or definition.__name__
        operation: Function = _wrap(
            definition, primary, out=out, factory=factory, is_method=method and not function
        )
        # Libraries learn from a Python function's defaults which options it has.
        vars(operation).update(autocast=autocast, __kwdefaults__=definition.__kwdefaults__)
        if not (function or method):
            operation.__module__ = definition.__module__
        for spelling in (primary, *aliases):
            if function:
                FUNCTIONS[spelling] = operation
            if method:
                setattr(Tensor, spelling, operation)
            if inplace:
                in_place = _in_place_form(definition, f"{spelling}_")
                setattr(
                    Tensor,
                    f"{spelling}_",
                    _wrap(in_place, f"{spelling}_", out=False, factory=False, is_method=True),
                )
        return operation

    return define


if TYPE_CHECKING:

    @overload
    def submodule_composite(
        *, out: OutRule, factory: bool = False, autocast: Policy = None
    ) -> _AddingOut: ...
    @overload
    def submodule_composite(
        *, out: Literal[False] = False, factory: bool = False, autocast: Policy = None
    ) -> Callable[[Function], Function]: ...


def submodule_composite(
    *, out: OutRule | bool = False, factory: bool = False, autocast: Policy = None
) -> Any:
    """`composite` for an operation of a submodule, such as `linalg` or `nn.functional`."""
    return composite(function=False, method=False, out=out, factory=factory, autocast=autocast)


def exported(
    *, out: OutRule | bool = False, autocast: Policy = None
) -> Callable[[Function], Function]:
    """Define an operation that the table in `_loading/exports.py` promises."""

    def define(definition: Function) -> Function:
        operation: Any = FUNCTIONS.get(definition.__name__) or vars(Tensor)[definition.__name__]
        _describe(operation, definition.__doc__, out, factory=False)
        operation.autocast = autocast
        operation._define(definition)
        return operation

    return define


def attach(owner: object, /, **members: object) -> None:
    """Set attributes that the source of `owner` lacks. Those of the core reach its stub."""
    for name, member in members.items():
        setattr(owner, name, member)
        if owner is Tensor and type(member) is type(attach) and name[0] != "_":
            _named(member, name, "rushlight", f"Tensor.{name}")


def _add_exports() -> None:
    for module, kind, spelling, name in exports():
        if spelling != name:
            FUNCTIONS[spelling] = FUNCTIONS[name]
        elif kind == "only_methods":
            method = _named(_C._Composite(module, False), name, "rushlight", f"Tensor.{name}")
            setattr(Tensor, name, method)
        elif kind == "functions":
            FUNCTIONS[name] = LazyFunction(module, name)
        else:
            FUNCTIONS[name] = _named(_C._Composite(module, False), name, "rushlight", name)
        if kind == "methods":
            setattr(Tensor, spelling, FUNCTIONS[name])


_add_exports()
