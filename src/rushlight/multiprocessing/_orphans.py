"""Ends a worker process when its parent has ended."""

from __future__ import annotations

import multiprocessing
import os
import threading
from collections.abc import Callable

_SECONDS_BETWEEN_CHECKS = 1.0


def end_with_parent(farewell: Callable[[], object] = lambda: None) -> None:
    """Once the parent has gone, call `farewell` on another thread, and then exit at once."""
    parent, first_parent_id = multiprocessing.parent_process(), os.getppid()
    assert parent is not None

    def watch() -> None:
        # The library watches a pipe, which any later fork of the parent holds open.
        while parent.is_alive() and os.getppid() == first_parent_id:
            parent.join(_SECONDS_BETWEEN_CHECKS)
        try:
            farewell()
        finally:
            os._exit(1)

    threading.Thread(target=watch, name="parent watcher", daemon=True).start()
