"""Summarise what each rule gained or lost in each problem, as CSV."""

import sys
from collections.abc import Collection

import pandas as pd

from benchmarks.choosing.problems import Problem

LEFT_OUT = "the rule that did best on the other sets"


def columns_of(problem: Problem) -> dict[str, str]:
    sources = "several sources" if len(problem.sources) > 1 else "one source"
    return {"set": problem.path.stem, "kind": f"{sources}, {problem.size} images"}


def with_left_out_sets(rows: pd.DataFrame, rules: Collection[str]) -> pd.DataFrame:
    """Add the rows of LEFT_OUT, which on each set is the best of `rules` on all other sets."""
    means = rows[rows.rule.isin(rules)].pivot_table("points", "set", "rule")
    added = []
    for name in means.index:
        best = means.drop(name).mean().idxmax()
        print(f"Without {name}, the best rule is: {best}", file=sys.stderr)
        added.append(rows[(rows.set == name) & (rows.rule == best)].assign(rule=LEFT_OUT))
    return pd.concat([rows, *added])


def summary(rows: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Tabulate each rule's points. Sets count equally in a mean, and `worst` is one problem."""

    def means(column: str) -> pd.DataFrame:
        by_set = rows.groupby(list(dict.fromkeys(["rule", column, "set"]))).points.mean()
        return by_set.groupby(["rule", column]).mean().unstack()

    worst = rows.pivot_table("points", "rule", "kind", "min").add_prefix("worst: ")
    parts = [means("set").mean(axis=1).to_frame("mean"), *map(means, ("set", "kind", *by)), worst]
    return pd.concat(parts, axis=1).loc[rows.rule.unique()].round(2)
