"""A text that changes when a user's function would decide differently, and seldom otherwise."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from judgebench.records.secrets import is_secret_name
from judgebench.runner.functions import Function, is_users_file

Names = frozenset[str]
"""Those in the code that holds a value. They say what it takes from a module."""


def definition_of(function: Function) -> str:
    """Its code, with the values and the user's own code that it names. Comments do not count."""
    text = _Walk(getattr(function.plain, "__module__", "") or "").text(function.call)
    # Two checkouts of one commit differ in their folder.
    return text.replace(str(function.file.parent), "") if function.file else text


class _Walk:
    def __init__(self, module: str) -> None:
        self._package = module.partition(".")[0]
        self._seen: dict[tuple[int, Names], Any] = {}

    def text(self, root: Any, names: Names = frozenset()) -> str:
        """With no recursion, since the user's data may be nested to any depth."""
        texts, waiting = [], [(root, names)]
        while waiting:
            value, names = waiting.pop()
            key = id(value), names if inspect.ismodule(value) else frozenset[str]()
            parts: list[Any] = []
            if isinstance(value, str | bytes | Number | range | timedelta | None):
                text = repr(value)
            elif isinstance(value, set | frozenset):
                text = repr(sorted(map(self.text, value)))
            elif key in self._seen:
                text = ""
            elif isinstance(value, FunctionType) and self._is_own(value.__globals__):
                names = frozenset(_names_in(value.__code__))
                text = _source(value.__code__) or self._compiled(value.__code__)
                parts = _used_by(value, names)
            else:
                text, parts = type(value).__name__, self._parts(value, names)
            self._seen[key] = value  # held, so that its id is not given to another
            texts.append(f"{text} {len(parts)}")
            waiting += ((part, names) for part in parts)
        return "\n".join(texts)

    def _parts(self, value: Any, names: Names) -> list[Any]:
        """Not the state of a library's object, such as a client, which differs from run to run."""
        if isinstance(value, dict):
            return [pair for pair in value.items() if not is_secret_name(str(pair[0]))]
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, np.ndarray):
            return [value.tolist()]
        if isinstance(value, re.Pattern):
            return [value.pattern, value.flags]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if inspect.ismethod(value):
            return [value.__func__, value.__self__]
        if isinstance(value, ModuleType):
            used = sorted(names & {*vars(value)}) if self._is_own(vars(value)) else ()
            return [{name: vars(value)[name] for name in used}]
        kind = value if inspect.isclass(value) else type(value)
        if not self._is_own(getattr(sys.modules.get(kind.__module__), "__dict__", {})):
            return [inspect.getattr_static(value, "__wrapped__", None)]
        own = dict(getattr(value, "__dict__", {}))
        if value is not kind:
            return [own, kind]
        public = {k: v for k, v in own.items() if not k.endswith("_") or k == "__call__"}
        return [_source(kind), public, *kind.__bases__]

    def _is_own(self, module: dict[str, Any]) -> bool:
        """The function's own package counts even if it is installed. A notebook has no file."""
        name, file = module.get("__name__", ""), module.get("__file__")
        return name.partition(".")[0] == self._package or bool(file and is_users_file(file))

    def _compiled(self, code: CodeType) -> str:
        constants = (
            self._compiled(one) if isinstance(one, CodeType) else self.text(one)
            for one in code.co_consts
        )
        return repr((code.co_code, code.co_names, *constants))


def _used_by(function: FunctionType, names: Names) -> list[Any]:
    used = {name: function.__globals__[name] for name in sorted(names & {*function.__globals__})}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            used[name] = cell.cell_contents
    return [used, function.__defaults__, function.__kwdefaults__]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


def _source(defined: CodeType | type) -> str:
    """Empty for a lambda. It is better than bytecode, which changes with Python's version."""
    with suppress(OSError, SyntaxError, TypeError):
        node = ast.parse(textwrap.dedent(inspect.getsource(defined))).body[0]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            body = node.body[ast.get_docstring(node) is not None :]
            return "\n".join(map(ast.unparse, [*node.decorator_list, *body]))
    return ""
