"""An unpickler that builds data, runs no code of the file's choosing, and bounds its own work."""

from __future__ import annotations

import _compat_pickle
import io
import pickle
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import IO, Any, ClassVar

from .._C import Tensor
from ..storage import TypedStorage, UntypedStorage
from ._allowed import PYTHON_GLOBALS, TORCH_GLOBALS, added_by_name, refusal
from ._budget import Budget
from ._calls import check_call, check_method, check_state
from ._files import InflatedPickle, PiecewiseReader
from ._torch_names import find_torch_global

Step = Callable[[Any], None]
_STANDARD_STEPS: dict[int, Step] = dict(pickle._Unpickler.dispatch)


class _Memo(dict[Any, Any]):
    """Keeps its indices as text, since a file could choose integers that collide."""

    def __setitem__(self, index: int, value: object) -> None:
        dict.__setitem__(self, hex(index), value)

    def __getitem__(self, index: int) -> Any:
        return dict.__getitem__(self, hex(index))


def _guarded(
    codes: bytes, before: Step | None = None, after: Step | None = None
) -> dict[int, Step]:
    """The standard steps for these opcodes, between two checks."""

    def guard(standard: Step) -> Step:
        def step(unpickler: RestrictedUnpickler) -> None:
            if before:
                before(unpickler)
            standard(unpickler)
            if after:
                after(unpickler)

        return step

    return {code: guard(_STANDARD_STEPS[code]) for code in codes}


# The Python unpickler, because the native one has no way to check a step before it runs.
class RestrictedUnpickler(pickle._Unpickler):
    """Finds only allowed globals, and checks each step that calls, hashes or changes an object."""

    # What has been pushed since the last mark, and the stacks that the marks set aside.
    stack: list[Any]
    metastack: list[list[Any]]
    proto: int
    fix_imports: bool
    load_storage: Callable[[Any], Any] | None = None

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(file if isinstance(file, io.BytesIO) else PiecewiseReader(file), **options)
        self.memo = _Memo()
        self._added = added_by_name()
        self._stateful = {OrderedDict, Counter, *self._added.values()}
        self._budget = Budget(file, file.file_size if isinstance(file, InflatedPickle) else None)

    def load(self) -> Any:
        try:
            return super().load()
        except (pickle.UnpicklingError, RuntimeError, OSError, MemoryError):
            raise
        except EOFError as error:
            raise EOFError("load: the checkpoint is truncated") from error
        except Exception as error:
            cause = f"{type(error).__name__}: {error!s:.200}"
            raise pickle.UnpicklingError(f"load: the checkpoint is corrupt: {cause}") from error

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" in self._added:
            return self._added[f"{module}.{name}"]
        if self.proto < 3 and self.fix_imports:
            # Such a pickle has Python 2's names, as `xrange` for `range`.
            moved = _compat_pickle.IMPORT_MAPPING.get(module, module), name
            module, name = _compat_pickle.NAME_MAPPING.get((module, name), moved)
        full_name = f"{module}.{name}"
        if full_name in self._added:
            return self._added[full_name]
        if full_name in PYTHON_GLOBALS:
            return PYTHON_GLOBALS[full_name]
        if full_name in TORCH_GLOBALS:
            return find_torch_global(module, name)
        raise refusal(f"Unsupported global: GLOBAL {full_name:.200} is not allowed by default")

    def persistent_load(self, persistent_id: Any) -> Any:
        if self.load_storage is None:
            raise refusal("a storage is out of place")
        return self.load_storage(persistent_id)

    def get_extension(self, code: int) -> None:
        raise refusal(f"the extension code {code} is not allowed")

    def _instantiate(self, klass: Any, args: list[Any]) -> None:
        check_call(self._budget, klass, tuple(args))
        super()._instantiate(klass, args)  # type: ignore[misc]
        self._measure_result()

    def _check_call(self) -> None:
        check_call(self._budget, self.stack[-2], self.stack[-1])

    def _check_call_with_keywords(self) -> None:
        check_call(self._budget, self.stack[-3], self.stack[-2], self.stack[-1])

    def _measure_result(self) -> None:
        if isinstance(self.stack[-1], (tuple, frozenset)):
            self._budget.measure(self.stack[-1])

    def _check_build(self) -> None:
        target, state = self.stack[-2:]
        if type(target) not in self._stateful and not isinstance(target, Tensor):
            raise refusal(f"setting the state of a {type(target).__name__} is not allowed")
        check_method(target, "__setstate__")
        check_state(self._budget, type(target), state)

    def _check_insertion(self, target: object, keys: list[Any]) -> None:
        if isinstance(target, (Tensor, TypedStorage, UntypedStorage)):
            raise refusal(f"setting the items of a {type(target).__name__} is not allowed")
        self._budget.pay_to_insert(keys)

    def _check_set_item(self) -> None:
        self._check_insertion(self.stack[-3], [self.stack[-2]])

    def _check_set_items(self) -> None:
        self._check_insertion(self.metastack[-1][-1], self.stack[::2])

    def _check_add_items(self) -> None:
        check_method(self.metastack[-1][-1], "add")
        check_method(self.metastack[-1][-1], "update")
        self._budget.pay_to_insert(self.stack)

    def _check_append(self) -> None:
        check_method(self.stack[-2], "append")

    def _check_appends(self) -> None:
        check_method(self.metastack[-1][-1], "append")
        check_method(self.metastack[-1][-1], "extend")

    def _check_dict(self) -> None:
        self._budget.pay_to_insert(self.stack[::2])

    def _check_frozenset(self) -> None:
        self._budget.pay_to_insert(self.stack)

    def _check_persistent_id(self) -> None:
        if type(self.stack[-1]) is not tuple:
            raise refusal("a reference to a storage must be a tuple")
        self._budget.pay_to_hash(self.stack[-1])

    def _read_bytearray(self) -> None:
        """Unlike the standard step, this allocates only as much as the file holds."""
        _STANDARD_STEPS[pickle.BINBYTES8[0]](self)
        self.stack[-1] = bytearray(self.stack[-1])

    dispatch: ClassVar[dict[int, Step]] = {
        **_STANDARD_STEPS,
        **_guarded(pickle.REDUCE + pickle.NEWOBJ, _check_call, _measure_result),
        **_guarded(pickle.NEWOBJ_EX, _check_call_with_keywords, _measure_result),
        **_guarded(
            pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3, None, _measure_result
        ),
        **_guarded(pickle.FROZENSET, _check_frozenset, _measure_result),
        **_guarded(pickle.BUILD, _check_build),
        **_guarded(pickle.SETITEM, _check_set_item),
        **_guarded(pickle.SETITEMS, _check_set_items),
        **_guarded(pickle.ADDITEMS, _check_add_items),
        **_guarded(pickle.APPEND, _check_append),
        **_guarded(pickle.APPENDS, _check_appends),
        **_guarded(pickle.DICT, _check_dict),
        **_guarded(pickle.BINPERSID, _check_persistent_id),
        pickle.BYTEARRAY8[0]: _read_bytearray,
    }
