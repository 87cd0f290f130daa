"""Ordinary PyTorch code, which must pass, with the types that it must be found to have."""

from typing import Any, assert_type

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.data import DataLoader, TensorDataset

x = torch.randn(2, 3, requires_grad=True)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

# Sizes are spread or in a sequence.
assert_type(x, Tensor)
assert_type(torch.zeros((2, 3), dtype=torch.float64, device=device), Tensor)
assert_type(torch.ones(*x.shape[1:], 4).view(-1, 2).reshape([4, -1]).permute(1, 0), Tensor)
assert_type(torch.empty(size=x.shape, dtype=float).expand(np.int64(2), -1), Tensor)
assert_type(x.shape, torch.Size)
assert_type(x.shape[0], int)
assert_type(x.size()[1:] + (2,), torch.Size)  # noqa: RUF005
assert_type(x.shape.numel(), int)
assert_type(x.size(0), int)
assert_type(x.stride(), tuple[int, ...])

# Overloads and named results.
assert_type(x.max(), Tensor)
assert_type(torch.max(x, x), Tensor)
assert_type(x.max(dim=1).values, Tensor)
assert_type(torch.min(x, 1, keepdim=True), torch.return_types.min)
values, indices = x.topk(2)
assert_type(indices, Tensor)
assert_type(torch.aminmax(x).max, Tensor)
assert_type(torch.linalg.svd(x).Vh, Tensor)
assert_type(torch.linalg.slogdet(x).sign, Tensor)
assert_type(torch.where(x > 0, x, 0.0), Tensor)
assert_type(torch.where(x > 0), tuple[Tensor, ...])
assert_type(x.nonzero(), Tensor)
assert_type(x.nonzero(as_tuple=True), tuple[Tensor, ...])
assert_type(x.to(device).to("cpu", torch.half).to(torch.float).to(x).to(dtype=torch.long), Tensor)
assert_type(x.split(1), tuple[Tensor, ...])
assert_type(torch.atleast_2d(x), Tensor)
assert_type(torch.meshgrid([x[0], x[1]], indexing="ij"), tuple[Tensor, ...])

# Operators.
assert_type(1 - x**2 / np.float32(3) @ x.T, Tensor)
assert_type(~(x == 0) & (x >= x.mean()), Tensor)
assert_type(-x[0, ..., None][x[0] > 0], Tensor)
x[0] = 1
loss = x.sum()
loss += x.pow(2).mean() * 0.5
total = 0.0
total += loss.item()
first = ["a", "b"][x.argmax().item()]
for row in x:
    assert_type(row, Tensor)

# What Python attaches.
assert_type(torch.einsum("ij,kj->ik", x, x), Tensor)
assert_type(x.diff(dim=0).deg2rad_(), Tensor)
assert_type(torch.nansum(x, 0, out=loss), Tensor)
assert_type(torch.linalg.vector_norm(x, out=loss), Tensor)
assert_type(x.untyped_storage().nbytes(), int)
assert_type(x.grad, Tensor | None)
assert_type(x.dtype, torch.dtype)
assert_type(torch.contiguous_format, torch.memory_format)
assert_type(torch.finfo(torch.float32).eps, float)
assert_type(torch.Generator().manual_seed(0).seed(), int)
assert_type(torch.LongTensor([1, 2]) + 1, Tensor)
x.register_hook(lambda grad: grad * 2).remove()


class Network(nn.Module):
    mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 4), nn.ReLU())
        self.heads = nn.ModuleList([nn.Linear(4, 1) for _ in range(2)])
        self.scale = nn.Parameter(torch.ones(1))
        self.register_buffer("mean", torch.zeros(3))
        nn.init.zeros_(self.scale)

    def forward(self, x: Tensor) -> Tensor:
        hidden = F.dropout(self.body(x - self.mean), 0.1, self.training)
        return torch.cat([head(hidden) for head in self.heads], dim=-1) * self.scale


@torch.no_grad()
def decay(network: Network, rate: float) -> int:
    network.scale *= rate
    for parameter in network.parameters():
        parameter -= rate * parameter.sign()
    return sum(isinstance(module, _BatchNorm) for module in network.modules())


@torch.inference_mode
def predict(network: Network) -> Tensor:
    return network.forward(x)


network = Network().to(device).train()
assert_type(network, Network)
assert_type(network.scale, nn.Parameter)
assert_type(network(x), Any)
assert_type(decay(network, 0.1), int)
assert_type(predict(network), Tensor)
assert_type(torch.compile(network), Network)
optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 10)
for inputs, targets in DataLoader(TensorDataset(x, x), batch_size=2):
    optimizer.zero_grad()
    with torch.autocast("cpu", enabled=False), torch.enable_grad():
        assert_type(F.mse_loss(network(inputs), targets), Tensor).backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    optimizer.step()
    schedule.step()
(slope,) = torch.autograd.grad(loss, x)
assert_type(slope, Tensor)
hessian = torch.autograd.functional.hessian(torch.sum, x)
normal = torch.distributions.Normal(x, 1.0)
assert_type(normal.log_prob(normal.rsample((5,))), Tensor)
torch.save(network.state_dict(), "network.pt")
network.load_state_dict(torch.load("network.pt", map_location=device, weights_only=True))
