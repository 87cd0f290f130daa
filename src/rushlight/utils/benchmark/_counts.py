"""Instruction counts by function."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ._measurement import TaskSpec

_ROWS_SHOWN = 18
# CPython's string-keyed lookups, whose cost depends on hashes and addresses.
_NOISE = re.compile(r"lookdict_unicode|unicodekeys_lookup|_Py_dict_lookup")


class FunctionCount(NamedTuple):
    """The instructions of one function."""

    count: int  # type: ignore[assignment]
    function: str


@dataclass(frozen=True, repr=False)
class FunctionCounts:
    """Counts by function, largest first. They add, subtract, scale and slice."""

    _data: tuple[FunctionCount, ...]
    inclusive: bool
    truncate_rows: bool = True

    @classmethod
    def of(cls, pairs: Iterable[tuple[int, str]], inclusive: bool) -> FunctionCounts:
        """From pairs of a count and a function, adding up those of one function."""
        totals: Counter[str] = Counter()
        for count, function in pairs:
            totals[function] += count
        rows = (FunctionCount(count, function) for function, count in totals.items() if count)
        return cls(tuple(sorted(rows, reverse=True)), inclusive)

    def __iter__(self) -> Iterator[FunctionCount]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, item: int | slice) -> FunctionCount | FunctionCounts:
        if isinstance(item, slice):
            return FunctionCounts(self._data[item], self.inclusive, truncate_rows=False)
        return self._data[item]

    def __add__(self, other: FunctionCounts) -> FunctionCounts:
        if self.inclusive != other.inclusive:
            raise ValueError("inclusive and exclusive counts cannot be combined")
        return self.of([*self, *other], self.inclusive)

    def __sub__(self, other: FunctionCounts) -> FunctionCounts:
        return self + other * -1

    def __mul__(self, factor: float) -> FunctionCounts:
        return self.of(
            ((int(count * factor), function) for count, function in self), self.inclusive
        )

    def transform(self, map_fn: Callable[[str], str]) -> FunctionCounts:
        """Rename the functions, adding up those that get one name."""
        return self.of(((count, map_fn(function)) for count, function in self), self.inclusive)

    def filter(self, filter_fn: Callable[[str], bool]) -> FunctionCounts:
        """Keep the functions whose names pass."""
        return self.of((row for row in self if filter_fn(row.function)), self.inclusive)

    def sum(self) -> int:
        """The total of the counts."""
        return sum(count for count, _ in self)

    def denoise(self) -> FunctionCounts:
        """Leave out the interpreter's dictionary lookups, which vary between runs."""
        return self.filter(lambda function: not _NOISE.search(function))

    def __repr__(self) -> str:
        width = max((len(str(count)) for count, _ in self), default=0)
        rows = [f"  {count:>{width}}  {function}" for count, function in self]
        if self.truncate_rows and len(rows) > _ROWS_SHOWN:
            rows[_ROWS_SHOWN // 2 : -_ROWS_SHOWN // 2] = ["  ..."]
        total = [] if self.inclusive else ["", f"Total: {self.sum()}"]
        return "\n".join([object.__repr__(self), *rows, *total])


def _without_locations(function: str) -> str:
    return re.sub(r"^[^:]*/| \[[^\[]*\]$", "", function)


@dataclass(frozen=True, repr=False)
class CallgrindStats:
    """The instructions of `number_per_run` runs. The baseline is the loop with no statement."""

    task_spec: TaskSpec
    number_per_run: int
    built_with_debug_symbols: bool
    baseline_inclusive_stats: FunctionCounts
    baseline_exclusive_stats: FunctionCounts
    stmt_inclusive_stats: FunctionCounts
    stmt_exclusive_stats: FunctionCounts
    stmt_callgrind_out: str | None

    def stats(self, inclusive: bool = False) -> FunctionCounts:
        """Each function's count less the baseline's. Inclusive counts take in what it calls."""
        if inclusive:
            return self.stmt_inclusive_stats - self.baseline_inclusive_stats
        return self.stmt_exclusive_stats - self.baseline_exclusive_stats

    def counts(self, *, denoise: bool = False) -> int:
        """The total over all runs."""
        return (self.stats().denoise() if denoise else self.stats()).sum()

    def delta(self, other: CallgrindStats, inclusive: bool = False) -> FunctionCounts:
        """These counts less the other's, by function."""
        return self.stats(inclusive) - other.stats(inclusive)

    def as_standardized(self) -> CallgrindStats:
        """Without directories and library names, so that two builds can be compared."""
        counts = {
            name: value for name, value in vars(self).items() if isinstance(value, FunctionCounts)
        }
        renamed = {name: value.transform(_without_locations) for name, value in counts.items()}
        return replace(self, stmt_callgrind_out=None, **renamed)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        baseline, threads = self.baseline_exclusive_stats, self.task_spec.num_threads
        return "\n".join([
            object.__repr__(self),
            self.task_spec.summarize(),
            f"{'All':>28}{'Noisy symbols removed':>28}",
            f"    Instructions: {self.counts():>10}{self.counts(denoise=True):>28}",
            f"    Baseline:     {baseline.sum():>10}{baseline.denoise().sum():>28}",
            f"{self.number_per_run} runs per measurement, {threads} thread{'s' * (threads != 1)}",
        ])  # fmt: skip
