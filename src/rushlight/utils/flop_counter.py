"""Counts the arithmetic of matrix products and convolutions, by operator and by module."""

from __future__ import annotations

import functools
import math
from _thread import get_ident
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self

from .._C import Tensor
from .._dispatch.primitives import map_tensors as _map_tensors
from .._operators.aten import aten
from .._operators.modes import ModeHandler as _ModeHandler
from .._operators.overloads import OpOverloadPacket as _OpOverloadPacket
from ..nn.modules.module import (
    Module,
    register_module_forward_hook,
    register_module_forward_pre_hook,
)
from ._python_dispatch import TorchDispatchMode

__all__ = ["FlopCounterMode", "register_flop_formula"]

_Formula = Callable[..., int]

# By operator: a function of its arguments and `out_val`. A multiply-add is two.
flop_registry: dict[Any, _Formula] = {}


def _of_shapes(formula: _Formula) -> _Formula:
    @functools.wraps(formula)
    def count(*args: Any, out_val: Any = None, **kwargs: Any) -> int:
        args, kwargs, result = _map_tensors(lambda tensor: tensor.shape, (args, kwargs, out_val))
        return formula(*args, out_shape=result, **kwargs)

    return count


def register_flop_formula(targets: Any, get_raw: bool = False) -> Callable[[_Formula], _Formula]:
    """Count an operator, or each in a list, by a function of its arguments.

    That is given shapes for tensors and `out_shape`, or with `get_raw` tensors and `out_val`.
    """

    def register(formula: _Formula) -> _Formula:
        for target in targets if isinstance(targets, list | tuple) else [targets]:
            if not isinstance(target, _OpOverloadPacket):
                raise ValueError(f"expected an operator such as torch.ops.aten.mm, not {target!r}")
            if target in flop_registry:
                raise RuntimeError(f"duplicate registrations for {target}")
            flop_registry[target] = formula if get_raw else _of_shapes(formula)
        return formula

    return register


@register_flop_formula([aten.mm, aten.bmm])
def _product(left: Any, right: Any, *rest: Any, **options: Any) -> int:
    return 2 * math.prod(left) * right[-1]


@register_flop_formula([aten.addmm, aten.baddbmm])
def _added_product(addend: Any, left: Any, right: Any, *rest: Any, **options: Any) -> int:
    return _product(left, right)


def _convolving(input: Any, weight: Any, result: Any, transposed: bool) -> int:
    """Each weight is used once at each position of the side that it gathers into."""
    return 2 * input[0] * math.prod(weight) * math.prod((input if transposed else result)[2:])


@register_flop_formula(aten.convolution)
def _convolution(input: Any, weight: Any, *settings: Any, out_shape: Any) -> int:
    return _convolving(input, weight, out_shape, transposed=settings[4])


@register_flop_formula(aten.convolution_backward)
def _convolution_backward(
    grad: Any, input: Any, weight: Any, *settings: Any, out_shape: Any
) -> int:
    return _convolving(input, weight, grad, transposed=settings[4]) * sum(settings[-1][:2])


# The native nodes of forward passes that no counter saw.
_PRODUCT_NODES = {
    "MmBackward0": aten.mm, "AddmmBackward0": aten.mm, "BmmBackward0": aten.bmm,
    "BaddbmmBackward0": aten.bmm, "AddbmmBackward0": aten.bmm,
}  # fmt: skip
_UNCOUNTABLE_NODES = ("Convolution", "ScaledDotProductAttention", "RecurrentLayer")


