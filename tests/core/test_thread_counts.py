"""No result depends on the number of threads. Under TSan, this also looks for races in kernels."""

import runpy
from pathlib import Path

import pytest
from support.reduction_checks import with_threads

import rushlight as torch

SWEEP = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/sweep_cases.py"))
SIDE = 384  # enough for most kernels to split
BATCHES = """
batch = x.reshape(12, 3, 64, 64); volume = x.reshape(4, 4, 16, 24, 24)
filters = y[:8, :27].reshape(8, 3, 3, 3); sequences = x.reshape(48, 96, 32)
systems = x.reshape(-1, 8, 8) + 8 * torch.eye(8); lengths = torch.full([96], 48)
"""
# The first has no values to compare, and the second no derivative for its first argument.
LEFT_OUT = {"torch.empty_like(x)", "torch.igamma(x, y)"}
ON_MATRICES = [statement for statement in SWEEP["STATEMENTS"] if statement not in LEFT_OUT]
ON_BATCHES = [
    "F.conv2d(batch, filters, padding=1)",
    "F.conv2d(batch, filters[:3, :1], groups=3)",
    "F.conv_transpose2d(batch, filters[:3], stride=2)",
    "F.conv3d(volume, y[:2, :108].reshape(2, 4, 3, 3, 3))",
    "F.max_pool2d(batch, 3, 1)",
    "F.avg_pool3d(volume, 3, 1)",
    "F.fold(F.unfold(batch, 3), 64, 3)",
    "F.batch_norm(batch, None, None, y[0, :3], y[1, :3], training=True)",
    "F.group_norm(volume, 2, y[0, :4])",
    "F.layer_norm(x, (n,), y[0], y[1])",
    "F.scaled_dot_product_attention(batch, batch, batch, is_causal=True)",
    "F.ctc_loss(sequences.log_softmax(2), index[:96, :9] % 31 + 1, lengths, lengths // 6)",
    "F.embedding(index[:64], x[:, :16])",
    "systems @ systems",
    "torch.linalg.solve(systems, systems.mT)",
    "torch.linalg.inv(systems)",
    "torch.linalg.cholesky(systems + systems.mT)",
    "flat.cumsum(0)",
    "flat.sort()",
    "flat.softmax(0)",
]


def bits_of(statement):
    """Of each result, and of the gradients of those that have a history."""
    torch.manual_seed(0)
    x, y = ((torch.rand(SIDE, SIDE) * 0.8 + 0.1).requires_grad_() for _ in range(2))
    names = {"torch": torch, "x": x, "y": y}
    exec(SWEEP["SETUP"] + BATCHES, names)
    result = eval(statement, names)
    results = [
        torch.as_tensor(part) for part in (result if isinstance(result, tuple) else [result])
    ]
    if outputs := [part for part in results if part.requires_grad]:
        seeds = [torch.rand_like(output) for output in outputs]
        results += torch.autograd.grad(outputs, (x, y), seeds, materialize_grads=True)
    return [part.numpy(force=True).tobytes() for part in results]


@pytest.mark.parametrize("statement", ON_MATRICES + ON_BATCHES)
def test_one_thread_and_three_give_the_same_bits(statement):
    alone, shared = (with_threads(count, lambda: bits_of(statement)) for count in (1, 3))
    assert [a == b for a, b in zip(alone, shared, strict=True)] == [True] * len(alone)
