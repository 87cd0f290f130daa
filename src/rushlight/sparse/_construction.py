"""Sparse tensors from indices and values. Every index is checked, whatever the caller asks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ContextDecorator
from typing import Any

import rushlight as torch

from .._C import Tensor, _Primitive
from .._core.define import exported
from ._entries import assemble, empty, is_sparse, pattern_of, rule, unsupported, wrap
from ._patterns import COO, CSC, CSR, Compressed, Coordinates, Pattern, check_bounds, offsets_of

# How many elements of indices a checkpoint may have checked, for each byte of them that it holds.
_CHECKS_PER_BYTE, _FREE_CHECKS = 64, 1 << 20


class check_sparse_tensor_invariants(ContextDecorator):
    """A block or decorator within which constructors also check that indices are in order.

    That they are within bounds is always checked.
    """

    _is_enabled = False

    def __init__(self, enable: bool = True) -> None:
        self._wanted = enable
        self._before: list[bool] = []

    @staticmethod
    def is_enabled() -> bool:
        """Whether the order is checked."""
        return check_sparse_tensor_invariants._is_enabled

    @staticmethod
    def enable() -> None:
        """Check the order from now on."""
        check_sparse_tensor_invariants._is_enabled = True

    @staticmethod
    def disable() -> None:
        """Stop checking the order."""
        check_sparse_tensor_invariants._is_enabled = False

    def __enter__(self) -> None:
        self._before.append(self.is_enabled())
        (self.enable if self._wanted else self.disable)()

    def __exit__(self, *exception: object) -> None:
        (self.enable if self._before.pop() else self.disable)()


def _sizes(size: Iterable[Any]) -> tuple[int, ...]:
    sizes = tuple(torch.Size(size))
    if min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) >= 1 << 63:
        raise RuntimeError(f"a sparse tensor cannot have the size {list(sizes)}")
    return sizes


def _extent(indices: Tensor) -> int:
    return max(int(indices.max()) + 1, 0) if indices.numel() else 0


def _check_dense(*parts: Tensor) -> None:
    if any(part.layout is not torch.strided or part.is_meta for part in parts):
        raise RuntimeError("the indices and values of a sparse tensor must be dense, on the CPU")


def _coordinates(
    indices: Tensor, values: Tensor, size: Iterable[Any] | None, is_coalesced: bool | None
) -> tuple[Pattern, Tensor]:
    """Checks the shapes, and reads no index unless there is no size."""
    _check_dense(indices, values)
    if indices.dim() != 2 or indices.dtype != torch.int64:
        raise RuntimeError(
            f"indices must be sparse_dim x nnz, of int64, not {list(indices.shape)} {indices.dtype}"
        )
    dims, count = indices.shape
    values = values.unsqueeze(0) if values.dim() == 0 else values
    if len(values) != count:
        raise RuntimeError(f"indices and values must have same nnz, not {count} and {len(values)}")
    shape = _sizes((*map(_extent, indices), *values.shape[1:]) if size is None else size)
    if len(shape) < dims or shape[dims:] != values.shape[1:]:
        raise RuntimeError(
            f"size {list(shape)} does not fit {dims} sparse dimensions and values of shape "
            f"{list(values.shape)}"
        )
    return Coordinates(indices, shape[:dims], bool(is_coalesced)), values


def _compressed(
    layout: Any, offsets: Tensor, indices: Tensor, values: Tensor, size: Iterable[Any] | None
) -> tuple[Pattern, Tensor]:
    if layout not in (CSR, CSC):
        raise NotImplementedError(f"the compressed layouts are {CSR} and {CSC}, not {layout}")
    _check_dense(offsets, indices, values)
    if offsets.dtype not in (torch.int32, torch.int64) or indices.dtype != offsets.dtype:
        raise RuntimeError(
            f"indices must both be int32 or both int64, not {offsets.dtype} and {indices.dtype}"
        )
    dims = indices.dim()
    is_aligned = offsets.dim() == dims > 0 and offsets.shape[:-1] == indices.shape[:-1]
    if not is_aligned or values.shape[:dims] != indices.shape or offsets.size(-1) == 0:
        raise RuntimeError(
            f"offsets {list(offsets.shape)}, indices {list(indices.shape)} and values "
            f"{list(values.shape)} do not have shapes that fit each other"
        )
    given, inner = (None if size is None else _sizes(size)), dims - (layout is CSC)
    across = (
        given[inner]
        if given and len(given) > dims
        else _extent(indices[..., : None if size is None else 0])
    )
    matrix = (offsets.size(-1) - 1, across)[:: 1 if layout is CSR else -1]
    shape = _sizes((*indices.shape[:-1], *matrix, *values.shape[dims:]))
    if given not in (None, shape):
        raise RuntimeError(
            f"size {list(given or ())} does not fit indices and values of {list(shape)}"
        )
    return Compressed(layout, offsets, indices, shape[: dims + 1]), values.flatten(0, dims - 1)


def _as_indices(data: Any, kept: tuple[torch.dtype, ...]) -> Tensor:
    indices = torch.as_tensor(data)
    return indices if indices.dtype in kept else indices.long()


def _as_values(data: Any, dtype: Any, device: Any, pin_memory: bool | None) -> Tensor:
    values = torch.as_tensor(data, dtype=dtype, device=device)
    return values.pin_memory() if pin_memory else values


def _finish(parts: tuple[Pattern, Tensor], requires_grad: bool, is_strict: bool | None) -> Tensor:
    parts[0].check(check_sparse_tensor_invariants.is_enabled() if is_strict is None else is_strict)
    result = assemble(*parts)
    return result.requires_grad_() if requires_grad else result


@exported()
def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: torch.dtype | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """A sparse tensor with `values[k]` at the index `indices[:, k]`. Values at one index add up.

    It shares their memory. Given only a size, it has no entries.
    """
    if values is None:
        if (indices is None) == (size is None):
            raise TypeError("sparse_coo_tensor() takes indices and values, or only a size")
        size = _sizes(indices if size is None else size)
        indices, values = torch.zeros(len(size), 0), []
    values = _as_values(values, dtype, device, pin_memory)
    parts = _coordinates(_as_indices(indices, ()), values, size, is_coalesced)
    return _finish(parts, requires_grad, check_invariants)


@exported()
def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Tensor:
    """`sparse_csr_tensor` or `sparse_csc_tensor`, as `layout` says."""
    offsets = _as_indices(compressed_indices, (torch.int32,))
    indices = _as_indices(plain_indices, (torch.int32,))
    if offsets.dtype != indices.dtype:
        offsets, indices = offsets.long(), indices.long()
    values = _as_values(values, dtype, device, pin_memory)
    parts = _compressed(layout, offsets, indices, values, size)
    return _finish(parts, requires_grad, check_invariants)


def _in_layout(wanted: torch.layout, options: dict[str, Any]) -> dict[str, Any]:
    if options.get("layout") not in (None, wanted):
        raise RuntimeError(f"layout must be {wanted}, not {options['layout']}")
    return options | {"layout": wanted}


@exported()
def sparse_csr_tensor(
    crow_indices: Any,
    col_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    **options: Any,
) -> Tensor:
    """A sparse matrix whose row `i` has the entries from `crow_indices[i]` up to the next row's.

    The options are those of `sparse_compressed_tensor`.
    """
    options = _in_layout(CSR, options)
    return sparse_compressed_tensor(crow_indices, col_indices, values, size, **options)


@exported()
def sparse_csc_tensor(
    ccol_indices: Any,
    row_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    **options: Any,
) -> Tensor:
    """`sparse_csr_tensor`, with rows and columns exchanged."""
    options = _in_layout(CSC, options)
    return sparse_compressed_tensor(ccol_indices, row_indices, values, size, **options)


@exported(out=True)
def _convert_indices_from_coo_to_csr(
    input: Tensor, size: int, *, out_int32: bool = False
) -> Tensor:
    """The offsets of `size` rows, from the sorted row of each entry."""
    check_bounds(input, size, 0)
    return offsets_of(input.flatten().long(), size).to(torch.int32 if out_int32 else torch.int64)


@exported(out=True)
def _convert_indices_from_csr_to_coo(
    crow_indices: Tensor, col_indices: Tensor, *, out_int32: bool = False, transpose: bool = False
) -> Tensor:
    """The row and the column of each entry, or with `transpose` the column and the row."""
    layout = CSC if transpose else CSR
    pattern, _ = _compressed(layout, crow_indices.long(), col_indices.long(), col_indices, None)
    pattern.check(is_strict=False)
    return pattern.places().to(torch.int32 if out_int32 else torch.int64)


def spdiags(
    diagonals: Tensor, offsets: Tensor, shape: Sequence[int], layout: torch.layout | None = None
) -> Tensor:
    """A sparse matrix that has `diagonals[k, j]` in column `j` of the diagonal `offsets[k]`."""
    diagonals, offsets = torch.atleast_2d(diagonals), torch.atleast_1d(offsets)
    if diagonals.dim() != 2 or offsets.shape != diagonals.shape[:1] or len(shape) != 2:
        raise RuntimeError(
            f"spdiags: diagonals {list(diagonals.shape)} and offsets {list(offsets.shape)} do not "
            f"make a matrix of shape {list(shape)}"
        )
    if len(offsets.unique()) != len(offsets):
        raise RuntimeError("spdiags: offsets contains duplicate values")
    rows = torch.arange(min(diagonals.size(1), shape[1])) - offsets[:, None]
    which, columns = ((rows >= 0) & (rows < shape[0])).nonzero(as_tuple=True)
    places = torch.stack([rows[which, columns], columns])
    return sparse_coo_tensor(places, diagonals[which, columns], shape).to_sparse(layout=layout)


def construct_as_of_old(args: tuple[Any, ...], dtype: torch.dtype) -> Tensor:
    """What `sparse.FloatTensor(...)` and `new(...)` make: of indices and values, or of sizes."""
    if args and isinstance(args[0], Tensor):
        if len(args) < 2 or args[1].dtype != dtype:
            raise RuntimeError(f"new(): expected indices, and then values of {dtype}")
        return sparse_coo_tensor(*args)
    is_spread = len(args) != 1 or not hasattr(args[0], "__len__")
    return sparse_coo_tensor(size=(args or (0,)) if is_spread else args[0], dtype=dtype)


_EMPTY_FACTORIES = "zeros empty zeros_like empty_like new_zeros new_empty"


def make_in_layout(factory: Callable[..., Tensor], args: Any, options: dict[str, Any]) -> Tensor:
    """A call such as `zeros(2, 3, layout=sparse_coo)`."""
    layout, name = options["layout"], factory.__name__
    if name not in _EMPTY_FACTORIES.split():
        raise NotImplementedError(f"{name} makes only strided tensors, not {layout}")
    if torch.device(options.get("device") or "cpu").type != "cpu":
        raise NotImplementedError("sparse tensors exist only on the CPU")
    if is_sparse(args[0] if args else None) and args[0].layout is layout:
        return factory(*args, **options | {"layout": None})
    plain = factory(*args, **options | {"layout": torch.strided, "device": "meta"})
    return empty(layout, plain.shape, plain.dim(), plain.dtype).requires_grad_(plain.requires_grad)


@rule("as_tensor tensor")
def _as_tensor(op: _Primitive, data: Any, dtype: Any, device: Any, *options: Any) -> Tensor:
    if not is_sparse(data):
        raise unsupported(op.name, " inside a sequence")
    if op.name == "as_tensor":
        return data.to(device, dtype)
    # A tensor with no elements shows what the options mean.
    blank = op(torch.empty(0, dtype=data.dtype), dtype, device, *options)
    return data.detach().to(blank, copy=True).requires_grad_(blank.requires_grad)


@rule("Factory")
def _factory(op: _Primitive, like: Any, *args: Any) -> Tensor:
    is_like = op.name.startswith("new_") or op.name.endswith("_like")
    if not (is_like and "layout" in op.positions and is_sparse(like)):
        raise unsupported(op.name)
    arguments = [torch.empty((), dtype=like.dtype).expand(like.shape), *args]
    if arguments[op.positions["layout"]] is not None:
        return op(*arguments)
    if op.name not in _EMPTY_FACTORIES.split():
        raise unsupported(op.name, ", unless it is given layout=torch.strided")
    if str(arguments[op.positions["device"]] or "cpu") != "cpu":
        raise NotImplementedError("sparse tensors exist only on the CPU")
    arguments[op.positions["device"]] = "meta"
    plain = op(*arguments)
    dims = len(pattern_of(like).shape) if op.name.endswith("_like") else plain.dim()
    return empty(like.layout, plain.shape, dims, plain.dtype).requires_grad_(plain.requires_grad)


def rebuild(layout: torch.layout, data: tuple[Any, ...]) -> Tensor:
    """The tensor of a pickle. Its indices may be read only later: see `check_rebuilt`."""
    if layout is COO:
        indices, values, size, *claim = data
        return wrap(*_coordinates(indices, values, _sizes(size), claim == [True]))
    offsets, indices, values, size = data
    return wrap(*_compressed(layout, offsets, indices, values, _sizes(size)))


def check_rebuilt(tensors: Sequence[Tensor], is_trusted: bool) -> None:
    """Check the indices of a checkpoint's tensors, in time proportional to its size."""
    patterns: dict[tuple[Any, ...], Pattern] = {}
    held: dict[int, int] = {}
    for pattern in map(pattern_of, tensors):
        parts = pattern.parts().values()
        windows = [(part.data_ptr(), part.shape, part.stride(), part.dtype) for part in parts]
        patterns[pattern.layout, pattern.shape, pattern.is_coalesced, *windows] = pattern
        held |= {s.data_ptr(): s.nbytes() for s in (part.untyped_storage() for part in parts)}
    work = sum(part.numel() for pattern in patterns.values() for part in pattern.parts().values())
    if not is_trusted and work > _FREE_CHECKS + _CHECKS_PER_BYTE * sum(held.values()):
        raise RuntimeError(
            f"the checkpoint has {work} sparse indices in {sum(held.values())} bytes"
        )
    for pattern in patterns.values():
        pattern.check(check_sparse_tensor_invariants.is_enabled())
