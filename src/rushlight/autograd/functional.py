"""Jacobians, Hessians and their products with vectors, for functions of tensors.

`inputs` is a tensor or a tuple of them, and so is what `func` returns. With `create_graph` the
results can be differentiated. With `strict`, an input that plays no part is an error, not zeros.
"""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._dispatch.passes import Tracking as _Tracking
from .._dispatch.passes import track as _track
from ._forward import _jacobian_by_columns, _push_forward
from ._linear_maps import (
    _basis,
    _jacobian_by_rows,
    _or_zeros,
    _pull_back,
    _Transposed,
    _zero_block,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Function = Callable[..., Any]
    Tensors = Sequence[Tensor]

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]


def _not_tensors(caller: str, what: str, item: object) -> TypeError:
    return TypeError(
        f"{caller}: the {what} must be a Tensor or a tuple of Tensors, but got "
        f"{type(item).__name__}"
    )


class _Evaluation:
    """One recorded call of the user's function."""

    def __init__(
        self, caller: str, func: Function, inputs: Any, create_graph: bool, strict: bool
    ) -> None:
        self.caller = caller
        self.create_graph = bool(create_graph)
        self.strict = strict
        self.given = inputs
        self.inputs: list[Tensor] = []
        with _C.enable_grad():
            for x in inputs if isinstance(inputs, tuple) else (inputs,):
                if not isinstance(x, Tensor):
                    raise _not_tensors(caller, "inputs", x)
                is_followed = create_graph and x.requires_grad
                self.inputs.append(x.view_as(x) if is_followed else x.detach().requires_grad_())
            self.returned = returned = func(*self.inputs)
        self.outputs: Tensors = returned if isinstance(returned, tuple) else (returned,)
        for output in self.outputs:
            if not isinstance(output, Tensor):
                raise _not_tensors(caller, "outputs of the function", output)
        if strict and not all(output.requires_grad for output in self.outputs):
            raise RuntimeError(f"{caller}: an output does not require gradients, and strict=True")

    def vectors(self, v: Any, like: Tensors) -> Tensors:
        if v is None:
            if len(like) != 1 or like[0].numel() != 1:
                raise RuntimeError(f"{self.caller}: v can be None only for a single element")
            return [_C.ones_like(like[0])]
        given = v if isinstance(v, tuple) else (v,)
        vectors, fits = [], len(given) == len(like)
        for index, vector in enumerate(given):
            if not isinstance(vector, Tensor):
                raise _not_tensors(self.caller, "v", vector)
            fits = fits and vector.shape == like[index].shape
            vectors.append(vector if self.create_graph else vector.detach())
        if not fits:
            got, expected = ([list(x.shape) for x in group] for group in (vectors, like))
            raise RuntimeError(f"{self.caller}: v has invalid size: {got}, not {expected}")
        return vectors

    def check_used(self, results: Sequence[Tensor | None]) -> None:
        for index, result in enumerate(results):
            if result is None or (self.create_graph and not result.requires_grad):
                raise RuntimeError(
                    f"{self.caller}: the function or its derivative is independent of entry "
                    f"{index}, which is not allowed when strict=True"
                )

    def shaped(self, results: Sequence[Tensor | None], like: Tensors, form: Any) -> Any:
        """`results` with zeros for None, as a tuple or a single tensor, whichever `form` is."""
        tensors = []
        for index, result in enumerate(results):
            if result is None:
                result = _C.zeros_like(like[index], requires_grad=self.create_graph)
            tensors.append(result if self.create_graph else result.detach())
        return tuple(tensors) if isinstance(form, tuple) else tensors[0]

    def with_value(
        self, products: Sequence[Tensor | None], like: Tensors, form: Any
    ) -> tuple[Any, Any]:
        if self.strict:
            self.check_used(products)
        value = self.shaped(self.outputs, self.outputs, self.returned)
        return value, self.shaped(products, like, form)

    def gradient(self) -> Tensors:
        if isinstance(self.returned, tuple) or self.returned.numel() != 1:
            raise RuntimeError(f"{self.caller}: the function must return a single element")
        found = _pull_back(self.outputs, self.inputs, [_C.ones_like(self.returned)], True)
        if self.strict and not all(g is not None and g.requires_grad for g in found):
            raise RuntimeError(f"{self.caller}: the gradient is constant, and strict=True")
        return _or_zeros(found, self.inputs)

    def jacobian(self, outputs: Tensors, form: Any, vectorize: bool) -> Any:
        with _C.set_grad_enabled(self.create_graph):
            blocks = _jacobian_by_rows(
                outputs, self.inputs, self.create_graph, None if vectorize else 1
            )
        rows = []
        for position, row in enumerate(blocks):
            if self.strict:
                self.check_used(row)
            for index, block in enumerate(row):
                if block is None:
                    row[index] = _zero_block(outputs[position], self.inputs[index])
            rows.append(tuple(row) if isinstance(self.given, tuple) else row[0])
        return tuple(rows) if isinstance(form, tuple) else rows[0]


