"""The limits in docs/limits.md, each refused within a small amount of memory and time."""

import contextlib
import io
import pickle
import sys
import zipfile

import pytest
from support.isolation import isolated, memory_cap, time_cap

import rushlight as torch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@contextlib.contextmanager
def caps():
    with memory_cap(64 << 20), time_cap(5):
        yield


def nested(depth, kind=list, width=1):
    value = 1.0
    for _ in range(depth):
        value = kind([value] * width)
    return value


def with_pickle(data):
    """A zip checkpoint whose pickle is `data`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", data)
    return io.BytesIO(buffer.getvalue())


@isolated
def test_rank():
    deepest = torch.ones([1] * 64)
    assert torch.tensor(nested(64)).shape == deepest.shape
    for grow in [
        lambda: torch.ones([1] * 65),
        lambda: deepest.unsqueeze(0),
        lambda: torch.ones(*[1] * 100_000),
        lambda: deepest[None],
        lambda: deepest[(True,) * 10_000],
        lambda: deepest.expand([1] * 65),
        lambda: deepest.repeat([1] * 65),
        lambda: torch.stack([deepest]),
        lambda: torch.diag_embed(deepest),
        lambda: deepest.unfold(0, 1, 1),
        lambda: deepest[torch.zeros(1, 1, dtype=torch.int64)],
    ]:
        with caps(), pytest.raises((RuntimeError, IndexError), match="64"):
            grow()


@isolated
def test_nesting():
    loop = []
    loop.append(loop)
    with caps():
        for data in nested(65), nested(10_000), loop:
            with pytest.raises(ValueError, match="nested at most 64 deep"):
                torch.tensor(data)
        with pytest.raises(RuntimeError, match="can't allocate memory"):
            torch.tensor(nested(40, width=2))
        with pytest.raises(ValueError, match="empty sequences"):
            torch.tensor([[[[]] * 1024] * 1024] * 1024)


@isolated
def test_element_count():
    one = torch.ones(1)
    with caps():
        assert torch.empty(2**63 - 1, dtype=torch.uint8, device="meta").numel() == 2**63 - 1
        for overflow in [
            lambda: torch.empty(2**61),
            lambda: torch.empty(0, 2**32, 2**32),
            lambda: one.expand(2**32, 2**32),
            lambda: one.as_strided([3], [2**62]),
        ]:
            with pytest.raises(RuntimeError, match="overflow"):
                overflow()
        with pytest.raises(RuntimeError, match="can't allocate memory"):
            torch.empty(2**40)


@isolated
def test_a_vast_step_or_stride_never_gives_a_negative_geometry():
    one = torch.ones(4)[:: 2**61 - 1]
    for view in [
        one[1:],
        one[1:, None],
        one.requires_grad_()[1:],
        torch.empty_strided([0, 3], [1, 2**60])[:, 2],
        torch.empty_strided([0, 3], [1, 2**62])[:, None],
    ]:
        assert view.numel() == 0
        assert min(view.storage_offset(), *view.stride()) >= 0


@isolated
def test_a_function_of_many_tensors_takes_time_in_proportion():
    class Copies(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            return tuple(x.clone() for x in inputs)

        @staticmethod
        def backward(ctx, *grads):
            return grads

    x = torch.ones((), requires_grad=True)
    with time_cap(5):
        torch.stack(Copies.apply(*[x] * 200_000)).sum().backward()
    assert x.grad.item() == 200_000


def test_one_grad_mode_object_nests_to_any_depth():
    scope = torch.no_grad()
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(scope)
        assert not torch.is_grad_enabled()
    assert torch.is_grad_enabled()


@pytest.mark.parametrize("make", [torch.empty_strided, torch.ones(1).as_strided])
def test_an_empty_tensor_has_no_negative_stride_either(make):
    with pytest.raises(RuntimeError, match="Negative strides"):
        make([0], [-1])


@isolated
def test_a_checkpoint_cannot_claim_more_storage_than_it_holds():
    count = 70_000
    small, vast = (pickle.dumps(n, 2)[2:-1] for n in (count, 2**31 - 1))
    zipped, streamed = io.BytesIO(), io.BytesIO()
    torch.save(torch.ones(count), zipped)
    torch.save(torch.ones(count), streamed, _use_new_zipfile_serialization=False)
    forged = io.BytesIO()
    with zipfile.ZipFile(zipped) as source, zipfile.ZipFile(forged, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(small, vast))
    with caps():
        with pytest.raises(RuntimeError, match="has 280000 bytes, not"):
            torch.load(io.BytesIO(forged.getvalue()))
        with pytest.raises(RuntimeError, match="exceed its size"):
            torch.load(io.BytesIO(streamed.getvalue().replace(small, vast)))


@isolated
def test_tuples_in_a_checkpoint():
    assert torch.load(with_pickle(pickle.dumps(nested(200, tuple), 2))) == nested(200, tuple)
    deepest = pickle.NONE + pickle.TUPLE1 * 1000
    assert len(torch.load(with_pickle(deepest + pickle.STOP))) == 1
    with caps():
        too_deep = deepest + pickle.TUPLE1 + pickle.STOP
        for program in too_deep, pickle.dumps(nested(40, tuple, width=2), 2):
            with pytest.raises(pickle.UnpicklingError, match="tuples nest"):
                torch.load(with_pickle(program))


@isolated
def test_bytes_in_a_checkpoint_come_from_its_contents():
    values = [b"", b"\xff", bytearray(), bytearray(b"\xff")]
    for protocol in 2, 5:
        loaded = torch.load(with_pickle(pickle.dumps(values, protocol)))
        assert repr(loaded) == repr(values)
    count = pickle.dumps(2**30, 2)[2:-1]
    with caps():
        for name in b"bytes", b"bytearray":
            call = b"c__builtin__\n" + name + b"\n" + count + pickle.TUPLE1 + pickle.REDUCE
            with pytest.raises(pickle.UnpicklingError, match="from its contents, not int"):
                torch.load(with_pickle(call + pickle.STOP))
        with pytest.raises(EOFError, match="truncated"):
            torch.load(with_pickle(pickle.BYTEARRAY8 + (2**30).to_bytes(8, "little")))
