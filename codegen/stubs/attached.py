"""The stubs of what Python adds to the package, the core and the core's classes."""

from __future__ import annotations

import inspect
from types import FunctionType, ModuleType
from typing import Any

from .natives import default_text
from .scope import Origin, Scope
from .stand_in import Composite, Modules, is_native
from .stub import Stub, function_text

CORE = "rushlight._C"
_OF_EVERY_NAMESPACE = {
    "__all__", "__builtins__", "__cached__", "__dict__", "__doc__", "__file__", "__hash__",
    "__loader__", "__module__", "__name__", "__package__", "__path__", "__spec__", "__weakref__",
    "TYPE_CHECKING",
}  # fmt: skip
# The names that this file writes into annotations.
_OF_THE_GENERATOR = {
    "Any": Origin("typing", "Any"),
    "Tensor": Origin(CORE, "Tensor"),
    "return_types": Origin("rushlight", "return_types"),
}


class _Verbatim(str):
    """Source text, which a `Signature` prints without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _annotation(annotation: object) -> _Verbatim:
    return _Verbatim("Any" if annotation is inspect.Parameter.empty else annotation)


def _parameter(parameter: inspect.Parameter) -> inspect.Parameter:
    if parameter.default is not parameter.empty:
        parameter = parameter.replace(default=_Verbatim(default_text(parameter.default)))
    return parameter.replace(annotation=_annotation(parameter.annotation))


def _form(signature: inspect.Signature, *, has_receiver: bool) -> str:
    parameters = [_parameter(parameter) for parameter in signature.parameters.values()]
    if has_receiver:
        parameters[0] = parameters[0].replace(annotation=inspect.Parameter.empty)
    result = _annotation(signature.return_annotation)
    return str(inspect.Signature(parameters, return_annotation=result))


def _scope_of(function: Any, modules: Modules) -> Scope:
    scope = modules.scopes[inspect.unwrap(function).__globals__["__name__"]]
    scope.imported = _OF_THE_GENERATOR | scope.imported
    return scope


def _add_function(stub: Stub, owner: str | None, name: str, value: Any, modules: Modules) -> None:
    function, decorator = value, ""
    if isinstance(value, property | classmethod | staticmethod):
        function = value.fget if isinstance(value, property) else value.__func__
        decorator = type(value).__name__
    if isinstance(function, Composite):
        signature = modules.signature_of(function)
    else:
        signature = inspect.signature(function)
    is_named = name in modules.namespaces["rushlight.return_types"]["_FIELDS"]
    if is_named and str(signature.return_annotation).startswith("tuple["):
        signature = signature.replace(return_annotation=f"return_types.{name}")
    form = _form(signature, has_receiver=owner is not None and decorator != "staticmethod")
    text = function_text(name, [form], value.__doc__ and inspect.cleandoc(value.__doc__), decorator)
    if isinstance(value, property) and value.fset:
        text = f"{name}: {_annotation(signature.return_annotation)}"
    stub.add(text, owner=owner, scope=_scope_of(function, modules))


def _holds(module: str, name: str, value: object, modules: Modules) -> bool:
    namespace = modules.namespaces[module]
    return name in namespace and namespace[name] is value


def _home(name: str, value: object, modules: Modules) -> Origin | None:
    """The module whose source defines `value` as `name`, where a type checker can read it."""
    for module, scope in modules.scopes.items():
        if module != "rushlight" and name in scope.defined and _holds(module, name, value, modules):
            return Origin(module, name)
    return None


def _type_text(stub: Stub, kind: type, modules: Modules) -> str:
    if kind.__module__ != "builtins":
        home = _home(kind.__name__, kind, modules)
        assert home, f"no module defines {kind} at its top level"
        stub.scope.imported[kind.__name__] = home
    return "None" if kind is type(None) else kind.__name__


def _add_value(stub: Stub, owner: str | None, name: str, value: Any, modules: Modules) -> None:
    """Define something that no source defines under this name."""
    if isinstance(value, FunctionType | Composite | property | classmethod | staticmethod):
        _add_function(stub, owner, name, value, modules)
    elif not isinstance(value, type):
        stub.add(f"{name}: {_type_text(stub, type(value), modules)}", owner=owner)
    elif value.__name__ != name:
        is_in_stub = _holds(stub.module, value.__name__, value, modules)
        if is_in_stub:
            stub.scope.defined.add(value.__name__)
        stub.add(f"{name} = {value.__name__ if is_in_stub else _type_text(stub, value, modules)}")
    else:
        # `FloatTensor` is used in annotations, and what it makes is a Tensor.
        base = (
            "Tensor" if name.endswith("Tensor") else _type_text(stub, value.__bases__[0], modules)
        )
        metaclass = _type_text(stub, type(value), modules)
        stub.add(f"class {name}({base}, metaclass={metaclass}): {value.__doc__!r}")


def _add_to_module(stub: Stub, name: str, value: Any, modules: Modules) -> None:
    # Not isinstance(), so that a placeholder stays unloaded.
    if issubclass(type(value), ModuleType):
        package, _, module = object.__getattribute__(value, "__name__").rpartition(".")
        if package == CORE:
            stub.add(f"{name}: Any")
        elif package == stub.module:
            stub.exports[name] = Origin(package, module)
    elif stub.module != CORE and name in modules.lazy_functions:
        stub.exports[name] = modules.lazy_functions[name]
    elif stub.module != CORE and _holds(CORE, name, value, modules):
        stub.exports[name] = Origin(CORE, name)
    elif not isinstance(value, Composite) and (home := _home(name, value, modules)):
        stub.exports[name] = home
    else:
        _add_value(stub, None, name, value, modules)


def add_attached(stub: Stub, modules: Modules) -> None:
    """Give `stub` whatever its module and classes have once the package is imported."""
    namespace = modules.namespaces[stub.module]
    for name, value in namespace.items():
        if name not in _OF_EVERY_NAMESPACE and name not in stub.members:
            _add_to_module(stub, name, value, modules)
    for owner, members in stub.classes.items():
        # An imitation with a body of its own has members that the real class lacks.
        if namespace[owner].__module__ == Composite.__module__:
            continue
        for name, value in vars(namespace[owner]).items():
            if name not in _OF_EVERY_NAMESPACE and name not in members:
                assert not is_native(value), f"write the stub of {owner}.{name} by hand"
                _add_value(stub, owner, name, value, modules)


def add_named_results(results: Stub, modules: Modules) -> None:
    """Give `results` a class for each named tuple of `return_types`."""
    for name, spelled in modules.namespaces[results.module]["_FIELDS"].items():
        fields = spelled.split()
        results.add(
            f"class {name}(_NamedResult, tuple[{', '.join(['Tensor'] * len(fields))}]):\n"
            f"    __match_args__ = {tuple(fields)}\n"
            + "".join(f"    @property\n    def {field}(self) -> Tensor: ...\n" for field in fields)
        )
