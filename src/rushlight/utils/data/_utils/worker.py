"""What a loader and its worker processes tell each other."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import pickle
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


@dataclasses.dataclass(frozen=True)
class WorkerInfo:
    """Which worker this is, with its seed and its own copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_worker_info: WorkerInfo | None = None


def _generate_state(base_seed: int, worker_id: int) -> list[int]:
    """The four words with which a worker seeds NumPy."""
    entropy = [worker_id, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
    return [int(word) for word in np.random.SeedSequence(entropy).generate_state(4)]


def get_worker_info() -> WorkerInfo | None:
    """A description of the DataLoader worker that calls this, or None in any other process."""
    return _worker_info


class _Recipe(NamedTuple):
    """The arguments of `_DatasetKind.create_fetcher`."""

    kind: int
    dataset: Any
    auto_collation: bool
    collate_fn: Callable[[Any], Any]
    drop_last: bool


class _Outcome(enum.Enum):
    """What a reply carries."""

    BATCH = enum.auto()
    END_OF_STREAM = enum.auto()
    FAILURE = enum.auto()


class Failure:
    """An exception in a worker, in a form that can always be pickled."""

    def __init__(self, error: BaseException, worker_id: int) -> None:
        self.message = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker_id}.\n"
            f"Original {''.join(traceback.format_exception(error))}"
        )
        self.pickled_type = b""
        with contextlib.suppress(pickle.PicklingError, AttributeError):
            self.pickled_type = pickle.dumps(type(error))

    def as_exception(self) -> BaseException:
        """An exception of the same type if that takes a message, and else a RuntimeError."""
        try:
            error: BaseException = pickle.loads(self.pickled_type)(_Verbatim(self.message))
        except Exception:
            return RuntimeError(self.message)
        return error


class _Verbatim(str):
    """Keeps a traceback readable in KeyError, which shows the repr of its argument."""

    def __repr__(self) -> str:
        return str.__str__(self)
