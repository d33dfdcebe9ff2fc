"""Tell work directories apart, so that those which share an MLflow server keep their own runs."""

import socket
import uuid
from pathlib import Path

from harness.store.files import file_lock, write_atomically
from harness.store.workdir import Workdir


def workdir_id(workdir: Workdir) -> str:
    """Return a work directory's random id, which stays when it is moved. A copy gets another."""
    root, host = workdir.root.resolve(), socket.gethostname()
    with file_lock(workdir.id_file.with_suffix(".lock"), on_busy=lambda: None):
        own, last_host, last_root = _read(workdir)
        if own and last_root == str(root):
            return own
        is_moved = own and last_host == host and _read(Workdir(Path(last_root)))[0] != own
        own = own if is_moved else uuid.uuid4().hex
        write_atomically(workdir.id_file, f"{own}\n{host}\n{root}")
    return own


def _read(workdir: Workdir) -> tuple[str, str, str]:
    """Return the recorded id, with the host and the path at which it was last used."""
    try:
        own, host, root = workdir.id_file.read_text(encoding="utf-8").split("\n", 2)
    except (OSError, ValueError):
        return "", "", ""
    return own, host, root
