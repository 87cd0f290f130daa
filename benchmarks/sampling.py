"""Time the samplers and the common distributions, beside PyTorch if it is installed."""

from __future__ import annotations

import importlib
import importlib.util
import timeit
from types import ModuleType

from timing import best_seconds

SETUP = """
loc, scale, chances, large = torch.randn(8), torch.rand(8) + 1, torch.rand(1, 4), torch.empty(2**18)
normal, policy = Normal(loc, scale), Categorical(logits=chances)
action, coins = policy.sample(), chances.bernoulli()
"""
CASES = [
    "torch.rand(4)",
    "torch.randn(4)",
    "torch.randn(64)",
    "torch.randint(10, (4,))",
    "torch.randperm(16)",
    "torch.multinomial(chances, 1)",
    "torch.dropout(loc, 0.5, True)",
    "large.uniform_()",
    "large.normal_()",
    "large.bernoulli_(0.5)",
    "Normal(loc, scale)",
    "Normal(0.0, 1.0)",
    "normal.log_prob(loc)",
    "normal.sample()",
    "normal.rsample()",
    "Categorical(logits=chances)",
    "policy.sample()",
    "policy.log_prob(action)",
    "policy.entropy()",
    "Bernoulli(logits=chances).log_prob(coins)",
    "Uniform(loc, 9.0).sample()",
    "HalfCauchy(scale).log_prob(scale)",
    "Gamma(scale, scale).rsample()",
]


def nanoseconds(library: ModuleType, statement: str) -> float:
    """The best time of one call, over a few runs of about 20 ms."""
    names = {**vars(importlib.import_module(f"{library.__name__}.distributions")), "torch": library}
    timer = timeit.Timer(statement, SETUP, globals=names)
    return best_seconds(timer, rounds=5, block_seconds=0.02) * 1e9


def main() -> None:
    """Print one row for each case."""
    libraries = [
        importlib.import_module(name)
        for name in ("rushlight", "torch")
        if importlib.util.find_spec(name)
    ]
    print(f"{'ns per call':44}" + "".join(f"{library.__name__:>12}" for library in libraries))
    for statement in CASES:
        times = [nanoseconds(library, statement) for library in libraries]
        ratio = f"{times[1] / times[0]:8.1f}x" if len(times) == 2 else ""
        print(f"{statement:44}" + "".join(f"{time:12,.0f}" for time in times) + ratio)


if __name__ == "__main__":
    main()
