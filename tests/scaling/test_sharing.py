"""Tensors on the standard library's queues, and what processes leave behind."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
import time
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import pytest

import rushlight as rl
from rushlight.multiprocessing import _janitor, _shared_memory

PATIENCE_SECONDS = 60


@pytest.fixture
def run(tmp_path):
    """What a program prints, once it and all that share its output have ended."""

    def output_of(source, *arguments):
        (script := tmp_path / "program.py").write_text(textwrap.dedent(source))
        done = subprocess.run(
            [sys.executable, script, *arguments],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            timeout=PATIENCE_SECONDS,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout.split()

    return output_of


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@pytest.mark.parametrize("imports", ["multiprocessing, rushlight", "rushlight, multiprocessing"])
def test_the_first_tensor_on_a_standard_queue_is_shared(run, imports, method):
    program = f"""
        import {imports}
        def work(queue):
            queue.get().add_(4)
        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            queue, total = context.Queue(), rushlight.ones(())
            worker = context.Process(target=work, args=(queue,))
            worker.start()
            queue.put(total)
            worker.join()
            print(total.item())
    """
    assert run(program) == ["5.0"]


def test_sending_imports_nothing_that_a_fork_does_not_wait_for(run):
    program = """
        import sys, rushlight.multiprocessing
        from multiprocessing.reduction import ForkingPickler
        import rushlight._tensor
        before = set(sys.modules)
        ForkingPickler.loads(ForkingPickler.dumps(rushlight.ones(2)))
        print(*(name for name in set(sys.modules) - before if "rushlight" not in name))
    """
    assert run(program) == []


def test_importing_the_package_does_not_import_multiprocessing(run):
    assert run("import sys, rushlight; print('multiprocessing' in sys.modules)") == ["False"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_may_end_before_its_tensors_are_received(run, method):
    program = """
        import multiprocessing, sys, rushlight
        def work(queue):
            queue.put([rushlight.ones(3), rushlight.ones(100_000)])
        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            queue = context.Queue()
            worker = context.Process(target=work, args=(queue,))
            worker.start()
            worker.join()
            print(*(int(each.sum()) for each in queue.get()))
    """
    assert run(program, method) == ["3", "100000"]


def test_a_descriptor_whose_sender_has_ended_is_a_clear_error():
    def send():
        _shared_memory.strategy = "file_descriptor"
        theirs.send(rl.ones(2))

    ours, theirs = multiprocessing.Pipe()
    (worker := multiprocessing.get_context("fork").Process(target=send)).start()
    worker.join()
    with pytest.raises(RuntimeError, match="has ended"):
        ours.recv()


def test_a_pool_maps_more_tensors_than_the_soft_limit_on_descriptors(run):
    program = """
        import multiprocessing, resource, rushlight
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            results = pool.map(rushlight.neg, [rushlight.ones(()) for _ in range(200)], 5)
        print(sum(results).item())
    """
    assert run(program) == ["-200.0"]


def test_no_write_is_lost_while_another_thread_sends_the_tensor(run):
    program = """
        import multiprocessing, rushlight
        queue, counts = multiprocessing.Queue(), rushlight.zeros(4_000_000)
        queue.put(counts)
        writes = 0
        while not counts.is_shared():
            counts[::100_000] += 1
            writes += 1
        print((queue.get()[::100_000] == writes).all().item())
    """
    assert run(program) == ["True"]


def test_named_files_hold_no_descriptors_and_last_as_long_as_their_users(run):
    program = """
        import os, resource, signal, rushlight, rushlight.multiprocessing as mp
        from multiprocessing.reduction import ForkingPickler
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        mp.set_sharing_strategy("file_system")
        tensors = [rushlight.full((2,), n).share_memory_() for n in range(200)]
        folder = os.path.dirname(tensors[0].untyped_storage()._shared_buffer().path)
        print(folder, mp.get_sharing_strategy(), len(os.listdir(folder)))
        print({os.stat(each).st_mode & 0o077 for each in [folder, *os.scandir(folder)]})
        message, kept = ForkingPickler.dumps(tensors[7]), tensors[9]
        ours, theirs = mp.Pipe()
        if os.fork() == 0:
            theirs.recv()
            theirs.send(kept)
            os._exit(0)
        del tensors, kept
        ours.send("the parent has dropped them")
        print(ours.recv()[0].item(), ForkingPickler.loads(message)[0].item())
        os.wait()
        own = rushlight.ones(1).share_memory_()
        path = own.untyped_storage()._shared_buffer().path
        del own
        print(os.path.exists(path), flush=True)
        kept = ForkingPickler.dumps(rushlight.ones(1))
        os.kill(os.getpid(), signal.SIGKILL)
    """
    folder, *facts = run(program)
    assert facts == ["file_system", "200", "{0}", "9", "7", "False"]
    deadline = time.monotonic() + PATIENCE_SECONDS
    while os.path.exists(folder) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not os.path.exists(folder)


def test_a_large_message_is_dropped_some_time_after_its_sender(tmp_path):
    with subprocess.Popen(["true"]) as ended:
        pass
    tickets = {"a": "a.1", "b": f"b.1.from-{os.getpid()}", "c": f"c.1.from-{ended.pid}"}
    for name, ticket in tickets.items():
        (tmp_path / name).touch()
        os.link(tmp_path / name, tmp_path / ticket)
    deadlines = {}
    for now in 0, _janitor.SECONDS_AFTER_SENDER - 1:
        deadlines = _janitor.sweep(str(tmp_path), deadlines, now)
    assert len(os.listdir(tmp_path)) == 6
    for _ in range(2):
        deadlines = _janitor.sweep(str(tmp_path), deadlines, _janitor.SECONDS_AFTER_SENDER)
    assert set(os.listdir(tmp_path)) == {"a", "b", tickets["a"], tickets["b"]}


def test_a_tensor_over_a_file_is_sent_by_the_files_name(tmp_path):
    path = tmp_path / "numbers"
    message = ForkingPickler.dumps(rl.from_file(path, True, 2, dtype=rl.uint8))
    received = ForkingPickler.loads(message).fill_(6)
    assert path.read_bytes() == b"\6\6"
    path.unlink()
    path.write_bytes(b"ab")
    with pytest.raises(RuntimeError, match="removed or replaced"):
        ForkingPickler.loads(ForkingPickler.dumps(received))


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_spawned_workers_end_with_their_parent(run, tmp_path, monkeypatch, method):
    program = """
        import os, pathlib, signal, sys, time
        import rushlight.multiprocessing as mp
        def work(index):
            signal.signal(signal.SIGINT, [signal.default_int_handler, signal.SIG_IGN][index])
            try:
                pathlib.Path(f"started-{index}").touch()
                time.sleep(600)
            finally:
                print("unwound", index, flush=True)
        if __name__ == "__main__":
            workers = mp.start_processes(work, nprocs=2, join=False, start_method=sys.argv[1])
            while not (os.path.exists("started-0") and os.path.exists("started-1")):
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGKILL)
    """
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert run(program, method) == ["unwound", "0"]
    assert not list(Path(tmp_path).glob("tmp*"))
