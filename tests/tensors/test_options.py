"""`TensorOptions`, and the defaults of factories."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import rushlight as rl


def test_only_the_set_fields_are_keywords():
    options = rl.TensorOptions(dtype=rl.int8, device="meta")
    assert {**options} == {"dtype": rl.int8, "device": rl.device("meta")}
    made = rl.zeros(2, **options)
    assert (made.dtype, made.is_meta) == (rl.int8, True)


def test_unset_fields_read_the_default_late():
    options = rl.TensorOptions()
    assert (options.dtype, options.requires_grad) == (rl.float32, False)
    with rl.TensorOptions(dtype=rl.float64, requires_grad=True), rl.device("meta"):
        assert (options.dtype, options.requires_grad) == (rl.float64, True)
        assert options.device == rl.get_default_device() == rl.device("meta")
    assert options.device == rl.device("cpu")


def test_options_are_values():
    options = rl.TensorOptions(dtype=rl.half, layout=rl.strided)
    assert pickle.loads(pickle.dumps(options)) == options
    assert {options: 1}[options.replace(device="cpu").replace(device=None)] == 1
    with pytest.raises(AttributeError, match="immutable"):
        options.dtype = rl.float32
    with pytest.raises(TypeError, match="requires_grad"):
        rl.TensorOptions(requires_grad=1)


def test_guard_reaches_factories_and_only_their_floating_dtype():
    outside = rl.ones(2)
    with rl.TensorOptions(dtype=rl.float64, requires_grad=True):
        assert [rl.tensor(x).dtype for x in (1.0, 1, 1j)] == [rl.float64, rl.int64, rl.cdouble]
        assert [rl.tensor(x).requires_grad for x in (1.0, 1)] == [True, False]
        assert rl.arange(3).dtype == rl.int64
        assert rl.ones(1, dtype=rl.half).dtype == rl.half
        result = pickle.loads(pickle.dumps(outside + 1))
        assert (result.dtype, result.requires_grad) == (rl.float32, False)


def test_guards_nest_end_on_errors_and_stay_in_their_thread():
    wide = rl.TensorOptions(dtype=rl.float64)
    with wide, ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyError), rl.TensorOptions(dtype=rl.half), wide:
            raise KeyError
        assert rl.ones(1).dtype == rl.float64
        assert pool.submit(rl.ones, 1).result().dtype == rl.float32
    assert rl.ones(1).dtype == rl.float32


def test_guards_that_cannot_be_honoured():
    with pytest.raises(TypeError, match="int32"), rl.TensorOptions(dtype=rl.int32):
        pass
    with pytest.raises(AssertionError, match="cuda"), rl.device("cuda"):
        pass
    with pytest.raises(RuntimeError, match="no block"):
        rl.TensorOptions().__exit__(None, None, None)


def test_default_device_lies_beneath_a_block():
    rl.set_default_device("meta")
    try:
        assert rl.tensor([1.0]).is_meta
        with rl.device("cpu"):
            assert rl.tensor([1.0]).is_cpu
    finally:
        rl.set_default_device(None)
    assert rl.tensor([1.0]).is_cpu
