"""Storages, and changing what a tensor points at."""

import array
import copy
import gc
import os
import pickle
import weakref

import numpy as np
import pytest

import rushlight as rl


def test_views_have_one_storage():
    base = rl.arange(4, dtype=rl.int16)
    storage = base[2:].untyped_storage()
    assert storage is base.untyped_storage()
    assert (storage.nbytes(), storage.data_ptr()) == (8, base.data_ptr())
    storage[2:4][0] = 9
    assert base.tolist() == list(base.storage()) == [0, 9, 2, 3]
    assert isinstance(base.storage(), rl.ShortStorage)
    assert not isinstance(base.storage(), rl.FloatStorage)


def test_resize_keeps_contents_and_every_view_follows():
    base = rl.arange(4.0)
    view, storage = base[1:], base.untyped_storage()
    base.resize_(100, 2)[0, 1] = 7
    assert view.tolist() == [7, 2, 3]
    assert storage.nbytes() == base.resize_(1).untyped_storage().nbytes() == 800
    image = rl.empty(2, 3, 4, 5, memory_format=rl.channels_last)
    assert rl.empty(0).resize_as_(image, memory_format=rl.preserve_format).stride() == (
        60,
        1,
        15,
        3,
    )


def test_refused_resize_changes_nothing():
    for tensor, size in [
        (rl.ones(2, requires_grad=True), 3),
        (rl.ones(2), -1),
        (rl.ones(2), 2**62),
    ]:
        with pytest.raises(RuntimeError):
            tensor.resize_(size)
        assert tensor.tolist() == [1, 1]


def test_storage_shrinks_only_when_no_tensor_is_over_it():
    tensor = rl.ones(100)
    storage = tensor.untyped_storage()
    with pytest.raises(RuntimeError, match="shrink"):
        storage.resize_(4)
    del tensor
    assert rl.empty(0).set_(storage.resize_(4)).tolist() == [1]


def test_set():
    source, target = rl.arange(6.0), rl.empty(0)
    assert target.set_(source) is target and target.is_set_to(source)
    assert target.set_(source.untyped_storage(), 1, (2, 2), (1, 2)).tolist() == [[1, 3], [2, 4]]
    assert target.set_(source[2:], 1, (2,)).tolist() == [3, 4]
    assert target.set_(source.storage(), 4, (4,))[:2].tolist() == [4, 5]
    assert source.untyped_storage().nbytes() == 32
    assert target.set_().shape == (0,)


@pytest.mark.parametrize(
    "arguments",
    [
        (rl.ones(2, dtype=rl.int32),),
        (rl.ones(2, requires_grad=True),),
        (rl.ones(2).untyped_storage(), -1, (1,)),
        (rl.ones(2).untyped_storage(), 0, (2,), (-1,)),
        (rl.ones(2).untyped_storage(), 0, (2,), (1, 1)),
        (rl.from_numpy(np.ones(2, "f4")).untyped_storage(), 0, (3,)),
    ],
)
def test_refused_set_changes_nothing(arguments):
    target = rl.zeros(3)
    with pytest.raises(RuntimeError):
        target.set_(*arguments)
    assert target.tolist() == [0, 0, 0]


def test_frombuffer_shares_and_pins():
    numbers = array.array("i", [1, 2, 3, 4])
    tensor = rl.frombuffer(numbers, dtype=rl.int32, offset=4, count=2).neg_()
    assert numbers.tolist() == [1, -2, -3, 4]
    with pytest.raises(BufferError):
        numbers.append(5)
    del tensor
    numbers.append(5)
    with pytest.raises(RuntimeError, match="read-only"):
        rl.frombuffer(b"abcd", dtype=rl.uint8).zero_()


@pytest.mark.parametrize("options", [{"count": 0}, {"count": 3}, {"offset": 1}, {"offset": -4}])
def test_frombuffer_checks_its_range(options):
    with pytest.raises(ValueError, match="8 bytes"):
        rl.frombuffer(bytes(8), dtype=rl.int32, **options)


