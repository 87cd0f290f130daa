"""A view as a choice of its root's elements, to be made in other tensors of the root's shape."""

from __future__ import annotations

from .. import _C
from .._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _geometry(tensor: Tensor, as_pairs: bool) -> tuple[list[int], list[int], int]:
    sizes, strides, offset = list(tensor.shape), list(tensor.stride()), tensor.storage_offset()
    if as_pairs and tensor.is_complex():
        return [*sizes, 2], [*(2 * step for step in strides), 1], 2 * offset
    return sizes, strides, offset


def check_views_known(caller: str, target: Tensor) -> None:
    if target.is_inference():
        raise RuntimeError(f"{caller} cannot follow a write to a tensor made in inference mode")


def _with_bits_of(like: Tensor, values: Tensor) -> Tensor:
    """From what is stored to what `like` shows, and back."""
    values = values.conj_physical() if like.is_conj() else values
    return -values if like.is_neg() else values


class Window:
    """Where the elements of `view` are among those of `root`. One may be the other's real pairs."""

    def __init__(self, root: Tensor, view: Tensor) -> None:
        self.root, self.view = root, view
        self.as_pairs = root.is_complex() != view.is_complex()
        geometries = [_geometry(each, self.as_pairs) for each in (root, view)]
        start = min(offset for _, _, offset in geometries)
        end = max(
            offset + 1 + sum(max(size - 1, 0) * step for size, step in zip(*shape, strict=True))
            for *shape, offset in geometries
        )
        addresses = _C.arange(end - start, device="cpu")
        whole, part = (
            addresses.as_strided(sizes, steps, at - start) for sizes, steps, at in geometries
        )
        self.count = whole.numel()
        self.covers = root.is_contiguous() and self.count == end - start
        if not self.covers:
            # What is outside the root gets the position of one more element.
            places = _C.full_like(addresses, self.count)
            places[whole.flatten()] = _C.arange(self.count, device="cpu")
            part = places[part]
        self.positions = part

    def _stored(self, like: Tensor, values: Tensor) -> Tensor:
        values = _with_bits_of(like, values)
        if self.as_pairs and like.is_complex():
            return _C.view_as_real(values.resolve_conj())
        return values

    def _shown(self, like: Tensor, values: Tensor) -> Tensor:
        if self.as_pairs and like.is_complex():
            values = _C.view_as_complex(values.contiguous())
        return _with_bits_of(like, values)

    def _flat(self, whole: Tensor) -> Tensor:
        flat = self._stored(self.root, whole).reshape(self.count)
        return flat if self.covers else _C.constant_pad_nd(flat, (0, 1))

    def read(self, whole: Tensor) -> Tensor:
        """What the view would show if the root held `whole`. Outside the root that is zero."""
        return self._shown(self.view, self._flat(whole).take(self.positions))

    def written(self, whole: Tensor, part: Tensor) -> Tensor:
        """What would become of `whole` if `part` were written to the view."""
        values = self._stored(self.view, part).reshape(self.positions.numel())
        flat = self._flat(whole).index_put((self.positions.flatten(),), values)[: self.count]
        shape = _geometry(self.root, self.as_pairs)[0]
        return self._shown(self.root, flat.reshape(shape))


def with_views_known(function: Callable[..., Any], /, *args: Any) -> Any:
    """Call `function` outside inference mode, in which a view does not know its root."""
    with _C.inference_mode(False), _C.no_grad():
        return function(*args)
