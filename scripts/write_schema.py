"""Write sweeps/sweep.schema.json, which editors use to autocomplete sweep files.

    python -m scripts.write_schema

It extends the pydantic models' schema with their short forms and each method's parameters.
"""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from harness.spec.sweep_file import Interval, SweepFile
from harness.spec.variants import params_of
from landa import METHODS, Method

PATH = Path(__file__).parents[1] / "sweeps" / "sweep.schema.json"
Schema = dict[str, Any]
TEXT = {"type": "string"}


def build() -> Schema:
    schema = SweepFile.model_json_schema()
    definitions, keys = schema["$defs"], schema["properties"]
    entry, scenario = definitions["MethodEntry"], definitions["Scenario"]["properties"]
    definitions["Interval"] = Interval.model_json_schema()
    entry["properties"]["method"] = {"anyOf": [{"enum": list(METHODS)}, TEXT]}

    # Allow the short forms: a string in place of an object, and one item in place of a list.
    lists = [
        *((definitions["Dataset"]["properties"], key) for key in ("layout", "ignore", "table")),
        *((definitions[name]["properties"], "drop") for name in ("Table", "Lists")),
        (keys, "backbones"),
        (keys, "seeds"),
        (keys, "main_comparisons"),
        (scenario, "sources"),
        (scenario, "backbones"),
    ]
    for name in ("Dataset", "Files", "Table", "Parquet", "Backbone", "Generated"):
        definitions[name] = {"anyOf": [TEXT, definitions[name]]}
    for owner, key in [*lists, (keys, "scenarios")]:
        forms = owner[key].get("anyOf", [owner[key]])
        owner[key] = {"anyOf": [*forms, forms[0]["items"]]}
    keys["scenarios"]["anyOf"].append({"const": "leave_one_out"})

    optional_entry = {"anyOf": [{"$ref": "#/$defs/MethodEntry"}, {"type": "null"}]}
    entry["allOf"] = [
        {"if": {"required": ["method"], "properties": {"method": {"const": n}}}, "then": _ref(n)}
        for n in METHODS
    ]
    definitions |= {name: _parameters(kind) for name, kind in METHODS.items()}
    # An entry named after a method takes that method's parameters, unless it sets `method`.
    named = {n: optional_entry | {"if": {"required": ["method"]}, "else": _ref(n)} for n in METHODS}
    entries = {"type": "object", "properties": named, "additionalProperties": optional_entry}
    keys["methods"] = {"anyOf": [entries, TEXT, {"type": "array", "items": TEXT}]}

    part = {"properties": {key: {"$ref": f"#/properties/{key}"} for key in keys}, "type": "object"}
    keys["include"] = {"anyOf": [TEXT, {"type": "array", "items": {"anyOf": [TEXT, part]}}]}
    return _allow_numeric_names(schema) | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A landa sweep file",
        "required": ["name"],
        "oneOf": [{"required": ["dataset"]}, {"required": ["include"]}],
    }


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _parameters(kind: type[Method]) -> Schema:
    defaults = params_of(kind())
    types = {name: TypeAdapter(hint).json_schema() for name, hint in kind.parameter_types().items()}
    sections = {
        "params": {name: schema | {"default": defaults[name]} for name, schema in types.items()},
        "search": {name: {"anyOf": [{"type": "array"}, _ref("Interval")]} for name in types},
        "curves": {name: {} for name in types},
    }
    closed = {
        k: {"properties": schema, "additionalProperties": False} for k, schema in sections.items()
    }
    return {"description": str(kind.__doc__).partition("\n")[0], "properties": closed}


def _allow_numeric_names(node: Any) -> Any:
    """Allow numbers as names. Editors parse a class named 007 as a number; the harness does not."""
    if isinstance(node, list):
        return [_allow_numeric_names(item) for item in node]
    if not isinstance(node, dict):
        return node
    is_name = node.get("type") == "string" and node.get("minLength") == 1
    wider = {"type": ["string", "number"]} if is_name else {}
    return {key: _allow_numeric_names(value) for key, value in node.items()} | wider


if __name__ == "__main__":
    PATH.write_text(json.dumps(build(), separators=(",", ":")) + "\n")
