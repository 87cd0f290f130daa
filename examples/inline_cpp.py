"""Moves a loop whose steps depend on each other into C++: python -m rushlight inline_cpp.py"""

import time
from collections.abc import Callable

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor discount(const torch::Tensor& rewards, double factor) {
  torch::Tensor returns = rewards.clone();
  const auto values = returns.accessor<float, 1>();
  for (int64_t step = values.size(0) - 2; step >= 0; --step) {
    values[step] += static_cast<float>(factor) * values[step + 1];
  }
  return returns;
}
"""


def discount(rewards: torch.Tensor, factor: float) -> torch.Tensor:
    returns = rewards.clone()
    for step in reversed(range(len(rewards) - 1)):
        returns[step] += factor * returns[step + 1]
    return returns


def timed(
    name: str, function: Callable[[torch.Tensor, float], torch.Tensor], rewards: torch.Tensor
) -> torch.Tensor:
    start = time.perf_counter()
    returns = function(rewards, 0.99)
    print(f"{name}: {(time.perf_counter() - start) * 1e3:.2f} ms")
    return returns


def main() -> None:
    compiled = load_inline("discounting", SOURCE, functions=["discount"])
    torch.manual_seed(0)
    rewards = torch.rand(100_000)
    expected = timed("Python", discount, rewards)
    torch.testing.assert_close(timed("C++", compiled.discount, rewards), expected)


if __name__ == "__main__":
    main()
