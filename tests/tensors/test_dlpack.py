"""Memory shared through DLPack."""

import ctypes
import types
import weakref

import numpy as np
import pytest

import rushlight as rl
from rushlight._core.constants import DTYPES
from rushlight.utils import dlpack

# Before this, NumPy has no flags to send or receive, and makes every import read-only.
NUMPY_HAS_FLAGS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
needs_flags = pytest.mark.skipif(not NUMPY_HAS_FLAGS, reason="needs DLPack 1.0, from NumPy 2.1")


@pytest.mark.parametrize("code", "?bBhHiIlLefdFD")
def test_round_trip_through_numpy(code):
    array = np.arange(12).reshape(3, 4).astype(code).T[1:, ::2]
    tensor = rl.from_dlpack(array)
    assert tensor.tolist() == array.tolist()
    array.flags.writeable = NUMPY_HAS_FLAGS
    assert np.from_dlpack(tensor).__array_interface__ == array.__array_interface__


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype_means_the_same_to_pytorch(name):
    torch = pytest.importorskip("torch")
    ours = rl.empty(2, dtype=DTYPES[name])
    theirs = torch.from_dlpack(ours)
    assert (str(theirs.dtype), theirs.data_ptr()) == (str(ours.dtype), ours.data_ptr())
    assert rl.from_dlpack(theirs).dtype is ours.dtype


def test_capsule_is_consumed_once_and_pins_memory_until_then():
    tensor = rl.ones(2)
    capsule = dlpack.to_dlpack(tensor)
    assert not tensor.untyped_storage().resizable()
    assert dlpack.from_dlpack(capsule).data_ptr() == tensor.data_ptr()
    with pytest.raises(RuntimeError, match="only once"):
        dlpack.from_dlpack(capsule)
    tensor.__dlpack__(max_version=(1, 0))
    assert tensor.untyped_storage().resizable()


def test_producer_is_released_with_the_tensor():
    array = np.ones(2)
    watcher, tensor = weakref.ref(array), rl.from_dlpack(array)
    del array
    assert watcher() is not None
    del tensor
    assert watcher() is None


@needs_flags
def test_read_only_flag_travels_both_ways():
    array = np.ones(2)
    array.flags.writeable = False
    tensor = rl.from_dlpack(array)
    with pytest.raises(RuntimeError, match="read-only"):
        tensor.zero_()
    assert not np.from_dlpack(tensor).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()


def test_copy_flag_and_old_producers():
    class Old:
        def __dlpack__(self):
            return array.__dlpack__()

    array = np.ones(2)
    for source in (array, Old()):
        assert rl.from_dlpack(source, copy=False).data_ptr() == array.ctypes.data
        assert rl.from_dlpack(source, copy=True).data_ptr() != array.ctypes.data


@needs_flags
def test_a_consumer_can_ask_for_a_copy():
    array = np.ones(2)
    assert not np.shares_memory(np.from_dlpack(rl.from_numpy(array), copy=True), array)


def test_what_cannot_be_described_is_refused():
    for tensor in (rl.ones(1, requires_grad=True), rl.tensor([1j]).conj(), rl.ones(1).to("meta")):
        with pytest.raises(BufferError):
            tensor.__dlpack__()
    with pytest.raises(BufferError, match="device"):
        rl.ones(1).__dlpack__(dl_device=(2, 0))
    with pytest.raises(BufferError, match="negative"):
        rl.from_dlpack(np.arange(3)[::-1])


def test_constructors_take_any_producer():
    values = np.arange(6, dtype="i2").reshape(2, 3).T
    producer = types.SimpleNamespace(__dlpack__=values.__dlpack__)
    shown, copied, cast = (
        rl.as_tensor(producer),
        rl.tensor(producer),
        rl.ones(1).new_tensor(producer),
    )
    values[0, 0] = 9
    assert (shown.dtype, shown.tolist()) == (rl.int16, values.tolist())
    assert (cast.dtype, copied.tolist()) == (rl.float32, [[0, 3], [1, 4], [2, 5]])


def test_a_sequence_that_cannot_lend_its_memory_is_still_read():
    class Unwilling(list):
        def __dlpack__(self, **options):
            raise BufferError("no")

    assert rl.tensor(Unwilling([1, 2])).tolist() == [1, 2]


def test_a_tensor_with_no_elements_has_no_address():
    read_pointer = ctypes.pythonapi["PyCapsule_GetPointer"]
    read_pointer.restype = ctypes.POINTER(ctypes.c_size_t)
    capsule = rl.to_dlpack(rl.ones(4, 3)[2:2])
    assert read_pointer(ctypes.py_object(capsule), b"dltensor")[0] == 0
    assert rl.from_dlpack(capsule).shape == np.from_dlpack(rl.ones(0, 3)).shape == (0, 3)
