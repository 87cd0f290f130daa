"""What was timed, and the times."""

from __future__ import annotations

import math
import statistics
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

_UNITS = {"ns": "nanosecond", "us": "microsecond", "ms": "millisecond", "s": "second"}
# An interquartile range above this share of the median marks a measurement as noisy.
NOISY = 0.1


def select_unit(t: float) -> tuple[str, float]:
    """The unit that suits a time in seconds, and its length in seconds."""
    scales = zip(_UNITS, (1e-9, 1e-6, 1e-3, 1.0), strict=True)
    return [("ns", 1e-9), *((unit, scale) for unit, scale in scales if t >= scale)][-1]


def unit_to_english(u: str) -> str:
    """The name of a unit that `select_unit` gives."""
    return _UNITS[u]


def trim_sigfig(x: float, n: int) -> float:
    """`x` rounded to `n` significant figures."""
    return float(f"{x:.{n}g}")


@dataclass(frozen=True)
class TaskSpec:
    """A statement, its set-up and its labels."""

    stmt: str
    setup: str
    global_setup: str = ""
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.label or self.stmt, self.sub_label]))

    def setup_str(self) -> str:
        """The set-up as a report shows it, or nothing if there is none."""
        if self.setup in ("", "pass"):
            return ""
        return "setup:" + (
            "\n" + textwrap.indent(self.setup, "  ") if "\n" in self.setup else " " + self.setup
        )

    def summarize(self) -> str:
        """The title, the description and the set-up."""
        return "\n".join(filter(None, [self.title, self.description, self.setup_str()]))


@dataclass(repr=False)
class Measurement:
    """The times of blocks of `number_per_run` runs. The fields of `task_spec` read through it."""

    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec
    metadata: dict[Any, Any] | None = None

    def __getattr__(self, name: str) -> Any:
        if name in {field.name for field in fields(TaskSpec)}:
            return getattr(self.task_spec, name)
        raise AttributeError(f"Measurement has no attribute {name!r}")

    @property
    def times(self) -> list[float]:
        """Seconds for one run, from each block."""
        return [time / self.number_per_run for time in self.raw_times]

    @property
    def median(self) -> float:
        """Seconds for one run, in the middle block."""
        return statistics.median(self.times)

    @property
    def mean(self) -> float:
        """Seconds for one run, on average."""
        return statistics.fmean(self.times)

    @property
    def _quartiles(self) -> list[float]:
        times = self.times
        return statistics.quantiles(times, method="inclusive") if len(times) > 1 else times * 3

    @property
    def iqr(self) -> float:
        """The interquartile range of `times`."""
        low, _, high = self._quartiles
        return high - low

    @property
    def significant_figures(self) -> int:
        """The digits of the median that its 90% confidence interval supports, from 1 to 5."""
        # The interquartile range of a normal distribution is 1.35 standard deviations.
        margin = 1.645 * max(self.iqr / 1.35, 25e-12) / math.sqrt(len(self.raw_times))
        return max(1, min(5, math.floor(math.log10(max(self.median / margin, 1)))))

    @property
    def has_warnings(self) -> bool:
        """Whether the times are too noisy to trust."""
        return not self.meets_confidence()

    def meets_confidence(self, threshold: float = NOISY) -> bool:
        """Whether the interquartile range is below `threshold` of the median."""
        return self.iqr < threshold * self.median or self.iqr == 0

    @property
    def title(self) -> str:
        return self.task_spec.title

    @property
    def env(self) -> str:
        return self.task_spec.env or "Unspecified env"

    @property
    def as_row_name(self) -> str:
        return self.task_spec.sub_label or self.task_spec.stmt

    def __repr__(self) -> str:
        unit, scale = select_unit(self.median)
        blocks, threads = len(self.raw_times), self.task_spec.num_threads
        lines = [object.__repr__(self), self.task_spec.summarize()]
        lines.append(f"  {'Median: ' * (blocks > 1)}{self.median / scale:.2f} {unit}")
        if blocks >= 4:
            low, _, high = (quartile / scale for quartile in self._quartiles)
            lines.append(f"  IQR:    {high - low:.2f} {unit} ({low:.2f} to {high:.2f})")
        lines.append(
            f"  {blocks} measurement{'s' * (blocks != 1)}, {self.number_per_run} runs each, "
            f"{threads} thread{'s' * (threads != 1)}"
        )
        if self.has_warnings:
            lines.append(
                f"  WARNING: the interquartile range is {self.iqr / self.median:.0%} of the median"
            )
        return "\n".join(lines)

    @staticmethod
    def merge(measurements: Iterable[Measurement]) -> list[Measurement]:
        """One measurement for each task, holding all of its times."""
        times: dict[TaskSpec, list[float]] = {}
        for measurement in measurements:
            times.setdefault(measurement.task_spec, []).extend(measurement.times)
        return [Measurement(1, merged, task) for task, merged in times.items()]
