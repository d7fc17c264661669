"""A text that changes when a user's function would decide differently, and seldom otherwise."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from judgebench.records.secrets import is_secret_name
from judgebench.runner.functions import Function, is_users_file


def definition_of(function: Function) -> str:
    """Its code, with the values and the user's own code that it names. Comments do not count."""
    text = _described(function.call, frozenset(), {})
    # Two checkouts of one commit differ in their folder.
    return text.replace(str(function.file.parent), "") if function.file else text


def _described(value: Any, names: frozenset[str], seen: dict[int, Any]) -> str:
    """`names` are those in the code that holds the value. They say what it takes from a module."""

    def inner(part: Any) -> str:
        return _described(part, names, seen)

    if isinstance(value, str | bytes | int | float | range | None):
        return repr(value)
    if isinstance(value, set | frozenset):
        return repr(sorted(map(inner, value)))
    if id(value) in seen:
        return ""
    seen = {**seen, id(value): value} if isinstance(value, ModuleType) else seen
    seen[id(value)] = value  # held, so that its id is not given to another
    if isinstance(value, FunctionType):
        return _of_function(value, seen)
    return f"{type(value).__name__}({', '.join(map(inner, _parts(value, names)))})"


def _of_function(function: FunctionType, seen: dict[int, Any]) -> str:
    if not is_users_file(function.__code__.co_filename):
        wrapped = getattr(function, "__wrapped__", None)
        return function.__qualname__ + _described(wrapped, frozenset(), seen)
    names = frozenset(_names_in(function.__code__))
    used = {name: function.__globals__[name] for name in sorted(names & {*function.__globals__})}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            used[name] = cell.cell_contents
    parts = [used, function.__defaults__, function.__kwdefaults__]
    return _code(function) + _described(parts, names, seen)


def _parts(value: Any, names: frozenset[str]) -> list[Any]:
    """Empty for a library's object, such as a client, whose state says nothing of the function."""
    if isinstance(value, Mapping):
        return [pair for pair in value.items() if not is_secret_name(str(pair[0]))]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, ModuleType):
        return [{n: vars(value)[n] for n in sorted(names & {*vars(value)})}] * _is_users(value)
    kind = value if inspect.isclass(value) else type(value)
    if not _is_users(sys.modules.get(kind.__module__)):
        return [inspect.getattr_static(value, "__wrapped__", None)]
    own = {
        name: part
        for name, part in getattr(value, "__dict__", {}).items()
        if name in ("__init__", "__call__") or not name.startswith(("__", "_abc_"))
    }
    return [own, *(kind.__bases__ if value is kind else [kind])]


def _is_users(module: ModuleType | None) -> bool:
    """A notebook's module has no file."""
    file = getattr(module, "__file__", None)
    return is_users_file(file) if file else getattr(module, "__name__", "") == "__main__"


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


def _code(function: FunctionType) -> str:
    """Its source where that can be had, since bytecode changes with Python's version."""
    with suppress(OSError, SyntaxError):
        node = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            body = node.body[ast.get_docstring(node) is not None :]
            return "\n".join(map(ast.unparse, [*node.decorator_list, *body]))
    return _compiled(function.__code__)


def _compiled(code: CodeType) -> str:
    constants = (
        _compiled(one) if isinstance(one, CodeType) else _described(one, frozenset(), {})
        for one in code.co_consts
    )
    return repr((code.co_code, code.co_names, *constants))
