"""Maintain a work directory's mlflow.db: create it, replace it if damaged, and correct its paths.

This module uses SQLite directly, because MLflow is slow to import and cannot change a stored path.
"""

import re
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

from harness.store.files import file_lock, write_atomically
from harness.store.workdir import Workdir

BUSY_TIMEOUT = 20.0  # seconds to wait for another process's lock, which is also what MLflow waits
JOURNALS = ("-journal", "-wal", "-shm")  # the suffixes of the files that belong to a database
# The tables and columns that hold absolute paths of artifacts. The last three have rows only if
# the user has logged or registered a model.
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
# SQLite has no error code for these kinds of damage. MLflow checks the schema's version before it
# uses a table, so a missing table or column does not mean that another version wrote the file.
DAMAGE_MESSAGES = re.compile(
    "Could not decode to UTF-8|unsupported file format|foreign key mismatch"
    "|no such table|no such column|has no column named"
)


def database_uri(path: Path) -> str:
    """Return the SQLAlchemy address of a SQLite file. SQLAlchemy decodes it from version 2.1."""
    return f"sqlite:///{quote(str(path))}"


def artifact_uri(workdir: Workdir) -> str:
    """Return the address of the artifacts' folder, which is the same by any path to `workdir`."""
    return Workdir(workdir.root.resolve()).artifacts.as_uri()


def prepare(
    workdir: Workdir, create_schema: Callable[[str], None], known_damaged: bool = False
) -> Path | None:
    """Make sure that mlflow.db exists, is intact, and keeps its artifacts in `workdir`.

    `create_schema` creates MLflow's tables at a given address. If the file was damaged, it is
    replaced by an empty database, and the path to which it was moved is returned.
    """
    path, kept = workdir.mlflow, None
    with file_lock(workdir.ledger.with_name("mlflow.lock"), on_busy=lambda: None):
        if _has_content(path):
            if not known_damaged and not _is_damaged(path):
                _correct_paths(workdir)
                return None
            kept = _move_aside(path)
        # MLflow cannot fix a schema that a crash left incomplete, so write the file atomically.
        with tempfile.TemporaryDirectory() as scratch:
            create_schema(database_uri(draft := Path(scratch, "draft.db")))
            for suffix in JOURNALS:  # SQLite would apply a deleted database's journal to this one
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            with closing(_connect(draft)) as database:
                write_atomically(path, database.serialize())
    return kept


def relocate(workdir: Workdir) -> None:
    """Point the artifact paths in mlflow.db at `workdir`, after it has been moved or copied.

    The file is not written if it is absent, damaged, locked, read-only or already correct.
    """
    with suppress(sqlite3.Error, UnicodeDecodeError):
        if _has_content(workdir.mlflow) and _old_uris(workdir) and not _is_damaged(workdir.mlflow):
            _correct_paths(workdir)


def shows_damage(error: BaseException | None) -> bool:
    """Whether an error or its cause comes from a damaged file, and not a lock or a full disk."""
    while error and not isinstance(error, sqlite3.Error):
        error = error.__cause__
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the low byte is the primary code
    damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return damaged or bool(DAMAGE_MESSAGES.search(str(error)))


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _connect(path: Path) -> sqlite3.Connection:
    """Open a database without creating it."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", BUSY_TIMEOUT, uri=True)


def _is_damaged(path: Path) -> bool:
    """Run SQLite's integrity check. Any error that does not show damage is raised."""
    try:
        with closing(_connect(path)) as database:
            return database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]
    except UnicodeDecodeError:  # SQLite's error message quotes the damaged schema
        return True
    except sqlite3.Error as error:
        if not shows_damage(error):
            raise
        return True


def _move_aside(path: Path) -> Path:
    """Give a database and its journals a name that is not in use, and return it."""
    names = (Path(f"{path}.damaged-{time.strftime('%Y%m%d')}-{n}") for n in count(1))
    kept = next(name for name in names if not name.exists())
    for suffix in ("", *JOURNALS):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{kept}{suffix}")
    return kept


def _old_uris(workdir: Workdir) -> set[str]:
    """The artifact folders of other work directories that the database's experiments name."""
    pattern = f"file:*/{workdir.artifacts.relative_to(workdir.root).as_posix()}"
    query = "SELECT artifact_location FROM experiments WHERE artifact_location GLOB ?"
    with closing(_connect(workdir.mlflow)) as database:
        return {uri for (uri,) in database.execute(query, [pattern])} - {artifact_uri(workdir)}


def _correct_paths(workdir: Workdir) -> None:
    """Replace the old artifact folders in every stored path, in one transaction."""
    old_uris, new = _old_uris(workdir), artifact_uri(workdir)
    with closing(_connect(workdir.mlflow)) as database, database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        for old in old_uris:
            for table, column in PATH_COLUMNS:
                if table in tables:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column} || '/', :old || '/') = 1",
                        {"old": old, "new": new},
                    )
