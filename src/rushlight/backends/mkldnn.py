"""oneDNN, which is not used. Its switches can be set and read."""

from types import SimpleNamespace

from .._compat.absent import is_available

__all__ = ["deterministic", "enabled", "is_available"]

enabled = True
deterministic = False
conv, matmul, rnn = (SimpleNamespace(fp32_precision="none") for _ in range(3))
