"""The verdict, in at most three sentences.

They give the best method, the significant differences, and the smallest detectable difference.
"""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from harness.reports.sections.summary import shown_refits
from harness.reports.statistics.comparisons import Comparison, Gains
from harness.reports.statistics.intervals import MAX_MARGIN
from harness.reports.statistics.scores import distinct_rows, mean_score, row_title
from harness.reports.tables import joined, signed
from harness.spec.cell import Setting


def verdict(refits: pd.DataFrame, gains: Mapping[Setting, Gains]) -> list[str]:
    sentences = (_best(refits), _differences(gains), _detection_limit(gains))
    return [sentence for sentence in sentences if sentence]


def verdict_caveats(gains: Mapping[Setting, Gains]) -> Iterator[str]:
    """Yield warnings about what the verdict omits because results are missing."""
    if missing := list(dict.fromkeys(title for own in gains.values() for title in own.missing)):
        why = "refits have failed or are missing, or share no seed"
        yield f"There is no comparison with {joined(missing)}: {why}."
    if any(len(c.scenarios) < c.planned for own in gains.values() for c in own.rivals):
        yield "The verdict is provisional: scenarios with missing cells are left out of it."


def leader(refits: pd.DataFrame) -> str:
    """Name the best method in a few words. Empty unless there are several, all finished."""
    best, top, is_complete = _best_methods(refits)
    among = " without target images" * bool(shown_refits(refits).sees_target.any())
    return f"Best{among}: {joined(best)} ({top:.2f})" if best and is_complete else ""


def _best(refits: pd.DataFrame) -> str | None:
    best, top, is_complete = _best_methods(refits)
    if not best:
        return None
    limits = [] if is_complete else ["finished every scenario"]
    limits += ["see no target image"] if shown_refits(refits).sees_target.any() else []
    among = f"Of the methods that {joined(limits)}, " if limits else ""
    verb = "has" if len(best) == 1 else "have"
    return f"{among}{joined(best)} {verb} the highest mean accuracy ({top:.2f})."


def _best_methods(refits: pd.DataFrame) -> tuple[list[str], float, bool]:
    """Return the best of the methods that see no target image, their mean, and if all have one."""
    shown = shown_refits(refits)
    rows, cases = distinct_rows(shown[~shown.sees_target]), shown.place.nunique()
    scores = {row_title(row): mean_score(row, cases=cases) for row in rows}
    means = {title: score.mean for title, score in scores.items() if score.mean is not None}
    top = max(means.values(), default=0)
    best = [f"“{title}”" if "," in title else title for title, m in means.items() if m == top]
    return best * (len(means) > 1), top, len(means) == len(rows)


def _differences(gains: Mapping[Setting, Gains]) -> str | None:
    clauses = {setting: _clause(own) for setting, own in gains.items() if _fair_comparisons(own)}
    if not clauses:
        return None
    setting = next(iter(clauses))
    title = _fair_comparisons(gains[setting])[0].method.title
    if len(clauses) == 1:
        lead = "After tuning, " if setting == "tuned" else "Untuned, " * (len(gains) > 1)
        return f"{lead}{title} {clauses[setting]}."
    if clauses["default"] == clauses["tuned"]:
        return f"Both untuned and tuned, {title} {clauses[setting]}."
    return f"Untuned, {title} {clauses['default']}; after tuning, it {clauses['tuned']}."


def _fair_comparisons(gains: Gains) -> list[Comparison]:
    """Drop the rivals that have the advantage of target images, except in main comparisons."""
    return gains.main + [c for c in gains.others if c.method.sees_target or not c.rival.sees_target]


def _clause(gains: Gains) -> str:
    fair = _fair_comparisons(gains)

    def scope(comparison: Comparison) -> str:
        most = max(c.planned for c in fair)
        return f" in {comparison.planned} of {most} cases" if comparison.planned < most else ""

    def named(comparisons: Sequence[Comparison]) -> list[str]:
        return [f"{c.rival.title} ({signed(c.overall.difference)}{scope(c)})" for c in comparisons]

    significant = [c for c in fair if c.overall.conclusive]
    inconclusive = [c for c in fair if not c.overall.conclusive]
    # If many comparisons are inconclusive, name only the main ones.
    listed = [c for c in inconclusive if any(c is m for m in gains.main)]
    if len(inconclusive) - len(listed) <= 2:
        listed = inconclusive
    rest = "the other methods" if significant or listed else "any other method"
    if len(fair) < len(gains.rivals):
        rest += f" that {'see' if significant or listed else 'sees'} no target image"
    parts = {
        "ahead of": named([c for c in significant if c.overall.difference > 0]),
        "behind": named([c for c in significant if c.overall.difference < 0]),
        "not shown to differ from": named(listed) + [rest] * (len(listed) < len(inconclusive)),
    }
    *first, last = (f"{words} {joined(names)}" for words, names in parts.items() if names)
    return "is " + (f"{', '.join(first)}, and {last}" if first else last)


def _detection_limit(gains: Mapping[Setting, Gains]) -> str | None:
    judged = [c for own in gains.values() for c in own.main or _fair_comparisons(own)]
    if not judged:
        return None
    if any(c.overall.one_seed for c in judged):
        return (
            "With one seed, no difference that involves a seeded method can be called significant: "
            "run three seeds or more."
        )
    worst = max(judged, key=lambda c: c.overall.detectable)
    if seeds := max(c.overall.seeds_needed or 0 for c in judged):
        return (
            f"There are too few seeds for some comparisons: it would take about {seeds} to narrow "
            f"every interval to ±{MAX_MARGIN:.0f} points."
        )
    if not all(c.overall.informative for c in judged):
        return (
            f"It would take more test images to narrow every interval to ±{MAX_MARGIN:.0f} points."
        )
    main = list(dict.fromkeys(c.rival.title for own in gains.values() for c in own.main))
    against = f" from {joined(main, 'or')} that is" if main else ""
    remedy = "; more seeds would lower this limit" * worst.overall.limited_by_seeds
    return (
        f"A difference{against} smaller than {worst.overall.detectable:.1f} points could go "
        f"undetected{remedy}."
    )
