"""Uses one Ray instance in every way that test_ray.py checks, and prints what it saw as JSON.

It runs under the launcher, in a network namespace that has only loopback.
"""

import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import torch

EXAMPLE = Path(__file__).parents[2] / "examples/ray_chains.py"
LARGE_ELEMENTS = 8 << 20


def peak_bytes():
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def mapping_of(tensor):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
        if start <= tensor.data_ptr() < end:
            return line
    return None


def look_at_large(tensor):
    refusals = []
    for write in (
        tensor.zero_,
        lambda: tensor.numpy().fill(0),
        lambda: tensor.untyped_storage().fill_(0),
    ):
        try:
            write()
        except (RuntimeError, ValueError) as error:
            refusals.append(str(error))
    return {
        "mapping": mapping_of(tensor),
        "refusals": refusals,
        "copy": tensor.clone().add_(1)[-1].item(),
    }


def look_at_worker():
    return {"package": torch.__spec__.name, "threads": torch.get_num_threads()}


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    return model


def run_example(*options):
    command = [sys.executable, "-m", "rushlight", EXAMPLE, "--chains=2", "--steps=400", *options]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def use_instance(example, address):
    import ray
    from ray._private.tensor_serialization_utils import zero_copy_tensors_reducer

    seen = {"address": address, "worker": ray.get(ray.remote(look_at_worker).remote())}
    seen["chains"] = [chain.tolist() for chain in example["run_on_ray"](3, 50)]
    data = example["make_data"]()
    seen["serial chains"] = [example["run_chain"](data, seed, 50).tolist() for seed in range(3)]

    large = torch.ones(LARGE_ELEMENTS)
    # Resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_bytes()
    stored = ray.put(large)
    seen["copies made"] = (peak_bytes() - before) / large.nbytes
    seen["large"] = ray.get(ray.remote(look_at_large).remote(stored))
    seen["stored sum"] = ray.get(stored).sum().item()

    model = torch.nn.Linear(2, 1)
    stored = ray.put(model)
    trained = ray.get(ray.remote(train).remote(stored))
    seen["step"] = (ray.get(stored).bias - trained.bias).item()

    # What RAY_ENABLE_ZERO_COPY_TORCH_TENSORS=1 registers.
    rebuild, arguments = zero_copy_tensors_reducer(torch.arange(6).view(2, 3).T.bfloat16())
    rebuilt = rebuild(*ray.get(ray.put(arguments)))
    seen["by Ray's reducer"] = rebuilt.tolist(), str(rebuilt.dtype)
    seen["printed"] = run_example("--address", address)
    seen["printed in series"] = run_example("--serial")
    seen["listening"] = sorted(
        {
            line.split()[1].partition(":")[0]
            for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]
            if line.split()[3] == "0A"
        }
    )
    return seen


def main():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    example = runpy.run_path(str(EXAMPLE))
    # As on a cluster, whose processes were not started by the launcher.
    del os.environ["RUSHLIGHT_AS_TORCH"]
    with example["private_instance"](workers=1) as address:
        seen = use_instance(example, address)
    names, counts = Path("/proc/net/snmp").read_text().splitlines()[:2]
    seen["unroutable"] = int(counts.split()[names.split().index("OutNoRoutes")])
    Path(sys.argv[1]).write_text(json.dumps(seen))


main()
