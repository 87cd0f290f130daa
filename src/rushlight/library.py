"""Define operators of your own, which `ops`, autograd, `vmap`, modes and subclasses then know."""

from __future__ import annotations

import contextlib
import functools
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from . import ops as _loaded
from ._core import constants as _constants
from ._operators import checks as _checks
from ._operators.aten import aten as _aten
from ._operators.custom import REGISTERED as _REGISTERED
from ._operators.custom import CustomOverload as _CustomOverload
from ._operators.custom import fallthrough_kernel
from ._operators.inference import infer_schema
from ._operators.overloads import OpOverload
from ._operators.overloads import OpOverloadPacket as _OpOverloadPacket
from ._operators.overloads import namespace as _namespace
from ._operators.schema import FunctionSchema as _FunctionSchema

__all__ = [
    "CustomOpDef", "Library", "custom_op", "define", "fallthrough_kernel", "get_ctx", "impl",
    "impl_abstract", "infer_schema", "opcheck", "register_autocast", "register_autograd",
    "register_fake", "register_kernel", "register_torch_dispatch", "register_vmap",
]  # fmt: skip

_Function = Callable[..., Any]
_Devices = str | Sequence[str] | None

_ANY_DEVICE = "CompositeExplicitAutograd"
_HONOURED_KEYS = re.compile(
    "(Sparse|SparseCsr|Autocast|Autograd)?CPU|Meta|Autograd"
    "|CompositeImplicitAutograd|CompositeExplicitAutograd(NonFunctional)?"
)
# No call can have these, so their kernels are kept and never run.
_IDLE_KEYS = re.compile(
    r"\w*(CUDA|HIP|XLA|MPS|IPU|XPU|HPU|VE|MTIA|MAIA|Lazy|PrivateUse\d|Vulkan|Metal|FPGA)"
    r"|(Quantized|NestedTensor|Mkldnn)\w+|\w+NestedTensor|Functionalize"
)
_DEVICE_KEYS = {"meta": "Meta", "lazy": "Lazy", "privateuseone": "PrivateUse1"}
_defined_namespaces: set[str] = set()


def _undo(steps: list[Callable[[], Any]]) -> None:
    while steps:
        steps.pop()()


