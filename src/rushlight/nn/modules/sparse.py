"""Embedding layers."""

from __future__ import annotations

from typing import Any, Self

from ..._C import Tensor
from .. import functional as F
from .. import init
from ..parameter import Parameter
from .linear import _unset
from .module import Module
from .utils import _changed_settings

__all__ = ["Embedding", "EmbeddingBag"]


class _Table(Module):
    """A learned row for each index. The one at `padding_idx` starts as zeros and is not trained."""

    def _set_up(
        self,
        rows: int,
        columns: int,
        padding_idx: int | None,
        weight: Tensor | None,
        device: Any,
        dtype: Any,
    ) -> None:
        if padding_idx is not None and not -rows <= padding_idx < rows:
            raise AssertionError(f"padding_idx {padding_idx} must be within num_embeddings {rows}")
        if weight is not None and weight.shape != (rows, columns):
            raise AssertionError(
                f"expected a weight of shape {[rows, columns]}, got {list(weight.shape)}"
            )
        self.num_embeddings, self.embedding_dim = rows, columns
        self.padding_idx = None if padding_idx is None else padding_idx % rows
        if weight is None:
            self.weight = _unset(rows, columns, device=device, dtype=dtype)
            self.reset_parameters()
        else:
            self.weight = Parameter(weight, weight.is_floating_point() or weight.is_complex())

    def reset_parameters(self) -> None:
        """Draw the rows from a standard normal distribution."""
        init.normal_(self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx].zero_()

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}"


def _table_size(embeddings: Tensor) -> dict[str, Any]:
    if embeddings.dim() != 2:
        raise AssertionError(f"embeddings must be a matrix, got shape {list(embeddings.shape)}")
    rows, columns = embeddings.shape
    return {"num_embeddings": rows, "embedding_dim": columns, "_weight": embeddings}


class Embedding(_Table):
    """Looks up a learned vector for each index."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self._set_up(num_embeddings, embedding_dim, padding_idx, _weight, device, dtype)
        self.weight.requires_grad_(not _freeze)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """A layer over the memory of this matrix, which is trained unless `freeze`."""
        return cls(
            **_table_size(embeddings),
            _freeze=freeze,
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )

    def extra_repr(self) -> str:
        return super().extra_repr() + _changed_settings(
            self,
            padding_idx=None,
            max_norm=None,
            norm_type=2,
            scale_grad_by_freq=False,
            sparse=False,
        )


class EmbeddingBag(_Table):
    """The sum, mean or maximum of the learned vectors for each bag of indices."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.mode, self.include_last_offset = mode, include_last_offset
        self._set_up(num_embeddings, embedding_dim, padding_idx, _weight, device, dtype)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Self:
        """A layer over the memory of this matrix, which is trained unless `freeze`."""
        return cls(
            **_table_size(embeddings),
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            mode=mode,
            sparse=sparse,
            include_last_offset=include_last_offset,
            padding_idx=padding_idx,
        ).requires_grad_(not freeze)

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )

    def extra_repr(self) -> str:
        changed = _changed_settings(self, max_norm=None, norm_type=2, scale_grad_by_freq=False)
        padding = _changed_settings(self, padding_idx=None)
        return f"{super().extra_repr()}{changed}, mode={self.mode!r}{padding}"
