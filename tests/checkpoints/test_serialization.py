"""Checkpoints."""

import io
import os
import pickle
import random
import subprocess
import sys
import threading
import zipfile
from collections import OrderedDict
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import rushlight as rl
from rushlight._core.constants import DTYPES

FIXTURES = Path(__file__).with_name("fixtures")
FORMATS = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "stream"])
REFUSALS = (RuntimeError, EOFError, pickle.UnpicklingError)


def sample(library):
    """What the files in fixtures/ hold."""
    base = library.arange(6.0).view(2, 3)
    return OrderedDict(
        base=base,
        column=base[:, 1],
        parameter=library.nn.Parameter(library.ones(2, dtype=library.bfloat16)),
        conjugate=library.tensor([1 + 2j]).conj(),
        unsigned=library.tensor([7], dtype=library.uint16),
        empty=library.empty(2, 0),
        plain=[library.int8, library.strided, library.Size([1]), library.device("cpu"), b"a", {1j}],
    )


def check_sample(found, library):
    assert repr(found) == repr(sample(library))
    assert (found["column"].stride(), found["conjugate"].is_conj()) == ((3,), True)
    assert found["column"].data_ptr() == found["base"].data_ptr() + 4


def saved(value, library=rl, zipped=True, **options):
    file = io.BytesIO()
    library.save(value, file, _use_new_zipfile_serialization=zipped, **options)
    return file.getvalue()


def loaded(data, library=rl, **options):
    return library.load(io.BytesIO(data), **options)


def rezipped(data, changes, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name.partition("/")[2], lambda raw: raw)(old.read(name)))
    return file.getvalue()


@FORMATS
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_round_trip(zipped, protocol):
    data = saved(sample(rl), zipped=zipped, pickle_protocol=protocol)
    check_sample(loaded(data), rl)
    check_sample(loaded(data, weights_only=False), rl)


@pytest.mark.parametrize("name", ["zip-0.1.pt", "stream-0.1.pt"])
def test_files_from_earlier_versions(name):
    check_sample(rl.load(FIXTURES / name), rl)


@FORMATS
def test_both_ways_with_pytorch(zipped):
    torch = pytest.importorskip("torch")
    check_sample(loaded(saved(sample(rl), rl, zipped), torch, weights_only=True), torch)
    check_sample(loaded(saved(sample(torch), torch, zipped)), rl)
    newer = saved(sample(rl), rl, zipped, pickle_protocol=4)
    check_sample(loaded(newer, torch, weights_only=False), torch)


def test_pytorch_reads_what_is_saved_under_the_alias(tmp_path):
    torch = pytest.importorskip("torch")
    code = (
        "import pickle, sys, torch; value = torch.load(sys.argv[1]); torch.save(value, 'again.pt');"
        "sys.stdout.buffer.write(pickle.dumps(value['column'], 4))"
    )
    command = [sys.executable, "-m", "rushlight", "-c", code, FIXTURES / "zip-0.1.pt"]
    output = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    check_sample(torch.load(tmp_path / "again.pt", weights_only=True, mmap=True), torch)
    assert pickle.loads(output).tolist() == [1, 4]


def test_whole_modules_move_both_ways():
    torch = pytest.importorskip("torch")
    for writer, reader in [(rl, torch), (torch, rl)]:
        model = writer.nn.Sequential(writer.nn.Linear(3, 2), writer.nn.Linear(2, 1))
        model.kept = [writer.tanh, writer.nn.functional.relu, writer.nn.functional.linear]
        twin = loaded(saved(model, writer), reader, weights_only=False)
        assert type(twin[0]) is reader.nn.Linear
        assert twin.kept == [reader.tanh, reader.nn.functional.relu, reader.nn.functional.linear]
        assert twin(reader.ones(3)).item() == pytest.approx(model(writer.ones(3)).item(), abs=1e-6)


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
def test_every_dtype_keeps_its_bits(dtype):
    raw = bytes([0, 1] * 16)
    back = loaded(saved(rl.frombuffer(raw, dtype=dtype)))
    assert (back.dtype, bytes(back.untyped_storage().tolist())) == (dtype, raw)


def test_strings_that_look_like_our_modules_are_left_alone():
    value = ["rushlight", "rushlight._utils", rl.Size([1]), "rushlight"]
    assert loaded(saved(value, pickle_protocol=4)) == value


def test_mapped_tensors_are_aligned_and_private(tmp_path):
    path = tmp_path / "model.pt"
    rl.save([rl.ones(size) for size in range(1, 12)], path)
    mapped = rl.load(path, mmap=True)
    assert {tensor.data_ptr() % 64 for tensor in mapped} == {0}
    mapped[0].zero_()
    assert rl.load(path)[0].item() == 1
    rl.save(mapped, path)
    assert [tensor.sum().item() for tensor in mapped] == [0, *range(2, 12)]


