"""What reading or setting an attribute depends on, where no Python code shows it."""

from __future__ import annotations

import _operator
import types
from _thread import _local
from typing import Any

from .._C import Tensor
from ..nn.modules import module as _modules
from ..nn.modules.module import Module
from .bytecode import Unrecordable
from .guards import ABSENT, Guards
from .purity import STATELESS_TYPES, UNGUARDED_TENSOR_ATTRIBUTES, is_pure_type

REGISTRIES = ("_parameters", "_buffers", "_modules")
_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
# Attributes of functions and classes that say only what they are.
_LABELS = frozenset([
    "__class__", "__name__", "__qualname__", "__module__", "__doc__", "__mro__", "__bases__",
    "__code__", "__annotations__", "__weakref__",
])  # fmt: skip


def _find(kind: type, name: str) -> Any:
    for base in kind.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return ABSENT


def _has_dict(value: Any) -> bool:
    return type(value).__dictoffset__ != 0 or isinstance(value, _local)


class Attributes:
    def __init__(self, guards: Guards) -> None:
        self.guards = guards
        self._found: dict[tuple[type, str], Any] = {}

    def of_class(self, kind: type, name: str) -> Any:
        """What the class has under `name`, which becomes known."""
        if (kind, name) not in self._found:
            self.guards.version(kind)
            self._found[kind, name] = found = _find(kind, name)
            if found is not ABSENT:
                self._know_in_class(found)
        return self._found[kind, name]

    def _know_in_class(self, found: Any) -> None:
        # A method is followed if it runs.
        if not isinstance(found, (*STATELESS_TYPES, staticmethod, classmethod)) or isinstance(
            found, type | types.ModuleType
        ):
            self.guards.root(found)

    def of_bases(self, kind: type, name: str) -> None:
        """For `super()`."""
        self.guards.version(kind)
        for base in kind.__mro__:
            if name in base.__dict__:
                self._know_in_class(base.__dict__[name])

    def read(self, owner: Any, name: str) -> Any:
        """Guard `owner.name`. Returns it if it is stored, and not computed."""
        kind, guards = type(owner), self.guards
        if kind is super:
            self.of_bases(owner.__self_class__, name)
            return ABSENT
        found = self.of_class(kind, name)
        if isinstance(owner, type):
            if name == "__dict__":
                guards.version(owner)
                for each in vars(owner).values():
                    self._know_in_class(each)
            return self.of_class(owner, name)
        if isinstance(owner, Tensor):
            if name in UNGUARDED_TENSOR_ATTRIBUTES:
                raise Unrecordable(f"it reads a tensor's {name}")
        elif (
            not isinstance(owner, STATELESS_TYPES)
            and name != "__class__"
            and not is_pure_type(kind)
        ):
            raise Unrecordable(f"it reads {name} of a {kind.__name__}")
        if not guards.is_known(owner):
            if isinstance(found, property) and isinstance(found.fget, _operator.attrgetter):
                return self.read_path(owner, found.fget)
            return vars(owner).get(name, found) if _has_dict(owner) else found
        if hasattr(type(found), "__set__"):
            return self._through_descriptor(owner, name, found)
        if isinstance(owner, Tensor) and not vars(owner):
            guards.has_no_attributes(owner)
            return found
        value = guards.read(guards.attributes(owner), name) if _has_dict(owner) else ABSENT
        if value is ABSENT and found is ABSENT and isinstance(owner, Module):
            return self._read_member(owner, name)
        return found if value is ABSENT else value

    def read_path(self, owner: Any, getter: Any) -> Any:
        for path in getter.__reduce__()[1]:
            value = owner
            for name in path.split("."):
                if value is ABSENT:
                    raise Unrecordable(f"it reads {path} where that cannot be followed")
                value = self.read(value, name)
                if hasattr(type(value), "__get__"):
                    value = ABSENT
        return value

    def _through_descriptor(self, owner: Any, name: str, descriptor: Any) -> Any:
        guards = self.guards
        if isinstance(descriptor, property) and isinstance(descriptor.fget, _operator.attrgetter):
            return self.read_path(owner, descriptor.fget)
        if isinstance(owner, Tensor) or name in _LABELS:
            return ABSENT
        if name == "__dict__":
            table = guards.attributes(owner)
            guards.read_all(table)
            guards.registers.setdefault(id(table.mapping), table.register)
        elif isinstance(descriptor, types.MemberDescriptorType | types.GetSetDescriptorType):
            guards.member(owner, descriptor)
        return ABSENT

    def _read_member(self, module: Module, name: str) -> Any:
        guards = self.guards
        for registry in REGISTRIES:
            table = guards.inner_table(guards.attributes(module), registry)
            if table is not None and (value := guards.read(table, name)) is not ABSENT:
                return value
        return ABSENT

    def write(self, owner: Any, name: str, skips_setattr: bool = False) -> None:
        """Before `owner.name` is set or deleted."""
        kind = type(owner)
        if isinstance(owner, type) or (
            isinstance(owner, Tensor) and name not in ("grad", "requires_grad", "data")
        ):
            raise Unrecordable(
                f"it sets {name} on a {'class' if isinstance(owner, type) else 'tensor'}"
            )
        if not skips_setattr and isinstance(self.of_class(kind, "__setattr__"), types.FunctionType):
            return
        found = self.of_class(kind, name)
        if isinstance(owner, Tensor) or not self.guards.is_known(owner):
            return
        if isinstance(found, types.MemberDescriptorType | types.GetSetDescriptorType):
            raise Unrecordable(f"it sets the slot {name} of a {kind.__name__}")
        if not hasattr(type(found), "__set__") and _has_dict(owner):
            self.guards.write(self.guards.attributes(owner), name)

    def call_module(self, module: Module) -> None:
        """What a module's call reads before it reaches `forward`."""
        for name in _HOOKS:
            self.guards.root(getattr(_modules, f"_global{name}"))
        for name in (*_HOOKS, "forward", "_call_impl", "_compiled_call_impl"):
            self.read(module, name)

    def walk_modules(self, module: Module) -> None:
        """For what goes through a module's tree in C++."""
        for name in (
            *REGISTRIES,
            "training",
            "named_parameters",
            "named_modules",
            "train",
            "children",
        ):
            self.read(module, name)
        for child in vars(module).get("_modules", {}).values():
            if child is not None:
                self.walk_modules(child)

    def check_distribution(self, distribution: Any) -> None:
        """For the checks of arguments and samples, which read constraints in C++."""
        table = self.read(distribution, "arg_constraints")
        support = self.read(distribution, "support")
        for name in ("_batch_shape", "_event_shape", *(table if isinstance(table, dict) else ())):
            self.read(distribution, name)
        for constraint in (support, *(table.values() if isinstance(table, dict) else ())):
            self.read_constraint(constraint)

    def read_constraint(self, constraint: Any) -> None:
        if (
            self.guards.is_known(constraint)
            and _has_dict(constraint)
            and not hasattr(type(constraint), "__get__")
        ):
            self.guards.read_all(self.guards.attributes(constraint))
            if (base := vars(constraint).get("base_constraint")) is not None:
                self.read_constraint(base)