def _is_forward(caller: str, strategy: str, strict: bool, vectorize: bool) -> bool:
    if strategy not in ("reverse-mode", "forward-mode"):
        raise AssertionError(f'expected "forward-mode" or "reverse-mode", not {strategy!r}')
    if vectorize and strict:
        raise RuntimeError(f"{caller}: strict=True and vectorize=True are incompatible")
    return strategy == "forward-mode"


def _tensors(caller: str, what: str, values: Any) -> Tensors:
    items = values if isinstance(values, tuple) else (values,)
    for item in items:
        if not isinstance(item, Tensor):
            raise _not_tensors(caller, what, item)
    return items


def _columns_in_turn(function: Function, inputs: Tensors, strict: bool) -> list[list[Tensor]]:
    blocks: list[list[Tensor]] = []
    for x in inputs:
        columns = []
        for unit in _basis(x) if x.numel() else [x]:
            outputs, found = _push_forward(
                function, inputs, [unit if each is x else None for each in inputs]
            )
            if strict and any(each is None for each in found):
                raise RuntimeError("an output is independent of an input, and strict=True")
            columns.append(_or_zeros(found, outputs))
        blocks.append([
            _C.stack(parts, -1)[..., : x.numel()].reshape(parts[0].shape + x.shape)
            for parts in zip(*columns, strict=True)
        ])  # fmt: skip
    return list(map(list, zip(*blocks, strict=True)))


def _forward_jacobian(
    func: Function, inputs: Any, create_graph: bool, strict: bool, vectorize: bool
) -> Any:
    given, returned = [x[...] for x in _tensors("jacobian", "inputs", inputs)], []

    def function(duals: list[Tensor]) -> Tensors:
        returned.append(func(*duals))
        return _tensors("jacobian", "outputs of the function", returned[-1])

    with _C.set_grad_enabled(create_graph):
        if vectorize:
            blocks = _jacobian_by_columns(function, given)[1]
        else:
            blocks = _columns_in_turn(function, given, strict)
    if not create_graph:
        blocks = [[block.detach() for block in row] for row in blocks]
    rows = tuple(tuple(row) if isinstance(inputs, tuple) else row[0] for row in blocks)
    return rows if isinstance(returned[0], tuple) else rows[0]


def vjp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The value of `func`, and the product of `v` and its Jacobian."""
    call = _Evaluation("vjp", func, inputs, create_graph, strict)
    weights = call.vectors(v, call.outputs)
    products = _pull_back(call.outputs, call.inputs, weights, call.create_graph, False)
    return call.with_value(products, call.inputs, inputs)


def jvp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The value of `func`, and the product of its Jacobian and `v`, by two backward passes."""
    call = _Evaluation("jvp", func, inputs, create_graph, strict)
    tangents = call.vectors(v, call.inputs)
    transposed = _Transposed(call.outputs, call.inputs)
    if strict:
        call.check_used(transposed.gradients)
    products = transposed.push_forward(tangents, call.create_graph)
    return call.with_value(products, call.outputs, call.returned)


def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """For each output and input, their derivatives, shaped as the output and then the input.

    It takes a backward pass for each element of the outputs, or in "forward-mode" a call for each
    element of the inputs. With `vectorize` it takes one, on a batch.
    """
    if _is_forward("jacobian", strategy, strict, vectorize):
        return _forward_jacobian(func, inputs, create_graph, strict, vectorize)
    call = _Evaluation("jacobian", func, inputs, create_graph, strict)
    return call.jacobian(call.outputs, call.returned, vectorize)


def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The Jacobian of the gradient of `func`, which returns a single element."""
    if not _is_forward("hessian", outer_jacobian_strategy, strict, vectorize):
        call = _Evaluation("hessian", func, inputs, create_graph, strict)
        return call.jacobian(call.gradient(), inputs, vectorize)

    def gradient(*duals: Tensor) -> Any:
        with _Tracking() as tracking:
            anchors = _track(duals, tracking)
            output = func(*[anchor.clone() for anchor in anchors])
        if not isinstance(output, Tensor) or output.numel() != 1:
            raise RuntimeError("hessian: the function must return a single element")
        found = _or_zeros(
            _pull_back([output], anchors, [_C.ones_like(output)], create_graph), duals
        )
        return tuple(found) if isinstance(inputs, tuple) else found[0]

    return _forward_jacobian(gradient, inputs, create_graph, strict, vectorize)


def vhp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The value of `func`, and the product of `v` and its Hessian."""
    call = _Evaluation("vhp", func, inputs, create_graph, strict)
    weights = call.vectors(v, call.inputs)
    products = _pull_back(call.gradient(), call.inputs, weights, call.create_graph)
    return call.with_value(products, call.inputs, inputs)


def hvp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The value of `func`, and the product of its Hessian and `v`. `vhp` takes a pass fewer."""
    call = _Evaluation("hvp", func, inputs, create_graph, strict)
    tangents = call.vectors(v, call.inputs)
    products = _Transposed(call.gradient(), call.inputs).push_forward(tangents, call.create_graph)
    return call.with_value(products, call.inputs, inputs)
