"""Random arguments: mostly of the declared type and of shapes that fit, and sometimes not."""

import ctypes
import math
import mmap

from support.meddlers import Float, Index, NumPyFloat, Sequence

import rushlight as torch

FLOATS = [torch.float32, torch.float32, torch.float64]
DTYPES = [
    torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.float16,
    torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128,
]  # fmt: skip
STORAGE_DTYPES = [torch.uint16, torch.uint32, torch.uint64, torch.float8_e4m3fn]
HUGE = [2**31, 2**32 + 1, 2**40, 2**61, 2**62, 2**63 - 1, -(2**31) - 1, -(2**62), -(2**63)]
ODD_FLOATS = [math.nan, math.inf, -math.inf, -0.0, 1e308, -1e308, 5e-324, 1e30, -1.0]
WORDS = {
    "side": ["left", "right"],
    "approximate": ["none", "tanh"],
    "reduce": ["sum", "prod", "mean", "amax", "amin", "add", "multiply"],
    "rounding_mode": ["floor", "trunc"],
    "p": ["fro", "nuc"],
    "ord": ["fro", "nuc"],
    "reduction": ["none", "mean", "sum"],
    "padding": ["same", "valid"],
    "UPLO": ["L", "U"],
    "mode": ["constant", "reflect", "replicate", "circular", "nearest", "bilinear", "reduced"],
}
FORMATS = [
    torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d,
]  # fmt: skip
INDEX_NAMES = {"index", "indices", "sorter", "pivots", "LU_pivots", "repeats", "offsets"}
MASK_NAMES = {"mask", "condition"}

SLOT_BYTES, SLOTS = 4 * mmap.PAGESIZE, 64


