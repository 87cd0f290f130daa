"""Unchanged `import torch` code on a local Ray instance, which can reach no other host."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Ray's defaults probe other hosts, and a new release may add to them. When the first process of
# the namespace ends, so do the rest.
IN_NAMESPACE = [
    "unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc",
    "sh", "-c", 'ip link set lo up && "$@"', "sh",
]  # fmt: skip
# As /proc/net/tcp and tcp6 write 127.0.0.1 and ::1.
LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if importlib.util.find_spec("ray") is None:
        pytest.skip("needs Ray")
    if not shutil.which("unshare") or subprocess.run([*IN_NAMESPACE, "true"]).returncode:
        pytest.skip("needs unshare, ip and the right to make a network namespace")
    report = tmp_path_factory.mktemp("ray") / "seen.json"
    session = [sys.executable, "-m", "rushlight", Path(__file__).with_name("ray_session.py")]
    subprocess.run([*IN_NAMESPACE, *session, report], check=True, timeout=300)
    return json.loads(report.read_text())


def test_the_instance_keeps_to_loopback(seen):
    assert seen["address"].startswith("127.0.0.1:")
    assert seen["listening"] and set(seen["listening"]) <= LOOPBACK
    assert seen["unroutable"] == 0


def test_a_worker_has_rushlight_and_its_share_of_threads(seen):
    assert seen["worker"] == {"package": "rushlight", "threads": 1}


def test_chains_equal_the_serial_run(seen):
    assert seen["chains"] == seen["serial chains"]
    assert seen["chains"][0] != seen["chains"][1]


def test_the_example_joins_a_running_cluster(seen):
    assert seen["printed"] == seen["printed in series"]
    rows = [line.replace(":", "").split() for line in seen["printed"].splitlines()]
    assert [float(row[4]) for row in rows] == pytest.approx([1.5, -2.0, 0.5], abs=0.5)


def test_a_large_tensor_is_copied_only_into_the_store(seen):
    assert seen["copies made"] < 1.5
    assert "plasma" in seen["large"]["mapping"]


def test_a_large_tensor_refuses_writes(seen):
    assert ["read-only" in message for message in seen["large"]["refusals"]] == [True] * 3
    assert (seen["large"]["copy"], seen["stored sum"]) == (2, 8 << 20)


def test_a_small_model_can_be_trained_where_it_arrives(seen):
    assert seen["step"] == pytest.approx(0.5)


def test_rays_own_reducer_for_tensors(seen):
    assert seen["by Ray's reducer"] == [[[0, 3], [1, 4], [2, 5]], "torch.bfloat16"]
