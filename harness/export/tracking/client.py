"""Import MLflow with its telemetry off, and open its client."""

from collections.abc import Callable, Iterator
from typing import Any

from harness.export.tracking.settings import mlflow_settings

with mlflow_settings():
    from mlflow import MlflowClient, db, entities
    from mlflow.exceptions import MlflowException

__all__ = ["MlflowClient", "MlflowException", "connect", "entities", "paged", "upgrade_schema"]


def connect(uri: str) -> MlflowClient:
    """Open the runs and the model registry at `uri`. A new database gets MLflow's tables."""
    return MlflowClient(uri, registry_uri=uri)


def upgrade_schema(uri: str) -> None:
    """Run `mlflow db upgrade`."""
    db.commands.main(["upgrade", uri], standalone_mode=False)


def paged(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """Yield the results of one of the client's searches, from all of its pages."""
    token = None
    while True:
        page = search(*arguments, **options, page_token=token)
        yield from page
        if not (token := page.token):
            return
