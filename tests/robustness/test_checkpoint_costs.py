"""A small checkpoint cannot make `load` take much memory or time."""

import argparse
import io
import pickle
import resource
import struct
import sys
import tempfile
import zipfile
from collections import Counter, OrderedDict, defaultdict, namedtuple
from contextlib import contextmanager
from itertools import product

import pytest
from support.isolation import isolated, memory_cap

import rushlight as torch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
SPARE_BYTES = 128 << 20
CPU_SECONDS = 30
Pair = namedtuple("Pair", "first second")


@contextmanager
def caps():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    with memory_cap(SPARE_BYTES):
        yield


# Each of these gives the opcodes that push one value.
def plain(value):
    file = io.BytesIO()
    pickler = pickle.Pickler(file, 3)
    pickler.fast = True
    pickler.dump(value)
    return file.getvalue()[2:-1]


def named(name):
    return pickle.GLOBAL + "{0}\n{2}\n".format(*name.rpartition(".")).encode()


def tuple_of(*items):
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def call(name, *arguments):
    return named(name) + tuple_of(*arguments) + pickle.REDUCE


def dict_of(key, value):
    return pickle.EMPTY_DICT + plain(key) + value + pickle.SETITEM


def storage(key="0", count=1):
    parts = plain("storage"), named("torch.FloatStorage"), plain(key), plain("cpu"), plain(count)
    return tuple_of(*parts) + pickle.BINPERSID


def window(size, stride):
    return storage(), plain(0), plain(size), plain(stride), plain(False), plain(None)


def tensor(size=(1,), stride=(1,), *more):
    return call("torch._utils._rebuild_tensor_v2", *window(size, stride), *more)


def from_type(rebuild, arguments, state=pickle.NONE):
    parts = named(rebuild), named("torch.Tensor"), arguments, state
    return call("torch._tensor._rebuild_from_type_v2", *parts)


def repeated(value, use, count):
    """`use` finds `value` with SHARED."""
    return value + pickle.BINPUT + b"\0" + (use + pickle.POP) * count


SHARED = pickle.BINGET + b"\0"
VAST = plain(2**31 - 1)
EXPANDED = tensor((2**31,), (0,))
# Lists of two of the one before, whose text has 2**60 brackets.
LAUGHS = b"]" + b"q\1(h\1h\1l" * 60
LAUGHS = pickle.MARK + LAUGHS + b"q\1" + pickle.POP_MARK + b"h\1"
COLLIDING = [plain(index * sys.hash_info.modulus) for index in range(15_000)]


