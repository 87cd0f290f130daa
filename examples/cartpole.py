"""Learns to balance a pole by policy gradients, acting on one observation at a time.

This is plain PyTorch code: `python -m rushlight examples/cartpole.py` runs it on Rushlight.
"""

import math
import random
import time

import torch
from torch import nn
from torch.distributions import Categorical

EPISODES, LONGEST_EPISODE, DISCOUNT = 600, 500, 0.99


def advance(state: list[float], push_right: bool, dt: float = 0.02) -> list[float]:
    _, speed, angle, spin = state
    sin, cos = math.sin(angle), math.cos(angle)
    push = ((10 if push_right else -10) + 0.05 * spin**2 * sin) / 1.1
    spin_rate = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - cos**2 / 11))
    rates = [speed, push - 0.05 * spin_rate * cos / 1.1, spin, spin_rate]
    return [value + dt * rate for value, rate in zip(state, rates, strict=True)]


def play(policy: nn.Module) -> torch.Tensor:
    """The log-probability of each action in one episode."""
    state = [random.uniform(-0.05, 0.05) for _ in range(4)]
    log_probs: list[torch.Tensor] = []
    while abs(state[0]) < 2.4 and abs(state[2]) < 0.21 and len(log_probs) < LONGEST_EPISODE:
        choices = Categorical(logits=policy(torch.tensor(state)))
        action = choices.sample()
        log_probs.append(choices.log_prob(action))
        state = advance(state, bool(action))
    return torch.stack(log_probs)


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    policy = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 2))
    optimizer = torch.optim.Adam(policy.parameters(), lr=3e-3)
    lengths, start = [], time.perf_counter()
    for episode in range(1, EPISODES + 1):
        log_probs = play(policy)
        returns = 1 - DISCOUNT ** torch.arange(len(log_probs), 0, -1)
        advantages = (returns - returns.mean()) / returns.std()
        optimizer.zero_grad()
        (-(log_probs * advantages).sum()).backward()
        optimizer.step()
        lengths.append(len(log_probs))
        if episode % 50 == 0:
            recent = sum(lengths[-50:]) / 50
            print(
                f"episode {episode:3}: balanced for {recent:3.0f} steps  {'#' * int(recent / 12)}"
            )
    seconds = time.perf_counter() - start
    print(
        f"{sum(lengths):,} steps in {seconds:.2f} s: {sum(lengths) / seconds:,.0f} steps a second"
    )


if __name__ == "__main__":
    main()
