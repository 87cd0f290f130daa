"""The signature of an operation that is written in Python, as its callers see it."""

from __future__ import annotations

from inspect import Parameter, Signature, signature
from typing import Any


def signature_of(operation: Any) -> Signature:
    """That of the definition, with the `out=` that the wrapper adds."""
    own = signature(operation.__wrapped__)
    if not operation.takes_out or "out" in own.parameters:
        return own
    annotation = "Tensor | None"
    if own.return_annotation != "Tensor":
        annotation = "Tensor | tuple[Tensor, ...] | list[Tensor] | None"
    out = Parameter("out", Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    return own.replace(parameters=sorted([*own.parameters.values(), out], key=lambda p: p.kind))