class Library:
    """Defines operators in the namespace `ns`, or registers their kernels, for as long as it lives.

    A namespace has one library of the `kind` "DEF", and any number of "FRAGMENT". One of "IMPL"
    only registers, by default for `dispatch_key`.
    """

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in ("DEF", "FRAGMENT", "IMPL"):
            raise ValueError(f"Unsupported kind: {kind}")
        if kind != "IMPL" and ns in ("aten", "prim", "rushlight"):
            raise ValueError(f"{ns} is a reserved namespace")
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key
        self._undoing: list[Callable[[], Any]] = []
        if kind == "DEF":
            if ns in _defined_namespaces:
                raise RuntimeError(f"Only a single library of the kind DEF can have namespace {ns}")
            _defined_namespaces.add(ns)
            self._undoing.append(functools.partial(_defined_namespaces.remove, ns))
        weakref.finalize(self, _undo, self._undoing).atexit = False

    def __repr__(self) -> str:
        return f"Library(kind={self.kind}, ns={self.ns}, dispatch_key={self.dispatch_key})"

    def _qualified(self, name: str) -> str:
        namespace, _, rest = name.rpartition("::")
        if namespace not in ("", self.ns):
            raise RuntimeError(f"{name} is not in this library's namespace, {self.ns}")
        return f"{self.ns}::{rest}"

    def define(self, schema: str, alias_analysis: str = "", *, tags: Any = ()) -> str:
        """Define an operator, such as "scale(Tensor x, float by=2) -> Tensor". Gives its name."""
        if self.kind == "IMPL":
            raise RuntimeError("Cannot define an operator in a library of the kind IMPL")
        if alias_analysis not in ("", "FROM_SCHEMA", "CONSERVATIVE"):
            raise RuntimeError(f"Invalid alias_analysis type {alias_analysis}")
        name, bracket, rest = schema.strip().partition("(")
        parsed = _FunctionSchema(self._qualified(name) + bracket + rest)
        packet = _namespace(self.ns)._packet(parsed.name.partition("::")[2])
        if (parsed.overload_name or "default") in packet.overloads():
            raise RuntimeError(f"Tried to register an operator ({parsed}) multiple times")
        overload = _CustomOverload(packet, parsed, tags if isinstance(tags, Iterable) else [tags])
        packet._add(overload)
        self._undoing.append(functools.partial(packet._remove, overload))
        return name.strip()

    def impl(
        self,
        op_name: str | OpOverload,
        fn: _Function,
        dispatch_key: str = "",
        *,
        with_keyset: bool = False,
        allow_override: bool = True,
    ) -> None:
        """Register the kernel for a dispatch key, which is by default the library's.

        With neither, it is "CompositeImplicitAutograd": the operator is made of what `fn` calls.
        """
        if not callable(fn):
            raise TypeError(f"a kernel must be callable, not {type(fn).__name__}")
        key = dispatch_key or self.dispatch_key or "CompositeImplicitAutograd"
        key = getattr(key, "name", key)
        name = op_name.name() if isinstance(op_name, OpOverload) else self._qualified(op_name)
        if _IDLE_KEYS.fullmatch(key):
            return
        if not _HONOURED_KEYS.fullmatch(key) and fn is not fallthrough_kernel:
            raise NotImplementedError(f"{name}: Rushlight has no dispatch key {key}")
        if with_keyset:
            raise NotImplementedError(f"{name}: there is no set of keys to give a kernel")
        self._register(name, key, fn, allow_override)

    def _register(self, name: str, key: Any, rule: Any, allow_override: bool = True) -> None:
        if name.startswith(f"{_aten._name}::") and not isinstance(key, type):
            raise NotImplementedError(f"{name} is built in, and cannot be given another {key}")
        rules = _REGISTERED[name]
        if key in rules and not allow_override:
            raise RuntimeError(f"there's already a kernel registered for {name} and {key}")
        earlier, rules[key] = rules.get(key), rule

        def restore() -> None:
            if rules.get(key) is rule:
                del rules[key]
                rules.update({} if earlier is None else {key: earlier})

        self._undoing.append(restore)

    def _register_fake(self, op_name: str, fn: _Function, *, allow_override: bool = True) -> None:
        self._register(self._qualified(op_name), "Meta", fn, allow_override)

    def _destroy(self) -> None:
        _undo(self._undoing)


@contextlib.contextmanager
def _scoped_library(*args: Any, **kwargs: Any) -> Iterator[Library]:
    library = Library(*args, **kwargs)
    try:
        yield library
    finally:
        library._destroy()


@functools.cache
def _lasting_library(namespace: str, kind: str = "IMPL") -> Library:
    return Library(namespace, kind)


def _split(qualname: str) -> tuple[str, str]:
    if not isinstance(qualname, str) or not re.fullmatch(r"\w+::\w+(\.\w+)?", qualname):
        raise ValueError(f"expected a name of the form 'namespace::name', not {qualname!r}")
    namespace, _, name = qualname.partition("::")
    return namespace, name


def _overload(op: Any) -> Any:
    if isinstance(op, CustomOpDef | _OpOverloadPacket):
        return op._opoverload if isinstance(op, CustomOpDef) else op.default
    if isinstance(op, OpOverload):
        return op
    namespace, name = _split(op)
    packet, _, overload = name.partition(".")
    try:
        return getattr(getattr(_namespace(namespace), packet), overload or "default")
    except AttributeError:
        raise RuntimeError(f"operator {op} does not exist") from None


def _is_in_a_refused_binary(op: Any) -> bool:
    """A package whose binary did not load may still register rules for its operators."""
    if not (_loaded._refused_libraries and isinstance(op, str)):
        return False
    namespace, name = _split(op)
    return not hasattr(_namespace(namespace), name.partition(".")[0])


