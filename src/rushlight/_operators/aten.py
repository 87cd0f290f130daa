"""`torch.ops.aten`. Every operator has its schema. One that Rushlight lacks raises if called."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rushlight as torch

from .. import _C
from .._C import Tensor
from .._dispatch.torch_dispatch import TAGS
from .kernels import KERNELS, Kernel
from .overloads import NAMESPACES, Namespace, OpOverload, OpOverloadPacket
from .schema import FunctionSchema, Kwargs

# These take a number where their schema has a tensor.
TAKES_NUMBERS = frozenset(
    name + end for name in ("add", "sub", "mul", "div", "floor_divide") for end in ("", "_")
)


def function_named(name: str) -> Any:
    """The function or method that has the signatures of the operator of this name, or None."""
    module, _, rest = name.partition("_")
    owners = [(torch, name), (Tensor, name)]
    if module in ("linalg", "fft", "special"):
        owners.insert(0, (getattr(torch, module), rest))
    elif module:
        owners.append((_C, name))
    found = (vars(owner).get(key) for owner, key in owners)
    return next((each for each in found if callable(each) and not isinstance(each, type)), None)


class AtenOverload(OpOverload):
    """An operator of ATen, computed by the package's own functions."""

    def __init__(self, packet: OpOverloadPacket, line: str) -> None:
        schema, _, words = line.partition("\t")
        tags = [TAGS[word] for word in words.split() if word != "composite"]
        super().__init__(
            packet, FunctionSchema(f"aten::{schema}"), [*tags, TAGS["pt2_compliant_tag"]]
        )
        self.is_composite = "composite" in words
        self.outs = [each.name for each in self._schema.keywords if each.is_write]
        self.own_kernel = KERNELS.get(self.__name__) or KERNELS.get(self._opname)
        self.function: Kernel | None = self.own_kernel or function_named(self._opname)
        is_native = type(self.function) in (type(_C.add), type(Tensor.add))
        # A native function reaches the gate as this very operator, and has the same defaults.
        self._is_native = is_native and not self.own_kernel and not self.outs
        self._keywords = {each.name for each in self._schema.keywords}
        returns = self._schema.returns
        self._gather = (
            tuple if len(returns) > 1 else list if returns and returns[0].is_list else None
        )

    def takes(self, values: list[Any]) -> bool:
        if self._opname in TAKES_NUMBERS and self._overloadname.startswith(
            ("Tensor", "default", "out")
        ):
            return all(
                each.accepts(value)
                or (
                    each.type == "Tensor" and index < 2 and isinstance(value, int | float | complex)
                )
                for index, (each, value) in enumerate(
                    zip(self._schema.arguments, values, strict=True)
                )
            )
        return super().takes(values)

    def run(self, args: tuple[Any, ...], kwargs: Kwargs) -> Any:
        if self._is_native and (not kwargs or kwargs.keys() <= self._keywords):
            result = self.function(*args, **kwargs)  # type: ignore[misc]
            return self._gather(result) if self._gather else result
        values = self._schema.bind(args, kwargs)
        handlers = _C._handlers()
        # Modes and subclasses are shown it whole. Other handlers know only its parts.
        is_whole = not handlers or hasattr(handlers[-1], "show")
        if is_whole and not (self.is_composite or self._is_native or self._opname in TAKES_NUMBERS):
            return self.primitive(*values)
        return self.compute(*values)

    def compute(self, *values: Any) -> Any:
        if self.function is None:
            raise NotImplementedError(f"torch.ops.{self} is not implemented in Rushlight")
        arrange = self._schema.spread if self.own_kernel else self._schema.shortest
        args, kwargs = arrange(values)
        if not self._is_native:
            # A function in Python may have other defaults than its operator.
            given = [index for index, value in enumerate(values) if value is not None]
            args = values[
                : max([len(args), *(i + 1 for i in given if i < len(self._schema.positional))])
            ]
        outs = tuple(kwargs.pop(name) for name in self.outs)
        out = outs[0] if len(outs) == 1 else outs
        if outs and self.own_kernel:
            result = _C._deliver(self.function(*args, **kwargs), out, self._opname)
        else:
            result = self.function(*args, **kwargs, **({"out": out} if outs else {}))
        return self._gather(result) if self._gather else result


@functools.cache
def _lines_by_name() -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        table.setdefault(line.partition("(")[0].partition(".")[0], []).append(line)
    return table


class Aten(Namespace):
    """Makes each operator when it is first named."""

    def __getattr__(self, name: str) -> Any:
        if name not in _lines_by_name():
            return super().__getattr__(name)
        packet = OpOverloadPacket(self, name)
        for line in _lines_by_name()[name]:
            packet._add(AtenOverload(packet, line))
        return vars(self).setdefault(name, packet)

    def __iter__(self) -> Iterator[str]:
        return iter(_lines_by_name())

    def __dir__(self) -> list[str]:
        return list(self)


aten: Aten = Aten("aten")
NAMESPACES["aten"] = aten