def zipped(program, records=None, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    records = {"data.pkl": program + pickle.STOP, **(records or {"data/0": bytes(4)})}
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, contents in records.items():
            archive.writestr(f"archive/{name}", contents)
    return file.getvalue()


def load(data, **options):
    return torch.load(io.BytesIO(data), **options)


def refuses(cause, *programs):
    for program in programs:
        with pytest.raises(pickle.UnpicklingError, match=cause):
            load(zipped(program))


def with_directory_field(data, name, offset, value):
    """Offsets in a record's directory entry: 20 is its stored size, 24 its size, 42 its place."""
    changed = bytearray(data)
    struct.pack_into("<I", changed, data.rindex(f"archive/{name}".encode()) - 46 + offset, value)
    return changed


@isolated
def test_no_type_can_be_called_with_a_count():
    class Subclass(torch.Tensor):
        pass

    torch.serialization.add_safe_globals([(Subclass, "user.Subclass"), bytearray])
    tensors = ["torch.Tensor", "torch.FloatTensor", "user.Subclass", "builtins.bytearray"]
    storages = ["torch.FloatStorage", "torch.storage.TypedStorage", "torch.storage.UntypedStorage"]
    counts = [VAST, call("torch.Size", tuple_of(VAST)), EXPANDED, LAUGHS]
    with caps():
        for name, count in product(tensors + storages, counts):
            refuses(
                "from its contents|named but not called",
                call(name, count),
                named(name) + tuple_of(count) + pickle.NEWOBJ,
                named(name) + tuple_of(count) + pickle.EMPTY_DICT + pickle.NEWOBJ_EX,
                pickle.MARK + named(name) + count + pickle.OBJ,
                pickle.MARK + count + pickle.INST + named(name)[1:],
                from_type(name, tuple_of(count)),
            )
        size = dict_of("size", tuple_of(VAST))
        refuses("too many arguments", named("torch.Tensor") + b")" + size + pickle.NEWOBJ_EX)
        assert load(zipped(call("torch.FloatTensor", plain([1, 2.5])))).tolist() == [1, 2.5]


@isolated
def test_a_type_cannot_be_slipped_in_as_a_method():
    torch.serialization.add_safe_globals([argparse.Namespace])
    uses = {
        "append": VAST + pickle.APPEND,
        "extend": pickle.MARK + VAST + pickle.APPENDS,
        "add": pickle.MARK + VAST + pickle.ADDITEMS,
        "__setstate__": VAST + pickle.BUILD,
    }
    owners = call("collections.OrderedDict"), call("argparse.Namespace"), tensor()
    with caps():
        for owner, (method, use) in product(owners, uses.items()):
            state = dict_of(method, named("builtins.bytearray"))
            refuses("has been replaced", owner + state + pickle.BUILD + use)


@isolated
def test_state_sets_only_plain_attributes():
    for name in "grad", "data", "_backward_hooks", "__class__", "__dict__":
        state = dict_of(name, tensor())
        parameter = tensor(), plain(True), plain(None), state
        refuses(
            f"cannot set {name}",
            tensor() + tuple_of(pickle.NONE, state) + pickle.BUILD,
            from_type("torch._utils._rebuild_tensor_v2", tuple_of(*window((), ())), state),
            call("torch._utils._rebuild_parameter_with_state", *parameter),
        )
    hooks = dict_of(0, named("torch.FloatTensor"))
    refuses("never writes", call("torch._utils._rebuild_parameter", tensor(), plain(True), hooks))


@isolated
def test_expanded_tensors_and_shared_lists_are_never_walked():
    functions = [
        "builtins.set", "builtins.complex", "builtins.bytes", "collections.Counter",
        "collections.OrderedDict", "torch.Size", "torch.device", "torch.serialization._get_layout",
    ]  # fmt: skip
    with caps():
        for value in EXPANDED, LAUGHS:
            refuses("never writes|unhashable|a string", *(call(name, value) for name in functions))
            refuses("never writes", call("_codecs.encode", plain(""), value))
            refuses("must be a tuple", named("builtins.set") + value + pickle.REDUCE)
            refuses("must be a tuple", value + pickle.BINPERSID)
            refuses("unknown way", tuple_of(value) + pickle.BINPERSID)
            refuses("cannot be a", tensor() + value + pickle.BUILD)
            refuses("setting the items", EXPANDED + plain(()) + value + pickle.SETITEM)
            with pytest.raises((pickle.UnpicklingError, RuntimeError), match=r"bool|Tensor"):
                load(zipped(call("torch.nn.parameter.Parameter", tensor(), value)))
        refuses("never writes", call("builtins.bytearray", plain("a"), plain("punycode")))
        negated = load(zipped(tensor((2**31,), (0,), plain({"neg": True, "conj": True}))))
        assert (negated.shape, negated.stride()) == ((2**31,), (0,))


@isolated
def test_a_shared_value_cannot_be_copied_or_hashed_without_end():
    numbers = list(range(5000))
    as_key = pickle.EMPTY_DICT + SHARED + pickle.NONE + pickle.SETITEM
    attributes = plain(dict.fromkeys(map(str, numbers)))
    with caps():
        refuses(
            "too much copying and hashing",
            repeated(plain(numbers), call("builtins.set", SHARED), 20_000),
            repeated(plain(numbers), call("torch.Size", SHARED), 20_000),
            repeated(plain(dict.fromkeys(numbers)), call("collections.Counter", SHARED), 20_000),
            repeated(plain(bytes(10**6)), call("builtins.bytearray", SHARED), 20_000),
            repeated(attributes, call("collections.OrderedDict") + SHARED + pickle.BUILD, 20_000),
            repeated(plain(tuple(numbers)), as_key, 20_000),
            repeated(plain(1 << 10**6), as_key, 20_000),
            # Few tuples, and 10**10 numbers in them.
            repeated(plain(tuple(numbers)) + (pickle.DUP + pickle.TUPLE2) * 22, as_key, 1),
        )


@isolated
def test_keys_of_one_hash():
    keys, items = b"".join(COLLIDING), pickle.NONE.join(COLLIDING) + pickle.NONE
    with caps():
        refuses(
            "too much copying and hashing",
            pickle.EMPTY_DICT + pickle.MARK + items + pickle.SETITEMS,
            pickle.MARK + items + pickle.DICT,
            pickle.EMPTY_SET + pickle.MARK + keys + pickle.ADDITEMS,
            pickle.MARK + keys + pickle.FROZENSET,
            call("builtins.set", tuple_of(keys)),
        )


@isolated
def test_memo_indices_cost_nothing():
    colliding = b"".join(b"p%d\n" % (index * sys.hash_info.modulus) for index in range(150_000))
    with caps():
        assert load(zipped(plain(7) + colliding + b"r\xff\xff\xff\xffj\xff\xff\xff\xff")) == 7


@isolated
def test_deep_nesting_is_refused_or_harmless():
    depth = 20_000
    torch.serialization.add_safe_globals([(Pair, "user.Pair")])
    with caps():
        for opening, closing in [
            (pickle.EMPTY_LIST, pickle.APPEND),
            (pickle.EMPTY_DICT + pickle.NONE, pickle.SETITEM),
            (call("torch.Tensor") + pickle.EMPTY_DICT + plain("a"), pickle.SETITEM + pickle.BUILD),
        ]:
            assert load(zipped(opening * depth + pickle.NONE + closing * depth)) is not None
        refuses(
            "tuples nest",
            pickle.MARK * depth + pickle.FROZENSET * depth,
            (named("user.Pair") + b"N") * depth + b"N" + (pickle.TUPLE2 + pickle.NEWOBJ) * depth,
        )


@isolated
def test_zip_records_unpack_once_and_only_so_far():
    two = tuple_of(storage("0", 1000), storage("1", 1000))
    honest = zipped(two, {"data/0": bytes(4000), "data/1": bytes(4000)}, zipfile.ZIP_DEFLATED)
    bomb = zipped(pickle.EMPTY_SET * 4_000_000, compression=zipfile.ZIP_DEFLATED)
    hidden = zipped(pickle.NONE + bytes(32 << 20), compression=zipfile.ZIP_DEFLATED)
    sparse = zipped(plain(bytes(4_000_000)), compression=zipfile.ZIP_DEFLATED)
    with caps():
        assert [len(each) for each in load(honest)] == [1000, 1000]
        for name, offset, value, cause in [
            ("data/0", 20, 100, "overlaps"),
            ("data/1", 42, 0, "overlaps"),
            ("data/1", 20, 2**31, "past the end"),
            ("data/1", 24, 100_000, "more than it holds"),
        ]:
            with pytest.raises(RuntimeError, match=cause):
                load(with_directory_field(honest, name, offset, value))
        with pytest.raises(pickle.UnpicklingError, match="deflated from a pickle of 4000001"):
            load(bomb)
        with memory_cap(16 << 20), pytest.raises(RuntimeError, match="CRC"):
            load(with_directory_field(hidden, "data.pkl", 24, 10))
        assert load(sparse, weights_only=False) == bytes(4_000_000)
        many = load(zipped(tuple_of(storage("0", 2**20) * 1000), {"data/0": bytes(2**22)}))
        assert len({each.data_ptr() for each in many}) == 1


@isolated
def test_the_older_format():
    magic, version, system = (plain(each) + b"." for each in (0x1950A86A20F9469CFC6C, 1001, {}))
    headers = magic + version + system
    with caps():
        with pytest.raises(RuntimeError, match="list of storages"):
            load(headers + storage() + b".]" + LAUGHS + b"a." + bytes(12))
        with pytest.raises(RuntimeError, match="truncated before storage 0"):
            load(headers + storage("0", 0) + b"." + plain(["0"]) + b".")
        for code in pickle.BINBYTES8, pickle.BINUNICODE8, pickle.BYTEARRAY8, pickle.FRAME:
            # A real file sets aside as much as it is asked for.
            with tempfile.TemporaryFile() as file:
                file.write(headers + code + (2**40).to_bytes(8, "little"))
                file.seek(0)
                with pytest.raises(EOFError, match="truncated"):
                    torch.load(file)


def test_two_checkpoints_in_one_zip_are_not_mixed():
    file = io.BytesIO(zipped(storage()))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("other/data/0", struct.pack("f", 1))
    assert load(file.getvalue()).tolist() == [0]
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("other/data.pkl", b"N.")
    with pytest.raises(RuntimeError, match="2 checkpoints"):
        load(file.getvalue())


def heavy_but_ordinary(library):
    labels = tuple(f"label {index}" for index in range(100))
    marked = library.ones(2)
    marked.kind, marked.labels = library.FloatTensor, labels
    return {
        # -1 and -2 have one hash.
        "table": dict.fromkeys(product([-2, -1, 0], repeat=7), 0.0),
        "masks": {1 << bit for bit in range(2000)},
        "rows": [{labels: index} for index in range(5000)],
        "grid": (tuple(range(5000)),) * 5000,
        "counts": Counter(range(5000)),
        "options": argparse.Namespace(kind=library.FloatTensor, add=True, cast=bytes),
        "others": [Pair(1, 2), defaultdict(list, a=[1]), OrderedDict(a=bytearray(b"a")), 1j],
        "long": bytes(range(256)) * 5000,
        "marked": marked,
    }


@pytest.mark.parametrize(
    ("writer", "is_zip", "protocol"), [("torch", True, 2), ("rushlight", False, 5)]
)
def test_the_limits_are_above_real_use(writer, is_zip, protocol, tmp_path):
    library, path = pytest.importorskip(writer), tmp_path / "heavy.pt"
    options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_zip}
    library.save(heavy_but_ordinary(library), path, **options)
    with torch.serialization.safe_globals([argparse.Namespace, Pair, defaultdict, list]):
        found = torch.load(path)
    expected = heavy_but_ordinary(torch)
    assert vars(found.pop("marked")) == vars(expected.pop("marked"))
    grid = found.pop("grid")
    assert (len(grid), grid[-1]) == (5000, expected.pop("grid")[-1])
    assert found == expected
