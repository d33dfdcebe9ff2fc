"""Time a method on shortened fits, and extrapolate to a whole fit."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from harness.embeddings.prompts import expand
from harness.execution import gpus
from harness.execution.isolation import IsolatedWorker
from harness.execution.worker import Worker
from harness.pipeline.estimates.sizes import Sizes, random_inputs
from harness.pipeline.resources import Resources
from harness.search.jobs import refit_job
from harness.spec.cell import Cell, CellPlan, Compute, WordInputs
from harness.store.fits import Outcome
from harness.store.records import Params
from landa.training.layers import FIRST_BATCHES

# The parameters that set the length of training, with the two values at which a fit is timed.
# A GPU replays its steps only after the first batches, and needs many of them to take any time.
LENGTHS = {
    "cpu": {"epochs": (1, 3), "steps": (50, 200)},
    "cuda": {"epochs": (1, 10), "steps": (FIRST_BATCHES + 10, 400)},
}
LENGTHS_WITH_WORDS = (1, 3)  # Each of these steps passes through the text encoder.
MOST_IMAGES = 4096  # in a source of a timed fit
TIMEOUT = 30.0  # seconds, for one timed fit


class NotTimedError(Exception):
    """A shortened fit failed or took too long. The message says why."""


@dataclass(frozen=True)
class Timing:
    """What a method's fit costs on sources with `counts` images."""

    counts: Sequence[int]
    per_unit: float  # the seconds for each epoch or step
    rest: float  # the seconds for everything else, with the default parameters
    searched_rest: float  # the same, averaged over the choices in the search space
    weights: int  # the bytes of its saved model

    def cost(
        self, cell: CellPlan, sizes: Sizes, sources: Sequence[str], searched: bool
    ) -> tuple[float, float]:
        """Return the seconds of one fit on `sources`: in its epochs or steps, and in the rest."""
        counts = [n for s, n in zip(cell.sources, sizes.sources(cell), strict=True) if s in sources]
        rest = (self.searched_rest if searched else self.rest) * sum(counts) / sum(self.counts)
        if not (name := _length_parameter(cell)):
            return 0.0, rest
        length, values = cell.defaults[name], cell.space.get(name)
        if searched and values:
            length = fmean(values if isinstance(values, list) else (values["low"], values["high"]))
        if cell.reads_words:  # The encoder's time does not depend on the images.
            return 0.0 if cell.after_pretraining is not None else self.per_unit * length, self.rest
        # An epoch passes over the largest source. A step takes one batch from each source.
        larger = max(counts) / max(self.counts) if name == "epochs" else 1
        return self.per_unit * length * larger * len(counts) / len(self.counts), rest

    def slowed(self, factor: float) -> "Timing":
        """Return the timing of a fit that takes `factor` times as long."""
        return replace(
            self,
            per_unit=factor * self.per_unit,
            rest=factor * self.rest,
            searched_rest=factor * self.searched_rest,
        )

    def pretraining(self, cell: CellPlan) -> float:
        """Return the seconds of the pretraining, which all of a method's cells share."""
        if cell.after_pretraining is None or not (name := _length_parameter(cell)):
            return 0.0
        return self.per_unit * cell.defaults[name] * len(cell.seeds)


def time_method(
    plan: CellPlan, sizes: Sizes, d: int, compute: Compute, resources: Resources
) -> Timing:
    """Fit the cell's method up to three times on random embeddings, in a child process."""
    counts = sizes.sources(plan)
    counts = [math.ceil(count * min(1, MOST_IMAGES / max(counts))) for count in counts]
    inputs, blocks = random_inputs(plan, counts, sizes.classes, d)
    encoders = resources.text_loaders([plan])
    if plan.reads_words:
        if not encoders or plan.dataset not in resources.images:
            raise NotTimedError("it needs the text encoder and the class names")
        words = WordInputs(
            encoder=next(iter(encoders)),
            classes=resources.images[plan.dataset].classes,
            prompts={domain: expand(own) for domain, own in plan.prompts.items()},
        )
        inputs = inputs.model_copy(update={"words": words})
    cell = Cell(**dict(plan), inputs=inputs, compute=compute, standard_data=False)
    build = partial(Worker, blocks, resources.plan.user_methods, encoders)
    # Once this process has used a GPU, as it may have to embed, a fork cannot even train on a CPU.
    worker = IsolatedWorker(build, fork=not gpus.visible_ids())

    def fit(changed: Params) -> Outcome:
        job = refit_job(cell, cell.defaults | changed, 0)
        job = job.model_copy(update={"keep": True, "timeout": TIMEOUT})
        try:
            outcome = Outcome.model_validate_json(worker(job.model_dump_json()))
        except RuntimeError as error:
            raise NotTimedError(str(error).strip().splitlines()[-1]) from None
        if outcome.error:
            is_slow = outcome.error.startswith("TimeoutError")
            raise NotTimedError(f"a fit takes over {TIMEOUT:g} s" if is_slow else outcome.error)
        return outcome

    name, lengths = _length_parameter(plan), LENGTHS[compute.device]
    low, high = (LENGTHS_WITH_WORDS if plan.reads_words else lengths[name]) if name else (0, 1)
    short, choices = {name: low} if name else {}, _other_choices(plan)
    with closing(worker):
        first = fit(choices | short)  # This also warms the process up.
        default = fit(short) if name or choices else first
        longer = fit({name: high}).seconds if name else default.seconds
    per_unit = max(longer - default.seconds, 0) / (high - low)
    rest, other = (max(one.seconds - low * per_unit, 0) for one in (default, first))
    return Timing(counts, per_unit, rest, (rest + other) / 2, len(default.weights or b""))


def _length_parameter(cell: CellPlan) -> str | None:
    return next((name for name in LENGTHS["cpu"] if type(cell.defaults.get(name)) is int), None)


def _other_choices(cell: CellPlan) -> Params:
    """Return a value other than the default for each parameter that is searched over a list."""
    lists = {name: values for name, values in cell.space.items() if isinstance(values, list)}
    return {name: v for name, values in lists.items() for v in values if v != cell.defaults[name]}
