"""The fused parts of `nn`. Its Python brings arguments into the forms that these take."""

from __future__ import annotations

from functools import partial

from .._declare import DECOMPOSITIONS, Ints, Kind, Tensor, native

fused = partial(native, public=False, method=False, kind=Kind.Opaque)
loss = partial(fused, decomposition=f"{DECOMPOSITIONS}.losses")
recurrent = partial(fused, decomposition=f"{DECOMPOSITIONS}.recurrent")
attending = partial(fused, decomposition=f"{DECOMPOSITIONS}.attention")


@loss(name="_pair_loss", cpp_name="pair_loss")
def pair_loss(input: Tensor, target: Tensor, kind: int, reduction: str, width: float) -> Tensor:
    """A `PairLoss` of the elements, or None unless they share a shape and float32 or float64."""


@loss(name="_class_loss", cpp_name="class_loss")
def class_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    from_logits: bool,
) -> Tensor:
    """The negative log-likelihood of each row's class, or None unless `input` is such a matrix."""


@loss(name="_ctc_loss", cpp_name="ctc_loss", kind=Kind.ReadsData, checks_devices=True)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Ints,
    target_lengths: Ints,
    blank: int,
    zero_infinity: bool,
) -> Tensor:
    """Each sequence's CTC loss, from float64 log-probabilities and concatenated targets."""


@recurrent(name="_recurrent_layer", cpp_name="recurrent_layer")
def recurrent_layer(
    kind: int,
    reverse: bool,
    input: Tensor,
    hidden: Tensor | None,
    cell: Tensor | None,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Every hidden state, the last one, and an LSTM's last cell state.

    `input` is (steps, batch, features), and then the last states have a leading dimension of one;
    or it is one step, (batch, features), and the first result is None.
    """


@attending(name="_attention", cpp_name="attention")
def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    """Attention on (batch, heads, length, features) with an additive mask, or None if not that."""


@attending(name="_attention_softmax", cpp_name="masked_softmax", kind=Kind.Leading, rank=1)
def masked_softmax(scores: Tensor) -> Tensor:
    """The softmax of each row, or zeros for a row of -inf. None unless float32 or float64."""
