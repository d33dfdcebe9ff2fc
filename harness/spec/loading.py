"""Loading and validation of sweep files, with the command line's --set overrides applied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from harness.errors import InputError, Problems, suggest
from harness.spec import sweep_file
from harness.spec.documents import override, read_document
from harness.spec.fields import Section
from harness.spec.sweep_file import IncludeFile, SweepFile

MAX_FILES = 200  # the most files that one sweep may include, directly or indirectly
S = TypeVar("S", bound=Section)


@dataclass(frozen=True)
class Sweep:
    """One sweep file, or the several that an `include` file names or holds."""

    name: str
    parts: dict[Path, SweepFile]


def load_sweep(reference: str, assignments: Sequence[str] = ()) -> Sweep:
    """Load a sweep file or a shipped sweep. `assignments` apply to every included file."""
    parts: dict[Path, SweepFile] = {}
    names: dict[Path, str] = {}
    applied: set[str] = set()
    problems = Problems()

    def visit(path: Path, ancestors: tuple[Path, ...], keys: dict[str, Any] | None = None) -> None:
        if path.resolve() in ancestors:
            raise InputError(f"{path}: include: the file includes itself")
        if path.resolve() in names:
            return
        if len(names) >= MAX_FILES:
            raise InputError(f"{reference}: includes more than {MAX_FILES} files")
        document = keys or read_document(path)
        has_include = "include" in document
        for assignment in assignments:
            steps = assignment.partition("=")[0].strip().split(".")
            if has_include and steps != ["name"]:
                continue
            if steps[0] == "methods" and len(steps) > 1:
                document["methods"] = methods = _expand_methods(document.get("methods"))
                # Apply a change to a method only in the included files that list that method.
                if (
                    ancestors
                    and len(steps) > 2
                    and isinstance(methods, dict)
                    and steps[1] not in methods
                ):
                    continue
            override(document, assignment)
            applied.add(assignment)
        file: IncludeFile | SweepFile = (
            validate(IncludeFile, document, f"{path}: ", path.parent)
            if has_include
            else validate(SweepFile, document, f"{path}: ", path.parent)
        )
        names[path.resolve()] = file.name
        if isinstance(file, SweepFile):
            parts[path] = file
            return
        for number, included in enumerate(file.include):
            with problems.collect():
                if isinstance(included, str):
                    visit(_locate(included, path.parent), (*ancestors, path.resolve()))
                else:  # It is treated as a file in the same folder, and named so in messages.
                    own = path.with_name(f"{path.name}, include.{number}")
                    visit(own, (*ancestors, path.resolve()), {"name": file.name} | included)

    path = _locate(reference, Path())
    visit(path, ())
    problems.raise_if_any()
    if unused := [assignment for assignment in assignments if assignment not in applied]:
        raise InputError(*(f"--set {one}: no included file has that method" for one in unused))
    return Sweep(names[path.resolve()], parts)


def _expand_methods(methods: Any) -> Any:
    """Expand a file's `methods` to a mapping, so that setting a key in one keeps the others."""
    if methods is None:
        from landa import PAPER_METHODS  # torch is slow to import

        return dict.fromkeys(PAPER_METHODS)
    return sweep_file.as_entries(methods)


def validate(section: type[S], value: Any, where: str, folder: Path | None = None) -> S:
    """Validate `value` as `section`, or raise an InputError that lists every problem.

    Relative paths are resolved against `folder`.
    """
    try:
        return section.model_validate(value, context=folder and {"folder": folder})
    except ValidationError as error:
        raise InputError(*(where + _explain(section, e) for e in error.errors())) from None


def _explain(section: type[Section], error: Any) -> str:
    """Rewrite one pydantic error as a message for the user."""
    steps = [str(step) for step in error["loc"]]
    message = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if error["type"] == "extra_forbidden":
        message = (
            f"no such key; {suggest(steps[-1], _section_at(section, steps[:-1]).model_fields)}"
        )
    elif error["type"] == "missing":
        message = "is missing"
    elif error["type"] == "string_type" and error["input"] is None:
        message = "has no value"
    elif error["type"] in ("model_type", "dict_type"):
        message = "should hold keys and values"
    return f"{'.'.join(steps)}: {message}" if steps else message


def _section_at(section: type[Section], steps: Sequence[str]) -> type[Section]:
    """Return the section at a dotted path, whose steps include positions and the user's keys."""
    is_item = False
    for step in steps:
        if not is_item and (field := section.model_fields.get(step)):
            section, is_item = next(_sections_in(field.annotation), (section, False))
        else:
            is_item = False
    return section


def _sections_in(annotation: Any, is_item: bool = False) -> Iterator[tuple[type[Section], bool]]:
    """Yield the sections that a type mentions, and whether each is an item of a list or mapping."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation, is_item
    for argument in get_args(annotation):
        yield from _sections_in(argument, is_item or get_origin(annotation) in (list, dict))


def _locate(reference: str, folder: Path) -> Path:
    path = folder / reference
    if path.is_file():
        return path
    shipped = {file.stem: file for file in Path(str(files("harness.shipped"))).glob("*.yaml")}
    if reference in shipped:
        return shipped[reference]
    hint = suggest(reference, sorted(shipped))
    raise InputError(f"{path}: is neither a file nor a shipped sweep; {hint}")