def _fenced_slots():
    """Buffers between inaccessible pages, so that a step outside one is a crash."""
    step = SLOT_BYTES + mmap.PAGESIZE
    memory = mmap.mmap(-1, SLOTS * step + mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    protect = ctypes.CDLL(None).mprotect
    for slot in range(SLOTS + 1):
        if protect(ctypes.c_void_p(start + slot * step), ctypes.c_size_t(mmap.PAGESIZE), 0):
            raise OSError("mprotect failed")
    return [memoryview(memory)[i * step + mmap.PAGESIZE : (i + 1) * step] for i in range(SLOTS)]


_SLOTS = _fenced_slots()


class Values:
    """The arguments of one call, which share a shape and a dtype unless they stray."""

    def __init__(self, reader):
        self.reader, self.pick, self.chance, self.tensors = reader, reader.pick, reader.chance, []
        self.wildness = self.pick([0, 0.05, 0.15, 0.4])
        self.sizes = self.any_shape()
        self.dtype = self.pick(FLOATS if self.chance(0.7) else DTYPES)
        self.differentiates = self.chance(0.6)

    def strays(self):
        return self.chance(self.wildness)

    def size(self):
        return self.pick([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5, 9, 17])

    def any_shape(self):
        if self.chance(0.02):
            return [1] * self.pick([6, 31, 62, 63]) + [2]
        if self.chance(0.02):
            vast_but_empty = [0, 2**40, *self.pick([[], [2], [1, 3]])]
            return self.reader.sample(vast_but_empty, len(vast_but_empty))
        sizes = [self.size() for _ in range(self.pick([0, 1, 1, 2, 2, 2, 3, 3, 4, 5]))]
        if len(sizes) > 1 and self.chance(0.4):
            sizes[-1] = sizes[-2]
        return sizes if math.prod(sizes) <= 1000 else sizes[:2]

    def shape_near(self, sizes):
        sizes, kind = list(sizes), self.reader.below(5)
        if kind == 0 or not sizes or math.prod(sizes) > 1000:
            return self.any_shape()
        at = self.reader.below(len(sizes))
        if kind == 1:
            sizes[at] = self.size()
        return {2: sizes[1:], 3: [sizes[at]], 4: [self.size(), *sizes][:64]}.get(kind, sizes)

    def elements(self, sizes, dtype):
        if dtype in STORAGE_DTYPES:
            return torch.empty(sizes, dtype=dtype)
        if dtype.is_floating_point or dtype.is_complex:
            data, odd = torch.rand(sizes, dtype=torch.float64), ODD_FLOATS
        else:
            data, odd = torch.randint(self.pick([1, 2, 2, 3]), sizes), [*HUGE, -1, -2, 5, 100]
        if data.numel() and self.strays():
            data.view(-1)[self.reader.below(data.numel()) :: self.pick([1, 3])] = self.pick(odd)
        return data.to(dtype)

    def fenced(self, data):
        if not 0 < data.nbytes <= SLOT_BYTES or data.dtype in STORAGE_DTYPES:
            return data
        slot = _SLOTS[len(self.tensors) % SLOTS]
        memory = slot[-data.nbytes :] if self.chance(0.8) else slot[: data.nbytes]
        return torch.frombuffer(memory, dtype=data.dtype).view(data.shape).copy_(data).detach()

    def tensor(self, sizes=None, dtype=None):
        sizes, dtype = list(self.sizes if sizes is None else sizes), dtype or self.dtype
        twins = [t for t in self.tensors if list(t.shape) == sizes and t.dtype == dtype]
        if twins and self.strays():
            return self.pick(twins)
        if self.strays():
            sizes = self.shape_near(sizes)
        if math.prod(sizes) > 100_000:
            sizes = [*sizes[1:], 0]
        if self.strays():
            dtype = self.pick(DTYPES + STORAGE_DTYPES)
        layout = self.reader.below(10) if sizes else None
        stored = {
            0: sizes[::-1],
            1: [self.pick([min(size, 1), size]) for size in sizes],
            2: [*sizes[:-1], 2 * sum(sizes[-1:])],
        }.get(layout, sizes)
        data = self.elements(stored, dtype)
        data = self.fenced(data) if self.chance(0.7) else data
        if layout == 0:
            data = data.permute(list(range(len(sizes)))[::-1])
        elif layout == 1:
            data = data.expand(sizes)
        elif layout == 2:
            data = data[..., 1::2]
        elif layout == 3 and self.strays():
            # The stride of a dimension with one element may be anything.
            strides = [
                self.pick(HUGE[:6]) if n == 1 else s
                for n, s in zip(sizes, data.stride(), strict=True)
            ]
            data = data.as_strided(sizes, strides)
        if dtype.is_complex and self.chance(0.3):
            data = data.conj()
        if self.strays() and self.chance(0.3):
            data = torch.empty(sizes, dtype=dtype, device="meta")
        data = data.detach()
        if self.differentiates and dtype in DTYPES[6:] and self.chance(0.8):
            data.requires_grad_()
            data = data.clone() if self.chance(0.3) else data
        self.tensors.append(data)
        return data

    def disturb(self):
        """Gives one of the call's tensors another shape, dtype, memory or values."""
        if not self.tensors:
            return
        victim, kind = self.pick(self.tensors), self.reader.below(10)
        sizes = self.shape_near(victim.shape)
        with torch.no_grad():
            if kind == 0:
                victim.resize_(sizes)
            elif kind == 1:
                victim.set_(self.tensor(sizes, victim.dtype))
            elif kind == 2:
                victim.data = self.tensor(victim.shape, self.pick(DTYPES))
            elif kind == 3:
                victim.data = victim.data[..., :1]
            elif kind == 4:
                victim.data = victim.data.to("meta")
            elif kind == 5:
                victim.data = self.tensor(victim.shape, victim.dtype)
            elif kind in (6, 7):
                victim.data.fill_(self.pick([-5, 100, 2**40]))
            else:
                victim.data = self.tensor(sizes, victim.dtype)

    def pack(self, tensor):
        """A hook for saved tensors."""
        if self.chance(0.3):
            self.disturb()
        return tensor

    def unpack(self, tensor):
        if self.chance(0.3):
            self.disturb()
        if self.chance(0.1):
            return tensor.to("meta")
        return self.pick([tensor, self.tensor(self.shape_near(tensor.shape), tensor.dtype)])

    def integer(self, plausible=None):
        if self.strays():
            return self.pick([*HUGE, 2**64, -1, -3, 0, 0, 7, 65])
        value = self.pick([0, 1, 1, 1, 2, 2, 3, -1]) if plausible is None else plausible
        return Index(value, self.disturb) if self.strays() else value

    def dim(self):
        rank = max(len(self.sizes), 1)
        return self.integer(self.reader.between(-rank, rank - 1))

    def real(self):
        if self.strays():
            return self.pick(ODD_FLOATS + HUGE)
        value = self.pick([0.0, 0.1, 0.5, 1.0, 2.0, 3])
        return self.pick([NumPyFloat, Float])(value, self.disturb) if self.strays() else value

    def number(self):
        return self.pick([self.real, self.real, self.integer, lambda: self.pick([True, 1j])])()

    def ints(self, name):
        rank = len(self.sizes)
        if "dim" in name or name in ("source", "destination"):
            count = self.pick([min(1, rank), min(2, rank), rank, 0])
            return [self.integer(dim) for dim in self.reader.sample(range(rank), count)]
        if self.chance(0.4):
            return [self.integer(size) for size in self.sizes[self.pick([0, 0, 1, -1]) :]]
        return [self.integer() for _ in range(self.pick([0, 1, 1, 2, 2, 3, rank, 65]))]

    def nested(self, sizes):
        if self.strays() and self.chance(0.2):
            return self.pick([self.junk, self.tensor, lambda: self.nested([self.size()])])()
        if not sizes:
            return self.number()
        items = [self.nested(sizes[1:]) for _ in range(min(sizes[0], 3))]
        if self.strays():
            return Sequence(items, self.disturb)
        return self.pick([list, tuple])(items)

    def subscript(self):
        def bound():
            return self.pick([None, self.integer()])

        parts = [
            self.integer,
            lambda: slice(bound(), bound(), bound()),
            lambda: self.pick([None, ..., True, False, slice(None), slice(None)]),
            lambda: self.tensor(self.pick([[], [2], [2, 1], [0]]), torch.int64),
            lambda: self.tensor(self.sizes[: self.pick([1, 2])], torch.bool),
            lambda: [self.integer() for _ in range(self.size())],
            lambda: Sequence([0] * self.size(), self.disturb),
            lambda: self.junk() if self.strays() else (None,) * 70 if self.strays() else 0,
        ]
        items = tuple(self.pick(parts)() for _ in range(self.pick([0, 1, 1, 2, 2, 3, 4])))
        return items[0] if len(items) == 1 and self.chance(0.7) else items

    def junk(self):
        loop = []
        loop.append(loop)
        return self.pick([None, "x", "\ud800", b"x", (), [[]], {}, loop, object(), 1.5, 2**70, int])

    def of_type(self, annotation, name):
        """A value for the parameter `name`, given its annotation as text."""
        if self.strays() and self.chance(0.1):
            return self.junk()
        kind = self.pick(annotation.split(" | "))
        if kind in ("Tensor", "Mask") or (kind == "Operand" and self.chance(0.7)):
            if name in INDEX_NAMES:
                return self.tensor(self.pick([self.sizes, self.sizes[:1]]), torch.int64)
            if name in MASK_NAMES or kind == "Mask":
                return self.tensor(dtype=torch.bool)
            return self.tensor(self.shape_near(self.sizes) if self.chance(0.15) else None)
        if kind.endswith("[Tensor]"):
            return [self.tensor() for _ in range(self.pick([0, 1, 2, 2, 3]))]
        if kind in ("Ints", "Shape") or "[int" in kind:
            return self.ints(name)
        makers = {
            "int": self.dim if "dim" in name or "axis" in name else self.integer,
            "float": self.real,
            "bool": lambda: self.chance(0.5),
            "str": lambda: "" if self.strays() else self.pick(WORDS.get(name, ["x"])),
            "dtype": lambda: self.pick(DTYPES + STORAGE_DTYPES) if self.strays() else self.dtype,
            "device": lambda: self.pick(["cpu", "cpu", "meta"]),
            "layout": lambda: torch.strided,
            "memoryformat": lambda: self.pick(FORMATS),
            "generator": torch.Generator,
            "none": lambda: None,
            **dict.fromkeys(["operand", "scalar", "number", "complex"], self.number),
        }
        if maker := makers.get(kind.lower().removeprefix("torch.")):
            return maker()
        return self.pick([self.tensor, self.tensor, self.number, lambda: self.nested(self.sizes)])()