def _registering(
    op: Any, key: Any, func: _Function | None, lib: Library | None, allow_override: bool = True
) -> Any:
    """Register `func`, or give a decorator that does."""

    def register(function: _Function) -> _Function:
        if _is_in_a_refused_binary(op):
            return function
        overload = _overload(op)
        library = lib or (
            op._lib if isinstance(op, CustomOpDef) else _lasting_library(overload.namespace)
        )
        library._register(overload.name(), key, function, allow_override)
        return function

    return register if func is None else register(func)


def define(qualname: Any, schema: str, *, lib: Library | None = None, tags: Any = ()) -> Any:
    """Define the operator "namespace::name" by a schema such as "(Tensor x) -> Tensor".

    Given a library and a whole schema instead, it is a decorator of the operator's kernel.
    """
    if isinstance(qualname, Library):
        return impl(qualname, qualname.define(schema, tags=tags))
    namespace, name = _split(qualname)
    if not schema.startswith("("):
        raise ValueError(f"expected a schema that starts with '(' and has no name, not {schema!r}")
    (lib or _lasting_library(namespace, "FRAGMENT")).define(name + schema, tags=tags)
    return None


def _keys_for(types: _Devices) -> list[str]:
    def key(name: str) -> str:
        if not name.islower():
            return name
        kind = "" if name == "default" else _constants.device(name).type
        return _DEVICE_KEYS.get(kind, kind.upper() or _ANY_DEVICE)

    return [key(name) for name in ([types] if isinstance(types, str) else types or ["default"])]


def impl(qualname: Any, types: Any, func: Any = None, *, lib: Library | None = None) -> Any:
    """Register `func` as an operator's kernel for device types, dispatch keys or "default".

    Without `func` it is a decorator, which `impl(library, name, dispatch_key)` is too.
    """
    if isinstance(qualname, Library):
        lib, qualname, keys, func = qualname, types, [func or ""], None
    else:
        lib, keys = lib or _lasting_library(_split(qualname)[0]), _keys_for(types)

    def register(function: _Function) -> _Function:
        for key in keys:
            lib.impl(qualname, function, key)
        return function

    return register if func is None else register(func)


def register_kernel(
    op: Any, device_types: _Devices, func: _Function | None = None, /, *, lib: Library | None = None
) -> Any:
    """Register `func` as an operator's kernel for these device types, or for all with None."""
    library = lib or (op._lib if isinstance(op, CustomOpDef) else None)
    name = op if _is_in_a_refused_binary(op) else _overload(op).name()
    return impl(name, device_types, func, lib=library)


def register_fake(
    op: Any,
    func: _Function | None = None,
    /,
    *,
    lib: Library | None = None,
    allow_override: bool = True,
) -> Any:
    """Register the function that gives an operator's results for meta tensors."""
    return _registering(op, "Meta", func, lib, allow_override)


impl_abstract = register_fake


def register_autograd(
    op: Any,
    backward: _Function,
    /,
    *,
    setup_context: _Function | None = None,
    lib: Library | None = None,
) -> None:
    """Register `backward(ctx, *grads)`, which gives a gradient for each positional argument.

    `setup_context(ctx, inputs, output)` saves what it needs. For an operator with keyword-only
    arguments, that takes `keyword_only_inputs` too.
    """
    if _is_in_a_refused_binary(op):
        return
    schema = _overload(op)._schema
    if schema.is_mutable or any(each.alias_info for each in schema.returns):
        raise RuntimeError(f"Cannot register autograd formula for non-functional operator {schema}")
    if any(each.base == "Tensor" for each in schema.keywords):
        raise NotImplementedError(f"{schema}: a keyword-only tensor can have no gradient")
    _registering(op, "backward", None, lib)((backward, setup_context))


def register_vmap(op: Any, func: _Function | None = None, /, *, lib: Library | None = None) -> Any:
    """Register `func(info, in_dims, *args, **kwargs)`, which gives `(result, out_dims)`.

    Without such a rule, `vmap` calls the operator once for each sample.
    """
    return _registering(op, "vmap", func, lib)


