"""One recorded call of a function, and the derivatives that can be read from its graph.

A result has a history only if it depends on something that requires grad outside the transform:
a parameter, or the input of an enclosing transform.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.passes import Tracking, release, track
from ..autograd._linear_maps import _jacobian_by_rows, _pull_back, _zero_block
from ..utils._pytree import _LEAF, TreeSpec, tree_map_only
from ._arguments import Function, check_real, flat_tensors, matching, rebuilt, split_aux


class Trace:
    """The graph of `func(primals)`. As in `_linear_maps`, plain loops are for speed."""

    def __init__(self, caller: str, func: Function, primals: Any, has_aux: bool) -> None:
        self.caller, self.has_aux = caller, has_aux
        self.inputs, self.input_spec = flat_tensors(primals, caller, "inputs")
        with Tracking() as self.tracking:
            self.anchors = track(self.inputs, self.tracking)
            result = func(rebuilt(list(map(_C.clone, self.anchors)), self.input_spec))
        # Older nodes are outside the transform, so their long histories need not be searched.
        self.start = self.tracking.start
        if has_aux:
            result, aux = split_aux(caller, result)
            self.aux = tree_map_only(Tensor, lambda each: release(each, self.start), aux)
        self.outputs, self.output_spec = flat_tensors(result, caller, "outputs")

    def _creates_graph(self, tensors: Sequence[Tensor]) -> bool:
        if _C.is_grad_enabled():
            for tensor in tensors:
                if _C._reaches_leaf(tensor, self.start):
                    return True
        return False

    def _tree(self, found: Sequence[Tensor | None], like: list[Tensor], spec: TreeSpec) -> Any:
        leaves = []
        for index, tensor in enumerate(found):
            is_absent = tensor is None
            leaves.append(_C.zeros_like(like[index]) if is_absent else release(tensor, self.start))
        return rebuilt(leaves, spec)

    def value(self) -> Any:
        """What the function returned."""
        return self._tree(self.outputs, self.outputs, self.output_spec)

    def with_aux(self, *results: Any) -> Any:
        """`results`, followed by any auxiliary value. One alone is not put in a tuple."""
        if self.has_aux:
            return *results, self.aux
        return results if len(results) > 1 else results[0]

    def gradient(self) -> Any:
        """The derivative of a scalar output, in the form of the inputs."""
        output, create = self.outputs[0], self._creates_graph(self.outputs)
        if self.output_spec is not _LEAF or output.ndim != 0 or output.is_complex():
            shapes = [list(y.shape) for y in self.outputs]
            raise RuntimeError(f"grad: Expected a real scalar Tensor, got {output.dtype} {shapes}")
        if not output.requires_grad:
            return self._tree([None] * len(self.inputs), self.inputs, self.input_spec)
        found = _C._run_engine(output, None, self.anchors, create, create, False)
        return self._tree(found, self.inputs, self.input_spec)

    def pull_back(
        self, cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        """The product of `cotangents` and the Jacobian."""
        weights = matching(cotangents, self.outputs, self.output_spec, self.caller)
        create = create_graph is not False and self._creates_graph(self.outputs + weights)
        found = _pull_back(self.outputs, self.anchors, weights, create, retain_graph)
        return self._tree(found, self.inputs, self.input_spec)

    def jacobian(self, chunk_size: int | None) -> Any:
        """Each block has its input's dtype."""
        check_real(self.caller, self.inputs + self.outputs)
        create = self._creates_graph(self.outputs)
        with _C.inference_mode(False):
            blocks = _jacobian_by_rows(self.outputs, self.anchors, create, chunk_size)
        rows = []
        for position, row in enumerate(blocks):
            own = []
            for index, block in enumerate(row):
                if block is None:
                    block = _zero_block(self.outputs[position], self.inputs[index])
                own.append(release(block, self.start))
            rows.append(rebuilt(own, self.input_spec))
        return rebuilt(rows, self.output_spec)
