"""The controls of autograd."""

from dataclasses import replace

import rushlight as torch

from .sample import alone, call, methods, private
from .values import MATRIX

LEAF = MATRIX.then(torch.Tensor.requires_grad_)
RESULT = LEAF.then(torch.sin)


def _with_gradient(leaf):
    leaf.grad = torch.ones_like(leaf)
    return leaf


def _of_a_sum(differentiate, leaf, *options):
    return differentiate([leaf.sin().sum()], *([None] if options else []), [leaf], *options)


class _Negation(torch.autograd.Function):
    forward = backward = staticmethod(lambda ctx, x: -x)


TRAINED = LEAF.then(_with_gradient)

# fmt: off
_GROUPS = [
    methods("backward", call(RESULT, MATRIX), call(RESULT.then(torch.sum))),
    private("grad", call(LEAF), around=_of_a_sum),
    private("_run_engine", call(LEAF, False, False, False), around=_of_a_sum),
    methods("requires_grad_", call(MATRIX), in_place=False),
    alone("detach_ Tensor.detach_", call(RESULT), in_place=False),
    methods("retain_grad", call(RESULT)),
    methods("register_hook register_post_accumulate_grad_hook", call(LEAF, print)),
    private("_as_subclass", call(torch.Tensor, RESULT)),
    private("_accumulate_grad _set_grad", call(LEAF, MATRIX)),
    private("_get_data _get_grad", call(TRAINED)),
    private("_set_data", call(LEAF, MATRIX), in_place=True),
    private("_set_requires_grad", call(MATRIX, True)),
    private("_apply_bound", call(_Negation, (LEAF,), False)),
    private("_gradient_edge _reaches_leaf", call(RESULT)),
    private("_next_node_number", call()),
    private("_increment_version", call(MATRIX)),
    private("_set_anomaly_mode", call(False)),
    private("_count_saved_tensor_hooks", call(0)),
    private("_set_grad_enabled", call(True)),
    alone("is_grad_enabled is_inference_mode_enabled", call()),
]
# fmt: on
TABLE = [
    [replace(sample, differentiable=False, bookkeeping=True) for sample in group]
    for group in _GROUPS
]
