"""What a tensor says about itself, its memory, and the library's settings."""

import mmap
from dataclasses import replace

import pytest

import rushlight as torch
from rushlight import _C

from .sample import alone, call, every_form, methods, private
from .values import DTYPE, MATRIX, NUMBER, VECTOR, fresh, integers, real

SELF, PAIR = call(MATRIX), call(MATRIX, MATRIX)
BYTES = fresh(lambda: torch.zeros(16, dtype=torch.uint8))
CAPSULE = MATRIX.then(torch.to_dlpack)


def refused(operation, *args):
    with pytest.raises((AssertionError, RuntimeError), match="Rushlight"):
        operation(*args)


def _entering(enter, **options):
    enter(**options)
    _C._leave_options()


def _leaving(leave):
    _C._enter_options()
    leave()


# fmt: off
_ABOUT_ELEMENTS = [
    methods("item __complex__", call(NUMBER), reads_data=True),
    private("__float__ __int__ __bool__", call(NUMBER), reads_data=True),
    private("__index__", call(integers(high=5)), reads_data=True),
    every_form("is_nonzero", call(NUMBER), reads_data=True),
    methods("tolist numpy __array__ __repr__", SELF, reads_data=True),
    methods("__format__", call(NUMBER, ".2f"), reads_data=True),
    methods("apply_", call(MATRIX, abs), reads_data=True),
    methods("map_", call(MATRIX, VECTOR, max), reads_data=True),
    methods("map2_", call(MATRIX, VECTOR, MATRIX, max), reads_data=True),
    methods("module_load", PAIR, in_place=True),
    private("_deliver", call(MATRIX, MATRIX, "sample"), in_place=True),
    private("_deliver_from_factory", call(MATRIX, MATRIX, "sample", "flat"), in_place=True),
    private("_deliver_in_place", call(MATRIX, MATRIX, "sample"), in_place=True),
]
_BOOKKEEPING = [
    methods("size stride", SELF, call(MATRIX, -1)),
    methods("dim data_ptr const_data_ptr storage_offset element_size is_contiguous dim_order "
            "dense_dim sparse_dim is_pinned is_shared storage untyped_storage storage_type type "
            "__dlpack__ __dlpack_device__", SELF),
    every_form("numel is_floating_point is_complex is_conj is_neg is_inference is_signed "
               "is_distributed get_device", SELF),
    every_form("is_same_size", PAIR),
    alone("Tensor.is_set_to _C._shares_elements", PAIR),
    private("_is_like_channels_last", SELF),
    methods("__array_wrap__", call(MATRIX, MATRIX.then(torch.Tensor.numpy))),
    methods("cuda pin_memory", SELF, around=refused),
    alone("broadcast_shapes", call((3, 1), (4,))),

    methods("resize_", call(MATRIX, (2, 5))),
    every_form("resize_as_", call(MATRIX, real(2, 5))),
    methods("set_", call(MATRIX, VECTOR)),
    methods("share_memory_", SELF, in_place=False),
    private("_point_at", call(MATRIX, VECTOR), in_place=True),
    private("_alias_of_class", call(torch.nn.Parameter, MATRIX)),
    private("_make_wrapper", call(torch.Tensor, (2, 3), (3, 1), 0, DTYPE, "payload", False)),
    private("_window_on_storage", call(MATRIX, DTYPE, 1, (2, 2), (4, 1))),
    private("_resize_storage", call(BYTES, 16)),
    private("_move_to_shared_memory", call(BYTES, fresh(lambda: mmap.mmap(-1, 16)))),
    private("_from_buffer", call(fresh(lambda: bytearray(8)))),
    private("_export_storage _describe_storage", SELF),
    private("_to_dlpack", call(MATRIX, False, False)),
    private("_from_dlpack", call(CAPSULE)),

    alone("get_default_dtype get_num_threads _C._default_options _C._instruction_set _C._compiler",
          call()),
    alone("set_default_dtype", call(fresh(torch.get_default_dtype))),
    alone("set_num_threads", call(fresh(torch.get_num_threads))),
    private("_set_default_device _fill_unset_memory", call(None)),
    private("_enter_options", call(dtype=DTYPE), around=_entering),
    private("_leave_options", call(), around=_leaving),
    alone("promote_types can_cast", call(torch.int32, DTYPE)),
    alone("sym_int sym_float sym_not sym_sqrt sym_sum", call(4)),
    alone("sym_max sym_min _assert", call(1, 2)),
    alone("sym_ite", call(True, 1, 2)),
    alone("result_type", call(MATRIX, 1j)),
]
TABLE = [
    [replace(sample, differentiable=False) for group in _ABOUT_ELEMENTS for sample in group],
    [replace(sample, differentiable=False, bookkeeping=True)
     for group in _BOOKKEEPING for sample in group],
]
# fmt: on