def register_autocast(
    op: Any, device_type: str, cast_inputs: _constants.dtype, /, *, lib: Library | None = None
) -> None:
    """Have autocast on this device cast the operator's tensors to a dtype, and be off inside it."""
    if _constants.device(device_type).type == "cpu":
        _registering(op, "cast_inputs", None, lib)(cast_inputs)


def register_torch_dispatch(
    op: Any,
    torch_dispatch_class: type,
    func: _Function | None = None,
    /,
    *,
    lib: Library | None = None,
) -> Any:
    """Register what a mode or a subclass does for this operator, in place of its own method."""
    return _registering(op, torch_dispatch_class, func, lib)


def get_ctx() -> _checks.FakeImplCtx:
    """What a function given to `register_fake` may ask for."""
    return _checks.context


class CustomOpDef:
    """What `custom_op` gives: call it, and register the operator's rules with its methods."""

    def __init__(
        self, namespace: str, name: str, schema: str, fn: _Function, tags: Any = None
    ) -> None:
        self._namespace, self._name, self._schema, self._init_fn = namespace, name, schema, fn
        self._qualname = f"{namespace}::{name}"
        # A definition that runs again, as in a notebook, replaces the first.
        if earlier := _custom_ops.get(self._qualname):
            earlier._lib._destroy()
        self._lib: Library = Library(namespace, "FRAGMENT")
        self._lib.define(name + schema, tags=tags or ())
        self._opoverload = _overload(self._qualname)
        self._opoverload.is_opaque = True
        self.__doc__, _custom_ops[self._qualname] = fn.__doc__, self

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._qualname})>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._opoverload(*args, **kwargs)

    register_kernel, register_fake, register_vmap = register_kernel, register_fake, register_vmap
    register_autograd, register_autocast = register_autograd, register_autocast
    register_torch_dispatch = register_torch_dispatch


_custom_ops: dict[str, CustomOpDef] = {}


def custom_op(
    name: str,
    fn: _Function | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: _Devices = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Make an annotated function the operator "namespace::name", which nothing looks inside.

    `mutates_args` names the arguments that it writes to. Its results must be new tensors.
    """
    written = mutates_args if isinstance(mutates_args, str) else set(mutates_args)

    def make(function: _Function) -> CustomOpDef:
        text = schema or infer_schema(function, mutates_args=written)
        declared = {each.name for each in _FunctionSchema(text).arguments if each.is_write}
        if written not in ("unknown", declared):
            raise ValueError(f"custom_op: mutates_args is {written}, but the schema has {declared}")
        definition = CustomOpDef(*_split(name), text, function, tags)
        definition.register_kernel(device_types, function)
        return definition

    return make if fn is None else make(fn)


def opcheck(
    op: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    *,
    test_utils: str | Sequence[str] = tuple(_checks.CHECKS)[:4],
    raise_exception: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
) -> dict[str, Any]:
    """Check an operator of your own on these arguments, and give "SUCCESS" or an error for each.

    The checks are that it writes to and aliases only what its schema says, that it has an autograd
    rule if it needs one, that its fake kernel agrees with it, and that it runs the same compiled.
    """
    overload, outcomes = _overload(op), {}
    names = [test_utils] if isinstance(test_utils, str) else test_utils
    if not isinstance(overload, _CustomOverload) or set(names) - set(_checks.CHECKS):
        raise ValueError(f"opcheck takes an operator from library, and any of {[*_checks.CHECKS]}")
    values = overload._schema.bind(args, kwargs or {})
    for name in names:
        try:
            _checks.CHECKS[name](overload, values, {"atol": atol, "rtol": rtol})
            outcomes[name] = "SUCCESS"
        except Exception as error:
            if raise_exception:
                raise _checks.OpCheckError(f"opcheck: {name} failed with {error}") from error
            outcomes[name] = error  # type: ignore[assignment]
    return outcomes