def test_from_file(tmp_path):
    path = tmp_path / "numbers"
    rl.from_file(path, shared=True, size=3, dtype=rl.uint8).fill_(7)
    rl.from_file(path, size=3, dtype=rl.uint8).zero_()
    assert path.read_bytes() == b"\7\7\7"
    with pytest.raises(RuntimeError, match="fewer"):
        rl.from_file(path, size=1)


def test_asarray():
    values = np.ones(2)
    assert rl.asarray(values, copy=False).data_ptr() == values.ctypes.data
    assert rl.asarray(values, copy=True).data_ptr() != values.ctypes.data
    assert rl.asarray(bytearray(b"\1\2"), dtype=rl.int8).tolist() == [1, 2]
    assert rl.asarray(np.float64(2)).shape == ()
    assert rl.asarray([1.0], requires_grad=True).requires_grad
    for source, dtype in [([1], None), (values, rl.float32)]:
        with pytest.raises(ValueError, match="copy"):
            rl.asarray(source, dtype=dtype, copy=False)


def test_tensor_types():
    made = rl.LongTensor([[1.5, 2]])
    assert (made.tolist(), made.type()) == ([[1, 2]], "torch.LongTensor")
    assert isinstance(made, rl.FloatTensor | rl.LongTensor)
    assert not isinstance(made, (rl.FloatTensor, rl.cuda.LongTensor))
    for kind in (rl.DoubleTensor, "torch.DoubleTensor", rl.float64):
        assert made.type(kind).dtype == rl.float64
    assert (made.new(2, 3).shape, made.new([2, 3]).dtype) == ((2, 3), rl.int64)
    with pytest.raises(ValueError, match="Quad"):
        made.type("torch.QuadTensor")
    with pytest.raises(TypeError):
        rl.FloatTensor(made)
    with pytest.raises(AssertionError):
        rl.cuda.FloatTensor([1])


class Tagged(rl.Tensor):
    __slots__ = ("slot",)


def copiers():
    yield copy.deepcopy
    for protocol in range(2, 6):
        yield lambda value, protocol=protocol: pickle.loads(pickle.dumps(value, protocol))


@pytest.mark.parametrize("duplicate", list(copiers()))
def test_copies_keep_geometry_sharing_class_and_attributes(duplicate):
    base = rl.arange(6.0).view(2, 3)
    tagged = rl.Tensor._make_subclass(Tagged, rl.ones(2), True)
    tagged.slot, tagged.note = 1, [2]
    odd = [rl.tensor([1j]).conj(), rl.tensor([3], dtype=rl.uint16), rl.empty(2, 0)]
    whole, column, twin, meta, *rest = duplicate([base, base[:, 1], tagged, base.to("meta"), *odd])
    column.fill_(9)
    assert (whole.tolist(), base[0, 1].item()) == ([[0, 9, 2], [3, 9, 5]], 1)
    assert (type(twin), twin.slot, twin.note, twin.requires_grad) == (Tagged, 1, [2], True)
    assert (meta.is_meta, meta.shape) == (True, (2, 3))
    assert [(x.dtype, x.tolist()) for x in rest] == [(x.dtype, x.tolist()) for x in odd]
    assert whole.resize_(100).shape == (100,)


def test_deepcopy_takes_the_gradient_and_refuses_a_graph():
    leaf = rl.ones(2, requires_grad=True)
    leaf.grad = rl.full((2,), 3.0)
    twin = copy.deepcopy(leaf)
    assert twin.grad.tolist() == [3, 3] and twin.grad.data_ptr() != leaf.grad.data_ptr()
    assert copy.copy(leaf).data_ptr() == leaf.data_ptr()
    with pytest.raises(RuntimeError, match="leaves"):
        copy.deepcopy(leaf * 2)


def test_protocol_5_passes_memory_out_of_band():
    tensor, buffers = rl.ones(10_000), []
    data = pickle.dumps(tensor, 5, buffer_callback=buffers.append)
    assert len(data) < 500
    assert pickle.loads(data, buffers=buffers).data_ptr() == tensor.data_ptr()


