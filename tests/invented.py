"""Build cell states with made-up results, to test reports without fitting anything."""

from types import SimpleNamespace

import numpy as np
from sweeping import CPU

from harness.labels import pack
from harness.search.progress import read_state
from harness.spec.cell import Cell, Inputs
from harness.spec.manifest import Manifest
from harness.store.ledger import Result

LABELS = np.arange(1000) % 10


def as_cell(plan, standard_data=True):
    names = {domain: f"{plan.dataset} {plan.backbone} {domain}" for domain in plan.prompts}
    inputs = Inputs(
        train={source: names[source] for source in plan.sources},
        test=names,
        text=names,
        class_text=plan.title,  # otherwise methods with equal parameters would share a result
        prompt_text={},
        labels=dict.fromkeys(names, pack(LABELS)),
    )
    return Cell(**dict(plan), inputs=inputs, compute=CPU, standard_data=standard_data)


def state_of(cell, accuracy):
    """Build a cell's state from `accuracy(cell, seed, domain)`, in percent or None if not run.

    Each refit is correct on the first images, so a better refit is correct wherever a worse one is.
    """
    weights = {f"weight/{source}": 0.5 for source in cell.sources}
    ledger = SimpleNamespace(results={}, suggestions={})
    for entry in read_state(cell, ledger).default:
        scores = {domain: accuracy(cell, entry.number, domain) for domain in cell.prompts}
        if None in scores.values():
            continue
        wrong = {domain: np.arange(1000) >= round(10 * score) for domain, score in scores.items()}
        ledger.results[entry.key] = Result(
            key=entry.key,
            started=0,
            seconds=0,
            accuracy=scores,
            balanced={domain: score / 2 for domain, score in scores.items()},
            predictions={domain: pack((LABELS + mask) % 10) for domain, mask in wrong.items()},
            diagnostics=weights | {"bound_term": 1} if cell.method == "landa" else {},
        )
    return read_state(cell, ledger)


def invent(plans, accuracy, compare="landa", notes=()):
    cells = tuple(map(as_cell, plans))
    manifest = Manifest(
        name="invented", notes=notes, data=(), classes={}, compare=compare, versions={}, cells=cells
    )
    return manifest, [state_of(cell, accuracy) for cell in cells]
