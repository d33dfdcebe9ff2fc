"""Format an overview as a table with its legend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from harness.reports.blocks import Bold, Divider, Table, Underlined
from harness.reports.overview.columns import MEAN, Column
from harness.reports.overview.rows import Row
from harness.reports.statistics.scores import NO_SCORE
from harness.reports.tables import WITH_TARGET_IMAGES, joined
from harness.search.recommendation import LABEL
from harness.spec.table_layout import Layout, Sees

HEADINGS: dict[Sees, str] = {
    "text": "Without images",
    "sources": "With labelled source images",
    "target": WITH_TARGET_IMAGES,
}
TUNED = "§"


@dataclass(frozen=True)
class Overview:
    columns: Sequence[Column]
    rows: Sequence[Row]
    layout: Layout
    protocol: Sequence[str] = ()  # sentences on how the scores were measured

    @property
    def table(self) -> Table:
        extras = self._extras
        header = ["Method", *(column.header for column in self.columns), *extras]
        lines: list[list[str]] = []
        for sees, own in groupby(self.rows, lambda row: row.sees):
            if sees == "target" or len({row.sees for row in self.rows}) > 1:
                lines.append([Divider(HEADINGS[sees]), *[""] * (len(header) - 1)])
            for row in own:
                entries = (self._entry(row, number) for number in range(len(self.columns)))
                others = {"Rank": _number(row.rank), "Time (s)": _number(row.seconds)}
                lines.append([row_title(row), *entries, *(others[name] for name in extras)])
        groups = ["", *(column.group for column in self.columns), *[""] * len(extras)]
        return Table(header, lines, " ".join(self.legend), ["main"], groups * self._is_grouped)

    @property
    def legend(self) -> Iterator[str]:
        rows, columns = self.rows, self.columns
        yield from self.protocol
        if self.layout.deviations and any(s.deviation is not None for r in rows for s in r.scores):
            yield "± is the standard deviation over seeds."
        styles = {type(self._entry(row, n)) for row in rows for n in range(len(columns))}
        if Bold in styles:
            yield f"The best is in bold{', and the second is underlined' * (Underlined in styles)}."
        if len({row.sees == "target" for row in rows}) > 1:
            yield "Methods that see target images are ranked separately."
        if any(c.key != MEAN and len(c.places) > 1 for c in columns) or self._has_only_means:
            yield "A column is the mean over its scenarios."
        if "Rank" in self._extras:
            yield "Rank is the mean rank over the scenarios."
        if "Time (s)" in self._extras:
            yield "Time is the mean for one fit and its scoring, without embedding or search."
        if any(row.method == LABEL for row in rows):
            yield (
                "The recommended model is the average of its sweep's methods that see no target "
                "image, after any search. It has only the first seed, and is not ranked."
            )
        if any(score == NO_SCORE for row in rows if not row.source for score in row.scores):
            yield "A mean is left out (–) where a row lacks some of its scenarios."
        if self._marks_tuning and self.layout.setting == "both":  # Other rows say so by name.
            yield f"{TUNED} marks where the recommended model's members were tuned."
        elif self._marks_tuning:
            yield f"{TUNED} marks a result after tuning."
        elif tuned := [row.title for row in rows if any(row.tuned) and row.method != LABEL]:
            yield f"Tuned: {joined(tuned)}."
        for title, own in groupby(columns, lambda column: column.group):
            if short := [f"{c.title} ({c.header})" for c in own if _is_abbreviated(c)]:
                yield f"{title}: {', '.join(short)}."
        for row in (row for row in rows if row.source):
            yield f"{row_title(row)} is from {row.source}. It was not run here, and is not ranked."

    @property
    def _is_grouped(self) -> bool:
        return len({c.benchmark for c in self.columns}) > 1 and not self._has_only_means

    @property
    def _marks_tuning(self) -> bool:
        """Whether tuned entries are marked. If no row is mixed, the legend lists the tuned rows."""
        return any(map(_is_mixed, self.rows))

    @property
    def _has_only_means(self) -> bool:
        return all(column.key == MEAN for column in self.columns)

    @property
    def _extras(self) -> list[str]:
        """The headers of the last columns, except those in which no row has an entry."""
        wanted = self.layout.extras
        has_rank = "rank" in wanted and any(row.rank is not None for row in self.rows)
        has_time = "time" in wanted and any(row.seconds is not None for row in self.rows)
        return ["Rank"] * has_rank + ["Time (s)"] * has_time

    def _entry(self, row: Row, column: int) -> str:
        score = row.scores[column]
        text = score.text if self.layout.deviations else score.text.partition(" ±")[0]
        if score.mean is not None and row.tuned and row.tuned[column] and self._marks_tuning:
            text += f" {TUNED}"
        rivals = [other.scores[column].mean for other in self.rows if row.competes_with(other)]
        means = [mean for mean in rivals if mean is not None]
        if score.mean is None or len(means) < 2:
            return text
        better = {mean for mean in means if mean > score.mean}
        if len(better) == 1 and len(means) > 2:
            return Underlined(text)
        return text if better else Bold(text)


def row_title(row: Row) -> str:
    return row.title + " (published)" * bool(row.source)


def _is_mixed(row: Row) -> bool:
    """Whether a row is tuned in some columns, and has untuned results in others."""
    return len({t for t, s in zip(row.tuned, row.scores, strict=False) if s.mean is not None}) > 1


def _is_abbreviated(column: Column) -> bool:
    return column.key != MEAN and column.title not in column.header


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return "<0.1" if value < 0.05 else f"{value:,.{int(value < 99.95)}f}"
