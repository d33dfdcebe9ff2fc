"""The settings that MLflow takes only from environment variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

REQUIRED = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # The URL may hold a password.
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # With retries, MLflow waits minutes for a dead server, and duplicates a run if a reply is lost.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_ALLOW_FILE_STORE": "true",  # MLFLOW_TRACKING_URI often names a folder on clusters.
    # A pooled connection would go on writing to an mlflow.db that has been deleted.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}
TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"


@contextmanager
def mlflow_settings() -> Iterator[None]:
    """Set the variables while MLflow is imported or called, and then restore them."""
    settings = REQUIRED | {TIMEOUT: os.environ.get(TIMEOUT, "20")}
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)
