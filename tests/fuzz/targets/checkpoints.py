"""Loads checkpoints made from arbitrary bytes.

The first byte chooses the layer that the rest stand for, and the second the options of `load`.
"""

import inspect
import io
import pickle
import sys
import tempfile
import warnings
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Iterator

from fuzz.reader import Reader

import rushlight as torch
from rushlight.serialization._allowed import PYTHON_GLOBALS, TORCH_GLOBALS

WHOLE_FILE, ZIPPED_PICKLE, STREAMED_PICKLE, ZIPPED_RECIPE, STREAMED_RECIPE = LAYERS = range(5)
MAPPED, TO_META, DEFLATED, BIG_ENDIAN = 1, 2, 4, 8
REFUSALS = RuntimeError, EOFError, pickle.UnpicklingError
RECORD_BYTES = 48
MOST_ELEMENTS_READ = 4096

GLOBALS = sorted(name for name in (*PYTHON_GLOBALS, *TORCH_GLOBALS) if ".cuda." not in name)
DTYPES = [name for name in GLOBALS if isinstance(getattr(torch, name[6:], None), torch.dtype)]
CALLABLES = [name for name in GLOBALS if name not in DTYPES and "Storage" not in name]
STORAGES = {"Byte": 1, "Bool": 1, "Half": 2, "Float": 4, "Long": 8, "ComplexDouble": 16}
INTEGERS = [0, 1, 2, 3, 6, 12, 48, 49, -1, 2**31, 2**32, 2**61 - 1, 2**62, 2**63 - 1, 2**63, 2**64]
WORDS = [
    "", "a", "0", "cpu", "meta", "cuda:0", "storage", "module", "latin1", "conj", "neg", "append",
    "extend", "add", "items", "values", "detach", "untyped", "grad", "data", "requires_grad",
    "_is_param", "__class__", "__dict__", "__setstate__", "__torch_function__", "torch.strided",
]  # fmt: skip


def plain(value: object) -> bytes:
    return pickle.dumps(value, 2)[2:-1]


def named(name: str) -> bytes:
    return pickle.GLOBAL + "{0}\n{2}\n".format(*name.rpartition(".")).encode()


