"""The form in which recurrent layers take sequences of different lengths."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import rushlight as torch

from .._C import Tensor


class PackedSequence_(NamedTuple):
    """The fields of a `PackedSequence`."""

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(PackedSequence_):
    """Sequences interleaved step by step, longest first, with how many reach each step."""

    def __new__(
        cls,
        data: Any,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes is None:
            data, batch_sizes = data
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """The same sequences with `data.to(...)`."""
        data = self.data.to(*args, **kwargs)
        return self if data is self.data else self._replace(data=data)

    def cpu(self, *args: Any, **kwargs: Any) -> Self:
        """The sequences on the CPU. Other arguments are those of `to`."""
        return self.to("cpu", *args, **kwargs)

    def cuda(self, *args: Any, **kwargs: Any) -> Self:
        """Raises as `Tensor.cuda` does."""
        return self._replace(data=self.data.cuda(*args, **kwargs))

    def double(self) -> Self:
        """The sequences as float64."""
        return self.to(torch.float64)

    def float(self) -> Self:
        """The sequences as float32."""
        return self.to(torch.float32)

    def half(self) -> Self:
        """The sequences as float16."""
        return self.to(torch.float16)

    def long(self) -> Self:
        """The sequences as int64."""
        return self.to(torch.int64)

    def int(self) -> Self:
        """The sequences as int32."""
        return self.to(torch.int32)

    def short(self) -> Self:
        """The sequences as int16."""
        return self.to(torch.int16)

    def char(self) -> Self:
        """The sequences as int8."""
        return self.to(torch.int8)

    def byte(self) -> Self:
        """The sequences as uint8."""
        return self.to(torch.uint8)

    def is_pinned(self) -> bool:
        """Whether the data is in page-locked memory."""
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        """Whether the data is on a GPU."""
        return bool(self.data.is_cuda)


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo these."""
    return None if permutation is None else permutation.argsort()
