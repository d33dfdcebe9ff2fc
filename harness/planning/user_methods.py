"""User-defined methods: importing them, hashing their code, and sending them to the workers."""

import ast
import importlib
import importlib.machinery
import importlib.util
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, suggest
from harness.store.digests import digest
from landa import METHODS, Ablation, Choice, Control, Method, Range

MAX_BYTES = 20_000_000  # the limit on the total size of one method's Python files
Code = dict[str, bytes]  # the contents of Python files, by path relative to the import root
Methods = Mapping[str, type[Method]]  # method classes, by the name used in jobs
INSTALLED = {"site-packages", "dist-packages"}  # the folders of installed libraries


@dataclass
class UserMethod:
    """A user-defined method. Pickling includes its source files, which a worker may not have."""

    name: str  # module:Class@hash. The hash covers `code`, so an edit changes the jobs' keys.
    reference: str  # the argument with which `load` finds the method again
    code: Code
    _kind: type[Method] | None = None
    _folder: tempfile.TemporaryDirectory[str] | None = None  # holds a worker's copy of `code`

    @property
    def kind(self) -> type[Method]:
        """The method's class. On a worker, the first access writes out the code and imports it."""
        if self._kind is None:
            self._folder = tempfile.TemporaryDirectory(prefix="landa-method")
            for path, content in self.code.items():
                Path(self._folder.name, path).parent.mkdir(parents=True, exist_ok=True)
                Path(self._folder.name, path).write_bytes(content)
            self._kind = _import(self.name, Path(self._folder.name), self.code)
        return self._kind

    def __reduce__(self) -> tuple[type["UserMethod"], tuple[str, str, Code]]:
        return UserMethod, (self.name, self.reference, self.code)


def method_classes(own: Iterable[UserMethod]) -> Methods:
    """Return the classes of the built-in methods and of those in `own`, by name."""
    return METHODS | {method.name: method.kind for method in own}


def load(reference: str, folder: Path) -> UserMethod:
    """Import `package.module:Class` or `file.py:Class`, looking in `folder` first."""
    location, _, attribute = reference.rpartition(":")
    root, module = _locate(location, folder)
    code = _collect_code(root, module.partition(".")[0])
    normalised = {path: content.replace(b"\r\n", b"\n").hex() for path, content in code.items()}
    name = f"{module}:{attribute}@{digest(normalised)[:12]}"
    absolute = f"{root / module}.py:{attribute}" if location.endswith(".py") else reference
    return UserMethod(name, absolute, code, _import(name, root, code))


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


def _collect_code(root: Path, top: str) -> Code:
    """Read the module or package `top`, and everything that it imports from the same `root`."""
    code: Code = {}
    pending, seen, size = [top], {"landa", "harness", top}, 0
    while pending:
        name = pending.pop()
        for path in [root / f"{name}.py", *sorted((root / name).rglob("*.py"))]:
            if not path.is_file() or "/." in f"/{path.relative_to(root).as_posix()}":
                continue
            if (size := size + path.stat().st_size) > MAX_BYTES:
                raise InputError(
                    f"its code is over {MAX_BYTES:,} bytes; move it to a separate package"
                )
            code[path.relative_to(root).as_posix()] = content = path.read_bytes()
            if root.name not in INSTALLED:  # Installed libraries are present on every node.
                pending += (new := set(_imports(content)) - seen - sys.stdlib_module_names)
                seen |= new
    return code


def _imports(content: bytes) -> Iterator[str]:
    try:
        tree = ast.parse(content)
    except SyntaxError:  # The error is reported later if the file is imported.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _import(name: str, root: Path, code: Code) -> type[Method]:
    module, _, attribute = name.rpartition("@")[0].partition(":")
    _unload_modules({path.partition("/")[0].removesuffix(".py") for path in code}, root)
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
    if unknown := kind.space.keys() - kind.parameter_types().keys():
        raise InputError(
            f"{attribute}.space names parameters that are not fields: {', '.join(sorted(unknown))}"
        )
    if not all(isinstance(values, Range | Choice) for values in kind.space.values()):
        raise InputError(f"{attribute}.space takes landa.Range(low, high) and landa.Choice((...))")
    for group, declared in {"controls": Control, "ablations": Ablation}.items():
        items = getattr(kind, group)
        if not isinstance(items, tuple | list) or not all(isinstance(i, declared) for i in items):
            raise InputError(f"{attribute}.{group} takes a tuple of landa.{declared.__name__}")
        if unknown := {key for i in items for key in i.changed} - kind.parameter_types().keys():
            raise InputError(
                f"{attribute}.{group} names parameters that are not fields: "
                + ", ".join(sorted(unknown))
            )


def _unload_modules(top_level_names: set[str], root: Path) -> None:
    """Remove these packages from `sys.modules`, and reject any name that shadows a library."""
    for top in top_level_names:
        file = Path(getattr(sys.modules.get(top), "__file__", None) or "")
        is_library = INSTALLED.intersection(file.parts) and root not in file.parents
        if is_library or top in {"landa", "harness", *sys.stdlib_module_names}:
            raise InputError(f"{top} is the name of a library; rename your file")
    for module in [module for module in sys.modules if module.partition(".")[0] in top_level_names]:
        del sys.modules[module]
