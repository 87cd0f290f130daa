"""Tensors shared between processes."""

import os
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

import rushlight as rl
from rushlight import multiprocessing

PROGRAM = """
import os, sys, time
import rushlight as rl
import rushlight.multiprocessing as mp

def work(model, inbox, outbox):
    model.bias.data.fill_(5)
    column = inbox.get()
    outbox.put((column.add_(1), rl.empty(0)))
    inbox.get()

def fail(index, how):
    if index == 0:
        time.sleep(60)
    os._exit(3) if how == "exit" else 1 / 0

if __name__ == "__main__":
    method = sys.argv[1]
    context = mp.get_context(method)
    model, grid = rl.nn.Linear(2, 1).share_memory(), rl.zeros(2, 2)
    inbox, outbox = context.Queue(), context.Queue()
    child = context.Process(target=work, args=(model, inbox, outbox), daemon=True)
    child.start()
    inbox.put(grid[:, 1])
    column, empty = outbox.get(timeout=60)
    inbox.put(None)
    child.join()
    print(model.bias.item(), grid.tolist(), column.data_ptr() - grid.data_ptr(), empty.shape)
    for how in ("exit", "raise"):
        try:
            mp.start_processes(fail, (how,), nprocs=2, start_method=method)
        except (mp.ProcessExitedException, mp.ProcessRaisedException) as error:
            print(error.error_index, str(error).splitlines()[-1])
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_share_tensors_and_report_failures(method, tmp_path):
    script = tmp_path / "program.py"
    script.write_text(PROGRAM)
    assert subprocess.check_output([sys.executable, script, method], text=True).splitlines() == [
        "5.0 [[0.0, 1.0], [0.0, 1.0]] 4 torch.Size([0])",
        "1 process 1 terminated with exit code 3",
        "1 ZeroDivisionError: division by zero",
    ]


@pytest.mark.parametrize("size", [2, 100_000])
def test_sharing_moves_every_view_and_leaves_arrays_valid(size):
    for tensor in (rl.ones(size), rl.from_numpy(np.ones(size))):
        view, array = tensor[1:], tensor.numpy()
        assert not tensor.is_shared() and tensor.share_memory_() is tensor and view.is_shared()
        tensor.add_(1)
        assert (view[-1].item(), array.sum()) == (2, size)
        with pytest.raises(RuntimeError, match="not resizable"):
            tensor.resize_(2 * size)


@pytest.mark.parametrize("has_memfd", [True, False])
def test_descriptors_close_with_their_tensors(has_memfd, monkeypatch):
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    before = len(os.listdir("/dev/fd"))
    for _ in range(20):
        assert rl.ones(2).share_memory_().tolist() == [1, 1]
    assert len(os.listdir("/dev/fd")) <= before


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(RuntimeError, match="non-leaf"):
        ForkingPickler.dumps(rl.ones(1, requires_grad=True) * 2)
    with pytest.raises(AssertionError, match="carrier_pigeon"):
        multiprocessing.set_sharing_strategy("carrier_pigeon")
