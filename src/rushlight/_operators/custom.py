"""Operators that programs define, with their kernels and rules."""

from __future__ import annotations

import contextlib
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.autocast import as_now, autocast, settings
from .._dispatch.primitives import map_tensors, tensors_in
from .._dispatch.torch_dispatch import guards
from ..amp.autocast_mode import _cast
from ..autograd.function import Function
from .overloads import OpOverload
from .recording import function_named, with_tensors
from .schema import Kwargs

Args = tuple[Any, ...]

# By the name of an overload, which need not be defined yet: its kernels by dispatch key, and its
# rules under "backward", "vmap", "cast_inputs" and the classes that they are for.
REGISTERED: dict[str, dict[Any, Any]] = defaultdict(dict)
_FOR_ANY_DEVICE = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")


def fallthrough_kernel() -> None:
    """Register this for a dispatch key to have calls pass that key by."""
    raise NotImplementedError("fallthrough_kernel() is only for registering")


def _forward(ctx: Any, call: Any, *tensors: Tensor) -> Any:
    func, values, run, results = call
    ctx.func, ctx.inputs = (
        func,
        map_tensors(lambda tensor: Tensor, values[: len(func._schema.positional)]),
    )
    results.append(run())
    ctx.outputs = map_tensors(lambda tensor: Tensor, results[0])
    ctx.count = len(tensors)
    # The rules ask about arguments, where the node has an edge for each tensor in them.
    ctx.needs_input_grad = tuple(map(_needs_of, values[: len(ctx.inputs)]))
    ctx.backward_rule, setup_context = func.rules.get("backward", (None, None))
    if setup_context:
        inputs, keywords = func._schema.spread(values)
        named = {"keyword_only_inputs": keywords} if keywords else {}
        setup_context(ctx=ctx, inputs=inputs, output=results[0], **named)
    return tuple(tensors_in(results[0]))


def _needs_of(value: Any) -> Any:
    if isinstance(value, list) and any(isinstance(each, Tensor) for each in value):
        return [*map(_needs_of, value)]
    return isinstance(value, Tensor) and value.requires_grad


def _filled(outline: Any, grads: Any) -> Any:
    if isinstance(outline, list | tuple):
        return type(outline)(_filled(each, grads) for each in outline)
    return next(grads) if outline is Tensor else None


def _backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
    if ctx.backward_rule is None:
        raise RuntimeError(
            f"Trying to backward through {ctx.func}, but no autograd formula was registered: "
            "give it one with register_autograd"
        )
    given = _filled(ctx.outputs, iter(grads))
    found = ctx.backward_rule(ctx, *(given if isinstance(given, tuple) else [given]))
    found = found if isinstance(found, tuple) else (found,)
    flat: list[Tensor | None] = []
    for place, outline in enumerate(ctx.inputs):
        grad: Any = found[place] if place < len(found) else None
        if isinstance(outline, list) and grad is None:
            grad = [None] * len(outline)
        pairs = zip(outline, grad, strict=True) if isinstance(outline, list) else [(outline, grad)]
        own = [each for kind, each in pairs if kind is Tensor]
        if own and place >= len(found):
            raise RuntimeError(f"the backward of {ctx.func} must give a gradient for each argument")
        flat += own
    return None, *flat, *[None] * (ctx.count - len(flat))


class _Overwritten(Function):
    """The history of a tensor that an operator wrote to."""

    @staticmethod
    def forward(ctx: Any, name: str, tensor: Tensor) -> Tensor:
        ctx.operator = name
        ctx.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        raise RuntimeError(
            f"Trying to backward through a write by {ctx.operator}, which has no derivative"
        )


def _dims_of(value: Any, dims: Any) -> Any:
    """Only a list of tensors has a dimension for each item."""
    if not isinstance(value, list):
        return dims
    return list(dims) if any(isinstance(each, Tensor) for each in value) else None


