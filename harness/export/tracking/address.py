"""What depends on the tracking URI: the experiment's name, the UI's address, and its secrets."""

import os
import re
import shlex
from urllib.parse import quote, unquote

LOCAL_UI = "http://127.0.0.1:5000"  # where `mlflow ui` listens by default


def experiment_name(sweep: str, uri: str) -> str:
    """Name a sweep's experiment. Databricks accepts only an absolute path in its workspace."""
    if uri.partition(":")[0] != "databricks":
        return sweep
    folder = os.environ.get("LANDA_DATABRICKS_FOLDER") or "/Shared"
    # With a doubled slash, Databricks would create the experiment but not find it again.
    return "/" + "/".join(filter(None, [*folder.split("/"), sweep]))


def is_server(uri: str) -> bool:
    """Whether `uri` is a running service, and not a database to open with `mlflow ui`."""
    return uri.startswith(("http:", "https:", "databricks"))


def ui_command(uri: str) -> str:
    """Return the command that serves a database or a folder of runs."""
    is_folder = uri.startswith("file:") or "://" not in uri
    variable = "MLFLOW_ALLOW_FILE_STORE=true " * is_folder
    return f"{variable}mlflow ui --backend-store-uri {shlex.quote(uri)}"


def ui_link(uri: str, page: str) -> str | None:
    """Return the URL of a page of the UI, without any login. Databricks has a UI of its own."""
    if not is_server(uri):
        return f"{LOCAL_UI}/{page}"
    scheme, _, rest = uri.partition("://")
    server = rest.rpartition("@")[2].partition("?")[0].rstrip("/")
    return f"{scheme}://{server}/{page}" if scheme.startswith("http") else None


def without_password(text: str, uri: str) -> str:
    """Mask in `text` every part of `uri` that may be a secret, even if `uri` is malformed."""
    login = uri.split("://", 1)[-1].rpartition("@")[0] if not uri.startswith("sqlite") else ""
    secrets = re.findall(r"(?i)\b(?:password|passwd|pwd|token)=([^&;]+)", uri)
    for secret in filter(None, [login.split(":", 1)[-1], *secrets]):
        for spelling in (secret, quote(secret), unquote(secret)):
            text = text.replace(spelling, "***")
    return text
