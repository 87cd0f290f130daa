"""Memory shared with NumPy."""

import gc
import subprocess
import sysconfig
import weakref
from pathlib import Path

import numpy as np
import pytest

import rushlight as rl

DTYPES = ["?", "b", "B", "h", "H", "i", "I", "l", "L", "q", "Q", "e", "f", "d", "F", "D"]


@pytest.mark.parametrize("code", DTYPES)
def test_round_trip_shares_memory(code):
    array = np.arange(24).reshape(2, 3, 4).astype(code).transpose(2, 0, 1)[1:, :, ::2]
    tensor = rl.from_numpy(array)
    assert str(tensor.dtype) == f"torch.{array.dtype.name}"
    assert tensor.tolist() == array.tolist()
    back = tensor.numpy()
    assert back.__array_interface__ == array.__array_interface__


def test_each_side_keeps_the_memory_alive_and_then_lets_go():
    array = np.ones(3)
    watcher, back = weakref.ref(array), rl.from_numpy(array).numpy()
    del array
    gc.collect()
    assert watcher() is not None
    del back
    assert watcher() is None


def test_read_only_memory_stays_read_only():
    array = np.ones(3)
    array.flags.writeable = False
    tensor = rl.from_numpy(array)
    assert not tensor.numpy().flags.writeable
    with pytest.raises(RuntimeError, match="read-only"):
        tensor.add_(1)


def test_memory_cannot_move_while_an_array_shows_it():
    tensor = rl.ones(4)
    array = tensor.numpy()
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.resize_(1000)
    del array
    assert tensor.resize_(1000).shape == (1000,)


@pytest.mark.parametrize(
    ("array", "error"),
    [
        ([1], TypeError),
        (None, TypeError),
        (np.array(["a"]), TypeError),
        (np.ones(2, np.longdouble), TypeError),
        (np.ones(2)[::-1], ValueError),
        (np.ones(2, np.dtype("f4").newbyteorder()), ValueError),
        (np.zeros(3, "i1,f4")["f1"], ValueError),
    ],
)
def test_arrays_that_no_tensor_can_show(array, error):
    with pytest.raises(error):
        rl.from_numpy(array)


def test_force():
    for tensor, values in [
        (rl.ones(1, requires_grad=True), [1]),
        (rl.tensor([1j]).conj(), [-1j]),
    ]:
        with pytest.raises(RuntimeError):
            tensor.numpy()
        assert tensor.numpy(force=True).tolist() == values
    with pytest.raises(TypeError):
        rl.ones(1, dtype=rl.bfloat16).numpy(force=True)


def test_array_protocol_copies_only_when_asked():
    tensor = rl.ones(2)
    assert np.shares_memory(np.asarray(tensor), tensor.numpy())
    assert not np.shares_memory(np.array(tensor), tensor.numpy())
    assert np.asarray(tensor, dtype="i1").dtype == np.int8
    with pytest.raises(ValueError, match="copy"):
        np.asarray(tensor, dtype="i1", copy=False)
    assert np.exp(rl.zeros(1)).tolist() == [1]


def test_declarations_agree_with_numpys_headers():
    fields = {
        ("Array", "PyArrayObject_fields"): "data nd dimensions strides base descr flags",
        ("Descriptor", "_PyArray_DescrNumPy2"): "typeobj byteorder type_num elsize",
    }
    numbers = "Bool Byte UByte Short UShort Int UInt Long ULong LongLong ULongLong Float Double"
    checks = ["kAbiVersion == NPY_ABI_VERSION", "kWriteable == NPY_ARRAY_WRITEABLE"]
    checks += [
        f"+k{name} == NPY_{name.upper()}"
        for name in [*numbers.split(), "CFloat", "CDouble", "Half"]
    ]
    for (ours, theirs), names in fields.items():
        checks += [f"offsetof({ours}, {x}) == offsetof({theirs}, {x})" for x in names.split()]
    table = Path(np.get_include(), "numpy/__multiarray_api.h").read_text()
    for name in [
        "GetNDArrayCVersion",
        "DescrFromType",
        "DescrFromScalar",
        "NewFromDescr",
        "SetBaseObject",
        "Type",
    ]:
        slot = table.partition(f"#define PyArray_{name} ")[2].partition("PyArray_API[")[2]
        checks.append(f"k{'ArrayType' if name == 'Type' else name} == {slot.partition(']')[0]}")
    source = (
        '#include "python/exchange/numpy_api.h"\n#include <numpy/ndarraytypes.h>\n'
        "namespace rushlight::numpy {"
        + "".join(f"static_assert({check});\n" for check in checks)
        + "}"
    )
    folders = [Path(__file__).parents[2] / "csrc", np.get_include(), sysconfig.get_path("include")]
    command = ["c++", "-std=c++20", "-fsyntax-only", "-xc++", "-", *(f"-I{f}" for f in folders)]
    subprocess.run(command, input=source, text=True, check=True)
