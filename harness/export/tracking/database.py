"""Maintain a work directory's mlflow.db: create it, and rebuild it if MLflow cannot use it.

SQLite is used only to check and to copy the file as a whole. Its tables are left to MLflow, which
is slow to import, and so is imported only where it is called.
"""

import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

from harness.export.tracking.settings import mlflow_settings
from harness.store.files import file_lock, write_atomically
from harness.store.workdir import Workdir

BUSY_TIMEOUT = 20.0  # seconds to wait for another process's lock, which is also what MLflow waits
SUFFIXES = ("", "-journal", "-wal", "-shm")  # of the files that make up a database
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
    workdir: Workdir, known_damaged: bool = False, check: Callable[[], None] = lambda: None
) -> Path | None:
    """Make sure that mlflow.db exists, is usable, and keeps its artifacts in `workdir`.

    If it had to be rebuilt, return the path at which the old file is kept. `check` is called now
    and then, and may raise to stop. The file is then left as it was.
    """
    path, kept = workdir.mlflow, None
    with file_lock(workdir.ledger.with_name("mlflow.lock"), on_busy=lambda: None):
        is_damaged = _has_content(path) and (known_damaged or _is_damaged(path))
        if is_damaged or not _has_content(path) or not _is_current(workdir):
            with tempfile.TemporaryDirectory() as scratch:
                draft = _rebuild(workdir, Path(scratch), is_damaged, check)
                kept = _install(draft, path, is_damaged)
        if not _was_prepared_here(workdir):
            write_atomically(_location_file(workdir), artifact_uri(workdir))
    return kept


def relocate(workdir: Workdir) -> Path | None:
    """Rebuild mlflow.db if `workdir` has been moved or copied, and return the old file's path.

    Nothing is done if the file is absent, damaged or locked. The next sweep reports or mends that.
    """
    # MLflow's errors and the database's have no common type.
    with suppress(Exception), mlflow_settings():
        path = workdir.mlflow
        if _has_content(path) and not _was_prepared_here(workdir) and not _is_damaged(path):
            return prepare(workdir)
    return None


def shows_damage(error: BaseException | None) -> bool:
    """Whether an error or its cause comes from a damaged file, and not a lock or a full disk."""
    while error and not isinstance(error, sqlite3.Error):
        error = error.__cause__
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the low byte is the primary code
    damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return damaged or bool(DAMAGE_MESSAGES.search(str(error)))


def _location_file(workdir: Workdir) -> Path:
    """Return the record of where mlflow.db was last prepared. It spares an import of MLflow."""
    return workdir.ledger.with_name(".mlflow-location")


def _was_prepared_here(workdir: Workdir) -> bool:
    record = _location_file(workdir)
    return record.is_file() and record.read_bytes() == artifact_uri(workdir).encode()


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _is_damaged(path: Path) -> bool:
    """Run SQLite's integrity check. Any error that does not show damage is raised."""
    try:
        with closing(sqlite3.connect(path, BUSY_TIMEOUT)) as database:
            return database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]
    except UnicodeDecodeError:  # SQLite's error message quotes the damaged schema
        return True
    except sqlite3.Error as error:
        if not shows_damage(error):
            raise
        return True


def _is_current(workdir: Workdir) -> bool:
    """Whether mlflow.db has the installed MLflow's schema, and this work directory's paths."""
    from harness.export.tracking.client import MlflowException, connect
    from harness.export.tracking.rebuild import earlier_roots

    try:
        return not earlier_roots(connect(database_uri(workdir.mlflow)), workdir)
    except MlflowException as error:
        if "mlflow db upgrade" not in str(error):
            raise
        return False


def _rebuild(workdir: Workdir, scratch: Path, is_damaged: bool, check: Callable[[], None]) -> Path:
    """Write a usable database in `scratch`, with what can be read from mlflow.db."""
    from harness.export.tracking.client import connect, upgrade_schema
    from harness.export.tracking.rebuild import Rebuild, earlier_roots

    old, draft = scratch / "old.db", scratch / "draft.db"
    new = connect(database_uri(draft))
    if not _has_content(workdir.mlflow):
        return draft
    # Work on a copy, because MLflow may write to a file that it opens.
    _for_each_file(shutil.copyfile, workdir.mlflow, old)
    try:
        upgrade_schema(database_uri(old))
        client = connect(database_uri(old))
    except Exception as error:
        if is_damaged:
            return draft
        raise ValueError(f"this MLflow cannot read mlflow.db; try a newer one: {error}") from error
    if not is_damaged and not earlier_roots(client, workdir):
        return old
    Rebuild(client, new, workdir, is_damaged, check).run()
    return draft


def _install(draft: Path, path: Path, is_damaged: bool) -> Path | None:
    """Give `path` the content of `draft`. Keep what it had under a new name, and return that."""
    kept = None
    if _has_content(path):
        stem = f"{path}.{'damaged' if is_damaged else 'old'}-{time.strftime('%Y%m%d')}"
        kept = next(name for n in count(1) if not (name := Path(f"{stem}-{n}")).exists())
    if kept and is_damaged:
        _for_each_file(Path.rename, path, kept)
    # A backup is one transaction, and programs that have the file open see its result.
    with closing(sqlite3.connect(path, BUSY_TIMEOUT)) as target:
        target.executescript("BEGIN EXCLUSIVE; ROLLBACK")  # A backup would wait for a lock forever.
        if kept and not is_damaged:
            _for_each_file(shutil.copyfile, path, kept)
        with closing(sqlite3.connect(draft)) as source:
            source.backup(target)
    return kept


def _for_each_file(transfer: Callable[[Path, Path], object], source: Path, target: Path) -> None:
    """Copy or rename a database together with its journals."""
    for suffix in SUFFIXES:
        with suppress(FileNotFoundError):
            transfer(Path(f"{source}{suffix}"), Path(f"{target}{suffix}"))
