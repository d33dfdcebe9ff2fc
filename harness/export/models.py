"""Export a cell's weights to a folder that landa.load, `landa predict` and MLflow can read.

A folder is named after its model's content, and never gets another model.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from harness.models.card import About, Origin
from harness.models.mlflow_files import add_mlflow_files
from harness.search.progress import CellState
from harness.search.recommendation import Recommendation
from harness.spec.cell import Cell
from harness.spec.manifest import Manifest
from harness.store.digests import digest, sha256_of
from harness.store.files import errors_with_path, hard_link
from harness.store.fits import WeightStore
from harness.store.ledger import Calibration, Result
from harness.store.migrate import versions_in_folder
from harness.store.records import Params
from harness.store.workdir import LatestModel, Workdir
from landa.model import WEIGHTS, read_card, write

AVERAGE = "average"  # the method of a recommended model that has several members


class _Fitted(NamedTuple):
    """A model to save. Its weights are stored under the key of its result."""

    cell: Cell
    result: Result
    method: str
    params: Params
    setting: str
    calibration: Calibration | None


def save_models(
    states: Iterable[CellState],
    recommendations: Iterable[Recommendation],
    origins: Mapping[tuple[str, str], tuple[Origin, int]],
    manifest: Manifest,
    workdir: Workdir,
) -> None:
    """Write each cell's model and each recommended one, unless its folder is up to date.

    `origins` has the origin and the dimension of the embeddings, by data set and backbone. A cell
    whose embeddings this run did not read keeps the model that it has.
    """
    for state in states:
        origin = origins.get((state.cell.dataset, state.cell.backbone))
        is_calibrating = state.calibration and not state.calibration.result
        if origin and _weights(state, workdir) and not is_calibrating:
            _save(_of_cell(state), *origin, manifest, workdir)
    for one in _with_weights(recommendations, workdir):
        if origin := origins.get((one.cell.dataset, one.cell.backbone)):
            _save(_of_recommendation(one), *origin, manifest, workdir)


def saved_model(state: CellState, name: str, workdir: Workdir) -> Path | None:
    """Return the folder of a cell's model. None if it is missing or has an earlier result's."""
    entry = state.model
    return (
        _folder_with(entry.key, workdir.model(name, state.cell), workdir)
        if entry and entry.succeeded
        else None
    )


def saved_recommendation(one: Recommendation, name: str, workdir: Workdir) -> Path | None:
    """Return the folder of a recommended model, on the same terms as `saved_model`."""
    return _folder_with(one.fit.key, workdir.model(name, one.cell), workdir) if one.fit else None


def _folder_with(key: str, folder: Path, workdir: Workdir) -> Path | None:
    with suppress(OSError, ValueError, LookupError):
        card, fits = read_card(folder), WeightStore(workdir.fits)
        if card["about"]["ledger_key"] == key and key in fits:
            return folder if card["weights_sha256"] == sha256_of(fits.path(key)) else None
    return None


def stale_folders(
    states: Iterable[CellState],
    recommendations: Iterable[Recommendation],
    name: str,
    workdir: Workdir,
) -> list[str]:
    """List the model folders that belong to no current result. They are never deleted."""
    fits = WeightStore(workdir.fits)
    cells = [state.cell for state in states if state.model and state.model.key in fits]
    cells += [one.cell for one in _with_weights(recommendations, workdir)]
    current = {workdir.model(name, cell) for cell in cells}
    return sorted(path.name for path in set(workdir.models(name).glob("*")) - current)


def _with_weights(
    recommendations: Iterable[Recommendation], workdir: Workdir
) -> list[Recommendation]:
    fits = WeightStore(workdir.fits)
    return [one for one in recommendations if one.is_new and one.fit and one.fit.key in fits]


def _weights(state: CellState, workdir: Workdir) -> Path | None:
    """Return the stored weights of a cell's model, if it has been fitted and they are intact."""
    entry, fits = state.model, WeightStore(workdir.fits)
    return fits.path(entry.key) if entry and entry.succeeded and entry.key in fits else None


def _of_cell(state: CellState) -> _Fitted:
    entry = state.model
    assert entry
    assert entry.result
    params = state.cell.defaults | entry.changed
    return _Fitted(
        state.cell, entry.result, state.cell.method, params, entry.stage, state.calibrated
    )


def _of_recommendation(one: Recommendation) -> _Fitted:
    assert one.result
    assert one.fit
    members = [_of_cell(state) for state in one.members]
    method, params = members[0].method, members[0].params
    if len(members) > 1:
        method, params = AVERAGE, {fit.cell.label: fit.params for fit in members}
    setting = "final" if one.refitted else members[0].setting
    return _Fitted(one.cell, one.fit, method, params, setting, one.result.calibration)


def _save(fit: _Fitted, origin: Origin, d: int, manifest: Manifest, workdir: Workdir) -> None:
    cell, key = fit.cell, fit.result.key
    about = About(
        **dict(origin),
        **cell.model_dump(include={"compute", "dataset", "sources", "target", "prompts", "shots"}),
        method=fit.method,
        params=fit.params,
        setting=fit.setting,
        seed=cell.seeds[0],
        accuracy=fit.result.accuracy,
        ledger_key=key,
    )
    temperature = fit.calibration.temperature if fit.calibration else None
    weights, classes = WeightStore(workdir.fits).path(key), manifest.classes[cell.dataset]
    content = _content(about, classes, temperature, sha256_of(weights))
    folder = _folder(workdir, manifest.name, cell, content)
    versions = (
        fit.result.versions
        or versions_in_folder(workdir.model_version(manifest.name, cell), key)
        or manifest.versions
    )
    add_mlflow_files(folder, versions)
    if _content_of(folder) != content or not _has_weights(folder, sha256_of(weights)):
        with errors_with_path(folder):
            stored = about.model_dump(mode="json")
            write(folder, weights.read_bytes(), classes, d, stored, temperature)
        hard_link(weights, folder / WEIGHTS)
    workdir.set_latest_model(manifest.name, cell, LatestModel(folder=folder.name, content=content))


def _folder(workdir: Workdir, name: str, cell: Cell, content: str) -> Path:
    """Return the folder that has this model or has lost it, or else a new one."""
    latest = workdir.latest_model(name, cell)
    if _content_of(unversioned := workdir.model_version(name, cell)) == content:
        return unversioned
    earlier = [workdir.model(name, cell)] if latest and latest.content == content else []
    # Look further if the user has saved a model of their own over this one.
    new = (workdir.model_version(name, cell, content, str(n)) for n in count())
    return next(f for f in chain(earlier, new) if _content_of(f) in (content, None))


def _content(about: Any, classes: Sequence[str], temperature: float | None, weights: str) -> str:
    """Hash all that makes up a model. Keys that an earlier release lacked count as defaults."""
    with suppress(ValidationError):
        about = About.model_validate(about).model_dump(mode="json")
    return digest(about, classes, temperature, weights)


def _content_of(folder: Path) -> str | None:
    """Hash the model that a folder's card describes. None if the card is missing or damaged."""
    with suppress(OSError, ValueError, LookupError):
        card = read_card(folder)
        temperature = card.get("temperature")
        return _content(card["about"], card["classes"], temperature, card["weights_sha256"])
    return None


def _has_weights(folder: Path, sha256: str) -> bool:
    return (folder / WEIGHTS).is_file() and sha256_of(folder / WEIGHTS) == sha256
