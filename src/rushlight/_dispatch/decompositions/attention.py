"""Scaled dot-product attention."""

from __future__ import annotations

from math import inf

from ... import _C
from ..._C import Tensor
from ..._core.constants import NAMED
from ._shared import broadcasts_to, have_fused_dtype


def _softmax_or_zeros(scores: Tensor) -> Tensor:
    is_blind = (scores == -inf).all(-1, keepdim=True)
    return scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0)


def masked_softmax(scores: Tensor) -> Tensor | None:
    is_taken = have_fused_dtype(scores) and scores.dim() > 0 and scores.numel() > 0
    return _softmax_or_zeros(scores) if is_taken else None


def weights_of(scores: Tensor) -> Tensor:
    """The softmax over the last dimension, or zeros where every score is -inf."""
    weights = _C._attention_softmax(scores)
    return _softmax_or_zeros(scores) if weights is None else weights


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    """How much each query takes from each key. One that may see no key takes nothing."""
    scores = (query * scale) @ key.transpose(-2, -1)
    if mask is not None:
        scores = scores + mask
    if is_causal:
        future = _C.ones(scores.shape[-2:], dtype=NAMED["bool"], device=scores.device).triu(1)
        scores = scores.masked_fill(future, -inf)
    return scores.softmax(-1) if mask is None else weights_of(scores)


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor | None:
    if not (have_fused_dtype(query, key, value, mask) and query.dim() == value.dim() == 4):
        return None
    (batch, heads, queries, depth), keys = query.shape, value.size(2)
    is_taken = (
        query.numel() > 0
        and value.numel() > 0
        and key.shape == (batch, heads, keys, depth)
        and value.shape[:2] == (batch, heads)
        and (mask is None or broadcasts_to(mask, (batch, heads, queries, keys)))
    )
    return attention_weights(query, key, mask, is_causal, scale) @ value if is_taken else None
