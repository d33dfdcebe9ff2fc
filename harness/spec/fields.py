"""The kinds of value that the sections of a sweep file share."""

import os.path
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
)

from harness.spec.documents import CommandLineString

HUB = "hf-hub:"
MAX_PROMPTS = 100  # per domain
Prompts = str | tuple[str, ...]  # one domain's prompts; the embeddings of several are averaged


def resolve_path(path: Any, info: ValidationInfo) -> Any:
    """Resolve a path against the sweep file's folder, or the current one if it came from --set."""
    if not isinstance(path, str):
        return path
    base = (
        info.context["folder"]
        if info.context and not isinstance(path, CommandLineString)
        else Path.cwd()
    )
    # os.path leaves an unknown ~user alone, where Path.expanduser raises.
    return (base / os.path.expanduser(path.replace("\\", "/"))).resolve()  # noqa: PTH111


def _folder_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise ValueError("becomes a folder's name: use up to 100 letters, digits, spaces and _.+-")
    return name


def _prompt(prompt: str) -> str:
    if "{}" not in prompt:
        raise ValueError('needs {} where the class name goes, as in "a sketch of a {}"')
    return prompt


def _prompts(given: Any) -> Prompts:
    texts = given if isinstance(given, list | tuple) else [given]
    if not 1 <= len(texts) <= MAX_PROMPTS or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"should be a prompt in quotes, or a list of up to {MAX_PROMPTS}")
    first, *more = dict.fromkeys(_prompt(text.strip()) for text in texts)
    return (first, *more) if more else first


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


Name = Annotated[str, Field(min_length=1)]
FolderName = Annotated[str, AfterValidator(_folder_name)]
Location = Annotated[Path, BeforeValidator(resolve_path)]
Prompt = Annotated[str, AfterValidator(_prompt)]
DomainPrompts = Annotated[Prompts, PlainValidator(_prompts, json_schema_input_type=str | list[str])]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Several = BeforeValidator(as_list)  # accepts a single item in place of a list


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)
