"""Reduce Python source to what decides its behaviour, so that it can be hashed.

The syntax tree has no comments or formatting. This module also drops docstrings, replaces the names
of local variables by positions, and evens out the differences between versions of Python.
"""

import ast
from collections import ChainMap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

# What stands for each local name in scope: its position, or itself. None keeps every name.
Scope = ChainMap[str, str] | None

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
# Code that uses one of these can read its variables' names or its docstrings.
_REFLECTIVE_NAMES = {"locals", "vars", "dir", "eval", "exec", "builtins", "__builtins__", "__doc__"}
_REFLECTIVE_ATTRIBUTES = {"f_locals", "f_code", "__code__", "__doc__"}


def canonical(source: str | bytes) -> Any:
    """Return a JSON value that two modules share only if they behave alike.

    Parameters keep their names, since a caller may pass them by keyword.
    """
    tree = ast.parse(source)
    if _inspects_itself(nodes := list(ast.walk(tree))):
        return _describe(tree, None)
    for node in nodes:
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return _describe(tree, ChainMap())


def _inspects_itself(nodes: list[ast.AST]) -> bool:
    on_an_object = {  # vars(x) and dir(x) do not read the caller's variables.
        node.func
        for node in nodes
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", None) in ("vars", "dir")
        and any(not isinstance(argument, ast.Starred) for argument in node.args)
    }
    return any(
        getattr(node, "id", None) in _REFLECTIVE_NAMES
        or getattr(node, "attr", None) in _REFLECTIVE_ATTRIBUTES
        or (isinstance(node, ast.alias) and node.name in _REFLECTIVE_NAMES)
        for node in nodes
        if node not in on_an_object
    )


def _describe(node: Any, scope: Scope) -> Any:
    if isinstance(node, list):
        return [_describe(item, scope) for item in node]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.Constant):
        return ["Constant", ascii(node.value)]
    if isinstance(node, ast.JoinedStr):
        return ["JoinedStr", *_f_string_parts(node, scope)]

    # Newer versions of Python add fields, which are empty unless the new syntax is used.
    fields = {name: value for name, value in ast.iter_fields(node) if value not in (None, [])}
    found: dict[str, Any] = {}
    if isinstance(node, _FUNCTIONS):  # Decorators and defaults belong to the enclosing scope.
        found["body"] = _describe(fields.pop("body", []), _function_scope(node, scope))
    elif isinstance(node, _COMPREHENSIONS):  # So does the first iterable.
        found["iterable"] = _describe(node.generators[0].iter, scope)
        first, *others = node.generators
        fields["generators"] = [[first.target, first.ifs, first.is_async], others]
        targets = _bindings(generator.target for generator in node.generators)
        scope = _with_variables(scope, [name for name, _ in targets])
    elif isinstance(node, ast.Name) and scope:
        fields["id"] = scope.get(node.id, node.id)
    elif isinstance(node, ast.ExceptHandler) and node.name and scope:
        fields["name"] = scope.get(node.name, node.name)
    found |= {name: _describe(value, scope) for name, value in fields.items()}
    return [type(node).__name__, found]


def _f_string_parts(node: ast.JoinedStr, scope: Scope) -> Iterator[Any]:
    """Join neighbouring pieces of text, which versions of Python divide differently."""
    for is_text, parts in groupby(node.values, lambda part: isinstance(part, ast.Constant)):
        if not is_text:
            yield from _describe(list(parts), scope)
        elif text := "".join(vars(part)["value"] for part in parts):
            yield text


def _function_scope(
    function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, outer: Scope
) -> Scope:
    if outer is None or any(map(_has_other_scope_rules, ast.walk(function))):
        return None
    bindings = list(
        _bindings(function.body if isinstance(function.body, list) else [function.body])
    )
    kept = {a.arg for a in ast.iter_child_nodes(function.args) if isinstance(a, ast.arg)}
    kept |= {name for name, is_variable in bindings if not is_variable}
    inner = outer.new_child({name: name for name in kept})
    return _with_variables(inner, [name for name, _ in bindings if name not in kept])


def _has_other_scope_rules(node: ast.AST) -> bool:
    """Whether a function that contains `node` must keep all its names. Such functions are rare."""
    kinds = ("ClassDef", "Global", "Nonlocal", "TypeAlias", "TypeVar", "TypeVarTuple", "ParamSpec")
    return type(node).__name__ in kinds


def _bindings(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, bool]]:
    """Yield each name that `nodes` bind in their own scope, and whether it is a plain variable."""
    for node in nodes:
        skipped = ""  # the field that belongs to an inner scope
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id, True
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0], False
        elif name := getattr(node, "name", None) or getattr(node, "rest", None):
            yield name, isinstance(node, ast.ExceptHandler)
        if isinstance(node, (*_FUNCTIONS, ast.comprehension)):
            skipped = "target" if isinstance(node, ast.comprehension) else "body"
        elif isinstance(node, ast.AnnAssign) and not node.simple and not node.value:
            skipped = "target"  # `(x): int` binds nothing.
        for field, value in ast.iter_fields(node):
            children = () if field == skipped else value if isinstance(value, list) else [value]
            yield from _bindings(child for child in children if isinstance(child, ast.AST))


def _with_variables(scope: Scope, names: list[str]) -> Scope:
    """Add an inner scope, in which each of `names` is known by the depth and its position."""
    if scope is None:
        return None
    # Inside a class, `__x` and `_Class__x` are one variable, so such names are kept.
    new = dict.fromkeys(name for name in names if "__" not in name)
    return scope.new_child({name: f"{len(scope.maps)}.{i}" for i, name in enumerate(new)})
