"""Find the Python files that a user's method imports."""

import hashlib
import importlib.util
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError
from harness.store.digests import digest
from harness.store.imports import follow_imports

MAX_BYTES = 20_000_000  # the limit on the total size of the files that are sent to the workers
INSTALLED = {"site-packages", "dist-packages"}  # the folders of installed libraries


@dataclass(frozen=True)
class MethodCode:
    """The code that decides a user's method's results, apart from landa and installed libraries."""

    # The contents of the files under the method's import root, by relative path. They are sent to
    # the workers.
    sent: dict[str, bytes] = field(default_factory=dict)
    # The hashes of the files that it imports from elsewhere, such as PYTHONPATH or an editable
    # install, by absolute path. They may need data files beside them, so they are not sent.
    elsewhere: dict[Path, str] = field(default_factory=dict)

    @property
    def hash(self) -> str:
        """Hash the code, but not its location or its line endings."""
        sent = {path: _unix_lines(content).hex() for path, content in self.sent.items()}
        others = sorted((path.name, content) for path, content in self.elsewhere.items())
        return digest(sent, *others)[:12]

    def require_unchanged(self) -> None:
        """Raise if this machine has one of the files that were not sent, with another content."""
        for path, content in self.elsewhere.items():
            if path.is_file() and _file_hash(path) != content:
                raise InputError(f"{path.name} was edited while the sweep ran; run it again")


def collect_code(root: Path, top: str) -> MethodCode:
    """Find the module or package `top` in `root`, and all that it imports, directly or not."""
    code, done = MethodCode(), {"landa", "harness", *sys.stdlib_module_names} - {top}

    def collect(imported: str) -> list[Path]:
        if (name := imported.partition(".")[0]) in done:
            return []
        done.add(name)
        if paths := [*_python_files(root / f"{name}.py"), *_python_files(root / name)]:
            if sum(map(len, code.sent.values())) + _size(paths) > MAX_BYTES:
                raise InputError(
                    f"its code is over {MAX_BYTES:,} bytes; move it to a separate package"
                )
            code.sent.update({p.relative_to(root).as_posix(): p.read_bytes() for p in paths})
        else:
            paths = _outside_site_packages(name)
            code.elsewhere.update({path: _file_hash(path) for path in paths})
        # The imports of an installed method, or of a very large package, are other libraries.
        return paths if root.name not in INSTALLED and _size(paths) <= MAX_BYTES else []

    follow_imports(top, collect)
    return code


def _outside_site_packages(name: str) -> list[Path]:
    """Return the files of the module or package `name`, unless it is installed as a library."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # A module that was created at run time has no specification.
        return []
    places = spec.submodule_search_locations or [spec.origin or ""] if spec else []
    own = (Path(place) for place in places if place and not INSTALLED & set(Path(place).parts))
    return [
        file for place in own for file in ([place] if place.is_file() else _python_files(place))
    ]


def _python_files(place: Path) -> list[Path]:
    """Return `place` if it is a Python file, or else the Python files in it that are not hidden."""
    paths = [place] if place.suffix == ".py" else sorted(place.rglob("*.py"))
    return [p for p in paths if p.is_file() and "/." not in p.relative_to(place.parent).as_posix()]


def _size(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def _file_hash(path: Path) -> str:
    return hashlib.sha256(_unix_lines(path.read_bytes())).hexdigest()


def _unix_lines(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")
