"""Views, copies, joins and cuts."""

import pytest

import rushlight as torch

from .sample import alone, call, every_form, methods, private
from .values import COMPLEX, CUBE, IMAGE, MATRIX, NUMBER, SIGNAL, VECTOR, VOLUME, listed, real

COLUMN, PAIRS = real(3, 1), real(3, 2)
TRANSPOSED = real(4, 3).then(lambda matrix: matrix.t().detach())
CONJUGATED = COMPLEX.then(lambda matrix: matrix.conj().detach())


def views(name, *calls):
    """A view in every form, and its copy."""
    return every_form(name, *calls) + alone(f"{name}_copy", *calls)


def method_views(name, *calls):
    return methods(name, *calls) + alone(f"{name}_copy", *calls)


def _refusing_a_float(narrow, *args):
    with pytest.raises(RuntimeError, match="must be an integer"):
        narrow(*args)


# fmt: off
TABLE = [
    views("select", call(CUBE, 1, -1), call(VECTOR, 0, 2)),
    views("narrow", call(CUBE, 2, 1, 2), call(MATRIX, 0, -2, 2)),
    every_form("narrow", call(MATRIX, 1, listed(1), 2), reads_data=True),
    alone("narrow", call(MATRIX, 1, listed(1.0), 2), around=_refusing_a_float, differentiable=False,
          bookkeeping=True),
    views("transpose", call(CUBE, 0, -1)),
    views("t", call(MATRIX), call(VECTOR)),
    views("permute", call(CUBE, (2, 0, 1))),
    views("diagonal", call(MATRIX), call(CUBE, 1, 2, 0)),
    views("as_strided", call(MATRIX, (2, 3), (1, 2)), call(MATRIX, (2, 2), (4, 1), 5)),
    views("unsqueeze", call(MATRIX, 1), call(NUMBER, -1)),
    views("squeeze", call(real(1, 3, 1)), call(real(1, 3, 1), 2), call(real(1, 3, 1), (0, 2))),
    method_views("expand", call(COLUMN, (2, 3, 4)), call(COLUMN, (-1, 2))),
    method_views("unfold", call(MATRIX, 1, 2, 1), call(CUBE, 1, 2, 2)),
    method_views("view", call(CUBE, (4, -1)), call(MATRIX, (12,))),
    methods("view", call(MATRIX, torch.int32), differentiable=False),
    alone("view_as_real view_as_real_copy", call(COMPLEX)),
    alone("view_as_complex view_as_complex_copy", call(PAIRS)),
    alone("detach Tensor.detach detach_copy", call(MATRIX), differentiable=False),
    alone("alias_copy _C._with_tied_gradient", call(MATRIX)),
    alone("slice_copy", call(MATRIX, 1, 1, 4, 2), call(CUBE)),
    methods("T mT H mH", call(MATRIX), call(COMPLEX)),
    every_form("adjoint", call(CUBE), call(COMPLEX)),
    every_form("conj real", call(MATRIX), call(COMPLEX)),
    every_form("imag", call(COMPLEX)),
    every_form("resolve_conj resolve_neg", call(MATRIX), call(CONJUGATED)),
    every_form("_C._neg_view", call(MATRIX)),
    every_form("reshape", call(CUBE, (4, -1)), call(TRANSPOSED, (2, 6))),
    methods("resize", call(MATRIX, 2, 6)),
    methods("view_as reshape_as resize_as", call(MATRIX, listed([[0] * 6] * 2))),
    methods("expand_as", call(COLUMN, listed([[0] * 2] * 3))),
    every_form("broadcast_to", call(COLUMN, (2, 3, 4))),
    every_form("flatten", call(CUBE), call(CUBE, 1), call(TRANSPOSED), call(NUMBER)),
    every_form("ravel", call(CUBE)),
    every_form("unflatten", call(MATRIX, 1, (2, -1))),
    every_form("movedim", call(CUBE, 0, -1), call(CUBE, (0, 2), (1, 0))),
    every_form("swapdims swapaxes", call(CUBE, 0, 2)),
    alone("atleast_1d atleast_2d atleast_3d", call(NUMBER), call(VECTOR, MATRIX)),
    alone("broadcast_tensors", call(COLUMN, VECTOR)),
    private("_broadcast_tensors", call([COLUMN, VECTOR])),
    alone("meshgrid", call(VECTOR, real(3), indexing="ij"), call(VECTOR, real(3), indexing="xy")),
    private("_meshgrid", call([VECTOR, real(3)], "ij")),

    every_form("clone", call(MATRIX), call(TRANSPOSED),
               call(IMAGE, memory_format=torch.channels_last)),
    methods("contiguous cpu to_dense", call(MATRIX), call(TRANSPOSED)),
    methods("to", call(MATRIX, torch.float64), call(MATRIX, "cpu", copy=True),
            call(MATRIX, listed([1.0]))),
    methods("type", call(MATRIX, torch.float64)),
    methods("type_as", call(MATRIX, listed([1.0]))),
    methods("half bfloat16 float double cfloat cdouble", call(MATRIX)),
    methods("bool byte char short int long", call(real(3, 4, low=0, high=9)), differentiable=False),
    methods("copy_", call(MATRIX, MATRIX), call(MATRIX, VECTOR)),
    every_form("fill_", call(MATRIX, 1.5), call(MATRIX, NUMBER)),
    every_form("zero_", call(MATRIX)),
    methods("fill_diagonal_", call(MATRIX, 1.5), call(real(5, 2), 1.5, True)),

    alone("cat", call([MATRIX, MATRIX]), call([MATRIX, COLUMN, PAIRS], -1), call([VECTOR])),
    alone("stack", call([MATRIX, MATRIX]), call([MATRIX, MATRIX], -1), call([NUMBER, NUMBER])),
    alone("hstack vstack dstack column_stack", call([VECTOR, VECTOR]), call([MATRIX, MATRIX])),
    alone("block_diag", call(MATRIX, VECTOR, NUMBER)),
    alone("cartesian_prod", call(VECTOR, real(2))),
    private("_cartesian_prod", call([VECTOR, real(2)])),
    alone("combinations", call(VECTOR), call(VECTOR, 3, True)),
    views("unbind", call(MATRIX), call(CUBE, -1)),
    views("split", call(MATRIX, 2), call(CUBE, 3, -1)),
    every_form("split", call(MATRIX, [1, 3], 1)),
    views("split_with_sizes", call(MATRIX, [1, 3], 1)),
    every_form("chunk unsafe_chunk unsafe_split", call(MATRIX, 2), call(CUBE, 3, -1)),
    every_form("tensor_split", call(MATRIX, 2), call(CUBE, [1, 3], -1)),
    every_form("tensor_split", call(MATRIX, listed([1, 3]), 1), reads_data=True),
    every_form("hsplit vsplit dsplit", call(real(2, 4, 4), 2), call(CUBE, [1])),

    every_form("flip", call(MATRIX, (0,)), call(CUBE, (0, -1))),
    every_form("fliplr flipud", call(CUBE)),
    methods("__reversed__", call(MATRIX)),
    every_form("rot90", call(MATRIX), call(CUBE, 2, (2, 0))),
    every_form("roll", call(MATRIX, 5), call(MATRIX, -1, 1), call(CUBE, (1, 2), (0, -1))),
    methods("repeat", call(MATRIX, (2, 1)), call(VECTOR, (2, 1, 2))),
    every_form("tile", call(MATRIX, (2,)), call(VECTOR, (2, 2))),
    every_form("tril triu", call(MATRIX), call(CUBE, -1)),
    every_form("diag diagflat", call(VECTOR), call(MATRIX, 1)),
    every_form("diag_embed", call(VECTOR), call(MATRIX, -1, 0, 2)),
    alone("vander", call(VECTOR), call(VECTOR, 3, True)),
    alone("constant_pad_nd", call(MATRIX, (1, 2)), call(CUBE, (-1, 1, 2, 0), 1.5)),
    private("_pad_with_input", call(SIGNAL, (1, 2), "reflect")),
    alone("nn.functional.pad", call(MATRIX, (1, 2), value=1.5), *(
        call(input, amounts, mode)
        for mode in ("reflect", "replicate", "circular")
        for input, amounts in [(SIGNAL, (2, 1)), (IMAGE, (1, 2, 0, 1)), (VOLUME, (1, 0) * 3)]
    )),
    alone("pixel_shuffle", call(IMAGE, 2)),
    alone("pixel_unshuffle", call(real(2, 1, 4, 6), 2)),
    alone("channel_shuffle", call(IMAGE, 2), call(SIGNAL, 2)),

    every_form("select_scatter", call(MATRIX, real(3), 1, 2)),
    every_form("slice_scatter", call(MATRIX, PAIRS, 1, 1, 4, 2)),
    every_form("diagonal_scatter", call(MATRIX, real(2), 2)),
    every_form("as_strided_scatter", call(MATRIX, real(2, 2), (2, 2), (4, 2), 1)),
]
# fmt: on
