"""Results that another thread or a callback provides later."""

from __future__ import annotations

import concurrent.futures
import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

__all__ = ["Future", "collect_all", "wait_all"]

T = TypeVar("T")
S = TypeVar("S")


class Future(Generic[T]):
    """A result or an error that is set once."""

    def __init__(self, *, devices: Sequence[object] | None = None) -> None:
        if devices:
            raise ValueError(f"a Future's devices are GPUs, and there are none: got {devices}")
        self._state: concurrent.futures.Future[T] = concurrent.futures.Future()

    def done(self) -> bool:
        """Whether the result or the error has been set."""
        return self._state.done()

    def wait(self) -> T:
        """The result, once it has been set. Raises the error, if one was."""
        return self._state.result()

    def value(self) -> T:
        """`wait` for a future that is done."""
        if not self.done():
            raise RuntimeError("value() was called on a Future that is not done; use wait()")
        return self.wait()

    def set_result(self, result: T) -> None:
        """Complete the future, and run its callbacks."""
        self._complete(self._state.set_result, result)

    def set_exception(self, result: BaseException) -> None:
        """Complete the future with an error, and run its callbacks."""
        if not isinstance(result, Exception):
            raise AssertionError(f"set_exception takes an Exception, not {type(result).__name__}")
        self._complete(self._state.set_exception, result)

    def _complete(self, setter: Callable[[Any], None], value: object) -> None:
        try:
            setter(value)
        except concurrent.futures.InvalidStateError:
            raise RuntimeError("Future can only be marked completed once") from None

    def add_done_callback(self, callback: Callable[[Future[T]], object]) -> None:
        """Call `callback(self)` on completion, or now if that is past. Its errors are logged."""
        self._state.add_done_callback(lambda _: callback(self))

    def then(self, callback: Callable[[Future[T]], S]) -> Future[S]:
        """The future result of `callback(self)`, which is called on completion."""
        chained: Future[S] = Future()

        def run(done: Future[T]) -> None:
            try:
                result = callback(done)
            except Exception as cause:
                error = RuntimeError(f"a Future's callback raised {type(cause).__name__}: {cause}")
                error.__cause__ = cause
                chained.set_exception(error)
            else:
                chained.set_result(result)

        self.add_done_callback(run)
        return chained


def collect_all(futures: Sequence[Future[Any]]) -> Future[list[Future[Any]]]:
    """A future that gives the list of these when all are done, or the first error among them."""
    listed, lock = list(futures), threading.RLock()
    if any(future is None for future in listed):
        raise RuntimeError("Future can't be None")
    combined: Future[list[Future[Any]]] = Future()
    pending = len(listed)

    def count(done: Future[Any]) -> None:
        nonlocal pending
        with lock:
            pending -= 1
            if combined.done():
                return
            if error := done._state.exception():
                combined.set_exception(error)
            elif not pending:
                combined.set_result(listed)

    if not listed:
        combined.set_result(listed)
    for future in listed:
        future.add_done_callback(count)
    return combined


def wait_all(futures: Sequence[Future[Any]]) -> list[Any]:
    """The results of these futures, once all are done."""
    return [future.wait() for future in collect_all(futures).wait()]
