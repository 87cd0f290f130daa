"""Saving over a path: who sees the new contents, and what a failure leaves."""

import errno
import mmap
import os
import signal
import stat
import struct
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rushlight as rl
from rushlight.serialization import _drafts, _replacing

OLD, NEW = [1.0] * 5000, [2.0] * 3000


def values_in(source):
    return rl.load(source).tolist()


def failing(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.fixture
def path(tmp_path):
    rl.save(rl.tensor(OLD), tmp_path / "model.pt")
    return tmp_path / "model.pt"


@pytest.fixture
def linked(path):
    """A file that a rename cannot serve."""
    os.link(path, path.with_name("best.pt"))
    return path


def names_beside(path):
    return sorted(each.name for each in path.parent.iterdir())


@pytest.mark.parametrize("mode", ["rb", "r+b", "ab+"])
def test_an_open_handle_sees_each_save(path, mode):
    with open(path, mode, buffering=0) as file:
        for values in NEW, OLD * 2, [3.0]:
            rl.save(rl.tensor(values), path)
            file.seek(0)
            assert values_in(file) == values
    assert names_beside(path) == ["model.pt"]


@pytest.mark.parametrize("make", [tempfile.TemporaryFile, tempfile.NamedTemporaryFile])
def test_the_path_of_a_descriptor_leads_to_its_file(tmp_path, make):
    with make(dir=tmp_path, buffering=0) as file:
        for values in OLD, NEW:
            rl.save(rl.tensor(values), f"/dev/fd/{file.fileno()}")
            file.seek(0)
            assert values_in(file) == values
    assert not list(tmp_path.iterdir())


def test_a_reader_that_is_under_way_finishes_the_old_contents(path):
    before = path.read_bytes()
    with open(path, "rb", buffering=0) as file:
        start = file.read(100)
        rl.save(rl.tensor(NEW), path)
        assert start + file.read() == before
    assert values_in(path) == NEW


def test_a_load_that_is_under_way_finishes_the_old_contents(path):
    def save_meanwhile(storage, location):
        rl.save(rl.tensor(NEW), path)
        return storage

    rl.save([rl.ones(20_000), rl.zeros(20_000)], path)
    assert [each.sum().item() for each in rl.load(path, save_meanwhile)] == [20_000, 0]


def test_every_hard_link_sees_the_save(linked):
    for values in NEW, OLD * 3:
        rl.save(rl.tensor(values), linked)
        assert values_in(linked.with_name("best.pt")) == values
    assert names_beside(linked) == ["best.pt", "model.pt"]


def test_mapped_tensors_keep_their_values_through_an_overwrite(linked):
    mapped = rl.load(linked, mmap=True)
    array = mapped.numpy()
    raw = [rl.from_file(linked, shared, 20_000, dtype=rl.uint8) for shared in (False, True)]
    before = linked.read_bytes()[:20_000]
    mapped[0] = 7
    rl.save(mapped[:3].clone(), linked)
    assert mapped.tolist() == array.tolist() == [7, *OLD[1:]]
    assert [bytes(each.numpy()) for each in raw] == [before, before]
    raw[1].zero_()
    assert values_in(linked) == [7, 1, 1]


def test_another_librarys_mapping_keeps_its_values(path):
    before = path.read_bytes()
    with open(path, "rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with mapping:
        rl.save(rl.tensor(OLD * 2), path)
        assert mapping[:] == before


def access_list(user):
    entries = [(1, 6, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def metadata(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, attributes


@pytest.mark.parametrize("has_list", [False, True])
def test_attributes_and_access_lists_stay_as_they_were(path, has_list):
    try:
        os.setxattr(path, "user.run", b"17")
        os.setxattr(path.parent, "system.posix_acl_default", access_list(4000))
        if has_list:
            os.setxattr(path, "system.posix_acl_access", access_list(5000))
    except OSError:
        pytest.skip("the file system has no access lists")
    before, inode = metadata(path), path.stat().st_ino
    rl.save(rl.tensor(NEW), path)
    assert (metadata(path), values_in(path)) == (before, NEW)
    assert path.stat().st_ino != inode


@pytest.mark.skipif(os.geteuid() != 0, reason="gives a file away")
@pytest.mark.parametrize("may_give_away", [True, False])
def test_the_owner_stays(path, may_give_away, monkeypatch):
    os.chown(path, 71, 72)
    path.chmod(0o2664)
    before = metadata(path)
    if not may_give_away:
        monkeypatch.setattr(os, "fchown", failing(errno.EPERM))
    rl.save(rl.tensor(NEW), path)
    assert (metadata(path), values_in(path), names_beside(path)) == (before, NEW, ["model.pt"])


def test_a_draft_is_no_more_readable_than_the_file(path):
    path.chmod(0o600)
    with _replacing.replacing(path) as draft:
        assert stat.S_IMODE(os.fstat(draft.fileno()).st_mode) == 0o600


def test_a_folder_that_takes_no_new_file(path, tmp_path_factory, monkeypatch):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    monkeypatch.setattr(tempfile, "tempdir", str(elsewhere))
    monkeypatch.setattr(
        _replacing,
        "new_draft",
        lambda folder, mode: (
            failing(errno.EACCES)() if folder == path.parent else _drafts.new_draft(folder, mode)
        ),
    )
    with pytest.raises(TypeError):
        rl.save(threading.Lock(), path)
    assert values_in(path) == OLD
    rl.save(rl.tensor(NEW), path)
    assert (values_in(path), list(elsewhere.iterdir())) == (NEW, [])
    with pytest.raises(PermissionError, match=r"other\.pt"):
        rl.save(1, path.with_name("other.pt"))


def test_a_file_that_is_a_mount_point(path, monkeypatch):
    rename = os.replace
    monkeypatch.setattr(
        os, "replace", lambda old, new: failing(errno.EBUSY)() if new == path else rename(old, new)
    )
    rl.save(rl.tensor(NEW), path)
    assert (values_in(path), names_beside(path)) == (NEW, ["model.pt"])


def test_the_contents_are_synced_before_the_rename_and_the_folder_after(path, monkeypatch):
    events = []
    monkeypatch.setattr(
        os, "fsync", lambda file: events.append((os.fstat(file).st_ino, values_in(path)))
    )
    rl.save(rl.tensor(NEW), path)
    assert events == [(path.stat().st_ino, OLD), (path.parent.stat().st_ino, NEW)]


@pytest.mark.parametrize(("failing_sync", "old_survives"), [(1, True), (2, False)])
def test_a_failed_overwrite_names_a_whole_copy(linked, monkeypatch, failing_sync, old_survives):
    syncs = []

    def sync(descriptor):
        syncs.append(os.fstat(descriptor).st_ino)
        if syncs.count(linked.stat().st_ino) == failing_sync:
            failing(errno.ENOSPC)()

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space") as caught:
        patch.setattr(os, "fsync", sync)
        rl.save(rl.tensor(NEW * 3), linked)
    copy = Path(str(caught.value).rpartition(" whole in ")[2])
    assert (caught.value.errno, values_in(copy)) == (errno.ENOSPC, NEW * 3)
    assert syncs[0] == copy.stat().st_ino
    assert not old_survives or values_in(linked) == OLD
    rl.save(0, linked.with_name("other.pt"))
    assert copy.exists()
    rl.save(rl.tensor(NEW), linked)
    assert names_beside(linked) == ["best.pt", "model.pt", "other.pt"]


def test_a_failed_save_leaves_an_empty_file_empty_and_makes_no_new_one(tmp_path, monkeypatch):
    (empty := tmp_path / "empty.pt").touch()
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    for each in empty, tmp_path / "new.pt":
        with pytest.raises(OSError, match="Input/output"):
            rl.save(rl.ones(5), each)
    assert (names_beside(empty), empty.read_bytes()) == (["empty.pt"], b"")


def test_the_next_save_in_a_folder_removes_what_killed_ones_left(path):
    code = """if True:
        import os, sys, rushlight
        os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
        rushlight.save(rushlight.ones(9), sys.argv[1])
    """
    for name in "model.pt", "epoch-2.pt":
        done = subprocess.run([sys.executable, "-c", code, path.with_name(name)])
        assert (done.returncode, len(names_beside(path))) == (-signal.SIGKILL, 2)
    assert values_in(path) == OLD
    rl.save(0, path.with_name("epoch-3.pt"))
    assert names_beside(path) == ["epoch-3.pt", "model.pt"]


def test_drafts_that_may_be_in_use_are_left_alone(path):
    recent, stale = (path.with_name(f".rushlight-draft-elsewhere-{n}") for n in (1, 2))
    recent.touch()
    stale.touch()
    os.utime(stale, (0, 0))
    with _replacing.replacing(path.with_name("notes")) as draft:
        draft.write(b"whole")
        rl.save(0, path)
    assert names_beside(path) == [recent.name, "model.pt", "notes"]


@pytest.mark.parametrize("state", ["plain", "linked", "empty"])
def test_saves_at_the_same_time_leave_one_of_them_whole(path, state):
    if state == "linked":
        os.link(path, path.with_name("best.pt"))
    if state == "empty":
        path.write_bytes(b"")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: rl.save(rl.full((100_000 * n,), n), path), [1, 2, 3, 4] * 2))
    found = rl.load(path)
    assert found.unique().tolist() == [len(found) // 100_000]
    assert set(names_beside(path)) <= {"best.pt", "model.pt"}


def test_a_name_of_the_greatest_length(tmp_path):
    path = tmp_path / ("é" * 127)
    rl.save(1, path)
    with open(path, "rb"):
        rl.save(2, path)
    assert rl.load(path) == 2
