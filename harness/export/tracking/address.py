"""What depends on the tracking URI: the experiment's name, and the secrets to keep out of logs."""

import os
import re
from urllib.parse import quote, unquote


def experiment_name(sweep: str, uri: str) -> str:
    """Name a sweep's experiment. Databricks accepts only an absolute path in its workspace."""
    if uri.partition(":")[0] != "databricks":
        return sweep
    folder = os.environ.get("LANDA_DATABRICKS_FOLDER") or "/Shared"
    # With a doubled slash, Databricks would create the experiment but not find it again.
    return "/" + "/".join(filter(None, [*folder.split("/"), sweep]))


def without_password(text: str, uri: str) -> str:
    """Mask in `text` every part of `uri` that may be a secret, even if `uri` is malformed."""
    login = uri.split("://", 1)[-1].rpartition("@")[0] if not uri.startswith("sqlite") else ""
    secrets = re.findall(r"(?i)\b(?:password|passwd|pwd|token)=([^&;]+)", uri)
    for secret in filter(None, [login.split(":", 1)[-1], *secrets]):
        for spelling in (secret, quote(secret), unquote(secret)):
            text = text.replace(spelling, "***")
    return text
