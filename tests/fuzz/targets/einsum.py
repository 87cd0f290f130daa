"""Equations for `einsum`, whole and damaged, as text and as sublists. NumPy is the oracle."""

import math
import string

import numpy as np
from fuzz.checks import check_geometry, log
from fuzz.reader import Reader

import rushlight as torch

# In the order of their numbers in a sublist.
LETTERS = string.ascii_uppercase + string.ascii_lowercase
ELLIPSIS = "..."
DAMAGE = [*".,->_ 0\0\té∑😀\ud800", "->", "..", ELLIPSIS, "a", "Z", "a" * 70, "é" * 600]
NOT_SUBSCRIPTS = [-1, 52, 2**64, 1.0, None, "a", [0], ..., 0, 51]
# Elements are small whole numbers, so every result is exact in the first three.
DTYPES = [np.float64, np.int64, np.complex128, np.float32, np.int8, np.float16, np.bool_]
EXACT_DTYPES = DTYPES[:3]
MOST_PRODUCTS = 2000
REFUSALS = (RuntimeError, ValueError, TypeError)


def read_sizes(reader, count):
    """They are ones from the point at which the whole sum would have too many products."""
    sizes = []
    for _ in range(count):
        size = reader.pick([2, 3, 1, 2, 4, 5, 9, 0])
        sizes.append(size if math.prod(filter(None, [*sizes, size])) <= MOST_PRODUCTS else 1)
    return sizes


def read_term(reader, sizes, batch):
    """Its subscripts, and a shape that fits them."""
    rank = reader.pick([2, 1, 3, 0, 2, 4, 1, 3]) if not reader.chance(0.02) else 62
    term = [reader.pick(list(sizes)) for _ in range(rank)]
    own = {letter: 1 if reader.chance(0.1) else sizes[letter] for letter in term}
    parts = [[own[letter]] for letter in term]
    if reader.chance(0.3):
        at = reader.between(0, rank)
        term.insert(at, ELLIPSIS)
        spanned = batch[reader.between(0, min(len(batch), 3)) :]
        parts.insert(at, [1 if reader.chance(0.2) else size for size in spanned])
    shape = [size for part in parts for size in part][:64]
    if shape and reader.chance(0.03):
        shape[reader.below(len(shape))] += 1
    return term, shape if math.prod(filter(None, shape)) <= MOST_PRODUCTS else [1] * len(shape)


def read_array(reader, shape, dtype):
    rng = np.random.default_rng(reader.below(256))
    values = rng.integers(-2, 3, shape) + 1j * rng.integers(-1, 2, shape)
    array = np.array(values if dtype is np.complex128 else values.real).astype(dtype)
    return np.array(array, order="F") if reader.chance(0.3) else array


def read_case(reader):
    """The operands' subscripts, those of the output or None, and the operands."""
    letters = reader.sample(LETTERS, reader.pick([3, 2, 4, 1, 5, 6, 8, 52]))
    all_sizes = read_sizes(reader, len(letters) + reader.pick([1, 0, 2, 3, 1, 2, 30, 62]))
    sizes, batch = dict(zip(letters, all_sizes, strict=False)), all_sizes[len(letters) :]
    count = reader.pick([2, 1, 3, 2, 4, 1, 5, 9]) if not reader.chance(0.005) else 70
    dtype = reader.pick(DTYPES if reader.chance(0.2) else EXACT_DTYPES)
    terms, arrays = [], []
    for _ in range(count):
        term, shape = read_term(reader, sizes, batch)
        own_dtype = reader.pick(DTYPES) if reader.chance(0.05) else dtype
        terms.append(term)
        arrays.append(read_array(reader, shape, own_dtype))
    used = sorted({subscript for term in terms for subscript in term})
    output = reader.sample(used, reader.between(0, len(used))) if reader.chance(0.7) else None
    return terms, output, arrays


def as_text(reader, terms, output):
    text = ",".join(map("".join, terms)) + ("" if output is None else "->" + "".join(output))
    for _ in range(4):
        if not reader.chance(0.15):
            break
        at = reader.between(0, len(text))
        text = text[:at] + reader.pick(["", *DAMAGE]) + text[at + reader.below(2) :]
    if reader.chance(0.02):
        text = reader.rest().decode(errors="replace")
    return lambda operands: [text, *operands]


def as_sublists(reader, terms, output):
    sublists = [
        [... if subscript == ELLIPSIS else LETTERS.index(subscript) for subscript in term]
        for term in (terms if output is None else [*terms, output])
    ]
    if reader.chance(0.15):
        reader.pick(sublists).append(reader.pick(NOT_SUBSCRIPTS))
    if reader.chance(0.03):
        sublists[reader.below(len(sublists))] = reader.pick(NOT_SUBSCRIPTS)

    def interleave(operands):
        pairs = zip(operands, sublists, strict=False)
        return [item for pair in pairs for item in pair] + sublists[len(operands) :]

    return interleave


def expected_of(arguments_for, arrays):
    """None where NumPy refuses the call, or where the two need not agree to the last digit."""
    numbers = {array.dtype.type for array in arrays} - {np.bool_}
    if len(arrays) > 9 or not numbers or not numbers <= set(EXACT_DTYPES):
        return None
    # NumPy 2.4 has given zeros for a letter that is repeated 62 times, though not 33.
    if max(array.ndim for array in arrays) > 33:
        return None
    arguments = arguments_for(arrays)
    # NumPy stops reading at a NUL.
    if isinstance(arguments[0], str) and "\0" in arguments[0]:
        return None
    try:
        return np.einsum(*arguments)
    except REFUSALS:
        return None


def check_gradients(result, operands):
    """The result is linear in each operand, so each gradient times its operand sums to it."""
    total = result.sum()
    for operand, gradient in zip(operands, torch.autograd.grad(total, operands), strict=True):
        assert (operand * gradient).sum() == total


def exercise(data: bytes) -> None:
    reader = Reader(data)
    is_text, differentiates = not reader.chance(0.25), reader.chance(0.3)
    terms, output, arrays = read_case(reader)
    arguments_for = (as_text if is_text else as_sublists)(reader, terms, output)
    operands = [torch.from_numpy(array) for array in arrays]
    differentiates &= all(array.dtype == np.float64 for array in arrays)
    if differentiates:
        operands = [operand.requires_grad_() for operand in operands]
    log("einsum", arguments_for(operands))
    try:
        result = torch.einsum(*arguments_for(operands))
    except UnicodeDecodeError:
        raise  # a message was cut inside a character
    except REFUSALS as error:
        log("refused", error)
        return
    check_geometry(result)
    # The second call repeats the plan that the first one made.
    again = torch.einsum(*arguments_for(operands))
    np.testing.assert_array_equal(again.detach().numpy(), result.detach().numpy(), strict=True)
    if (expected := expected_of(arguments_for, arrays)) is not None:
        np.testing.assert_array_equal(result.detach().numpy(), expected, strict=True)
        if differentiates:
            check_gradients(result, operands)
