"""Validation of a sweep file's method entries against each method's parameter types."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from harness.errors import InputError, Problems, suggest
from harness.spec.loading import validate
from harness.spec.sweep_file import Generated, Interval, MethodEntry
from harness.spec.user_methods import UserMethod
from harness.store.records import Params
from landa import METHODS, Choice, Method, Range
from landa.space import BatchSize, Space, check


@dataclass(frozen=True)
class Variant:
    """A method as configured by one entry of the sweep file."""

    label: str  # the entry's key
    name: str  # the method's name
    method: Method  # with the sweep file's `params` applied
    published: Method  # with the published settings, before `params` is applied
    space: dict[str, Any]  # the search space, in the manifest's format
    compared: bool
    curves: dict[str, list[Any]] = field(default_factory=dict)  # the grid of each parameter
    generated: Generated | None = None
    has_text: bool = True  # whether its backbone has a text encoder
    user_method: UserMethod | None = None  # None for a built-in method
    search_fault: str | None = None  # why its space cannot be searched; `space` is then empty

    @property
    def title(self) -> str:
        """The name in tables: the entry's key, or the method's title if the key is its name."""
        if self.label != self.name:
            return self.label
        return ("" if self.has_text else self.method.textless_title) or self.method.title

    @property
    def description(self) -> str:
        """The text for a table's legend.

        A user's method does not inherit its description, which would describe another method.
        """
        if self.user_method:
            return vars(self.user_method.kind).get("description", "")
        return self.method.description if self.label == self.name else ""

    @property
    def defaults(self) -> Params:
        return params_of(self.method)

    @property
    def fixed(self) -> Params:
        """The parameters that `params` changed from the published settings."""
        published = params_of(self.published)
        return {name: value for name, value in self.defaults.items() if value != published[name]}


def resolve_variant(
    label: str,
    entry: MethodEntry,
    common: Params,
    published: Mapping[str, Params],
    load: Callable[[str], UserMethod],
    without_text: str | None = None,
) -> Variant:
    """Validate one method entry and resolve its parameters, search space and curves.

    `common` is the sweep's top-level `params`, and `published` holds the data set's published
    settings by method. `load` imports a user-defined method. `without_text` is the backbone's label
    if it has no text encoder.
    """
    name, where, problems = entry.method or label, f"methods.{label}", Problems()
    user_method = None
    if ":" in name and (entry.method or " " not in name):
        with problems.collect(f"{where}: "):
            user_method = load(name)
        problems.raise_if_any()
    elif name not in METHODS:
        hint = ". For one of your own, write file.py:Class" if "." in name else ""
        raise InputError(f"{where}: there is no method {name}; {suggest(name, METHODS)}{hint}")
    name, kind = (user_method.name, user_method.kind) if user_method else (name, METHODS[name])
    if kind.reads_generated != bool(entry.generated):
        why = "is missing: name a folder or a generator" if kind.reads_generated else "has no use"
        problems.add(f"{where}.generated: {why}")

    params = {}
    for key in sorted(common.keys() & _hints(kind).keys()):
        with problems.collect(f"params.{key}: "):
            params[key] = _convert(kind, key, common[key])
    for key, value in (entry.params or {}).items():
        with problems.collect(f"{where}.params.{key}: "):
            params[key] = _convert(kind, key, value)
    space = {key: values for key, values in kind.space.items() if key not in params}
    if entry.search is not None:
        space = {}
        for key, values in entry.search.items():
            with problems.collect(f"{where}.search.{key}: "):
                if key in params:
                    raise InputError("is fixed by params too; keep one of the two")
                space[key] = _search_dimension(kind, key, values)
    curves = {}
    for key, values in entry.curves.items():
        with problems.collect(f"{where}.curves.{key}: "):
            curves[key] = list(dict.fromkeys(_convert(kind, key, value) for value in values))
    problems.raise_if_any()

    given = {**_published_for(kind, published), **(kind.textless if without_text else {})}
    try:
        method = replace(base := build_method(kind, given), **params)
    except ValueError as error:
        raise InputError(f"{where}.params: {error}") from None
    try:
        space, search_fault = _searchable(method, space), None
    except ValueError as error:
        space, search_fault = {}, str(error)
    if without_text:
        if entry.search is None:
            space = {key: values for key, values in space.items() if key not in kind.textless}
        grids = {key: v.options for key, v in space.items() if isinstance(v, Choice)} | curves
        tried = (replace(method, **{key: v}) for key, values in grids.items() for v in values)
        if any(one.needs_text() for one in (method, *tried)):
            raise InputError(
                f"{where}: needs text, and {without_text} has none; remove the method, or "
                "move it to a sweep with an image-text backbone"
            )
    for key in curves.keys() & method.idle():
        problems.add(f"{where}.curves.{key}: has no effect given the other parameters' values")
    for key in _always_inactive(method, space):
        del space[key]
        if entry.search:
            problems.add(
                f"{where}.search.{key}: has no effect given the other parameters' values; "
                "docs/methods.md says which parameter enables it"
            )
    problems.raise_if_any()
    stored = {key: asdict(v) if isinstance(v, Range) else v.options for key, v in space.items()}
    searched, stored_curves = to_jsonable_python(stored), to_jsonable_python(curves)
    has_text = not without_text
    return Variant(
        label,
        name,
        method,
        base,
        searched,
        entry.compared,
        stored_curves,
        entry.generated,
        has_text,
        user_method,
        search_fault,
    )


def check_common(common: Params, variants: Iterable[Variant] = ()) -> None:
    """Reject any key of the sweep's top-level `params` that is not a parameter of some method."""
    kinds = [*METHODS.values(), *(type(variant.method) for variant in variants)]
    known = dict.fromkeys(key for kind in kinds for key in _hints(kind))
    if unknown := [key for key in common if key not in known]:
        raise InputError(*(f"params.{k}: no such parameter; {suggest(k, known)}" for k in unknown))


