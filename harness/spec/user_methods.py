"""User-defined methods: importing them, hashing their code, and sending them to the workers."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import tempfile
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError, suggest
from harness.spec.method_code import INSTALLED, MethodCode, collect_code
from harness.store.files import write_atomically
from harness.store.source_code import method_edits
from landa import METHODS, Method

Methods = Mapping[str, type[Method]]  # method classes, by the name used in jobs


@dataclass
class UserMethod:
    """A user-defined method. Pickling includes its source files, which a worker may not have."""

    name: str  # module:Class@hash. The hash covers `code`, so an edit changes the jobs' keys.
    reference: str  # the argument with which `load` finds the method again
    code: MethodCode
    _kind: type[Method] | None = None
    environment: dict[str, str] = field(default_factory=dict)  # what the driver's import set
    _folder: tempfile.TemporaryDirectory[str] | None = None  # holds a worker's copy of `code`

    def unpack(self) -> Path:
        """Write the code to a temporary folder, once, and return the folder. Nothing is run."""
        if self._folder is None:
            self._folder = tempfile.TemporaryDirectory(prefix="landa-method")
            for path, content in self.code.sent.items():
                write_atomically(Path(self._folder.name, path), content)
        return Path(self._folder.name)

    @property
    def kind(self) -> type[Method]:
        """The method's class. On a worker, the first access imports the code."""
        if self._kind is None:
            self.code.require_unchanged()
            self._kind = _import(self.name.rpartition("@")[0], self.unpack(), self.code)
        return self._kind

    def __reduce__(self) -> tuple[type["UserMethod"], tuple[str, str, MethodCode]]:
        return UserMethod, (self.name, self.reference, self.code)


def method_classes(own: Iterable[UserMethod]) -> Methods:
    """Return the classes of the built-in methods and of those in `own`, by name."""
    return METHODS | {method.name: method.kind for method in own}


def built_in_edits(name: str) -> str | None:
    """Hash the edits to landa's own code that can change the results of the method `name`."""
    return method_edits(METHODS[name].__module__ if name in METHODS else None)


def load(reference: str, folder: Path) -> UserMethod:
    """Import `package.module:Class` or `file.py:Class`, looking in `folder` first."""
    location, _, attribute = reference.rpartition(":")
    root, module = _locate(location, folder)
    top, environment, directory = module.partition(".")[0], dict(os.environ), Path.cwd()
    try:
        kind = _import(f"{module}:{attribute}", root, collect_code(root, top))
        changed = dict(os.environ.items() - environment.items())
    finally:  # Every worker would inherit what the module's import has changed.
        os.chdir(directory)
        for variable in os.environ.keys() - environment.keys():
            del os.environ[variable]
        os.environ.update(environment)
    code = collect_code(root, top)  # again, since the import may have extended sys.path
    absolute = f"{root / module}.py:{attribute}" if location.endswith(".py") else reference
    return UserMethod(f"{module}:{attribute}@{code.hash}", absolute, code, kind, changed)


def _locate(location: str, folder: Path) -> tuple[Path, str]:
    """Return the import root and the module's name, looking in the sweep file's `folder` first."""
    if location.endswith(".py"):
        given = Path(location.replace("\\", "/")).expanduser()
        if not (path := next((p for p in (folder / given, given) if p.is_file()), None)):
            raise InputError(f"there is no file {folder / given}")
        if "." in path.stem:
            raise InputError(f"{path.name} cannot be imported; remove the dot from its name")
        return path.resolve().parent, path.stem
    importlib.invalidate_caches()
    top = location.partition(".")[0]
    local = importlib.machinery.PathFinder.find_spec(top, [str(folder.resolve()), str(Path.cwd())])
    spec = local or (importlib.util.find_spec(top) if top.isidentifier() else None)
    if not spec or not (found := next(iter(spec.submodule_search_locations or ()), spec.origin)):
        raise InputError(
            f"there is no module {top}, beside the sweep file or installed; "
            "write package.module:Class or file.py:Class"
        )
    return Path(found).parent, location


def _import(name: str, root: Path, code: MethodCode) -> type[Method]:
    module, _, attribute = name.partition(":")
    _unload_modules({path.partition("/")[0].removesuffix(".py") for path in code.sent}, root)
    # Cached bytecode is checked by timestamps in whole seconds, so it could hide a quick edit.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    try:
        found = vars(importlib.import_module(module))
    except Exception as error:  # the user's code may raise anything
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            f"{f.filename}: line {f.lineno}: " for f in frames if root in Path(f.filename).parents
        ]
        raise InputError(f"{''.join(own[-1:])}{type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = before
        sys.path.remove(str(root))
        if str(root) not in sys.path:
            sys.path.append(str(root))  # for imports inside the user's functions

    kinds = {n: k for n, k in found.items() if isinstance(k, type) and issubclass(k, Method)}
    own = [n for n, kind in kinds.items() if not kind.__module__.startswith("landa.")]
    if not (kind := kinds.get(attribute)):
        raise InputError(
            f"{module} has no landa.Method called {attribute}; {suggest(attribute, own)}"
        )
    _check_class(kind, attribute)
    return kind


def _check_class(kind: type[Method], attribute: str) -> None:
    if "__dataclass_fields__" not in vars(kind):
        raise InputError(f"{attribute} needs @dataclass(frozen=True, kw_only=True) above it")
    try:
        kind()
    except (TypeError, ValueError, NameError) as error:
        raise InputError(f"{attribute} needs `fit` and a default for each field: {error}") from None
    try:
        kind.check_declarations()
    except ValueError as error:
        raise InputError(f"{attribute}.{error}") from None


def _unload_modules(top_level_names: set[str], root: Path) -> None:
    """Remove these packages from `sys.modules`, and reject any name that shadows a library."""
    for top in top_level_names:
        file = Path(getattr(sys.modules.get(top), "__file__", None) or "")
        is_library = INSTALLED.intersection(file.parts) and root not in file.parents
        if is_library or top in {"landa", "harness", *sys.stdlib_module_names}:
            raise InputError(f"{top} is the name of a library; rename your file")
    for module in [module for module in sys.modules if module.partition(".")[0] in top_level_names]:
        del sys.modules[module]
