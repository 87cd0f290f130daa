"""The operations that made one tangent from another, to be run again for others."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor, _Primitive
from ..handlers import TRANSFORM, Handler
from ..primitives import map_tensors, tensors_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _record(tape: LinearTape, op: _Primitive, *args: Any) -> Any:
    if op.kind == "Factory" or not any(id(x) in tape.variables for x in tensors_in(args)):
        return op(*args)
    if op.kind == "ReadsData" and not op.linear:
        raise RuntimeError(f"linearize: {op.name} reads a tangent, so the map would not be linear")
    target = args[0] if op.mutates else None
    if target is not None and id(target) not in tape.variables:
        if target._base is not None:
            raise RuntimeError(f"linearize: {op.name} writes a tangent into a view of a constant")
        tape.add(_C.clone, (target.clone(),), target)
    # The function may go on to write to a constant. A graph's own tensors keep their identity.
    keep = tape.variables if op.kind != "Graph" else None
    kept = args if keep is None else map_tensors(lambda x: x if id(x) in keep else x.clone(), args)
    result = op(*args)
    tape.add(op, kept, result)
    return result


class LinearTape(Handler):
    """It goes just beneath a level of forward mode."""

    rank = TRANSFORM

    def __init__(self, inputs: list[Tensor]) -> None:
        super().__init__()
        self.inputs = inputs
        self.variables = {id(each): each for each in inputs}
        self.steps: list[tuple[Callable[..., Any], Any, list[int]]] = []

    @staticmethod
    def rule_for(op: _Primitive) -> Callable[..., Any]:
        return _record

    def add(self, function: Callable[..., Any], args: Any, result: Any) -> None:
        self.variables |= {id(each): each for each in tensors_in(result)}
        self.steps.append((function, args, list(map(id, tensors_in(result)))))

    def replay(self, inputs: list[Tensor], outputs: list[Tensor]) -> list[Tensor]:
        """What `outputs` would have been for these inputs."""
        values = dict(zip(map(id, self.inputs), inputs, strict=True))
        for function, args, places in self.steps:
            result = function(*map_tensors(lambda x: values.get(id(x), x), args))
            values.update(zip(places, tensors_in(result), strict=True))
        return [values.get(id(each), each).clone() for each in outputs]