class _Counting(_ModeHandler):
    """Charges a node's work to the modules that were running when it was recorded."""

    def show(self, func: Any, args: Any, kwargs: Any) -> Any:
        result = super().show(func, args, kwargs)
        if isinstance(result, Tensor) and hasattr(result.grad_fn, "_forward_cls"):
            vars(result.grad_fn).setdefault("_counted_under", self.mode.running[-1][1])
        return result

    def begin_node(self, node: Any, grads: Any, needs: Any) -> None:
        is_native = not hasattr(node, "_forward_cls")
        if is_native and node.name().removesuffix("Backward0") in _UNCOUNTABLE_NODES:
            raise NotImplementedError(
                f"to count {node.name()}, run the forward pass inside the FlopCounterMode too"
            )
        self.mode.running.append((grads, getattr(node, "_counted_under", ("Global",))))

    def end_node(self, node: Any, results: Any) -> None:
        (grad, *_), _ = self.mode.running[-1]
        operator = None if hasattr(node, "_forward_cls") else _PRODUCT_NODES.get(node.name())
        if operator and results and grad.dim() > 1 and grad.numel():
            # Each element of the product summed over a dimension that both factors have.
            left, right = results[:2]
            depths = [] if left is None else [left.size(-1)]
            depths += [] if right is None else [math.prod(right.shape[-2:]) // grad.size(-1)]
            self.mode.charge(operator, 2 * grad.numel() * sum(depths))
        self.mode.running.pop()


class FlopCounterMode(TorchDispatchMode):
    """Counts floating-point operations inside a `with` block, in forward and backward passes.

    With `display`, it prints a table of modules down to `depth` at the end. `custom_mapping` gives
    more operators a formula of shapes. Modules are found as they are called, so `mods` adds none.
    """

    _handler_type = _Counting

    def __init__(
        self, mods: Any = None, depth: int = 2, display: bool = True, custom_mapping: Any = None
    ) -> None:
        self.depth, self.display = depth, display
        self.flop_counts: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(int))
        self.flop_registry = flop_registry | {
            operator: formula if getattr(formula, "_get_raw", False) else _of_shapes(formula)
            for operator, formula in (custom_mapping or {}).items()
        }
        # For each open module or node: what it is, and the names that work is charged to.
        self.running: list[tuple[Any, tuple[str, ...]]] = [(None, ("Global",))]

    def __enter__(self) -> Self:
        self.flop_counts.clear()
        self._thread = get_ident()
        self._names: dict[Module, str] = {}
        self._hooks = (
            register_module_forward_pre_hook(self._enter_module),
            register_module_forward_hook(self._leave_module, always_call=True),
        )
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        for hook in self._hooks:
            hook.remove()
        self._names = {}
        if self.display:
            print(self.get_table(self.depth))

    def _enter_module(self, module: Module, args: Any) -> None:
        if get_ident() != self._thread:
            return
        if module not in self._names:
            for name, each in module.named_modules(prefix=type(module).__name__):
                self._names.setdefault(each, name)
        names = dict.fromkeys((*self.running[-1][1], self._names[module]))
        self.running.append((module, tuple(names)))

    def _leave_module(self, module: Module, args: Any, result: Any) -> None:
        if get_ident() == self._thread and self.running[-1][0] is module:
            self.running.pop()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs)
        if formula := self.flop_registry.get(func.overloadpacket):
            self.charge(func.overloadpacket, formula(*args, **kwargs, out_val=result))
        return result

    def charge(self, operator: Any, count: int) -> None:
        """Add to the count of an operator, in the modules that are running."""
        for name in self.running[-1][1]:
            self.flop_counts[name][operator] += count

    def get_flop_counts(self) -> dict[str, dict[Any, int]]:
        """The counts by the name of a module, or "Global", and then by operator."""
        return {name: dict(counts) for name, counts in self.flop_counts.items()}

    def get_total_flops(self) -> int:
        """The count of everything."""
        return sum(self.flop_counts.get("Global", {}).values())

    def get_table(self, depth: int | None = None) -> str:
        """The counts of modules down to `depth`, which is by default the counter's own."""
        deepest = depth or self.depth or math.inf
        counts, total = self.get_flop_counts(), self.get_total_flops()
        power = max(0, min(4, (len(str(total)) - 2) // 3))

        def row(label: str, count: int) -> tuple[str, str, str]:
            amount = f"{count / 1000**power:.3f}{' KMBT'[power]}".strip()
            return label, amount, f"{count / (total or 1):.2%}"

        names = sorted(name for name in counts if name != "Global" and name.count(".") < deepest)
        if not any(sum(counts[name].values()) == total for name in names):
            names.insert(0, "Global")
        rows = [("Module", "FLOP", "% Total")]
        for name in names:
            indent, own = " " * name.count("."), counts.get(name, {})
            rows.append(row(indent + name, sum(own.values())))
            rows += [row(f"{indent} - {operator}", count) for operator, count in own.items()]
        left, middle, right = (max(map(len, column)) for column in zip(*rows, strict=True))
        rows.insert(1, ("-" * left, "-" * middle, "-" * right))
        return "\n".join(f"{a:<{left}}  {b:>{middle}}  {c:>{right}}" for a, b, c in rows)