def tuple_of(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def call(name: str, *arguments: bytes) -> bytes:
    return named(name) + tuple_of(*arguments) + pickle.REDUCE


class Recipe(Reader):
    """Reads bytes as choices, and writes a well-formed pickle that is mostly near a real one."""

    def values(self, depth: int, multiple: int = 1) -> list[bytes]:
        return [self.value(depth) for _ in range(multiple * self.pick(range(5)))]

    def spoiled(self, parts: list[bytes], depth: int) -> list[bytes]:
        """Sometimes one part is replaced."""
        position = self.pick(range(-1, 4 * len(parts)))
        return [self.value(depth) if at == position else part for at, part in enumerate(parts)]

    def storage(self, depth: int) -> bytes:
        kind = self.pick(list(STORAGES))
        parts = [plain("storage"), named(f"torch.{kind}Storage"), plain("0"), plain("cpu")]
        parts.append(plain(RECORD_BYTES // STORAGES[kind]))
        return tuple_of(*self.spoiled(parts, depth)) + pickle.BINPERSID

    def rebuilding(self, depth: int) -> tuple[str, list[bytes]]:
        rank, dtype = self.pick([0, 1, 2, 3, 6, 65]), named(self.pick(DTYPES))
        size, stride = (plain(tuple(self.pick(INTEGERS) for _ in range(rank))) for _ in range(2))
        flag, bits = plain(self.pick([False, True])), plain({self.pick(["", "conj", "neg"]): True})
        window = [self.storage(depth), plain(self.pick(INTEGERS)), size, stride]
        forms = [
            ("tensor", window),
            ("tensor_v2", [*window, flag, pickle.NONE, bits]),
            ("tensor_v3", [*window, flag, pickle.NONE, dtype, bits]),
            ("meta_tensor_no_storage", [dtype, size, stride, flag]),
        ]
        name, arguments = self.pick(forms)
        return f"torch._utils._rebuild_{name}", self.spoiled(arguments, depth)

    def state(self, depth: int) -> bytes:
        return pickle.MARK + plain(self.pick(WORDS)) + self.value(depth) + pickle.DICT

    def tensor(self, depth: int) -> bytes:
        name, arguments = self.rebuilding(depth)
        wrapper = self.pick(["none", "type", "parameter"])
        if wrapper == "type":
            kind = named(self.pick(["torch.Tensor", "torch.nn.parameter.Parameter"]))
            parts = [named(name), kind, tuple_of(*arguments), self.state(depth)]
            return call("torch._tensor._rebuild_from_type_v2", *self.spoiled(parts, depth))
        if wrapper == "parameter":
            parts = [call(name, *arguments), plain(True), pickle.NONE, self.state(depth)]
            return call("torch._utils._rebuild_parameter_with_state", *self.spoiled(parts, depth))
        return call(name, *arguments)

    def value(self, depth: int = 5) -> bytes:
        depth -= 1
        leaves = [
            lambda: plain(self.pick([None, True, 0.5, float("nan"), b"a", *INTEGERS])),
            lambda: plain(self.pick(WORDS)),
            lambda: named(self.pick(GLOBALS)),
            lambda: call("collections.OrderedDict"),
            lambda: pickle.BINGET + b"\xff",
        ]
        collecting = [pickle.TUPLE, pickle.LIST, pickle.FROZENSET]
        adding = [pickle.APPENDS, pickle.SETITEMS, pickle.ADDITEMS]
        calling = [pickle.REDUCE, pickle.NEWOBJ, pickle.EMPTY_DICT + pickle.NEWOBJ_EX]
        branches = [
            lambda: [self.tensor(depth)],
            lambda: [self.storage(depth)],
            lambda: [self.value(depth), pickle.BINPUT + b"\xff"],
            lambda: [pickle.MARK, *self.values(depth), self.pick(collecting)],
            lambda: [pickle.MARK, *self.values(depth, 2), pickle.DICT],
            lambda: [self.value(depth), pickle.MARK, *self.values(depth, 2), self.pick(adding)],
            lambda: [self.value(depth), self.state(depth), pickle.BUILD],
            lambda: [self.value(depth), tuple_of(b"N", self.state(depth)), pickle.BUILD],
            lambda: [pickle.MARK, named(self.pick(GLOBALS)), *self.values(depth), pickle.OBJ],
            lambda: [
                named(self.pick(CALLABLES)),
                tuple_of(*self.values(depth)),
                self.pick(calling),
            ],
        ]
        make = self.pick(leaves + branches if depth > 0 else leaves)
        return make() if make in leaves else b"".join(make())


def zipped(program: bytes, options: int) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED if options & DEFLATED else 0) as archive:
        archive.writestr("archive/data.pkl", program)
        archive.writestr("archive/byteorder", "big" if options & BIG_ENDIAN else "little")
        archive.writestr("archive/data/0", bytes(range(RECORD_BYTES)))
    return file.getvalue()


def streamed(program: bytes, count: int) -> bytes:
    headers = b"".join(pickle.dumps(each, 2) for each in (0x1950A86A20F9469CFC6C, 1001, {}))
    record = count.to_bytes(8, "little") + bytes(range(RECORD_BYTES))
    return headers + program + pickle.dumps(["0"], 2) + record


def checkpoint(layer: int, options: int, data: bytes) -> bytes:
    if layer == WHOLE_FILE:
        return data
    if layer in (ZIPPED_RECIPE, STREAMED_RECIPE):
        data = Recipe(data).value() + pickle.STOP
    if layer in (ZIPPED_PICKLE, ZIPPED_RECIPE):
        return zipped(data, options)
    return streamed(data, RECORD_BYTES >> (options >> 4))


def load(contents: bytes, options: int) -> object:
    map_location = "meta" if options & TO_META else None
    if not options & MAPPED:
        return torch.load(io.BytesIO(contents), map_location)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(contents)
        return torch.load(file.name, map_location, mmap=contents.startswith(b"PK"))


def parts_of(result: object) -> Iterator[object]:
    pending, seen = [result], {}
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        yield value
        if isinstance(value, dict):
            pending += dict.items(value)
        elif isinstance(value, (tuple, list, set, frozenset)):
            pending += value
        if isinstance(value, (torch.Tensor, OrderedDict)):
            pending.append(vars(value))


def read_elements(tensor: torch.Tensor) -> None:
    # The file may have put attributes in the way of the methods.
    vars(tensor).clear()
    if tensor.is_meta or not tensor.numel():
        return
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in steps)
    assert 0 < (last + 1) * tensor.itemsize <= tensor.untyped_storage().nbytes()
    if tensor.numel() <= MOST_ELEMENTS_READ:
        try:
            assert tensor.clone().shape == tensor.shape
        except NotImplementedError:
            # Some dtypes can be stored but not negated.
            assert tensor.is_neg() or tensor.is_conj()


def exercise(data: bytes) -> None:
    layer, options = data[:2].ljust(2, b"\0")
    contents = checkpoint(layer % len(LAYERS), options, data[2:])
    try:
        # Python warns of unknown escapes in the strings of protocol 0.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            result = load(contents, options)
    except REFUSALS as error:
        exhausted = isinstance(error, RecursionError) or "can't allocate memory" in str(error)
        if exhausted or isinstance(error.__cause__, (SystemError, AssertionError)):
            raise
        return
    for value in list(parts_of(result)):
        if isinstance(value, torch.Tensor):
            read_elements(value)
        elif isinstance(value, torch.TypedStorage) and value.device.type == "cpu":
            assert len(value.untyped().tolist()) == value.nbytes()


def give_coverage(atheris) -> None:
    """The package loads these modules itself, past atheris's hook, and pickle was loaded before."""
    names = [name for name in sys.modules if name.startswith("rushlight.serialization")]
    names += ["rushlight._utils", "rushlight._tensor", "pickle"]
    modules = [sys.modules[name] for name in names]
    values = [value for module in modules for value in vars(module).values()]
    values += [value for kind in filter(inspect.isclass, values) for value in vars(kind).values()]
    for function in dict.fromkeys(filter(inspect.isfunction, values)):
        if function.__module__ in names:
            atheris.instrument_func(function)


if "atheris" in sys.modules:
    give_coverage(sys.modules["atheris"])


def seeds() -> list[bytes]:
    base = torch.arange(RECORD_BYTES / 4)
    marked = base[1:3]
    marked.note = "a"
    values = [
        OrderedDict(weight=base.view(3, 4), bias=torch.nn.Parameter(base[::2])),
        [marked, torch.empty(2, device="meta"), base.storage()],
        [torch.int8, torch.strided, torch.Size([1]), torch.device("cpu", 0), Counter("a"), {1j}],
        {(1, 2.5): b"a", -(2**70): bytearray(b"a")},
    ]
    found = []
    for index, value in enumerate(values):
        for is_zip in False, True:
            file = io.BytesIO()
            torch.save(value, file, pickle, 2 + index, is_zip)
            found += [bytes([WHOLE_FILE, options]) + file.getvalue() for options in (0, MAPPED)]
        program = zipfile.ZipFile(file).read("archive/data.pkl")
        found += [
            bytes([WHOLE_FILE, 0]) + zipped(program, DEFLATED),
            bytes([ZIPPED_PICKLE, 0]) + program,
            bytes([STREAMED_PICKLE, 2 << 4]) + program,
        ]
    recipes = [bytes([choice]) for choice in range(15)]
    return found + [bytes([layer, 0]) + recipe for layer in LAYERS[3:] for recipe in recipes]
