"""Follow the import statements of Python files, without running them."""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path


def follow_imports(module: str, files_of: Callable[[str], Iterable[Path]]) -> set[Path]:
    """Return the files of `module`, and of all that they import, directly or not.

    `files_of` decides which files stand for an imported name, and returns none for a name that is
    not to be followed. `from a.b import c` imports the name `a.b.c`.
    """
    files, pending, seen = set[Path](), [module], {module}
    while pending:
        name = pending.pop()
        for path in set(files_of(name)) - files:
            files.add(path)
            pending += (new := set(_imported_names(path, name.partition(".")[0])) - seen)
            seen |= new
    return files


def _imported_names(path: Path, top: str) -> Iterator[str]:
    """Yield the absolute names that `path` imports. It is a file of the top-level package `top`."""
    for node in _import_statements(path.read_bytes()):
        prefix: list[str] = []
        if isinstance(node, ast.ImportFrom):
            if node.level:
                folders = path.parts[: -node.level]
                start = max((i for i, name in enumerate(folders) if name == top), default=None)
                prefix = [top] if start is None else list(folders[start:])
            prefix += filter(None, [node.module])
        yield from (".".join([*prefix, alias.name]) for alias in node.names)


@lru_cache(256)
def _import_statements(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # The error is reported later if the file is imported.
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
