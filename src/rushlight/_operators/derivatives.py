"""Derivatives of ATen's operators, made of operations that modes and subclasses can see.

Each formula names what it needs: `grad`, `result`, the `shape` of the argument that it is for, and
arguments of the schema. Broadcasting and casts are undone afterwards.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import rushlight as torch

from .._C import Tensor
from .._dispatch.primitives import tensors_in
from .aten import aten
from .overloads import OpOverload
from .recording import function_named
from .schema import Kwargs

Formulas = dict[str, Callable[..., Any]]


def _scaled(grad: Tensor, factor: Any) -> Tensor:
    return grad if factor == 1 else grad * factor.conjugate()


def _conjugate(value: Any) -> Any:
    return value.conj() if isinstance(value, Tensor) else value.conjugate()


def _adjoint(matrices: Tensor) -> Tensor:
    return (matrices.t() if matrices.dim() == 2 else matrices.transpose(1, 2)).conj()


def _spread(grad: Tensor, shape: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The gradient of a sum."""
    for each in sorted(each % len(shape) for each in dim) if dim and shape and not keepdim else ():
        grad = grad.unsqueeze(each)
    return grad.expand(shape)


def _shared_out(grad: Tensor, shape: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The gradient of a mean."""
    count = math.prod(shape[each] for each in dim) if dim and shape else math.prod(shape)
    return _spread(grad, shape, dim, keepdim) / count


def _convolution(
    grad: Tensor, needs: Any, input: Tensor, weight: Tensor, stride: Any, padding: Any,
    dilation: Any, transposed: bool, output_padding: Any, groups: int,
) -> Any:  # fmt: skip
    geometry = stride, padding, dilation, transposed, output_padding, groups
    return aten.convolution_backward.default(grad, input, weight, [grad.size(1)], *geometry, needs)


# By overload, and then by argument. Under "*" is one formula for all the tensors, of `needs` too.
PRODUCTS: dict[str, Formulas] = {
    "mm.default": {
        "self": lambda grad, mat2: grad.mm(_adjoint(mat2)),
        "mat2": lambda grad, self: _adjoint(self).mm(grad),
    },
    "bmm.default": {
        "self": lambda grad, mat2: grad.bmm(_adjoint(mat2)),
        "mat2": lambda grad, self: _adjoint(self).bmm(grad),
    },
    "addmm.default": {
        "self": lambda grad, beta: _scaled(grad, beta),
        "mat1": lambda grad, mat2, alpha: _scaled(grad.mm(_adjoint(mat2)), alpha),
        "mat2": lambda grad, mat1, alpha: _scaled(_adjoint(mat1).mm(grad), alpha),
    },
    "baddbmm.default": {
        "self": lambda grad, beta: _scaled(grad, beta),
        "batch1": lambda grad, batch2, alpha: _scaled(grad.bmm(_adjoint(batch2)), alpha),
        "batch2": lambda grad, batch1, alpha: _scaled(_adjoint(batch1).bmm(grad), alpha),
    },
    "convolution.default": {"*": _convolution},
}
_SAME: Formulas = {"self": lambda grad: grad}
_RESHAPED: Formulas = {"self": lambda grad, shape: grad.reshape(shape)}
FORMULAS: dict[str, Formulas] = {
    **PRODUCTS,
    **dict.fromkeys(["alias.default", "clone.default", "expand.default"], _SAME),
    **dict.fromkeys(["view.default", "_unsafe_view.default", "unsqueeze.default"], _RESHAPED),
    **dict.fromkeys(["squeeze.default", "squeeze.dim", "squeeze.dims"], _RESHAPED),
    "_to_copy.default": {"self": lambda grad, self: grad.to(self.device)},
    "copy.default": {"self": lambda grad: torch.zeros_like(grad), "src": lambda grad: grad},
    "add.Tensor": {**_SAME, "other": lambda grad, alpha: _scaled(grad, alpha)},
    "sub.Tensor": {**_SAME, "other": lambda grad, alpha: _scaled(-grad, alpha)},
    "rsub.Scalar": {"self": lambda grad, alpha: _scaled(-grad, alpha)},
    "neg.default": {"self": lambda grad: -grad},
    "mul.Tensor": {
        "self": lambda grad, other: grad * _conjugate(other),
        "other": lambda grad, self: grad * _conjugate(self),
    },
    "div.Tensor": {
        "self": lambda grad, other: grad / _conjugate(other),
        "other": lambda grad, self, other: -grad * (self / other / other).conj(),
    },
    "pow.Tensor_Scalar": {
        "self": lambda grad, self, exponent: (
            grad * (self.pow(exponent - 1) * exponent).conj()
            if exponent
            else torch.zeros_like(grad)
        )
    },
    "exp.default": {"self": lambda grad, result: grad * result.conj()},
    "log.default": {"self": lambda grad, self: grad / self.conj()},
    "sin.default": {"self": lambda grad, self: grad * self.cos().conj()},
    "cos.default": {"self": lambda grad, self: grad * -self.sin().conj()},
    "relu.default": {"self": lambda grad, result: aten.threshold_backward.default(grad, result, 0)},
    "t.default": {"self": lambda grad: grad.t()},
    "transpose.int": {"self": lambda grad, dim0, dim1: grad.transpose(dim0, dim1)},
    "permute.default": {
        "self": lambda grad, dims: grad.permute(
            sorted(range(len(dims)), key=lambda place: dims[place] % len(dims))
        )
    },
    "select.int": {
        "self": lambda grad, shape, dim, index: aten.select_backward.default(
            grad, shape, dim, index
        )
    },
    "sum.default": {"self": lambda grad, shape: _spread(grad, shape)},
    "sum.dim_IntList": {"self": _spread},
    "mean.default": {"self": lambda grad, shape: _shared_out(grad, shape)},
    "mean.dim": {"self": _shared_out},
}


def _parameters(formula: Callable[..., Any]) -> tuple[str, ...]:
    return formula.__code__.co_varnames[: formula.__code__.co_argcount]


def _forward(ctx: Any, call: Any, *tensors: Tensor) -> Any:
    formulas, values, writes, run = call
    names = [name for name, value in values.items() if isinstance(value, Tensor)]
    ctx.needs = list(ctx.needs_input_grad[1:])
    ctx.formulas = [
        formulas.get(name) if needed else None
        for name, needed in zip(names, ctx.needs, strict=True)
    ]
    ctx.joint, ctx.kinds = formulas.get("*"), [(tensor.shape, tensor.dtype) for tensor in tensors]
    used = {name for each in (*ctx.formulas, ctx.joint) if each for name in _parameters(each)}
    kept = {name: values[name] for name in names if name in used}
    if writes:
        kept = {name: each.clone() if each is tensors[0] else each for name, each in kept.items()}
        ctx.mark_dirty(tensors[0])
    result = run()
    kept |= {"result": result} if "result" in used else {}
    ctx.kept, ctx.constants = list(kept), {key: values[key] for key in values if key not in names}
    ctx.save_for_backward(*kept.values())
    return result


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    known = {**ctx.constants, **dict(zip(ctx.kept, ctx.saved_tensors, strict=True)), "grad": grad}

    def evaluate(formula: Callable[..., Any], **more: Any) -> Any:
        return formula(*((known | more)[name] for name in _parameters(formula)))

    if ctx.joint:
        return None, *evaluate(ctx.joint, needs=[*ctx.needs, False][:3])[: len(ctx.needs)]
    pairs = zip(ctx.formulas, ctx.kinds, strict=True)
    return None, *(
        each and _conformed(evaluate(each, shape=kind[0]), *kind) for each, kind in pairs
    )


def _conformed(grad: Tensor, shape: Any, dtype: Any) -> Tensor:
    """The engine would do this too, but to a plain copy."""
    if grad.shape != shape:
        extra = grad.dim() - len(shape)
        dims = [dim for dim in range(grad.dim()) if dim < extra or shape[dim - extra] == 1]
        grad = grad.sum(dims, keepdim=True).view(shape)
    return (grad if dtype.is_complex else grad.real).to(dtype)


def record_by_formulas(
    formulas: Formulas, func: OpOverload, args: Any, kwargs: Kwargs, run: Callable[[], Any]
) -> Any:
    """The result of `run()`, with the history of `func(*args, **kwargs)`."""
    names = (argument.name for argument in func._schema.arguments)
    values = dict(zip(names, func._schema.bind(args, kwargs), strict=True))
    call = formulas, values, func._schema.is_mutable, run
    return function_named(func._opname, _forward, _backward).apply(call, *tensors_in(values))