@pytest.mark.parametrize(("nbytes", "is_shared"), [(2**20 - 1, False), (2**20, True)])
def test_read_only_buffers_are_copied_only_when_small(nbytes, is_shared):
    tensor, buffers = rl.ones(nbytes, dtype=rl.uint8), []
    data = pickle.dumps(tensor, 5, buffer_callback=buffers.append)
    twin = pickle.loads(data, buffers=[buffer.raw().toreadonly() for buffer in buffers])
    assert (twin.data_ptr() == tensor.data_ptr()) == is_shared
    assert twin.numpy().flags.writeable != is_shared


def test_backward_notices_that_a_saved_tensor_was_set():
    weight, factor = rl.ones(2, requires_grad=True), rl.empty(0).set_(rl.full((2,), 3.0))
    loss = (weight * factor).sum()
    loss.backward(retain_graph=True)
    assert weight.grad.tolist() == [3, 3]
    factor.set_(rl.zeros(2))
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize("size", [2, 1000])
def test_a_storage_object_lives_as_long_as_any_tensor_over_it(size):
    base = rl.ones(size)
    base.untyped_storage().note = "kept"
    watched, view = weakref.ref(base.untyped_storage()), base[1:].detach()
    del base
    gc.collect()
    assert view.share_memory_().untyped_storage() is watched()
    assert watched().note == "kept"
    del view
    assert watched() is None
    assert not hasattr(rl.ones(size).untyped_storage(), "note")


def test_a_storage_object_outlives_its_tensors_and_can_have_new_ones():
    class Labelled(rl.UntypedStorage):
        pass

    storage = Labelled([1, 2, 3])
    watched, tensor = weakref.ref(storage), rl.empty(0, dtype=rl.uint8).set_(storage)
    del storage
    assert (type(tensor.untyped_storage()), tensor.tolist()) == (Labelled, [1, 2, 3])
    del tensor
    assert watched() is None


def test_a_storage_object_releases_borrowed_memory():
    numbers = bytearray(4)
    storage = rl.from_numpy(np.frombuffer(numbers, "u1")).untyped_storage()
    with pytest.raises(BufferError):
        numbers.append(0)
    del storage
    numbers.append(0)


def test_a_cycle_through_a_storages_attribute_is_collected():
    tensor = rl.ones(2)
    tensor.untyped_storage().holder = tensor
    watched = weakref.ref(tensor)
    gc.collect()
    assert tensor.untyped_storage().holder is tensor
    del tensor
    gc.collect()
    assert watched() is None


def test_constructors_read_an_untyped_storage_as_their_dtype():
    source = rl.tensor([0.25, -3.0], dtype=rl.float64)
    storage = source.untyped_storage()
    copied, shared = rl.tensor(storage, dtype=rl.float64), rl.as_tensor(storage, dtype=rl.int64)
    assert copied.tolist() == source.new_tensor(storage).tolist() == [0.25, -3]
    assert shared.tolist() == source.numpy().view("i8").tolist()
    assert shared.data_ptr() == source.data_ptr() != copied.data_ptr()
    assert bytes(rl.tensor(storage).numpy()) == source.numpy().tobytes()


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64", "complex128"])
def test_byteswap_reverses_each_real_number(dtype):
    values = np.arange(5).astype(dtype)
    storage = rl.tensor(values).untyped_storage()
    storage.byteswap(getattr(rl, dtype))
    assert bytes(storage.tolist()) == values.byteswap().tobytes()


@pytest.mark.parametrize("shared", [False, True])
def test_a_mapped_file_is_private_and_holds_no_descriptor(tmp_path, shared):
    rl.from_file(tmp_path / "numbers", shared=True, size=50).fill_(3)
    assert (tmp_path / "numbers").stat().st_mode & 0o077 == 0
    before = len(os.listdir("/dev/fd"))
    tensors = [rl.from_file(tmp_path / "numbers", shared, size) for size in range(1, 50)]
    assert len(os.listdir("/dev/fd")) <= before
    assert tensors[-1].sum().item() == 147
