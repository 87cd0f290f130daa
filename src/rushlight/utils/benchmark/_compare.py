"""Tables of measurements."""

from __future__ import annotations

from collections.abc import Iterable

from ._measurement import Measurement, select_unit, trim_sigfig, unit_to_english

_GREEN, _RED, _PLAIN = "\033[92m", "\033[31m", "\033[0m"
_Row = tuple[int, str]


class Compare:
    """One table for each label, with a row for each sub-label and a column for each description."""

    def __init__(self, results: Iterable[Measurement]) -> None:
        self._results: list[Measurement] = []
        self._trims = self._highlights = False
        self._colours_by: str | None = None
        self.extend_results(results)

    def extend_results(self, results: Iterable[Measurement]) -> None:
        """Add measurements to the tables."""
        for result in results:
            if not isinstance(result, Measurement):
                raise ValueError(f"Compare takes Measurements, not {type(result).__name__}")
            self._results.append(result)

    def trim_significant_figures(self) -> None:
        """Show only the digits that each measurement supports."""
        self._trims = True

    def colorize(self, rowwise: bool = False) -> None:
        """Show the best of each column, or row, in green, and times over twice that in red."""
        self._colours_by = "row" if rowwise else "column"

    def highlight_warnings(self) -> None:
        """Mark noisy measurements with their interquartile range."""
        self._highlights = True

    def print(self) -> None:
        """Write the tables to standard output."""
        print(self)

    def __str__(self) -> str:
        by_label: dict[str, list[Measurement]] = {}
        for result in Measurement.merge(self._results):
            by_label.setdefault(result.label or "", []).append(result)
        return "\n".join(self._table(label, results) for label, results in by_label.items())

    def _text(self, result: Measurement | None, scale: float) -> str:
        if result is None:
            return ""
        value = result.median / scale
        text = (
            f"{trim_sigfig(value, result.significant_figures):g}" if self._trims else f"{value:.1f}"
        )
        noisy = self._highlights and result.has_warnings
        return text + (f" (! {result.iqr / result.median:.0%})" if noisy else "")

    def _colour(self, cells: dict[tuple[_Row, str], Measurement], row: _Row, column: str) -> str:
        if self._colours_by is None or (row, column) not in cells:
            return ""
        best = min(
            result.median
            for (other_row, other_column), result in cells.items()
            if (
                other_row == row
                if self._colours_by == "row"
                else (other_row[0], other_column) == (row[0], column)
            )
        )
        median = cells[row, column].median
        return _GREEN if median <= 1.1 * best else _RED if median >= 2 * best else ""

    def _table(self, label: str, results: list[Measurement]) -> str:
        unit, scale = select_unit(min(result.median for result in results))
        several_envs = len({result.env for result in results}) > 1
        cells = {
            ((r.num_threads, f"({r.env})  " * several_envs + r.as_row_name), r.description or ""): r
            for r in results
        }
        rows = sorted(dict.fromkeys(row for row, _ in cells), key=lambda row: row[0])
        texts = {key: self._text(result, scale) for key, result in cells.items()}
        widths: dict[str, int] = {}
        for (_, column), text in texts.items():
            widths[column] = max(widths.get(column, len(column)), len(text))
        name_width = 6 + max(len(name) for _, name in rows)
        header = "  |  ".join(
            [" " * name_width, *(column.center(width) for column, width in widths.items())]
        )
        lines = ["[" + f" {label} ".center(len(header) - 2, "-") + "]", header]
        for index, row in enumerate(rows):
            if index == 0 or row[0] != rows[index - 1][0]:
                lines.append(f"{row[0]} threads: ".ljust(len(header), "-"))
            line = [f"      {row[1]}".ljust(name_width)]
            for column, width in widths.items():
                colour = self._colour(cells, row, column)
                line.append(
                    colour + texts.get((row, column), "").rjust(width) + (colour and _PLAIN)
                )
            lines.append("  |  ".join(line))
        return "\n".join([*lines, "", f"Times are in {unit_to_english(unit)}s ({unit}).", ""])
