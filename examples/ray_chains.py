"""Samples the posterior of a logistic regression, with one Langevin chain on each Ray task.

This is plain PyTorch code: `python -m rushlight examples/ray_chains.py` runs it, and its workers,
on Rushlight. It starts a private Ray instance, unless it is given `--serial` or a cluster's
`--address`.
"""

import argparse
import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

TRUE_WEIGHTS, ROWS, STEP_SIZE = [1.5, -2.0, 0.5], 500, 2e-3
# The launcher sets this variable, so the workers use Rushlight if this process does.
WORKER_ENVIRONMENT = {"env_vars": {"RUSHLIGHT_AS_TORCH": os.environ.get("RUSHLIGHT_AS_TORCH", "0")}}


def make_data() -> tuple[torch.Tensor, torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(ROWS, len(TRUE_WEIGHTS), generator=generator)
    chances = torch.sigmoid(features @ torch.tensor(TRUE_WEIGHTS))
    return features, torch.bernoulli(chances, generator=generator)


def run_chain(data: tuple[torch.Tensor, torch.Tensor], seed: int, steps: int) -> torch.Tensor:
    """The second half of one chain. It depends on its seed, not on the worker that runs it."""
    features, labels = data
    generator = torch.Generator().manual_seed(seed)
    weights, draws = torch.zeros(features.shape[1]), []
    for _ in range(steps):
        weights.requires_grad_()
        misfit = binary_cross_entropy_with_logits(features @ weights, labels, reduction="sum")
        (slope,) = torch.autograd.grad(misfit + weights.square().sum() / 2, weights)
        noise = torch.randn(len(weights), generator=generator)
        weights = weights.detach() - STEP_SIZE * slope + (2 * STEP_SIZE) ** 0.5 * noise
        draws.append(weights.clone())
    return torch.stack(draws[steps // 2 :])


@contextmanager
def private_instance(workers: int) -> Iterator[str]:
    """Connect to a new Ray instance that keeps to loopback, and give its address."""
    with tempfile.TemporaryDirectory() as home:
        # Even with statistics off, Ray asks the clouds' metadata servers where it is running
        # unless it finds this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            # On Linux too, this stops Ray from finding its address by way of a public DNS server.
            # It is read as Ray is imported.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with patch.dict(os.environ, settings):
            import ray

            with ray.init(
                address="local",
                num_cpus=workers,
                # On a machine with TPUs, Ray would ask a metadata server for their type.
                resources={"TPU": 0},
                include_dashboard=False,
                object_store_memory=200 << 20,
                runtime_env=WORKER_ENVIRONMENT,
            ) as instance:
                yield instance.address_info["address"]


def run_on_ray(chains: int, steps: int) -> list[torch.Tensor]:
    import ray

    # Stored once, however many tasks read it.
    data = ray.put(make_data())
    task = ray.remote(run_chain)
    return ray.get([task.remote(data, seed, steps) for seed in range(chains)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chains", type=int, default=8)
    parser.add_argument("--steps", type=int, default=20_000)
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--serial", action="store_true", help="run here, without Ray")
    place.add_argument("--address", help="a running cluster: auto, or HOST:PORT")
    options = parser.parse_args()
    if options.chains < 1 or options.steps < 3:
        parser.error("there must be at least one chain and three steps")

    if options.serial:
        chains = [run_chain(make_data(), seed, options.steps) for seed in range(options.chains)]
    elif options.address:
        import ray

        with ray.init(address=options.address, runtime_env=WORKER_ENVIRONMENT):
            chains = run_on_ray(options.chains, options.steps)
    else:
        with private_instance(workers=min(options.chains, os.cpu_count() or 1)):
            chains = run_on_ray(options.chains, options.steps)

    draws = torch.cat(chains)
    for truth, mean, spread in zip(TRUE_WEIGHTS, draws.mean(0), draws.std(0), strict=True):
        print(f"true weight {truth:4}: posterior {mean:.4f} +- {spread:.4f}")


if __name__ == "__main__":
    main()
