"""Detect edits to the built-in code that computes results, so that they change the results' keys.

`pinned_code` has a hash of each such file, as it was when its results were last pinned. Code that
matches it adds nothing to a key, so a release that changes no result keeps every ledger and cache.
"""

import ast
import hashlib
import io
import tokenize
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from harness.store import pinned_code
from harness.store.digests import digest

ROOT = Path(__file__).parents[2]  # the folder that contains both packages
SCORING = (
    *(f"harness/execution/{name}.py" for name in ("worker", "calibrating")),
    "harness/search/selection.py",
    "landa/calibration.py",
)
FIGURES = ("harness/execution/projections.py",)
FIGURES_VERSION = 1  # increase it when that file would give other results
_ENCODING = ("clip", "decoding", "encoder", "image_only", "pixels")
EMBEDDING = (
    *(f"harness/embeddings/{name}.py" for name in _ENCODING),
    *(f"harness/data/{name}.py" for name in ("image_files", "pixel_range")),
    "landa/pixels.py",
)
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


@cache
def method_edits(module: str | None) -> str | None:
    """Hash the edits that can change the results of the built-in method defined in `module`.

    None stands for a user's method. It may call any part of landa, so its results also change when
    a release changes a pinned result.
    """
    if module:
        return edits([*SCORING, *_with_imports(module)])
    edited = edits([*SCORING, *library_files()])
    return digest(edited, pinned_code.REVISION) if pinned_code.REVISION else edited


def figure_edits() -> str | None:
    """Hash the edits to the code that computes the figures of embeddings."""
    return digest(edits(FIGURES), FIGURES_VERSION) if FIGURES_VERSION > 1 else edits(FIGURES)


def edits(files: Iterable[str]) -> str | None:
    """Hash those of `files` whose code differs from the pinned code. Return None if none does."""
    edited = {f: code_hash(f) for f in files if code_hash(f) != pinned_code.HASHES.get(f)}
    return digest(edited) if edited else None


def library_files() -> list[str]:
    return sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("landa/**/[!.]*.py"))


def whole_source_hash() -> str:
    """Hash all the code and published figures of both packages, comments included."""
    patterns = ("landa/**/[!.]*.py", "harness/**/[!.]*.py", "harness/paper/*.csv")
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def code_hash(file: str) -> str:
    return digest(code_lines(_text(file)))[:16]


def code_lines(text: str) -> list[str]:
    """Return a module's lines without comments, docstrings and blank lines.

    A dump of the syntax tree would be simpler, but it differs between versions of Python.
    """
    lines = text.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node):
            for number in range(node.body[0].lineno - 1, node.body[0].end_lineno or 0):
                lines[number] = ""
    return [line.rstrip() for line in lines if line.strip()]


def _with_imports(module: str) -> set[str]:
    """Return the file of a module of landa, and those of landa that it imports, directly or not."""
    files, pending = set[str](), [module]
    while pending:
        stem = pending.pop().replace(".", "/")
        for file in {f"{stem}.py", f"{stem}/__init__.py"} - files:
            if (ROOT / file).is_file():
                files.add(file)
                pending += _landa_imports(file)
    return files


@cache
def _landa_imports(file: str) -> list[str]:
    names: list[str] = []
    for node in ast.walk(ast.parse(_text(file))):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = file.split("/")[: -node.level] if node.level else []
            module = ".".join([*parents, *filter(None, [node.module])])
            names += (module, *(f"{module}.{alias.name}" for alias in node.names))
    return [name for name in names if f"{name}.".startswith("landa.")]


@cache
def _text(file: str) -> str:
    with tokenize.open(ROOT / file) as source:
        return source.read()
