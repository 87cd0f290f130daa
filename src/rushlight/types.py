"""Names for annotations."""

from __future__ import annotations

import builtins
import os
from collections.abc import Sequence
from typing import IO

from ._C import Size, Tensor
from ._core.constants import device, dtype, layout
from .storage import TypedStorage, UntypedStorage

__all__ = ["Device", "FileLike", "Number", "Storage"]

Number = int | float | bool
Device = device | str | int | None
FileLike = str | os.PathLike | IO[bytes]
Storage = TypedStorage | UntypedStorage

_int = IntLikeType = builtins.int
_float = FloatLikeType = builtins.float
_bool = BoolLikeType = builtins.bool
_str, _complex = builtins.str, builtins.complex
_dtype, _device, _layout = dtype, device, layout
_Number = (int, float, bool)
_size = _symsize = Size | list[int] | tuple[int, ...]
_TensorOrTensors = Tensor | Sequence[Tensor]
