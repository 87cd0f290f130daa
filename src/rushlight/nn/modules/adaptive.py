"""A softmax over many classes that spends little on the rare ones."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import rushlight as torch

from ..._C import Tensor
from .. import functional as F
from .container import ModuleList, Sequential
from .linear import Linear
from .module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """Classes, commonest first, are cut at `cutoffs` into a shortlist and clusters.

    The head chooses among the shortlist and the clusters. Each cluster then has a softmax of its
    own, through a projection `div_value` times narrower than the one before.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.cutoffs = [*cutoffs, n_classes]
        if len(cutoffs) == 0 or any(a >= b or b != int(b) for a, b in pairwise([0, *self.cutoffs])):
            raise ValueError(
                f"cutoffs must be increasing integers from 1 to {n_classes - 1}, got "
                f"{list(cutoffs)}"
            )
        self.in_features, self.n_classes = in_features, n_classes
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (first, last) in enumerate(pairwise(self.cutoffs), 1):
            sizes = (in_features, int(in_features // div_value**depth), last - first)
            self.tail.append(
                Sequential(*(Linear(a, b, False, device, dtype) for a, b in pairwise(sizes)))
            )

    def reset_parameters(self) -> None:
        """Draw new weights."""
        for module in self.modules():
            if isinstance(module, Linear):
                module.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        if target_.dim() > 1 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                f"an input of shape {list(input_.shape)} does not suit a target of "
                f"{list(target_.shape)}"
            )
        input, target = input_.reshape(-1, input_.size(-1)), target_.reshape(-1)
        if target.dtype == torch.int32:
            target = target.long()
        if ((target < 0) | (target >= self.n_classes)).any():
            raise RuntimeError(
                f"targets must be in [0, {self.n_classes - 1}], got {target.min().item()} to "
                f"{target.max().item()}"
            )
        choices, losses = target, input.new_zeros(len(target))
        for cluster, (first, last) in enumerate(pairwise(self.cutoffs)):
            members = (target >= first) & (target < last)
            if (rows := members.nonzero().squeeze(1)).numel():
                scores = self.tail[cluster](input[rows])
                losses = losses.index_add(
                    0, rows, F.cross_entropy(scores, target[rows] - first, reduction="none")
                )
                choices = choices.masked_fill(members, self.shortlist_size + cluster)
        losses = losses + F.cross_entropy(self.head(input), choices, reduction="none")
        return _ASMoutput(-losses.view(target_.shape), losses.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probability of every class."""
        head = self.head(input).log_softmax(1)
        shortlist, *clusters = head.split([self.shortlist_size] + [1] * self.n_clusters, 1)
        tails = [
            tail(input).log_softmax(1) + chosen
            for tail, chosen in zip(self.tail, clusters, strict=True)
        ]
        return torch.cat([shortlist, *tails], 1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class of each row."""
        choices = self.head(input).argmax(1)
        # No class of a cluster can beat a head class that beats the whole cluster.
        if (undecided := choices >= self.shortlist_size).any():
            choices[undecided] = self.log_prob(input[undecided]).argmax(1)
        return choices
