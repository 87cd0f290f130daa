"""A node's `_saved_*` attributes, which show the tensors that it keeps for backward."""

from __future__ import annotations

from .. import _C
from .._C import Node, Tensor

# PyTorch's names for what the slots hold, and the nodes that keep those. `Exp` is ExpBackward0, and
# `Pow:1` is PowBackward1. The second factor of `Mm` and `Addmm` is left out, since `linear` keeps
# it untransposed.
_NODES = {
    "self": "Abs Acos Acosh Asin Asinh Atan Atanh Clamp:1 Cos Cosh Digamma Elu Erf Erfc Erfinv "
    "Gelu Hardshrink Hardsigmoid Hardswish Hardtanh I0 LeakyRelu Lgamma Log Log10 Log1p Log2 Logit "
    "LogSigmoid Mish Mm Nansum Pow Silu Sin Sinc Sinh Softplus Softshrink Var",
    "result": "LogSoftmax Softmax",
    "- result": "Exp Exp2 Expm1 Reciprocal Relu Rsqrt Sigmoid Sqrt Tan Tanh",
    "self result": "Amax Amin Cumprod LinalgVectorNorm Logcumsumexp Logsumexp Max:1 Median Min:1 "
    "Prod Std",
    "self other": "Atan2 Div Fmax Fmin Fmod LinalgCross Logaddexp Maximum Minimum Mul Remainder "
    "Xlogy",
    "self other result": "Hypot",
    "self exponent result": "Pow:1",
    "self end weight": "Lerp",
    "- tensor1 tensor2": "Addcdiv Addcmul",
    "self target": "BinaryCrossEntropy MseLoss SmoothL1Loss",
    "input weight": "Convolution NativeBatchNorm NativeGroupNorm NativeLayerNorm",
    "mat1": "Addmm",
    "self mat2": "Bmm",
    "self vec": "Mv",
    "self tensor": "Dot",
    "x1 x2 result": "Cdist",
    "indices": "Embedding Max Min Sort Topk",
    "index": "Gather IndexSelect",
    "condition": "Where",
    "mask": "MaskedFill",
}
_SLOTS = {
    node.replace(":", "Backward") if ":" in node else f"{node}Backward0": names.split()
    for names, nodes in _NODES.items()
    for node in nodes.split()
}


def _saved(slot: int) -> property:
    def read(node: Node) -> Tensor | None:
        """What the node saved, or None if no gradient that is wanted needs it."""
        return _C._saved_tensor(node, slot)

    return property(read)


def show_saved_values(kind: type[Node]) -> None:
    """Give the type of one operation's nodes its attributes."""
    for slot, name in enumerate(_SLOTS.get(kind.__name__, ())):
        if name != "-":
            setattr(kind, f"_saved_{name}", _saved(slot))
