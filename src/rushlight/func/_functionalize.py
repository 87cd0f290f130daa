"""A function without its writes."""

from __future__ import annotations

import functools
from typing import Any

from .. import _C
from .._C import Tensor
from .._dispatch.functionalization import Functionalization
from .._dispatch.windows import with_views_known
from ..utils._pytree import tree_map_only
from ._arguments import Function


def functionalize(func: Function, *, remove: str = "mutations") -> Function:
    """`func`, with each write inside it replaced by an operation that returns a new tensor.

    What it wrote to its inputs is copied to them at the end. So under `vmap` it may write a sample
    into a tensor that it made. With `remove="mutations_and_views"` it returns no views either.
    """
    if remove not in ("mutations", "mutations_and_views"):
        raise RuntimeError(
            f"functionalize: remove must be 'mutations' or 'mutations_and_views', not {remove!r}"
        )

    @functools.wraps(func, updated=())
    def pure(*args: Any, **kwargs: Any) -> Any:
        if _C.is_inference_mode_enabled():
            return with_views_known(functools.partial(pure, *args, **kwargs))
        handler = Functionalization(copies_views=remove != "mutations")
        result = handler.within(func, *args, **kwargs)
        result = tree_map_only(Tensor, handler.current, result)
        handler.write_back()
        return result

    return pure
