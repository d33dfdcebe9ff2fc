"""YAML parsing for sweep files, in which scalars stay strings until the schema converts them.

YAML 1.1 would read a class called `no` as false, `007` as 7 and `1e-3` as text.
"""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from harness.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # counted after expanding aliases
# In UTF-8, in an indentation or after a key or a dash, where YAML needs a space.
_TEMPLATE = re.compile(rb"\{(domain|split|class)\}|[ \[]\*\S*[./_]")
_NO_BREAK_SPACE = re.compile(rb"^[ -]*([\w.-]+:)?\xc2\xa0", re.MULTILINE)


class CommandLineString(str):
    """A string from the command line. As a path, it is relative to the current directory."""


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: set[Hashable] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        pending, count = [node], 0
        while pending:
            current = pending.pop()
            if isinstance(current, yaml.CollectionNode):
                is_mapping = isinstance(current, yaml.MappingNode)
                pending += [child[1] if is_mapping else child for child in current.value]
                count += len(current.value)
            if count > MAX_VALUES:
                raise yaml.YAMLError(f"expands to more than {MAX_VALUES:,} values")
        return super().construct_document(node)


class _CommandLineLoader(_Loader):
    pass


_CommandLineLoader.add_constructor(
    "tag:yaml.org,2002:str", lambda _, node: CommandLineString(node.value)
)


def read_document(path: Path) -> dict[str, Any]:
    """Read a sweep file as a mapping, without validating its keys."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is over {MAX_BYTES:,} bytes, the limit for a sweep file")
        document = _parse(path.read_bytes(), _Loader, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: should hold keys and values, such as `name: my_study`")
    return document


def parse_document(text: str, where: str) -> Any:
    """Parse the text of a sweep file that has not been saved yet."""
    return _parse(text, _Loader, where)


def override(document: dict[str, Any], assignment: str) -> None:
    """Apply one `--set KEY=VALUE`. A number in the dotted key picks an item of a list."""
    key, equals, text = assignment.partition("=")
    steps = key.strip().split(".")
    if not equals or not all(steps):
        raise InputError(f"--set {assignment}: write KEY=VALUE, such as --set trials=5")

    def assign(node: Any, step: str, *rest: str) -> Any:
        # Copy each container on the path, because a YAML alias can share it with other keys.
        index: Any = step
        if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
            node, index = list(node), int(step)
        elif isinstance(node, dict | None):
            node = dict(node or {})
            node.setdefault(step)
        else:
            raise InputError(f"--set {key}: there is no {step} to set there; set the whole value")
        node[index] = assign(node[index], *rest) if rest else value
        return node

    value = _parse(text, _CommandLineLoader, f"--set {key}")
    document.update(assign(document, *steps))
    if steps == ["backbones"] and isinstance(scenarios := document.get("scenarios"), list):
        # Drop each scenario's own backbones, which would silently override those given by --set.
        document["scenarios"] = [
            {k: v for k, v in s.items() if k != "backbones"} if isinstance(s, dict) else s
            for s in scenarios
        ]


def _parse(text: str | bytes, loader: type[_Loader], where: str) -> Any:
    try:
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        mark, problem = error.problem_mark, str(error.problem)
        line = f"line {mark.line + 1}: " if mark else ""
        content = text if isinstance(text, bytes) else text.encode(errors="replace")
        if space := _NO_BREAK_SPACE.search(content):
            line = f"line {len(content[: space.end()].splitlines())}: "
            problem = "has a no-break space, as copied from a web page; use an ordinary space"
        elif "'`'" in problem:
            problem = "a value cannot start with `; remove any ``` lines around the file"
        elif "'\\t'" in problem:
            problem = "YAML does not allow a tab here; use spaces"
        elif mark and _TEMPLATE.search(b"".join(content.splitlines()[mark.line :][:1])):
            problem += "; put a template or a pattern in quotes"
        elif "but got '{'" in problem:
            problem += "; put a prompt in quotes"
        elif "escape" in problem:
            problem += "; put a path with backslashes in single quotes"
        raise InputError(f"{where}: {line}{problem}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{where}: is not plain UTF-8 text ({error.reason}); save it as UTF-8"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{where}: {error}") from None
    except RecursionError:
        raise InputError(f"{where}: is nested too deeply") from None
