"""Top-level functions whose modules are too heavy to load with the package."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    from ..serialization import MAP_LOCATION

    Model = TypeVar("Model", bound=Callable[..., Any])


def save(
    obj: object,
    f: Any,
    pickle_module: Any = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` to a path or a binary file as a checkpoint. See `serialization.save`."""
    import pickle

    from .. import serialization

    serialization.save(
        obj, f, pickle_module or pickle, pickle_protocol, _use_new_zipfile_serialization
    )


def load(
    f: Any,
    map_location: MAP_LOCATION = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read a checkpoint from a path or a binary file. See `serialization.load`."""
    from .. import serialization

    return serialization.load(
        f, map_location, pickle_module, weights_only=weights_only, mmap=mmap, **pickle_load_args
    )


if TYPE_CHECKING:

    @overload
    def compile(model: Model, **options: Any) -> Model: ...
    @overload
    def compile(model: None = None, **options: Any) -> Callable[[Model], Model]: ...


def compile(model: Any = None, **options: Any) -> Any:
    """`model` itself, which runs eagerly. `compiler.compile` lists the options."""
    from .. import compiler

    return compiler.compile(model, **options)
