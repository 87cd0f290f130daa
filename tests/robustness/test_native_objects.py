"""The types and functions that are written by hand against CPython's C API."""

import ctypes
import inspect
import types

import pytest

import rushlight as torch
from rushlight import _C

TYPES = [
    torch.Tensor, torch.Size, torch.Generator, _C.Node, torch.no_grad, torch.enable_grad,
    torch.set_grad_enabled, torch.inference_mode,
]  # fmt: skip


@pytest.mark.parametrize("owner", [*TYPES, _C], ids=lambda owner: owner.__name__)
def test_everything_has_a_signature_and_a_docstring(owner):
    routines = types.BuiltinFunctionType, types.MethodDescriptorType
    properties = types.GetSetDescriptorType, types.MemberDescriptorType
    members = {name: value for name, value in vars(owner).items() if name[0] != "_"}
    members |= {name: vars(owner)[name] for name in vars(owner).keys() & {"__enter__", "__exit__"}}
    for name, member in members.items():
        if isinstance(member, routines):
            assert member.__text_signature__, name
        if isinstance(member, routines + properties):
            assert member.__doc__, name
    if owner is not _C:
        assert owner.__doc__
        assert owner.__text_signature__
        inspect.signature(owner)


def test_native_tuples_hash_as_tuples_do():
    x = torch.ones(2, 3)
    for value in x.shape, x.shape[1:], torch.Size([4]), x.stride(), x.max(0), x.unbind():
        assert hash(value) == hash((*value,))


def test_a_grad_mode_refuses_keywords_as_a_decorator():
    with pytest.raises(TypeError):
        torch.no_grad()(print, mode=True)
    with pytest.raises(TypeError):
        torch.no_grad(print, mode=True)


def test_the_sequence_protocol_counts_from_the_end_only_once():
    get = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_ssize_t)(
        ("PySequence_GetItem", ctypes.pythonapi)
    )
    assert get(torch.arange(3), -3).item() == 0
    with pytest.raises(IndexError):
        get(torch.arange(3), -4)


@pytest.mark.parametrize(("offset", "missing"), [(0, "data"), (24, "shape")])
def test_a_dlpack_capsule_with_a_null_pointer_is_refused(offset, missing):
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = torch.ones(2).__dlpack__()
    ctypes.c_void_p.from_address(address_of(capsule, b"dltensor") + offset).value = None
    with pytest.raises(BufferError, match=f"no {missing}"):
        torch.from_dlpack(capsule)
