"""An unpickler that builds data and runs no code of the file's choosing."""

from __future__ import annotations

import pickle
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, ClassVar

from .._C import Tensor
from .._constants import DTYPES, LEGACY_NAMES
from ._torch_names import as_torch, find_torch_global

# Hashing a tuple recurses in C with no check, and visits a shared part each time that it occurs.
DEEPEST_TUPLE = 200
MOST_TUPLES_WITHIN_ONE = 10**7

SafeGlobal = Callable[..., Any] | tuple[Callable[..., Any], str]
_added: list[SafeGlobal] = []


def _encode(text: str, encoding: str) -> bytes:
    """How protocol 2 spells bytes."""
    if encoding != "latin1":
        raise pickle.UnpicklingError(
            f"Weights only load failed: the codec {encoding!r} is not allowed"
        )
    return text.encode("latin1")


def _from_contents(kind: type) -> Callable[..., Any]:
    """`bytes` or `bytearray`, which given a count would fill that much memory."""

    def build(contents: object = b"", *encoding: str) -> Any:
        if not isinstance(contents, bytes | str):
            raise _refuse(
                f"{kind.__name__} must come from its contents, not {type(contents).__name__}"
            )
        return kind(contents, *encoding)

    return build


_PYTHON_GLOBALS: dict[str, Any] = {
    **{f"builtins.{kind.__name__}": _from_contents(kind) for kind in (bytes, bytearray)},
    "_codecs.encode": _encode,
    **{f"{kind.__module__}.{kind.__name__}": kind for kind in (Counter, OrderedDict, complex, set)},
}
_REBUILDERS = "tensor tensor_v2 tensor_v3 meta_tensor_no_storage parameter parameter_with_state"
_TORCH_GLOBALS = {
    "torch.Size", "torch.Tensor", "torch.device", "torch.nn.parameter.Parameter",
    "torch.serialization._get_layout", "torch.storage.TypedStorage", "torch.storage.UntypedStorage",
    "torch._tensor._rebuild_from_type_v2",
    *(f"torch._utils._rebuild_{name}" for name in _REBUILDERS.split()),
    *(f"torch.{name}" for name in DTYPES),
    *(
        f"{module}.{name}{kind}"
        for module in ("torch", "torch.cuda")
        for name in LEGACY_NAMES.values()
        for kind in ("Storage", "Tensor")
    ),
}  # fmt: skip


def add_safe_globals(safe_globals: Iterable[SafeGlobal]) -> None:
    """Let `load` use these classes and functions. A pair gives the full name that files use."""
    _added.extend([entry for entry in safe_globals if entry not in _added])


def get_safe_globals() -> list[SafeGlobal]:
    """What `add_safe_globals` has allowed."""
    return list(_added)


def clear_safe_globals() -> None:
    """Undo every `add_safe_globals`."""
    _added.clear()


@contextmanager
def safe_globals(safe_globals: Iterable[SafeGlobal]) -> Iterator[None]:
    """`add_safe_globals` for one block."""
    fresh = [entry for entry in safe_globals if entry not in _added]
    add_safe_globals(fresh)
    try:
        yield
    finally:
        _added[:] = [entry for entry in _added if entry not in fresh]


def _with_name(entry: SafeGlobal) -> tuple[Callable[..., Any], str]:
    if isinstance(entry, tuple):
        return entry
    return entry, f"{as_torch(entry.__module__)}.{entry.__qualname__}"


def _refuse(reason: str) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"Weights only load failed: {reason}. If you trust the file, allow what it needs with "
        "torch.serialization.add_safe_globals, or pass weights_only=False to let it run any code"
    )


def _then_check_tuple(step: Callable[[Any], None]) -> Callable[[Any], None]:
    def checked(unpickler: RestrictedUnpickler) -> None:
        step(unpickler)
        unpickler.check_tuple()

    return checked


# The Python unpickler, because the native one lets a file set attributes on any class it names.
class RestrictedUnpickler(pickle._Unpickler):
    """Finds only allowed globals, and sets state only on instances of allowed classes."""

    stack: list[Any]

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(file, **options)
        self._allowed = _PYTHON_GLOBALS | {name: value for value, name in map(_with_name, _added)}
        self._stateful = {OrderedDict, Counter, *(_with_name(entry)[0] for entry in _added)}
        # By id: the depth, the count of tuples within, and the tuple, to keep the id its own.
        self._tuples: dict[int, tuple[int, int, object]] = {}

    def load(self) -> Any:
        try:
            return super().load()
        except (pickle.UnpicklingError, RuntimeError, OSError):
            raise
        except EOFError as error:
            raise EOFError("load: the checkpoint is truncated") from error
        except Exception as error:
            raise pickle.UnpicklingError(f"load: the checkpoint is corrupt: {error!r}") from error

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{'builtins' if module == '__builtin__' else module}.{name}"
        if full_name in self._allowed:
            return self._allowed[full_name]
        if full_name in _TORCH_GLOBALS:
            return find_torch_global(module, name)
        raise _refuse(f"Unsupported global: GLOBAL {full_name} is not allowed by default")

    def get_extension(self, code: int) -> None:
        raise _refuse(f"the extension code {code} is not allowed")

    def build(self) -> None:
        target = self.stack[-2]
        if type(target) not in self._stateful and not isinstance(target, Tensor):
            raise _refuse(f"setting the state of a {type(target).__name__} is not allowed")
        pickle._Unpickler.dispatch[pickle.BUILD[0]](self)  # type: ignore[arg-type]

    def read_bytearray(self) -> None:
        """Unlike the standard step, this allocates only as much as the file holds."""
        pickle._Unpickler.dispatch[pickle.BINBYTES8[0]](self)  # type: ignore[arg-type]
        self.stack[-1] = bytearray(self.stack[-1])

    def check_tuple(self) -> None:
        made = self.stack[-1]
        inner = [self._tuples[id(item)] for item in made if id(item) in self._tuples]
        depth = 1 + max((entry[0] for entry in inner), default=0)
        count = 1 + sum(entry[1] for entry in inner)
        if depth > DEEPEST_TUPLE or count > MOST_TUPLES_WITHIN_ONE:
            raise _refuse(
                f"tuples nest more than {DEEPEST_TUPLE} deep or {MOST_TUPLES_WITHIN_ONE} in all"
            )
        self._tuples[id(made)] = depth, count, made

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: build,
        pickle.BYTEARRAY8[0]: read_bytearray,
        **{
            code: _then_check_tuple(pickle._Unpickler.dispatch[code])
            for code in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3
        },
    }
