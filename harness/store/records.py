"""The types that every stored record is built from."""

from typing import Any

from pydantic import BaseModel, ConfigDict

Params = dict[str, Any]  # a method's hyperparameters, as JSON values


class FrozenModel(BaseModel):
    """The base class of immutable records."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")
