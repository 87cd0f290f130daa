"""The options that a layer passes on when it makes its tensors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def factory_kwargs(kwargs: Mapping[str, Any] | None) -> dict[str, Any]:
    """One dict of `device`, `dtype` and `memory_format`, given directly or in `factory_kwargs`."""
    direct = dict(kwargs or {})
    nested = dict(direct.pop("factory_kwargs", {}))
    if unknown := direct.keys() - {"device", "dtype", "memory_format"}:
        raise TypeError(f"factory_kwargs: unexpected kwargs {sorted(unknown)}")
    if repeated := direct.keys() & nested.keys():
        raise TypeError(f"factory_kwargs: {', '.join(sorted(repeated))} specified twice")
    return nested | direct
