"""MLflow's loader for saved models. Their MLmodel files name this module, so do not rename it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.models.predictor import Predictor


class _PyfuncModel:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, given: Any, params: Any = None) -> pd.DataFrame:
        """Classify a column of image files (as paths or bytes), or a matrix of embeddings."""
        model = self._predictor.model
        table = np.asarray(given, dtype=object if isinstance(given, list) else None)
        if all(isinstance(item, str | Path | bytes) for item in table.flat):
            images = [item if isinstance(item, bytes) else Path(item) for item in table.flat]
            rows = []
            for index, result in enumerate(self._predictor.classify(images)):
                if isinstance(result, str):
                    raise ValueError(f"image {index} cannot be read: {result}")
                rows.append(result.numpy())
            found = np.array(rows).reshape(-1, len(model.classes))
        else:
            found = model.predict_proba(table.astype(np.float32))
        names = [model.classes[label] for label in found.argmax(axis=1)]
        return pd.DataFrame({"class": names, "probability": found.max(axis=1)})


def _load_pyfunc(folder: str, model_config: Mapping[str, str] | None = None) -> _PyfuncModel:
    config = model_config or {}
    return _PyfuncModel(
        Predictor(Path(folder), config.get("backbone"), method=config.get("method"))
    )
