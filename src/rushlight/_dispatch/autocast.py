"""Each thread's settings for automatic mixed precision. `casting.py` applies them."""

from __future__ import annotations

from _thread import _local

from .. import _C
from .._core import constants
from .._core.constants import DTYPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from .._C import Tensor

    Function = TypeVar("Function", bound=Callable[..., Any])

__all__ = [
    "autocast", "autocast_decrement_nesting", "autocast_increment_nesting", "clear_autocast_cache",
    "get_autocast_cpu_dtype", "get_autocast_dtype", "get_autocast_gpu_dtype",
    "is_autocast_cache_enabled", "is_autocast_cpu_enabled", "is_autocast_enabled",
    "set_autocast_cache_enabled", "set_autocast_cpu_dtype", "set_autocast_cpu_enabled",
    "set_autocast_dtype", "set_autocast_enabled", "set_autocast_gpu_dtype",
]  # fmt: skip


class Settings(_local):
    enabled = False  # on the CPU, the only device that computes
    caches = True
    nesting = 0

    def __init__(self) -> None:
        self.dtypes = {"cpu": DTYPES["bfloat16"]}
        # By the id of a weight: itself, what its cast depends on, and the cast.
        self.cache: dict[int, tuple[Tensor, tuple[Any, ...], Tensor]] = {}


settings = Settings()


def _kind_of(device_type: str) -> str:
    return device_type if device_type == "cpu" else constants.device(device_type).type


def _casters() -> list[Any]:
    return [handler for handler in _C._handlers() if hasattr(handler, "casts")]


def _enable_on_cpu(enabled: bool) -> None:
    """A caster is on the stack only while it has work, so a disabled region costs nothing."""
    settings.enabled = enabled
    casters = _casters()
    if not enabled:
        for caster in casters:
            caster.__exit__()
    elif not casters:
        from .casting import Caster

        Caster(settings).__enter__()


class autocast:
    """A block or decorator in which products and convolutions run in `dtype`.

    Losses, factorisations and other sensitive operations run in float32 there. float64 tensors,
    in-place calls and calls with `out=` are left alone. Run backward outside the block. For a
    device that is absent it is off, with a warning.
    """

    def __init__(
        self,
        device_type: str,
        dtype: constants.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"autocast: device_type must be a str, not {device_type!r}")
        self.device = _kind_of(device_type)
        self.fast_dtype = get_autocast_dtype(self.device) if dtype is None else dtype
        is_narrow = self.fast_dtype in (DTYPES["bfloat16"], DTYPES["float16"])
        self._enabled = bool(enabled) and self.device == "cpu" and is_narrow
        self._cache_enabled = settings.caches if cache_enabled is None else cache_enabled
        if enabled and not self._enabled:
            import warnings

            message = f"autocast to {self.fast_dtype} is not available on {self.device}; disabling"
            warnings.warn(message, stacklevel=2)

    def __enter__(self) -> autocast:
        outer = get_autocast_dtype(self.device), settings.caches, settings.enabled, bool(_casters())
        set_autocast_dtype(self.device, self.fast_dtype)
        vars(self).setdefault("_outer", []).append(outer)
        settings.caches = self._cache_enabled
        settings.nesting += 1
        if self.device == "cpu":
            _enable_on_cpu(self._enabled)
        return self

    def __exit__(self, *exception: object) -> None:
        settings.dtypes[self.device], settings.caches, enabled, had_caster = vars(self)[
            "_outer"
        ].pop()
        if autocast_decrement_nesting() == 0:
            clear_autocast_cache()
        if self.device == "cpu":
            # Inside a handler, autocast can be on while its caster is hidden.
            _enable_on_cpu(had_caster)
            settings.enabled = enabled

    def __call__(self, func: Function) -> Function:
        import functools

        @functools.wraps(func)
        def in_region(*args: Any, **kwargs: Any) -> Any:
            # A region of its own, since threads may be in the function at once.
            with autocast(self.device, self.fast_dtype, self._enabled, self._cache_enabled):
                return func(*args, **kwargs)

        return in_region  # type: ignore[return-value]


def as_now(device_type: str = "cpu") -> autocast:
    """A region with this thread's present settings, for running something again later."""
    dtype, enabled = get_autocast_dtype(device_type), is_autocast_enabled(device_type)
    return autocast(device_type, dtype, enabled)


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread autocasts on this kind of device, which only the CPU can."""
    return _kind_of(device_type) == "cpu" and settings.enabled


def set_autocast_enabled(*args: Any) -> None:
    """Takes a device type, by default "cuda", and a bool. Only the CPU's can be turned on."""
    if len(args) not in (1, 2) or not isinstance(args[-1], bool):
        raise TypeError(f"set_autocast_enabled() takes a device type and a bool, not {args}")
    device, enabled = args[0] if len(args) == 2 else "cuda", args[-1]
    if _kind_of(device) == "cpu":
        _enable_on_cpu(enabled)
    elif enabled:
        raise NotImplementedError(f"autocast cannot be enabled on {device}, which is absent")


def get_autocast_dtype(device_type: str) -> constants.dtype:
    """The dtype that this thread's autocast narrows to on this kind of device."""
    return settings.dtypes.get(_kind_of(device_type), DTYPES["float16"])


def set_autocast_dtype(device_type: str, dtype: constants.dtype) -> None:
    """Choose the dtype that this thread's autocast narrows to on this kind of device."""
    if not isinstance(dtype, constants.dtype):
        raise TypeError(f"set_autocast_dtype() takes a dtype, not {type(dtype).__name__}")
    settings.dtypes[_kind_of(device_type)] = dtype


def is_autocast_cache_enabled() -> bool:
    """Whether a weight is cast once for a whole region."""
    return settings.caches


def set_autocast_cache_enabled(enabled: bool) -> None:
    """Choose whether a weight is cast once for a whole region."""
    settings.caches = enabled


def clear_autocast_cache() -> None:
    """Drop this thread's casts of weights, as leaving the outermost region does."""
    settings.cache.clear()


def autocast_increment_nesting() -> int:
    """Count one more open region, and return their number."""
    settings.nesting += 1
    return settings.nesting


def autocast_decrement_nesting() -> int:
    """Count one open region fewer, and return their number."""
    settings.nesting -= 1
    return settings.nesting


def is_autocast_cpu_enabled() -> bool:
    """`is_autocast_enabled("cpu")`."""
    return settings.enabled


def set_autocast_cpu_enabled(enabled: bool) -> None:
    """`set_autocast_enabled("cpu", enabled)`."""
    set_autocast_enabled("cpu", enabled)


def get_autocast_cpu_dtype() -> constants.dtype:
    """`get_autocast_dtype("cpu")`."""
    return get_autocast_dtype("cpu")


def set_autocast_cpu_dtype(dtype: constants.dtype) -> None:
    """`set_autocast_dtype("cpu", dtype)`."""
    set_autocast_dtype("cpu", dtype)


def get_autocast_gpu_dtype() -> constants.dtype:
    """`get_autocast_dtype("cuda")`."""
    return get_autocast_dtype("cuda")


def set_autocast_gpu_dtype(dtype: constants.dtype) -> None:
    """`set_autocast_dtype("cuda", dtype)`."""
    set_autocast_dtype("cuda", dtype)
