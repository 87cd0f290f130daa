"""How factories make tensors when they are not told."""

from __future__ import annotations

from .. import _C
from . import constants

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, KeysView
    from typing import Any

_KEYWORDS = ("dtype", "device", "layout", "requires_grad", "pin_memory", "memory_format")
_KINDS = (
    constants.dtype,
    constants.device,
    constants.layout,
    bool,
    bool,
    constants.memory_format,
)


def _field(keyword: str) -> Any:
    position = _KEYWORDS.index(keyword)

    def read(self: TensorOptions) -> Any:
        return self[keyword] if keyword in self else _C._default_options()[position]

    return property(read, doc=f"The `{keyword}` that was given, or else the current default.")


class TensorOptions:
    """An immutable choice of factory keywords. A field left unset takes its default when read.

    `zeros(3, **options)` passes the fields that are set. `with options:` makes them the defaults
    of this thread's factories; there the dtype replaces only the default floating dtype.
    """

    __slots__ = ("_given",)
    _given: dict[str, Any]

    def __new__(
        cls,
        *,
        dtype: constants.dtype | None = None,
        device: constants.device | str | None = None,
        layout: constants.layout | None = None,
        requires_grad: bool | None = None,
        pin_memory: bool | None = None,
        memory_format: constants.memory_format | None = None,
    ) -> TensorOptions:
        device = None if device is None else constants.device(device)
        values = (dtype, device, layout, requires_grad, pin_memory, memory_format)
        given = {}
        for keyword, kind, value in zip(_KEYWORDS, _KINDS, values, strict=True):
            if isinstance(value, kind):
                given[keyword] = value
            elif value is not None:
                raise TypeError(
                    f"TensorOptions: {keyword} must be a {kind.__name__}, not {value!r}"
                )
        self = super().__new__(cls)
        object.__setattr__(self, "_given", given)
        return self

    dtype: constants.dtype = _field("dtype")
    device: constants.device = _field("device")
    layout: constants.layout = _field("layout")
    requires_grad: bool = _field("requires_grad")
    pin_memory: bool = _field("pin_memory")
    memory_format: constants.memory_format = _field("memory_format")

    def replace(self, **changes: Any) -> TensorOptions:
        """A copy with these fields changed. None unsets a field."""
        return TensorOptions(**self._given | changes)

    def keys(self) -> KeysView[str]:
        """The keywords of the fields that are set."""
        return self._given.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def __contains__(self, keyword: object) -> bool:
        return keyword in self._given

    def __getitem__(self, keyword: str) -> Any:
        return self._given[keyword]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"TensorOptions is immutable; use replace({name}=...)")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"TensorOptions is immutable; use replace({name}=None)")

    def __eq__(self, other: object) -> bool:
        return self._given == other._given if isinstance(other, TensorOptions) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self._given.items()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{keyword}={value!r}" for keyword, value in self._given.items())
        return f"TensorOptions({fields})"

    def __reduce__(self) -> tuple[object, ...]:
        return _from_keywords, (self._given,)

    def __enter__(self) -> TensorOptions:
        if "dtype" in self and not self["dtype"].is_floating_point:
            raise TypeError(f"only a floating dtype can be the default, not {self['dtype']}")
        _C._enter_options(**self._given)
        return self

    def __exit__(self, *exception: object) -> None:
        _C._leave_options()


def _from_keywords(given: dict[str, Any]) -> TensorOptions:
    return TensorOptions(**given)


def set_default_device(device: constants.device | str | None) -> None:
    """Choose the device that factories use in this thread. None restores the CPU."""
    _C._set_default_device(device)


def get_default_device() -> constants.device:
    """The device that factories use in this thread."""
    return _C._default_options()[1]