def test_map_location():
    from_gpu = rezipped(
        saved(rl.ones(2)), {"data.pkl": lambda raw: raw.replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:1")}
    )
    with pytest.raises(RuntimeError, match="map_location"):
        loaded(from_gpu)
    for place in ("cpu", rl.device("cpu"), {"cuda:1": "cpu"}, lambda storage, tag: storage):
        assert loaded(from_gpu, map_location=place).tolist() == [1, 1]
    assert loaded(from_gpu, map_location="meta").is_meta


def test_compressed_and_big_endian_files():
    data = saved(rl.tensor([1 + 2j]))
    changes = {
        "byteorder": lambda _: b"big",
        "data/0": lambda raw: np.frombuffer(raw, "<f4").astype(">f4").tobytes(),
    }
    assert loaded(rezipped(data, changes, zipfile.ZIP_DEFLATED)).item() == 1 + 2j


@FORMATS
def test_damage_is_refused_or_harmless(zipped):
    data, rng = saved({"weight": rl.arange(40.0)}, zipped=zipped), random.Random(0)
    for length in range(0, len(data), 7):
        with pytest.raises(REFUSALS):
            loaded(data[:length])
    for _ in range(500):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        try:
            found = loaded(damaged)
        except REFUSALS:
            continue
        # Only the zip format has checksums.
        assert not zipped or found["weight"].tolist() == list(range(40))


def test_tensor_larger_than_its_storage_is_refused():
    data = saved(rl.ones(200)[:100])
    with pytest.raises(RuntimeError, match="out of bounds"):
        loaded(rezipped(data, {"data.pkl": lambda raw: raw.replace(b"Kd", b"K\xff")}))
    with pytest.raises(RuntimeError, match="16 bytes, not 800"):
        loaded(rezipped(data, {"data/0": lambda raw: raw[:16]}))


def test_only_allowed_globals_load():
    data = saved(Fraction(1, 3))
    with rl.serialization.safe_globals([Fraction]):
        assert loaded(data) == Fraction(1, 3)
    with pytest.raises(pickle.UnpicklingError, match=r"fractions\.Fraction"):
        loaded(data)


def test_pytorchs_variables_force_weights_only_or_change_its_default(monkeypatch):
    data = saved(Fraction(1, 3))
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    assert loaded(data) == Fraction(1, 3)
    with pytest.raises(pickle.UnpicklingError):
        loaded(data, weights_only=True)
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "Yes")
    with pytest.raises(RuntimeError, match="only one"):
        loaded(data)
    monkeypatch.delenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
    with pytest.raises(pickle.UnpicklingError):
        loaded(data, weights_only=False)


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (b"ctorch\nTensor\nN}Vmark\nK\1s\x86b.", "state"),
        (b"ctorch\nfloat32\nN}Vitemsize\nK\1s\x86b.", "state"),
        (b"\x82\1.", "extension"),
        (b")" + b"\x85" * 100_000 + b".", "nest"),
        (b")" + b"2\x86" * 100 + b".", "nest"),
    ],
    ids=["class", "constant", "extension", "deep", "wide"],
)
def test_pickles_cannot_change_the_library_or_exhaust_it(program, cause):
    with pytest.raises(pickle.UnpicklingError, match=cause):
        loaded(rezipped(saved(0), {"data.pkl": lambda _: b"\x80\2" + program}))


def test_save_replaces_a_file_only_on_success(tmp_path):
    path, link = tmp_path / "model.pt", tmp_path / "latest.pt"
    rl.save(1, path)
    path.chmod(0o640)
    link.symlink_to(path)
    with pytest.raises(TypeError):
        rl.save([rl.ones(1), threading.Lock()], link)
    assert rl.load(path) == 1
    rl.save(2, link)
    assert (rl.load(path), path.stat().st_mode & 0o777, link.is_symlink()) == (2, 0o640, True)
    assert set(tmp_path.iterdir()) == {path, link}


def test_save_to_a_pipe():
    reading, writing = os.pipe()
    with open(writing, "wb", buffering=0) as pipe:
        rl.save(rl.ones(2), pipe)
    with open(reading, "rb") as pipe:
        assert loaded(pipe.read()).tolist() == [1, 1]


def test_safetensors(tmp_path):
    pytest.importorskip("safetensors")
    code = """
import torch, safetensors.torch as st
tensors = {"a": torch.arange(6.0).view(2, 3), "b": torch.ones(3).bfloat16(), "c": torch.empty(0)}
st.save_file(tensors, "weights")
torch.testing.assert_close(st.load_file("weights"), tensors)
torch.testing.assert_close(st.load(st.save(tensors)), tensors)
"""
    subprocess.run([sys.executable, "-m", "rushlight", "-c", code], cwd=tmp_path, check=True)
