"""What a checkpoint can hold, the files that it can be in, and the memory that it takes."""

import collections
import gc
import io
import json
import pickle
import pickletools
import random
import tracemalloc
import weakref
import zipfile

import numpy as np
import pytest

import rushlight as rl
from rushlight.serialization._files import PIECE_BYTES
from rushlight.serialization._opcodes import globals_and_frames

FORMATS = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "stream"])


def saved(value, zipped=True, library=rl, **options):
    file = io.BytesIO()
    library.save(value, file, _use_new_zipfile_serialization=zipped, **options)
    return file.getvalue()


def loaded(data, **options):
    return rl.load(io.BytesIO(data), **options)


def deflated(data):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    return file.getvalue()


@FORMATS
@pytest.mark.parametrize("grows", [False, True])
def test_a_tensor_that_changes_during_a_save_gives_values_that_it_had(zipped, grows):
    steps = rl.zeros(300_000, dtype=rl.int32)

    class Training(io.BytesIO):
        def write(self, data):
            steps.resize_(len(steps) + 100 * grows).add_(1)
            return super().write(data)

    file = Training()
    rl.save(steps, file, _use_new_zipfile_serialization=zipped)
    found = loaded(file.getvalue())
    assert len(found) == 300_000
    assert 0 < found[0] < found[-1] < steps[0] and (found.diff() >= 0).all()


@pytest.mark.parametrize("writer", ["rushlight", "torch"])
def test_appended_checkpoints_load_in_turn(writer):
    library = pytest.importorskip(writer)
    # One holds another's bytes, which look like the end of an archive.
    rows = [[1, 2], list(saved(rl.ones(3))), [7] * (PIECE_BYTES + 5), [], [3]]
    file = io.BytesIO(b"header")
    file.seek(0, io.SEEK_END)
    for index, row in enumerate(rows):
        file.write(saved(library.tensor(row, dtype=library.uint8), index != 3, library))
    file.seek(len(b"header"))
    assert [rl.load(file).tolist() for _ in rows] == rows
    assert file.read() == b""


