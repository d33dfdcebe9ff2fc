"""A job is all that decides one result. Its hash is that result's key in the ledger."""

from typing import Literal

from harness.schema.cell import Cell, Compute, Frozen, Params, View
from harness.schema.sweep_file import Rule
from harness.store.digests import digest

# Not one of the sweep's seeds, so that changing those keeps the search.
SEARCH_SEED = 0


class Job(Frozen):
    """A worker is told nothing else, so nothing else can reach a result. Arrays go by name."""

    method: str
    version: int
    params: Params
    seed: int
    compute: Compute
    sources: tuple[str, ...]
    target: str | None
    train: dict[str, str]
    text: dict[str, str]
    class_text: str
    prompt_text: dict[str, str]
    rule: Rule | None = None  # of a search trial
    peek: str | None = None  # of a search trial under the oracle
    test: dict[str, str] = {}  # of a refit or a view
    view: Literal["raw", "extended"] | None = None
    unlabelled: str | None = None  # the target's training images
    generated: dict[str, str] = {}  # by the domain whose style they are in
    keep: bool = False  # whether to send back the weights, which decides nothing

    @property
    def key(self) -> str:
        # Without defaults, so that a field added later leaves the old keys as they are.
        return digest(self.model_dump(mode="json", exclude_defaults=True, exclude={"keep"}))


def search_job(cell: Cell, params: Params) -> Job:
    """Names no test image. Of the target it names the prompt only if the rule uses it, and the
    labels only under the oracle."""
    target = None if cell.rule == "held_out_source" else cell.target
    search = {"rule": cell.rule, "peek": cell.inputs.peek}
    return _job(cell, params, SEARCH_SEED, target).model_copy(update=search)


def refit_job(cell: Cell, params: Params, seed: int) -> Job:
    # Each scenario draws its own numbers, so that its seeds are further evidence in a verdict.
    own = int(digest(cell.scenario, seed)[:8], 16)
    job = _job(cell, params | (cell.control.changed if cell.control else {}), own, cell.target)
    unrelated = cell.inputs.control_text
    text = job.text | ({cell.target: unrelated} if unrelated else {})
    return job.model_copy(update={"test": cell.inputs.test, "text": text})


def view_job(cell: Cell, view: View) -> Job:
    job = refit_job(cell, {} if view.raw else cell.defaults | view.changed, SEARCH_SEED)
    return job.model_copy(update={"view": "raw" if view.raw else "extended"})


def _job(cell: Cell, params: Params, seed: int, target: str | None) -> Job:
    inputs = cell.inputs
    return Job(
        method=cell.method,
        version=cell.version,
        params=params,
        seed=seed if cell.seeded else 0,
        compute=cell.compute,
        sources=cell.sources,
        target=target,
        train=inputs.train,
        text={name: text for name, text in inputs.text.items() if name in (*cell.sources, target)},
        class_text=inputs.class_text,
        prompt_text=inputs.prompt_text,
        unlabelled=inputs.unlabelled if target else None,
        generated={
            to: name
            for to, name in inputs.generated.items()
            if to in ([target] if target else cell.sources)
        },
    )
