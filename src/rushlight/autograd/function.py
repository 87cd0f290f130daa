"""Operations with a derivative of the user's own. `apply` is in C++."""

from __future__ import annotations

import functools
from _thread import _local

from .. import _C
from .._C import Tensor
from .._dispatch.functions import not_defined as _not_defined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = [
    "BackwardCFunction",
    "Function",
    "FunctionCtx",
    "FunctionMeta",
    "InplaceFunction",
    "once_differentiable",
]


class _ThreadState(_local):
    # Whether the running backward pass is the first half of a forward derivative.
    transposes = False


_thread_state = _ThreadState()


class FunctionCtx:
    """What `forward` tells autograd, and passes on to `backward`."""

    needs_input_grad: tuple[bool, ...]
    # `apply` takes these from the instance once `forward` has returned.
    to_save: tuple[Tensor | None, ...] | None = None
    dirty_tensors: tuple[Tensor, ...] | None = None
    non_differentiable: tuple[Tensor, ...] | None = None
    materialize_grads = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep these for `saved_tensors`, which raises if one has been written to since."""
        self.to_save = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Name what `jvp` finds in `saved_tensors`. Only forward mode keeps them."""
        for index, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, Tensor):
                kind = type(tensor).__name__
                raise TypeError(f"save_for_forward takes tensors, but argument {index} is {kind}")

    def mark_dirty(self, *args: Tensor) -> None:
        """Say that `forward` wrote to these inputs. It must also return them."""
        self.dirty_tensors = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Say that these outputs have no gradient."""
        self.non_differentiable = args

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether `backward` gets zeros, or None, for an output that had no gradient."""
        self.materialize_grads = value


class BackwardCFunction(_C.Node, FunctionCtx):
    """The `ctx` of a Function, which is also its node in the graph."""

    _forward_cls: type[Function]
    saved_tensors = property(_C._saved_tensors)
    saved_variables = saved_tensors

    def apply(self, *grads: Any) -> Any:
        """Run the Function's derivative."""
        function = self._forward_cls
        if function.vjp is _no_backward:
            results = function.backward(self, *grads)
        elif function.backward is _no_backward:
            results = function.vjp(self, *grads)
        else:
            raise RuntimeError(f"{function.__name__} must define backward or vjp, not both")
        if _thread_state.transposes and _C.is_grad_enabled():
            _check_differentiable(function, results)
        return results


def _check_differentiable(function: type[Function], results: Any) -> None:
    """A gradient that autograd did not follow would make a forward derivative silently zero."""
    for result in results if isinstance(results, tuple) else (results,):
        if isinstance(result, Tensor) and not result.requires_grad and result.any():
            raise NotImplementedError(
                f"forward derivatives are computed from {function.__name__}.backward, which must "
                "be made of differentiable operations"
            )


def _no_setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
    """Fill in `ctx`. A Function that defines this has a `forward` that takes no `ctx`."""
    raise NotImplementedError("setup_context is not implemented.")


def _no_backward(ctx: Any, *grad_outputs: Any) -> Any:
    """Given a gradient for each output of `forward`, return one for each of its arguments."""
    raise NotImplementedError("a Function needs backward or vjp to be differentiated")


class FunctionMeta(type):
    """Gives each Function the class of its nodes, `<Name>Backward`."""

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        cls._backward_cls = type(f"{name}Backward", (BackwardCFunction,), {"_forward_cls": cls})


class Function(FunctionCtx, metaclass=FunctionMeta):
    """An operation with a derivative of its own: define static `forward` and `backward`.

    Call it through `apply`. `forward` runs without recording. Forward mode needs a static
    `jvp(ctx, *tangents)`. `vmap` needs a `setup_context`, and either `generate_vmap_rule = True` or
    a static `vmap(info, in_dims, *args)` that returns (output, out_dims).
    """

    generate_vmap_rule = False
    apply: Any = classmethod(_C._apply_function)
    setup_context = staticmethod(_no_setup_context)
    backward = vjp = staticmethod(_no_backward)
    jvp: Any = staticmethod(_not_defined)
    vmap: Any = staticmethod(_not_defined)

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. The first argument is `ctx`, unless there is a `setup_context`."""
        raise NotImplementedError("a Function needs a forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"a Function is not instantiated: use {type(self).__name__}.apply(...)")


class InplaceFunction(Function):
    """An old base class, which only remembers `inplace`."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace


@functools.lru_cache(maxsize=256)
def _signature(forward: Callable[..., Any]) -> Any:
    import inspect

    return inspect.signature(forward)


def _bind_arguments(function: type[Function], /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """The arguments of `apply` by position. `setup_context` sees the defaults too."""
    sets_up = function.setup_context is not _no_setup_context
    code = getattr(function.forward, "__code__", None)
    if not kwargs and code is not None and len(args) >= code.co_argcount > 0:
        return args
    context = () if sets_up else (None,)
    bound = _signature(function.forward).bind(*context, *args, **kwargs)
    if sets_up or bound.kwargs:
        bound.apply_defaults()
    if unplaced := [name for name in bound.kwargs if name in kwargs]:
        raise TypeError(f"{function.__name__}.apply() takes no keyword-only arguments: {unplaced}")
    return bound.args[len(context) :]


def _rebuild_like(original: tuple[Any, ...], items: tuple[Any, ...]) -> tuple[Any, ...]:
    return getattr(type(original), "_make", type(original))(items)


class _Error(Function):
    """Passes on its first `count` arguments, and refuses to be differentiated."""

    @staticmethod
    def forward(ctx: Any, count: int, *values: Any) -> tuple[Any, ...]:
        return tuple(v.detach() if isinstance(v, Tensor) else v for v in values[:count])

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a `backward` that autograd cannot follow, so that a second derivative raises."""

    @functools.wraps(fn)
    def backward(ctx: Any, *grads: Any) -> Any:
        with _C.no_grad():
            results = fn(ctx, *grads)
        if not _C.is_grad_enabled() or not any(g is not None and g.requires_grad for g in grads):
            return results
        results = results if isinstance(results, tuple) else (results,)
        return _Error.apply(len(results), *results, *grads)

    return backward