def test_appended_checkpoints_with_zip64_directories(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    file = io.BytesIO(saved("first") + saved("second"))
    assert [rl.load(file), rl.load(file)] == ["first", "second"]


@pytest.mark.parametrize("mmap", [False, True])
def test_a_path_gives_its_first_checkpoint_or_an_error(tmp_path, mmap):
    path, first, second = tmp_path / "log.pt", saved(rl.ones(2)), saved(rl.zeros(2))
    for rest in second, second[:-9], bytes(70_000):
        path.write_bytes(first + rest)
        assert rl.load(path, mmap=mmap).tolist() == [1, 1]
    path.write_bytes(first[:-9] + second)
    with pytest.raises(RuntimeError, match="truncated or corrupt"):
        rl.load(path, mmap=mmap)


def test_two_checkpoints_under_one_name_in_a_zip_are_refused():
    file = io.BytesIO(saved(1))
    with zipfile.ZipFile(file, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("archive/data.pkl", pickle.dumps(2))
    with pytest.raises(RuntimeError, match="2 checkpoints"):
        loaded(file.getvalue())


@FORMATS
@pytest.mark.parametrize("weights_only", [True, False])
def test_a_file_needs_only_read_seek_and_tell(zipped, weights_only):
    class Bare:
        source = io.BytesIO(saved({"a": rl.arange(50)}, zipped))
        tell = source.tell

        def read(self, size):
            return self.source.read(min(size, 7))

        def seek(self, *position):
            self.source.seek(*position)

    assert rl.load(Bare(), weights_only=weights_only)["a"].tolist() == list(range(50))


@pytest.fixture
def without_the_collector():
    gc.disable()
    yield
    gc.enable()


@FORMATS
@pytest.mark.parametrize("weights_only", [True, False])
def test_saving_and_loading_keep_no_storage(zipped, weights_only, without_the_collector):
    tensor = rl.ones(3)
    watched, data = weakref.ref(tensor.untyped_storage()), saved([tensor], zipped)
    del tensor
    assert watched() is None
    watched = weakref.ref(loaded(data, weights_only=weights_only)[0].untyped_storage())
    assert watched() is None


@pytest.mark.parametrize("protocol", [2, 4])
def test_saving_plain_data_takes_a_few_times_the_files_size(protocol, tmp_path):
    value = {"steps": list(range(100_000)), "last": rl.ones(1)}
    rl.save(value, tmp_path / "log.pt", pickle_protocol=protocol)
    tracemalloc.start()
    try:
        rl.save(value, tmp_path / "log.pt", pickle_protocol=protocol)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * (tmp_path / "log.pt").stat().st_size


@pytest.mark.parametrize("protocol", range(6))
def test_globals_are_found_where_pickletools_finds_them(protocol):
    rng = random.Random(protocol)
    decoy = "crushlight\nSize\n\x93\x94\x95"
    makers = [
        rng.random,
        lambda: rng.getrandbits(rng.choice([4, 12, 30, 70, 3000])),
        lambda: decoy[rng.randrange(5) :] * rng.choice([0, 1, 2, 3, 40, 5000]),
        lambda: rng.randbytes(rng.randrange(300)),
        lambda: rng.choice([None, True, "collections", "deque", collections.deque, range, map]),
        lambda: {rng.random(): (collections.Counter("ab"), bytearray(b"c"), {1j})},
    ]
    data = pickle.dumps([rng.choice(makers)() for _ in range(600)], protocol, fix_imports=False)
    names = []

    class Recording(pickle.Unpickler):
        def find_class(self, module, name):
            names.append((module, name))
            return super().find_class(module, name)

    Recording(io.BytesIO(data)).load()
    wanted = "GLOBAL", "STACK_GLOBAL", "FRAME"
    starts = [start for opcode, _, start in pickletools.genops(data) if opcode.name in wanted]
    found = list(globals_and_frames(data))
    assert [each.start for each in found] == starts
    assert [each.names for each in found if each.names] == names


class 模型:
    pass


@pytest.mark.parametrize("protocol", [3, 4])
def test_a_name_need_not_be_ascii(protocol):
    data = saved([模型(), rl.ones(1)], pickle_protocol=protocol)
    with rl.serialization.safe_globals([模型]):
        assert [type(each) for each in loaded(data)] == [模型, rl.Tensor]


def test_protocol_0_is_refused_since_it_could_not_be_loaded():
    with pytest.raises(ValueError, match="pickle_protocol=0"):
        saved(rl.ones(1), pickle_protocol=0)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("value", [range, int, str, map, KeyError, OSError, collections.UserList])
def test_an_allowed_global_is_known_by_its_python_2_name(value, protocol):
    data = saved(value, pickle_protocol=protocol)
    with rl.serialization.safe_globals([value]):
        assert loaded(data) is value
    with pytest.raises(pickle.UnpicklingError, match=rf"{value.__module__}\.{value.__name__} "):
        loaded(data)


@pytest.mark.parametrize("encoding", ["bytes", "latin1", "utf-8"])
@pytest.mark.parametrize("weights_only", [True, False])
def test_python_2s_strings_may_describe_a_storage(encoding, weights_only):
    data = saved({"label": rl.tensor([4, 5])}, zipped=False)
    for text in b"storage", b"0", b"cpu", b"label":
        length = len(text).to_bytes(4, "little")
        data = data.replace(pickle.BINUNICODE + length + text, pickle.BINSTRING + length + text)
    found = loaded(data, encoding=encoding, weights_only=weights_only)
    assert found[b"label" if encoding == "bytes" else "label"].tolist() == [4, 5]


def test_unusual_but_honest_values_load():
    chain, columns = (), tuple(range(1000))
    for index in range(250):
        chain = index, chain
    values = [chain, [{columns: row} for row in range(20_000)], frozenset("ab"), rl.channels_last]
    assert loaded(saved(values)) == values
    assert len(loaded(saved((((0,),) * 4000,) * 4000))) == 4000


@pytest.mark.parametrize("item", [0.0, "same"])
def test_long_runs_of_plain_values_may_be_deflated(item):
    values = [item] * (600_000 if item else 150_000)
    data = deflated(saved(values))
    assert len(data) < 8000
    assert loaded(data) == values


def safetensors_file(header, elements):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + elements


@pytest.mark.parametrize("mmap", [False, True])
def test_safetensors_files_load_with_or_without_their_suffix(tmp_path, mmap):
    arrays = {dtype: np.arange(6).reshape(2, 3).astype(dtype) for dtype in "?BbHhIiLlefdF"}
    arrays |= {"none": np.ones((0, 2)), "one": np.ones(())}
    path = tmp_path / "weights"
    pytest.importorskip("safetensors.numpy").save_file(arrays, path, {"by": "a test"})
    found = rl.load(path, mmap=mmap)
    assert found.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name].numpy(), array, strict=True)
    assert rl.load(path, "meta")["f"].is_meta
    rl.save(5, path.with_suffix(".safetensors"))
    assert rl.load(path.with_suffix(".safetensors")) == 5


@pytest.mark.parametrize(
    "change",
    [
        {"shape": [3]},
        {"shape": [-2, -1]},
        {"dtype": "F128"},
        {"data_offsets": [0, 4]},
        {"data_offsets": None},
        {"shape": [2**40], "data_offsets": [4, 4 + 2**41]},
    ],
    ids=str,
)
def test_a_safetensors_header_must_describe_its_file(change):
    first = {"dtype": "I16", "shape": [2], "data_offsets": [0, 4]}
    second = first | {"data_offsets": [4, 8]}
    elements = np.arange(4, dtype="<i2").tobytes()
    assert loaded(safetensors_file({"b": second, "a": first}, elements))["b"].tolist() == [2, 3]
    with pytest.raises(RuntimeError, match="safetensors"):
        loaded(safetensors_file({"b": second | change, "a": first}, elements))