def params_of(method: Method) -> Params:
    """Return a method's parameters as JSON values."""
    return dict(to_jsonable_python(asdict(method)))


def _published_for(kind: type[Method], published: Mapping[str, Params]) -> Params:
    """Return the data set's published settings for `kind`, or for the method that it subclasses.

    A default that the subclass has changed is the user's choice, and is kept.
    """
    for name, params in published.items():
        if issubclass(kind, parent := METHODS[name]):
            own, inherited = kind(), parent()
            return {k: v for k, v in params.items() if getattr(own, k) == getattr(inherited, k)}
    return {}


def build_method(kind: type[Method], params: Params) -> Method:
    """Instantiate `kind`, converting each of `params` to its declared type."""
    return kind(**{key: _convert(kind, key, value) for key, value in params.items()})


def _searchable(method: Method, space: Space) -> dict[str, Range | Choice]:
    """Return `space` in the parameters' types, and raise unless a job can carry its values."""
    checked = method.checked_space(space)
    for key, values in checked.items():
        for value in values.options if isinstance(values, Choice) else ():
            try:
                _convert(type(method), key, to_jsonable_python(value))
            except (ValueError, InputError) as error:
                raise ValueError(f"{key}: {error}") from None
    return checked


def _always_inactive(method: Method, space: dict[str, Range | Choice]) -> set[str]:
    """Return the searched parameters that have no effect for any value of another searched one."""
    idle = method.idle() & space.keys()
    for key, values in space.items():
        for value in values.options if isinstance(values, Choice) else (values.high,):
            idle &= type(method)(**asdict(method) | {key: value}).idle()
    return idle


def _search_dimension(kind: type[Method], key: str, values: Any) -> Range | Choice:
    hint = _hint(kind, key)
    try:
        if isinstance(values, list):
            return Choice(tuple(dict.fromkeys(_convert(kind, key, value) for value in values)))
        if hint != BatchSize and (get_args(hint) or (hint,))[0] not in (int, float):
            raise InputError("is not a number, so give a list of values")
        if not isinstance(values, dict):
            raise InputError("give {low: ..., high: ...} or a list; one value belongs in params")
        given = validate(Interval, values, "")
        if "auto" in (ends := (_convert(kind, key, given.low), _convert(kind, key, given.high))):
            raise InputError("auto cannot be the end of a range; give a list of values")
        return Range(*ends, given.log)
    except ValueError as error:
        raise InputError(str(error)) from None


def _convert(kind: type[Method], key: str, value: Any) -> Any:
    hint = _hint(kind, key)
    try:
        typed = _adapter(hint).validate_python(value)
        check(hint, typed)
    except ValidationError as error:
        expected = error.errors()[0]["msg"].removeprefix("Input ").partition(", unable")[0]
        raise InputError(f"{expected.replace('tuple', 'list')}, not {value!r}") from None
    except ValueError as error:
        raise InputError(str(error)) from None
    return typed


def _hint(kind: type[Method], key: str) -> Any:
    hints = _hints(kind)
    if key not in hints:
        raise InputError(f"no such parameter; {suggest(key, hints)}")
    return hints[key]


@cache
def _hints(kind: type[Method]) -> dict[str, Any]:
    return kind.parameter_types()


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint)