class CustomOverload(OpOverload):
    """An operator that was defined through `library`."""

    # As those of `custom_op` are: autograd does not look inside, and no result may be an alias.
    is_opaque = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.rules = REGISTERED[self.name()]
        vars(self.primitive)["vmap_rule"] = None

    def kernel_for(self, *keys: str) -> Callable[..., Any] | None:
        found = (self.rules.get(key) for key in keys)
        return next((each for each in found if each not in (None, fallthrough_kernel)), None)

    def call(self, kernel: Callable[..., Any], values: Any) -> Any:
        args, kwargs = self._schema.shortest(values)
        return kernel(*args, **kwargs)

    def run(self, args: Args, kwargs: Kwargs) -> Any:
        values = self._schema.checked(self._schema.bind(args, kwargs))
        if settings.enabled and (kernel := self.kernel_for("AutocastCPU")):
            return self.call(kernel, values)
        if settings.enabled and (dtype := self.rules.get("cast_inputs")):
            with autocast("cpu", enabled=False):
                return self.run(*self._schema.spread(_cast(values, "cpu", dtype)))
        if not guards.below_autograd and (kernel := self.kernel_for("AutogradCPU", "Autograd")):
            return self.call(kernel, values)
        if self.is_composite_for(values):
            return self.call(self.rules["CompositeImplicitAutograd"], values)
        vars(self.primitive)["vmap_rule"] = self.rules.get("vmap") and self._map
        return self.primitive(*values)

    def is_composite_for(self, values: list[Any]) -> bool:
        has_parts = "CompositeImplicitAutograd" in self.rules
        return has_parts and not self.kernel_for(self._backend(values), *_FOR_ANY_DEVICE)

    def _map(self, info: Any, dims: Any, *values: Any) -> Any:
        args, kwargs = self._schema.spread(self._normalized(values))
        in_dims = tuple(map(_dims_of, args, dims))
        return self.rules["vmap"](info, in_dims, *args, **kwargs)

    def _normalized(self, values: Any) -> list[Any]:
        return [
            each.normalized(value)
            for each, value in zip(self._schema.arguments, values, strict=True)
        ]

    def _backend(self, values: list[Any]) -> str:
        tensors = [*tensors_in(values)]
        pairs = zip(self._schema.arguments, values, strict=True)
        devices = [value for each, value in pairs if each.base == "Device"]
        if any(each.is_meta for each in tensors) or (not tensors and "meta" in map(str, devices)):
            return "Meta"
        if any(each.is_sparse or each.is_sparse_csr for each in tensors) and not self.is_opaque:
            return "SparseCPU" if any(each.is_sparse for each in tensors) else "SparseCsrCPU"
        return "CPU"

    def compute(self, *given: Any) -> Any:
        values = self._normalized(given)
        backend = self._backend(values)
        if backend == "Meta" and self.is_opaque:
            kernel = self.kernel_for("Meta") or (
                None if self._schema.returns else lambda *_, **__: None
            )
        else:
            kernel = self.kernel_for(backend, *_FOR_ANY_DEVICE)
        if kernel is None and backend == "Meta":
            raise NotImplementedError(
                f"{self.name()} has no fake impl: give it one with register_fake"
            )
        if kernel is None:
            raise NotImplementedError(
                f"Could not run '{self.name()}' with arguments from the '{backend}' backend"
            )
        run = partial(self._run_kernel, kernel, values)
        if not (_C.is_grad_enabled() and any(each.requires_grad for each in tensors_in(values))):
            return run()
        if self.is_opaque or "backward" in self.rules:
            return self.record(values, run)
        result = run()
        results = [
            each for each in tensors_in(result) if each.is_floating_point() or each.is_complex()
        ]
        if results and not any(each.requires_grad for each in results):
            warnings.warn(
                f"{self.name()}: no gradient flows, as an autograd kernel was not registered",
                stacklevel=2,
            )
        return result

    def _run_kernel(self, kernel: Callable[..., Any], values: list[Any]) -> Any:
        # Autocast is hidden beneath the gate, and the kernel's own operations should meet it.
        with as_now() if settings.enabled else contextlib.nullcontext():
            result = self.call(kernel, values)
        for tensor in self.written(values):
            _C._increment_version(tensor)
        returns = self._schema.returns
        parts = [] if result is None and not returns else [result] if len(returns) == 1 else result
        if (
            not isinstance(parts, list | tuple)
            or len(parts) != len(returns)
            or not all(
                each.accepts(part) or part is None
                for each, part in zip(returns, parts, strict=True)
            )
        ):
            raise RuntimeError(f"{self._schema}: its kernel's {type(result).__name__} does not fit")
        if self.is_opaque and not any(each.alias_info for each in returns):
            check_no_aliases(self, values, result)
        return tuple(parts) if len(returns) > 1 else result

    def record(self, values: list[Any], run: Callable[[], Any]) -> Any:
        """`run()`, with the history that the registered backward gives it."""
        results: list[Any] = []
        function = function_named(str(self).replace(".", "_"), _forward, _backward)
        followed = function.apply((self, values, run, results), *tensors_in(values))
        for tensor in self.written(values):
            if tensor.grad_fn is not None:
                _Overwritten.apply(self.name(), tensor)
        return with_tensors(results.pop(), followed)


def check_no_aliases(func: OpOverload, values: list[Any], result: Any) -> None:
    others = [*tensors_in(values)]
    for tensor in tensors_in(result):
        if any(_C._shares_storage(tensor, other) for other in others):
            raise RuntimeError(
                f"{func.name()}: an output may not alias any inputs or outputs; return a clone"
            )
        others.append(tensor)
