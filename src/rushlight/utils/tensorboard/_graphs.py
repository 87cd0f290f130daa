"""Pictures of models, as the GraphDefs that TensorBoard draws."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef

import rushlight

from ..._C import Tensor
from ...nn import Module
from ...overrides import TorchFunctionMode
from .._pytree import tree_leaves


def _tensors_in(tree: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


class _Recorder(TorchFunctionMode):
    """Adds a node for each operation, inside a box for each module that is running."""

    def __init__(self) -> None:
        self.graph = GraphDef()
        self.scopes: list[str] = []
        # Each tensor is kept, so that its id is not used again.
        self._sources: dict[int, tuple[str, Tensor]] = {}
        self.weights: dict[int, tuple[str, str]] = {}

    def add(self, name: str, op: str, inputs: Iterable[Tensor], outputs: list[Tensor]) -> None:
        sources = [self._source_of(tensor) for tensor in inputs]
        node = self.graph.node.add(name=name, op=op, input=sources)
        for index, tensor in enumerate(outputs):
            node.attr["_output_shapes"].list.shape.add(dim=[{"size": n} for n in tensor.shape])
            self._sources[id(tensor)] = f"{name}:{index}" if index else name, tensor

    def _new_name(self, word: str) -> str:
        return "/".join([*self.scopes, f"{word}_{len(self.graph.node)}"])

    def _source_of(self, tensor: Tensor) -> str:
        if id(tensor) not in self._sources:
            word, op = self.weights.get(id(tensor), ("constant", "Constant"))
            self.add(self._new_name(word), op, [], [tensor])
        return self._sources[id(tensor)][0]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        inputs = _tensors_in([args, kwargs])
        result = func(*args, **kwargs or {})
        # An attribute such as `T` arrives as its descriptor's method.
        owner = getattr(func, "__self__", func) if func.__name__ == "__get__" else func
        op = getattr(owner, "__name__", "attribute").removeprefix("__").removesuffix("__")
        if outputs := inputs[:1] if op == "setitem" else _tensors_in(result):
            self.add(self._new_name(op), op, inputs, outputs)
        return result

    def enter(self, title: str, *_: object) -> None:
        self.scopes.append(title)

    def leave(self, *_: object) -> None:
        self.scopes.pop()


def record_graph(model: Module, input_to_model: Any) -> GraphDef:
    """The operations of one call of the model in evaluation mode, which updates no statistics."""
    arguments = input_to_model if isinstance(input_to_model, tuple | list) else [input_to_model]
    recorder = _Recorder()
    for index, tensor in enumerate(_tensors_in(arguments)):
        recorder.add(f"input/{index}", "Input", [], [tensor])
    for op, named in ("Parameter", model.named_parameters()), ("Buffer", model.named_buffers()):
        recorder.weights |= {id(value): (name.rpartition(".")[2], op) for name, value in named}
    with contextlib.ExitStack() as undo, rushlight.no_grad():
        for name, module in model.named_modules():
            title = type(module).__name__ + f"[{name.rpartition('.')[2]}]" * bool(name)
            enter = functools.partial(recorder.enter, title)
            undo.callback(module.register_forward_pre_hook(enter, prepend=True).remove)
            undo.callback(module.register_forward_hook(recorder.leave, always_call=True).remove)
            undo.callback(setattr, module, "training", module.training)
            module.training = False
        with recorder:
            result = model(*arguments)
    for index, tensor in enumerate(_tensors_in(result)):
        recorder.add(f"output/{index}", "Output", [tensor], [])
    return recorder.graph


def read_onnx_graph(file: Any) -> GraphDef:
    """A node of ONNX is named here for its first output."""
    import onnx

    source = onnx.load(file, load_external_data=False).graph
    graph = GraphDef()
    kinds = {each.name: "Input" for each in source.input}
    kinds |= {each.name: "Parameter" for each in source.initializer}
    for name, op in kinds.items():
        graph.node.add(name=name, op=op)
    later_outputs: dict[str, str] = {}
    for node in source.node:
        inputs = [later_outputs.get(name, name) for name in node.input if name]
        first = next(filter(None, node.output))
        graph.node.add(name=first, op=node.op_type, input=inputs)
        later_outputs |= {name: f"{first}:{i}" for i, name in enumerate(node.output) if i}
    return graph
