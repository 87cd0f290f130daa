"""Attention, with one head or several."""

from __future__ import annotations

import math
from typing import Any

import rushlight as torch

from ... import _C
from ..._C import Tensor, linear
from ..._core.define import submodule_composite
from ..._dispatch.decompositions.attention import attention_weights, weights_of
from ._dropout import dropout
from ._precision import widened

__all__ = ["multi_head_attention_forward", "scaled_dot_product_attention"]


def _additive(mask: Tensor, dtype: Any, blocks: bool) -> Tensor:
    """A mask to add to scores. `blocks` is the bool value that forbids attention."""
    if mask.dtype != torch.bool:
        return mask.to(dtype)
    return torch.zeros_like(mask, dtype=dtype).masked_fill_(mask if blocks else ~mask, -math.inf)


def _repeat_heads(tensor: Tensor, heads: int) -> Tensor:
    if heads % tensor.size(-3):
        raise RuntimeError(
            f"{tensor.size(-3)} key or value heads do not divide {heads} query heads"
        )
    return tensor.repeat_interleave(heads // tensor.size(-3), -3)


def _has_one_query_a_head(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> bool:
    """Whether this is a step of decoding in which each group of heads shares its mask."""
    return (
        query.dim() == key.dim() == value.dim() == 4
        and query.size(2) == 1
        and query.numel() > 0
        and key.shape[:2] == value.shape[:2] == (query.size(0), key.size(1))
        and key.size(1) > 0
        and query.size(1) % key.size(1) == 0
        and (mask is None or (mask.dim() <= 4 and math.prod(mask.shape[-3:-1]) == 1))
    )


def _with_heads_like(query: Tensor, result: Tensor) -> Tensor:
    """Heads split from (batch, length, features) stay interleaved, so that `view` joins them."""
    batch_step, head_step, position_step, _ = query.stride()
    if head_step < position_step <= batch_step and result.shape == query.shape:
        return result.transpose(1, 2).contiguous().transpose(1, 2)
    return result


@submodule_composite(autocast="lower")
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(scale * query @ key.mT + attn_mask) @ value`, over the last two dimensions.

    A bool mask is true where attention is allowed. `scale` defaults to one over the root of the
    feature count. With `enable_gqa`, each key and value head serves a group of query heads.
    """
    dtype = query.dtype
    if scale is None:
        scale = 1 / math.sqrt(query.size(-1) or 1)
    if attn_mask is not None:
        if attn_mask.dtype not in (torch.bool, torch.float32, dtype):
            raise RuntimeError(f"attn_mask must be bool, float32 or {dtype}, not {attn_mask.dtype}")
        attn_mask = _additive(attn_mask, torch.promote_types(dtype, torch.float32), False)
    if enable_gqa:
        if not is_causal and _has_one_query_a_head(query, key, value, attn_mask):
            # A group's heads become the queries of one, so that no key or value is copied.
            grouped = query.reshape(query.size(0), key.size(1), -1, query.size(3))
            result = scaled_dot_product_attention(
                grouped, key, value, attn_mask, dropout_p, scale=scale
            )
            return result.reshape(*query.shape[:3], value.size(3))
        key, value = _repeat_heads(key, query.size(-3)), _repeat_heads(value, query.size(-3))
    if not dropout_p:
        result = _C._attention(query, key, value, attn_mask, is_causal, scale)
        if result is not None:
            return result if query.is_contiguous() else _with_heads_like(query, result)
    tensors = (query, key, value)
    if not dtype.is_floating_point or any(x.dtype != dtype or x.dim() < 2 for x in tensors):
        given = ", ".join(f"{x.dtype} {list(x.shape)}" for x in tensors)
        raise RuntimeError(f"attention takes matrices of one floating-point dtype, got {given}")
    query, key, value = map(widened, tensors)
    if not dropout_p and query.dim() == key.dim() == value.dim() <= 4:
        added = (None,) * (4 - query.dim())
        if attn_mask is None or attn_mask.dim() <= query.dim():
            batched = (query[added], key[added], value[added])
            if (result := _C._attention(*batched, attn_mask, is_causal, scale)) is not None:
                return result.view(result.shape[len(added) :]).to(dtype)
    weights = attention_weights(query, key, attn_mask, is_causal, scale)
    return (dropout(weights, dropout_p) @ value).to(dtype)


def _checked_mask(name: str, mask: Tensor, dtype: Any, *shapes: tuple[int, ...]) -> Tensor:
    if mask.dtype != torch.bool and not mask.is_floating_point():
        raise AssertionError(f"{name} must be bool or floating point, not {mask.dtype}")
    if mask.shape not in shapes:
        error = RuntimeError if name == "attn_mask" and mask.dim() in (2, 3) else AssertionError
        raise error(
            f"{name} has shape {tuple(mask.shape)}, but should be {' or '.join(map(str, shapes))}"
        )
    return _additive(mask, dtype, True)


def _joint_mask(
    attn_mask: Tensor | None, padding: Tensor | None, query: Tensor, keys: int
) -> Tensor | None:
    """Both masks as one that is added to (batch, heads, queries, keys)."""
    (batch, heads, queries, _), mask = query.shape, None
    if attn_mask is not None:
        shapes = ((queries, keys), (batch * heads, queries, keys))
        mask = _checked_mask("attn_mask", attn_mask, query.dtype, *shapes)
        mask = mask.unflatten(0, (batch, heads)) if mask.dim() == 3 else mask
    if padding is not None:
        padding = _checked_mask("key_padding_mask", padding, query.dtype, (batch, keys))
        mask = padding[:, None, None] if mask is None else mask + padding[:, None, None]
    return mask


def _split_heads(projected: Tensor, heads: int) -> Tensor:
    """(length, batch, features) as (batch, heads, length, features of a head)."""
    length, batch, features = projected.shape
    return projected.view(length, batch, heads, features // heads).permute(1, 2, 0, 3)


def _check_sequences(query: Tensor, key: Tensor, value: Tensor, features: int, heads: int) -> None:
    if query.dim() not in (2, 3) or key.dim() != query.dim() or key.shape[:-1] != value.shape[:-1]:
        raise AssertionError(
            "multi-head attention takes 2-D or 3-D sequences, with a value for each key; got "
            f"shapes {tuple(query.shape)}, {tuple(key.shape)} and {tuple(value.shape)}"
        )
    if query.size(-1) != features or features % heads:
        raise AssertionError(
            f"was expecting embedding dimension of {features}, divisible by {heads} heads, but "
            f"got {query.size(-1)}"
        )
    if query.shape[1:-1] != key.shape[1:-1]:
        raise RuntimeError(f"a batch of {query.size(1)} queries has {key.size(1)} of keys")


@submodule_composite(autocast="parts")
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Any,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `MultiheadAttention` computes, on (length, batch, features) or (length, features).

    Bool masks are true where attention is forbidden. `is_causal` promises that `attn_mask` is the
    causal mask. A query that may see no key has weights of zero.
    """
    _check_sequences(query, key, value, embed_dim_to_check, num_heads)
    if is_causal and attn_mask is None:
        raise RuntimeError("Need attn_mask if specifying the is_causal hint")
    attends_to_itself, is_batched = query is key and key is value, query.dim() == 3
    if not is_batched:
        query, key, value = query.unsqueeze(1), key.unsqueeze(1), value.unsqueeze(1)
        key_padding_mask = None if key_padding_mask is None else key_padding_mask.unsqueeze(0)
    length, batch, features = query.shape
    depth = features // num_heads

    if attends_to_itself and not use_separate_proj_weight:
        packed = linear(query, in_proj_weight, in_proj_bias).view(
            length, batch, 3, num_heads, depth
        )
        q, k, v = packed.permute(2, 1, 3, 0, 4).unbind()
    else:
        matrices: Any = (
            (q_proj_weight, k_proj_weight, v_proj_weight)
            if use_separate_proj_weight
            else in_proj_weight.chunk(3)
        )
        biases = (None,) * 3 if in_proj_bias is None else in_proj_bias.chunk(3)
        q, k, v = (
            _split_heads(x, num_heads) for x in map(linear, (query, key, value), matrices, biases)
        )
    if static_k is not None:
        k = static_k.unflatten(0, (batch, num_heads))
    if static_v is not None:
        v = static_v.unflatten(0, (batch, num_heads))

    mask = None
    # The hint can stand in for the mask only if there is nothing to add to that.
    is_causal = is_causal and key_padding_mask is None and not need_weights
    is_causal = is_causal and bias_k is None and not add_zero_attn
    if not is_causal and (attn_mask is not None or key_padding_mask is not None):
        mask = _joint_mask(attn_mask, key_padding_mask, q, k.size(2))
    extras = []
    if bias_k is not None or bias_v is not None:
        if bias_k is None or bias_v is None or static_k is not None or static_v is not None:
            raise AssertionError(
                "bias_k and bias_v go together, and not with static keys or values"
            )
        extras.append([x.reshape(1, num_heads, 1, depth) for x in (bias_k, bias_v)])
    if add_zero_attn:
        extras.append([k.new_zeros(1, num_heads, 1, depth)] * 2)
    for extra_key, extra_value in extras:
        k = torch.cat([k, extra_key.expand(batch, -1, -1, -1)], 2)
        v = torch.cat([v, extra_value.expand(batch, -1, -1, -1)], 2)
        mask = None if mask is None else torch.cat([mask, mask.new_zeros(*mask.shape[:-1], 1)], -1)

    dropout_p, weights = dropout_p if training else 0.0, None
    if need_weights:
        scores = (q / math.sqrt(depth)) @ k.transpose(2, 3)
        weights = scores.softmax(-1) if mask is None else weights_of(scores + mask)
        weights = dropout(weights, dropout_p) if dropout_p else weights
        attended = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights if is_batched else weights.squeeze(0)
    else:
        attended = scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal)
    merged = attended.permute(2, 0, 1, 3).reshape(length, batch, features)
    output = linear(merged, out_proj_weight, out_proj_bias)
    return output if is_batched else output.squeeze(1), weights
