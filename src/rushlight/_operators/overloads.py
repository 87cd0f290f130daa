"""What `torch.ops.namespace.name` and `torch.ops.namespace.name.overload` are."""

from __future__ import annotations

import functools
from _thread import get_ident
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

from .. import _C
from .._C import Tensor, _Primitive
from .._dispatch import primitives
from .schema import Argument, FunctionSchema, Kwargs

__all__ = ["OpOverload", "OpOverloadPacket"]

# By thread: a function that is given its calls of operators first. See `recording.py`.
interceptors: dict[int, Callable[[OpOverload, tuple[Any, ...], Kwargs], Any]] = {}


def _parameter(argument: Argument) -> primitives.Parameter:
    if argument.base != "Tensor":
        return primitives.Parameter(argument.name, argument.type, "Object", default=None)
    kind = {"": "Tensor", "?": "Tensor", "[]": "Tensors"}.get(argument.suffix, "Nested")
    default = None if argument.is_optional else primitives.REQUIRED
    return primitives.Parameter(argument.name, argument.type, kind, default=default)


class OpOverload:
    """One signature of an operator. Subclasses say what a call does, in `run`."""

    is_composite = False  # it is made of other operators, and handlers see only those

    def __init__(
        self, packet: OpOverloadPacket, schema: FunctionSchema, tags: Iterable[Any] = ()
    ) -> None:
        self._schema, self.tags = schema, list(tags)
        self.overloadpacket = self._overloadpacket = packet
        self.namespace, self._opname = packet._qualified_op_name.split("::")
        self._namespace, self._overloadname = self.namespace, schema.overload_name or "default"
        self.__name__ = f"{self._opname}.{self._overloadname}"
        self._name = f"{schema.name}.{schema.overload_name}".rstrip(".")
        self.__module__ = packet.__module__
        aliases = [each.alias_info for each in schema.arguments if each.alias_info]
        self.is_view = bool(aliases) and not schema.is_mutable
        self._has_lists = any(each.base == "Tensor" and each.is_list for each in schema.arguments)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = [*primitives.tensors_in((args, kwargs))] if kwargs or self._has_lists else args
        if _C._has_torch_function(given):
            return _C._offer_call(self, given, args, kwargs)
        if interceptors and (intercept := interceptors.get(get_ident())):
            return intercept(self, args, kwargs)
        return self.run(args, kwargs)

    def run(self, args: tuple[Any, ...], kwargs: Kwargs) -> Any:
        raise NotImplementedError

    def compute(self, *values: Any) -> Any:
        """The result for a value of each argument, beneath the last handler."""
        args, kwargs = self._schema.spread(values)
        return self.run(args, kwargs)

    @functools.cached_property
    def primitive(self) -> _Primitive:
        """This operator whole, as the gate shows it to handlers and subclasses."""
        parameters = [*map(_parameter, self._schema.arguments)]
        return primitives.define(self.compute, self._schema.name, parameters, operator=self)

    def takes(self, values: list[Any]) -> bool:
        """Whether values that were bound to the schema have its types."""
        return all(map(lambda each, value: each.accepts(value), self._schema.arguments, values))

    def written(self, values: list[Any]) -> list[Tensor]:
        """The tensors among a value for each argument that a call writes to."""
        pairs = zip(self._schema.arguments, values, strict=True)
        return [*primitives.tensors_in([value for each, value in pairs if each.is_write])]

    def name(self) -> str:
        """As in "aten::add.Tensor"."""
        return self._name

    def __str__(self) -> str:
        return f"{self.namespace}.{self.__name__}"

    def __repr__(self) -> str:
        return f"<OpOverload(op='{self.overloadpacket}', overload='{self._overloadname}')>"

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.overloadpacket, self._overloadname)


class OpOverloadPacket:
    """The overloads of one name, as attributes. A call goes to the first that takes it."""

    def __init__(self, namespace: Namespace, name: str) -> None:
        self._owner, self.__name__ = namespace, name
        self._qualified_op_name = f"{namespace._name}::{name}"
        self.__module__ = f"torch._ops.{namespace._name}"
        self._overloads: dict[str, OpOverload] = {}

    def _add(self, overload: OpOverload) -> None:
        self._overloads[overload._overloadname] = vars(self)[overload._overloadname] = overload

    def _remove(self, overload: OpOverload) -> None:
        del self._overloads[overload._overloadname], vars(self)[overload._overloadname]
        if not self._overloads:
            vars(self._owner).pop(self.__name__, None)

    def overloads(self) -> list[str]:
        """The names of the overloads."""
        return list(self._overloads)

    def op_overloads(self) -> list[OpOverload]:
        """The overloads."""
        return list(self._overloads.values())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values(), *primitives.tensors_in(args)]
        if _C._has_torch_function(given):
            return _C._offer_call(self, given, args, kwargs)
        for overload in self._overloads.values():
            try:
                values = overload._schema.bind(args, kwargs)
            except RuntimeError:
                continue
            if overload.takes(values):
                return overload(*args, **kwargs)
        schemas = "".join(f"\n * {each._schema}" for each in self._overloads.values())
        kinds = [type(value).__name__ for value in (*args, *kwargs.values())]
        raise RuntimeError(f"{self} failed to match any schema with {kinds}:{schemas}")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{vars(self).get('_qualified_op_name')} has no overload '{name}'")

    def __iter__(self) -> Iterator[str]:
        return iter(self._overloads)

    def __str__(self) -> str:
        return self._qualified_op_name.replace("::", ".")

    def __repr__(self) -> str:
        return f"<OpOverloadPacket(op='{self}')>"

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._owner, self.__name__)


class Namespace(ModuleType):
    """The operators of one library, as attributes."""

    def __init__(self, name: str) -> None:
        super().__init__(f"torch.ops.{name}")
        self._name = name

    def _packet(self, name: str) -> OpOverloadPacket:
        return vars(self).setdefault(name, OpOverloadPacket(self, name))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"torch.ops.{self._name} has no operator '{name}'")

    def __iter__(self) -> Iterator[str]:
        return iter([name for name, each in vars(self).items() if type(each) is OpOverloadPacket])

    def __reduce__(self) -> tuple[Any, ...]:
        return namespace, (self._name,)


NAMESPACES: dict[str, Namespace] = {}


def namespace(name: str) -> Namespace:
    """The namespace of this name, which is empty until something is defined in it."""
    return NAMESPACES.get(name) or NAMESPACES.setdefault(name, Namespace(name))


# Where pickles find the classes in PyTorch too.
OpOverload.__module__ = OpOverloadPacket.__module__ = "rushlight._ops"
