"""Products, as the `mm`, `addmm` and `bmm` that ATen makes them of."""

from __future__ import annotations

import math
from typing import Any

import rushlight as torch

from .._C import Tensor, _Primitive
from .aten import aten
from .lower_shaping import outline


def _as_rows(input: Tensor) -> Tensor:
    return input.reshape(math.prod(input.shape[:-1]), input.size(-1))


def _matmul(op: _Primitive, left: Tensor, right: Tensor) -> Tensor:
    if left.dim() == 2 and right.dim() in (1, 2):
        return left.mm(right) if right.dim() == 2 else left.mv(right)
    shape = op.run(outline(left), outline(right)).shape
    if right.dim() <= 2 < left.dim():
        return aten._unsafe_view.default(_as_rows(left) @ right, shape)
    if right.dim() == 1:
        return left.dot(right)
    left = left.unsqueeze(0) if left.dim() == 1 else left
    if right.dim() == 2:
        return aten._unsafe_view.default(left.mm(right), shape)
    batch = torch.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    left, right = (
        each.expand(*batch, *each.shape[-2:]).reshape(math.prod(batch), *each.shape[-2:])
        for each in (left, right)
    )
    return aten._unsafe_view.default(left.bmm(right), shape)


def _linear(op: _Primitive, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return input @ weight.t()
    if input.dim() == 0 or weight.dim() != 2 or bias.dim() > 1:
        return input @ weight.t() + bias
    if input.dim() == 2:
        return torch.addmm(bias, input, weight.t())
    return torch.addmm(bias, _as_rows(input), weight.t()).view(*input.shape[:-1], weight.size(0))


def _tensordot(op: _Primitive, a: Tensor, b: Tensor, dims_a: Any, dims_b: Any) -> Any:
    shape = op.run(outline(a), outline(b), dims_a, dims_b).shape
    summed_a, summed_b = [dim % a.dim() for dim in dims_a], [dim % b.dim() for dim in dims_b]
    sizes = [a.size(dim) for dim in summed_a]
    if sizes != [b.size(dim) for dim in summed_b]:
        return NotImplemented
    kept_a = [dim for dim in range(a.dim()) if dim not in summed_a]
    kept_b = [dim for dim in range(b.dim()) if dim not in summed_b]
    inner, split = math.prod(sizes), len(kept_a)
    left = a.permute(kept_a + summed_a).reshape(math.prod(shape[:split]), inner)
    right = b.permute(summed_b + kept_b).reshape(inner, math.prod(shape[split:]))
    return left.mm(right).view(shape) if shape else left[0].dot(right[:, 0])


# A tensor, and the subscript of each dimension. An ellipsis stands for -1, -2 and so on.
Term = tuple[Tensor, list[Any]]


def _subscripts(text: str, dims: int) -> list[Any]:
    before, ellipsis, after = text.partition("...")
    return [*before, *range(len(before + after) - dims if ellipsis else 0, 0), *after]


def _term(tensor: Tensor, text: str) -> Term:
    labels = _subscripts(text, tensor.dim())
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first, second = [dim for dim, label in enumerate(labels) if label == repeated[0]][:2]
        tensor = tensor.diagonal(0, first, second)
        labels = [each for dim, each in enumerate(labels) if dim not in (first, second)] + repeated[
            :1
        ]
    return tensor, labels


def _keeping(term: Term, needed: Any) -> Term:
    tensor, labels = term
    dims = [dim for dim, label in enumerate(labels) if label not in needed]
    summed = tensor.sum(dims, dtype=tensor.dtype) if dims else tensor
    return summed, [label for label in labels if label in needed]


def _arranged(term: Term, order: list[Any]) -> Tensor:
    """With a dimension for each label, of size one where it had none."""
    tensor, labels = term
    tensor = tensor.permute([labels.index(label) for label in order if label in labels])
    for dim, label in enumerate(order):
        tensor = tensor if label in labels else tensor.unsqueeze(dim)
    return tensor


def _product(first: Term, second: Term, later: set[Any]) -> Term:
    first, second = _keeping(first, later | {*second[1]}), _keeping(second, later | {*first[1]})
    shared = [label for label in first[1] if label in second[1]]
    batch, inner = ([each for each in shared if (each in later) == kept] for kept in (True, False))
    rows, columns = ([each for each in term[1] if each not in shared] for term in (first, second))
    order = batch + rows + columns
    if not inner:
        return _arranged(first, order) * _arranged(second, order), order
    sizes = dict(zip(first[1], first[0].shape, strict=True))
    sizes |= {
        each: n
        for each, n in zip(second[1], second[0].shape, strict=True)
        if sizes.get(each, 1) == 1
    }

    def matrices(term: Term, *groups: list[Any]) -> Tensor:
        labels = [label for group in groups for label in group]
        whole = _arranged(term, labels).expand([sizes[label] for label in labels])
        return whole.reshape([math.prod(sizes[label] for label in group) for group in groups])

    product = matrices(first, batch, rows, inner).bmm(matrices(second, batch, inner, columns))
    return product.view([sizes[label] for label in order]), order


def _einsum(op: _Primitive, equation: str, operands: tuple[Tensor, ...]) -> Any:
    result = op.run(equation, [*map(outline, operands)])
    if any(operand.dtype != result.dtype for operand in operands):
        return NotImplemented
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    wanted = _subscripts(output, result.dim())
    total, *rest = map(_term, operands, inputs.split(","))
    while rest:
        total = _product(
            total, rest.pop(0), {*wanted, *(each for term in rest for each in term[1])}
        )
    return _arranged(_keeping(total, wanted), wanted)


def _outer(op: _Primitive, left: Tensor, right: Tensor) -> Any:
    return (
        left.view(-1, 1) * right if left.dim() == right.dim() == 1 and len(left) else NotImplemented
    )


LOWERINGS = {
    "matmul": _matmul,
    "linear": _linear,
    "tensordot": _tensordot,
    "einsum": _einsum,
    "outer": _outer,
}
