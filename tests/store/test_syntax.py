"""The canonical form of source code ignores only what cannot change a result."""

import random
from collections import defaultdict

import pytest

from harness.store.digests import digest
from harness.store.syntax import canonical

NAMES = ("a", "b", "c")
# Each `_` becomes one of NAMES, which are also global variables.
EXPRESSIONS = (
    "_",
    "(_, _)",
    "[_ for _ in (_, 4)]",
    "[(_, _) for _ in (5,) for _ in (_,)]",
    "[(_ := 6) for _ in (7,)]",
    "(lambda _: (_, _))(8)",
    "(lambda _=_: _)()",
    "(lambda _=(_ := 9): _)()",
    "(lambda _=1: _)(_=10)",
    "f'{_=}'",
    "locals().get('_')",
    "vars().get('_')",
    "eval('_')",
)
STATEMENTS = (
    "_ = {}",
    "_ = 11",
    "_ += (12,)",
    "_: int",
    "(_): int",
    "del _",
    "global _",
    "import math as _",
    "for _ in (13, {}): pass",
    "try: 1 / 0\n except Exception as _: out.append(_.args)",
    "match 14:\n  case _: pass",
    "def g(_=15):\n  return {}\n out.append(g())",
    "def g():\n  _ = 16\n  return {}\n out.append(g())",
    "def g():\n  nonlocal _\n  _ = 17\n g()",
    "def g():\n  global _\n  return _\n out.append(g())",
    "class K:\n  _ = {}\n out.append(getattr(K, 'a', None))",
)


def random_outline(generator):
    lines = [*generator.choices(STATEMENTS, k=generator.randint(1, 3)), "return {}"]
    body = "".join(f" {line.format(generator.choice(EXPRESSIONS))}\n" for line in lines)
    return f"def f(out):\n{body}"


def behaviour(code):
    namespace, out = {name: (name,) for name in NAMES}, []
    exec(code, namespace)
    try:
        out.append(namespace["f"](out))
    except Exception as error:
        out.append(type(error).__name__)
    return repr([out, [namespace.get(name) for name in NAMES]])


@pytest.mark.parametrize("seed", range(2))
def test_functions_that_behave_differently_never_share_a_form(seed):
    generator, by_form = random.Random(seed), defaultdict(dict)
    for _ in range(400):
        first, *pieces = random_outline(generator).split("_")
        for _ in range(30):
            source = first + "".join(generator.choice(NAMES) + piece for piece in pieces)
            try:
                code = compile(source, "generated", "exec")
            except SyntaxError:
                continue
            by_form[digest(canonical(source))][source] = behaviour(code)
    assert [alike for alike in by_form.values() if len(set(alike.values())) > 1] == []
    assert sum(len(alike) > 1 for alike in by_form.values()) > 50


def test_comments_docstrings_formatting_and_local_names_are_ignored():
    before = '''"""A module."""
def f(x, scale=1.0):
    """A function."""
    total = sum(v * v for v in x)  # why
    try:
        rows = [total for total in (total, x)]
    except ValueError as error:
        raise KeyError(f"{error} of " f"{total:>{scale}}")
    return sorted(rows, key=lambda rows: rows + total)
'''
    after = """
def f(
    x,
    scale=1.,
):
    norm = sum((item*item for item in x))

    try: pair = [one for one in (norm, x)]
    except ValueError as problem:
        raise KeyError(f'{problem} of {norm:>{scale}}')
    return sorted(pair, key=lambda rows: rows + norm)
"""
    assert canonical(before) == canonical(after)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x = 1", "x = 1.0"),
        ("x = 1", "x = True"),
        ("x = 1", "x = '1'"),
        ("x = 0.1", "x = 0.10000000000000002"),
        ("x = 1", "y = 1"),
        ("x[1:]", "x[:1]"),
        ("x = '# a'", "x = '# b'"),
        ("def f(a): return a", "def f(b): return b"),
        ("def f(*, a, b=1): pass", "def f(*, a=1, b): pass"),
        ("class K: a = 1", "class K: b = 1"),
        ("'a'\nx = __doc__", "'b'\nx = __doc__"),
        (
            "get = locals\ndef f(): a = 1; return get()",
            "get = locals\ndef f(): b = 1; return get()",
        ),
        (
            "class K:\n def f(self): __a = 1; _K__a = 2; return __a",
            "class K:\n def f(self): a = 1; b = 2; return a",
        ),
    ],
)
def test_a_small_difference_in_meaning_is_kept(one, other):
    assert digest(canonical(one)) != digest(canonical(other))
