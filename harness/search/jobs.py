"""Jobs. A job holds every input of one result, and its hash is that result's key in the ledger."""

from typing import Literal

from pydantic import ConfigDict

from harness.spec.cell import CLIP_SCALE, Cell, Compute, View, WordInputs
from harness.spec.sweep_file import Rule
from harness.store.digests import digest
from harness.store.records import FrozenModel, Params

# Independent of the sweep's seeds, so that changing them does not invalidate the search.
SEARCH_SEED = 0


class Job(FrozenModel):
    """The description of one search trial, refit or view. It refers to arrays by name.

    A worker reads only what the job names, so changing any input changes the job's key.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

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
    rule: Rule | None = None  # set only for a search trial
    peek: str | None = None  # the target's labelled training images, for the oracle's trials
    test: dict[str, str] = {}  # set only for a refit or a view
    view: Literal["raw", "extended"] | None = None
    unlabelled: str | None = None  # the target's training images
    generated: dict[str, str] = {}  # generated images, by the domain that they imitate
    edits: str | None = None  # a hash of the edits to built-in code; see store.source_code
    figure_edits: str | None = None
    thresholds: tuple[float, ...] = ()  # the scores that a trial needs to go on; see `pruning`
    rerun: float | None = None  # when its cell was last asked to run again
    logit_scale: float = CLIP_SCALE
    words: WordInputs | None = None
    pretraining: str | None = None  # a hash of all that decides the result of `Method.pretrain`
    # These five are not part of the key.
    pretrained: bytes | None = None  # that result, if another job has computed it
    pretraining_error: str | None = None  # or why that job could not
    keep: bool = False  # whether to return the weights, or a trial's held-out probabilities
    timeout: float | None = None  # seconds, for each of it and its `others`
    others: tuple["Job", ...] = ()  # trials that run with this one, and share its first stages

    @property
    def with_others(self) -> tuple["Job", ...]:
        return (self, *self.others)

    @property
    def key(self) -> str:
        # Exclude default values, so that adding a field later does not change existing keys.
        excluded = {"pretrained", "pretraining_error", "keep", "timeout", "others"}
        return digest(self.model_dump(mode="json", exclude_defaults=True, exclude=excluded))


def search_job(
    cell: Cell, params: Params, calibrating: bool = False, thresholds: tuple[float, ...] = ()
) -> Job:
    """Build the job for one search trial. It never refers to test images.

    It includes the target's prompt only if the selection rule uses it, and the target's labels only
    under the oracle. The job that calibrates a model is such a trial, often its winner.
    """
    rule = cell.trial_rule(calibrating)
    target = None if rule == "held_out_source" else cell.target
    has_trials = calibrating or cell.inputs.train
    train = (cell.inputs.held_out or cell.inputs.train) if has_trials else {}
    search = {"rule": rule, "peek": cell.inputs.peek, "train": train, "thresholds": thresholds}
    job = _job(cell, params, SEARCH_SEED + cell.repetition, target)
    generated = cell.inputs.generated if rule == "cautious" else job.generated
    return job.model_copy(update=search | {"generated": generated})


def refit_job(cell: Cell, params: Params, seed: int) -> Job:
    """Build the job that fits on all training images and scores on the test images."""
    # Derive a different seed for each scenario, so that scenarios give independent evidence. Only
    # a method that pretrains keeps the sweep's seed, so that its scenarios can share that step.
    pretrains = cell.after_pretraining is not None
    fit_seed = seed if pretrains else int(digest(cell.scenario, seed)[:8], 16)
    job = _job(cell, params | (cell.control.changed if cell.control else {}), fit_seed, cell.target)
    unrelated = cell.inputs.control_text
    text = job.text | ({cell.target: unrelated} if unrelated else {})
    train = cell.inputs.draws.get(seed, job.train)
    words = job.words
    if words and words.prompts and cell.control and cell.control.prompt:
        prompts = words.prompts | {cell.target: (cell.control.prompt,)}
        words = words.model_copy(update={"prompts": prompts})
    changes = {"train": train, "test": cell.inputs.test, "text": text, "words": words}
    return job.model_copy(update=changes)


def final_job(cell: Cell, params: Params, seed: int) -> Job:
    """Build the job that fits on the sources' test images too. It is therefore never scored."""
    changes = {"train": cell.inputs.everything, "test": {}}
    return refit_job(cell, params, seed).model_copy(update=changes)


def view_job(cell: Cell, view: View) -> Job:
    """Build the job that computes one panel of the embedding figures."""
    job = refit_job(cell, {} if view.raw else cell.defaults | view.changed, SEARCH_SEED)
    kind = "raw" if view.raw else "extended"
    return job.model_copy(update={"view": kind, "figure_edits": cell.figure_edits})


def _job(cell: Cell, params: Params, seed: int, target: str | None) -> Job:
    inputs, seed = cell.inputs, seed if cell.seeded else 0
    if words := inputs.words:
        prompts = {name: p for name, p in words.prompts.items() if name in (*cell.sources, target)}
        words = words.model_copy(update={"prompts": prompts})
    return Job(
        method=cell.method,
        version=cell.version,
        edits=cell.edits,
        rerun=cell.rerun,
        params=params,
        seed=seed,
        compute=cell.compute,
        sources=cell.sources,
        target=target,
        train=inputs.train,
        text={name: text for name, text in inputs.text.items() if name in (*cell.sources, target)},
        class_text=inputs.class_text,
        prompt_text=inputs.prompt_text,
        logit_scale=inputs.logit_scale,
        words=words,
        pretraining=_pretraining_key(cell, params, seed),
        unlabelled=inputs.unlabelled if target else None,
        generated={
            to: name
            for to, name in inputs.generated.items()
            if to in ([target] if target else cell.sources)
        },
    )


def _pretraining_key(cell: Cell, params: Params, seed: int) -> str | None:
    if cell.after_pretraining is None or not (words := cell.inputs.words):
        return None
    read = {name: value for name, value in params.items() if name not in cell.after_pretraining}
    code = (cell.method, cell.version, cell.edits, cell.rerun, cell.compute.model_dump())
    return digest(*code, words.encoder, words.classes, read, seed)
