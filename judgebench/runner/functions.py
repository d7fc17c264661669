"""The user's own Python functions: finding them, calling them, and telling when they change."""

import ast
import asyncio
import importlib
import inspect
import os
import re
import sys
import textwrap
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from hashlib import sha256
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from time import perf_counter
from types import ModuleType
from typing import Any

from judgebench.engine.background import BackgroundLoop
from judgebench.errors import InputError, suggest
from judgebench.records.results import FUNCTION
from judgebench.records.secrets import without_own_keys

_LONGEST_MESSAGE = 500
_NOT_THE_USERS = (
    *(f"{folder}{os.sep}" for folder in (Path(inspect.__file__).parent, Path(__file__).parents[1])),
    "<frozen",
)
_imported_before: dict[Path, set[str]] = {}
"""For each folder that a run loaded from, the modules that were there before it did."""


@dataclass(frozen=True)
class Function:
    call: Callable[..., Any]
    name: str
    """Such as `bot.answer`. It has no folder, so it is the same wherever the command is run."""
    reference: str
    """As a command would name it."""

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """Those with a name. What a `partial` has fixed is left out."""
        fixed = self.call.keywords if isinstance(self.call, partial) else {}
        return {
            name: one
            for name, one in inspect.signature(self.call).parameters.items()
            if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD) and name not in fixed
        }

    @property
    def required(self) -> list[str]:
        return [name for name, one in self.parameters.items() if one.default is one.empty]

    @cached_property
    def takes_any(self) -> bool:
        kinds = (one.kind for one in inspect.signature(self.call).parameters.values())
        return inspect.Parameter.VAR_KEYWORD in kinds

    @cached_property
    def plain(self) -> Any:
        """The function behind any `partial`, decorator or callable object."""
        inner = inspect.unwrap(self.call)
        while isinstance(inner, partial):
            inner = inspect.unwrap(inner.func)
        return inner if inspect.isroutine(inner) else type(inner).__call__

    @cached_property
    def source(self) -> str:
        """Its own text, and what a `partial` has fixed."""
        fixed = (self.call.args, self.call.keywords) if isinstance(self.call, partial) else ()
        text = repr(getattr(getattr(self.plain, "__code__", None), "co_code", self.name))
        with suppress(OSError, TypeError):
            text = inspect.getsource(self.plain)
        return text + (f"\n# {_without_addresses(fixed)}" if fixed else "")

    @cached_property
    def tree(self) -> ast.AST | None:
        """Its `def`. None if there is more to it than that, such as a decorator."""
        with suppress(SyntaxError, IndexError):
            node = ast.parse(textwrap.dedent(self.source)).body[0]
            is_all = getattr(self.call, "__func__", self.call) is getattr(
                self.plain, "__func__", self.plain
            )
            if is_all and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                return node
        return None

    @cached_property
    def file(self) -> Path | None:
        code = getattr(self.plain, "__code__", None)
        path = Path(code.co_filename) if code else None
        return path.resolve() if path and path.is_file() else None

    def code_hash(self) -> str:
        """Of its source, the Python files beside it, and the modules imported from below those."""
        files: set[Path] = set()
        if self.file:
            files = {*self.file.parent.glob("*.py"), *_modules_in(self.file.parent).values()}
        digest = sha256(f"{self.name} {self.source} {self._texts()}".encode(errors="replace"))
        for file in sorted(files):
            with suppress(OSError):
                digest.update(file.read_bytes())
        return digest.hexdigest()

    def _texts(self) -> str:
        """The texts that it, its object or its module holds, such as a prompt read from a file."""
        values = list(getattr(getattr(self.call, "__self__", self.call), "__dict__", {}).values())
        with suppress(TypeError, ValueError):
            named = inspect.getclosurevars(self.plain)
            constants = (value for name, value in self.plain.__globals__.items() if name.isupper())
            values += [*named.nonlocals.values(), *named.globals.values(), *constants]
        return repr([value for value in values if isinstance(value, str)])

    def start(self, values: Mapping[str, Any]) -> Future[tuple[Any, float]]:
        """Gives what it returns or raises, and the seconds that it took.

        It never runs on the engine's thread, so it may block. A plain function has a thread of its
        own, which does not keep the process alive if the function hangs.
        """
        call = self._bound(values)
        if inspect.iscoroutinefunction(self.call):
            return _loop().submit(_awaited(call, None))
        ended: Future[tuple[Any, float]] = Future()
        ended.set_running_or_notify_cancel()
        threading.Thread(target=lambda: ended.set_result(_timed(call)), daemon=True).start()
        return ended

    def result(self, values: Mapping[str, Any]) -> Any:
        """Call it on this thread. What it returns, or `Raised`."""
        return _timed(self._bound(values))[0]

    def _bound(self, values: Mapping[str, Any]) -> Callable[[], Any]:
        named = dict(values)
        leading = (n for n, one in self.parameters.items() if one.kind is one.POSITIONAL_ONLY)
        return partial(self.call, *[named.pop(name) for name in leading if name in named], **named)

    def described(self, error: BaseException) -> str:
        return _described(error, self.file and self.file.parent)


class Loader:
    """Loads the functions of one run. A file that holds several is run only once."""

    def __init__(self, folder: Path) -> None:
        """A module is looked for in `folder`, and then in the working folder."""
        self._folder = folder
        self._files: dict[Path, ModuleType] = {}
        self._has_begun = False

    def function(self, given: str | Callable[..., Any], flag: str) -> Function:
        if inspect.isclass(given):
            raise InputError(f"{flag} {given.__name__} is a class. Name a function, or an object.")
        if callable(given):
            name = getattr(Function(given, "", "").plain, "__name__", "__call__")
            name = type(given).__name__ if name == "__call__" else name.strip("<>")
            return Function(given, name, FUNCTION + name)
        place, _, name = given.removeprefix(FUNCTION).rpartition(":")
        if not (place and all(part.isidentifier() for part in name.split("."))):
            raise InputError(
                f"{flag} {given}: name a function as {FUNCTION}FILE.py:FUNCTION, or as "
                f"{FUNCTION}MODULE:FUNCTION."
            )
        is_file = place.endswith(".py")
        if is_file and not Path(place).expanduser().is_file():
            raise InputError(f"{flag} {given}: there is no file {place}.")
        found: Any = self._module(place, is_file, f"{flag} {given}")
        for part in name.split("."):
            if not hasattr(found, part):
                own = (k for k, v in vars(found).items() if callable(v) and not k.startswith("_"))
                raise InputError(f"{flag} {given}: {place} has no {name!r}. {suggest(part, own)}")
            found = getattr(found, part)
        if not callable(found) or inspect.isclass(found):
            raise InputError(f"{flag} {given}: {name} is not a function.")
        return Function(found, f"{Path(place).stem if is_file else place}.{name}", given)

    def _module(self, place: str, is_file: bool, what: str) -> ModuleType:
        file = Path(place).expanduser().resolve()
        folders = [file.parent] if is_file else [Path.cwd(), self._folder.resolve()]
        if is_file:
            self._check_no_shared_names(file, what)
        with self._importing(folders):
            try:
                if is_file and file not in self._files:
                    self._files[file] = _from_file(file)
                return self._files[file] if is_file else importlib.import_module(place)
            except (Exception, SystemExit) as error:
                problem = _described(error, folders[-1])
                raise InputError(f"{what}: importing {place} raised {problem}") from error

    @contextmanager
    def _importing(self, folders: list[Path]) -> Iterator[None]:
        while _imported_before and not self._has_begun:  # they may have been edited since
            folder, before = _imported_before.popitem()
            for name in _modules_in(folder).keys() - before:
                del sys.modules[name]
        self._has_begun, writes = True, sys.dont_write_bytecode
        for folder in folders:
            _imported_before.setdefault(folder, set(_modules_in(folder)))
        # They stay on the path, since a function may import as it runs.
        sys.path[:] = dict.fromkeys([*map(str, reversed(folders)), *sys.path])
        importlib.invalidate_caches()
        sys.dont_write_bytecode = True  # bytecode would hide an edit made in the same second
        try:
            yield
        finally:
            sys.dont_write_bytecode = writes

    def _check_no_shared_names(self, file: Path, what: str) -> None:
        """Python imports a name once, so the second app would silently get the first one's code."""
        for other in (one for one in self._files if one.parent != file.parent):
            beside = (used for pattern in ("*.py", "*/*.py") for used in other.parent.glob(pattern))
            for used in sorted({*beside, *_modules_in(other.parent).values()} - {other}):
                twin = file.parent / (name := used.relative_to(other.parent))
                if twin != file and twin.is_file() and twin.read_bytes() != used.read_bytes():
                    raise InputError(
                        f"{what}: both {other.parent} and {file.parent} have their own {name}, and "
                        "one process can hold only one. Run them apart, and `compare` the runs."
                    )


def _from_file(file: Path) -> ModuleType:
    """Under its own name if that is free, so that the files beside it can import it."""
    name = file.stem
    if name in sys.modules:
        if _modules_in(file.parent).get(name) == file:
            return sys.modules[name]
        name += f"_{sha256(bytes(file)).hexdigest()[:8]}"
    spec = spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _modules_in(folder: Path) -> dict[str, Path]:
    """The imported modules whose source is under this folder, and is not an installed package's."""
    start = str(folder / "_")[:-1]
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_inside = isinstance(file, str) and file.startswith(start) and file.endswith(".py")
        if file and is_inside and is_users_file(file) and not name.startswith("judgebench"):
            found[name] = Path(file)
    return found


def is_users_file(file: str) -> bool:
    """False for the files of Python, of installed packages and of judgebench."""
    return not ("site-packages" in file or file.startswith(_NOT_THE_USERS))


def _described(error: BaseException, folder: Path | None) -> str:
    """Its type and message, and the last line of the user's own code that it passed."""
    text = without_own_keys(f"{type(error).__name__}: {error}".removesuffix(": "))
    text = text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = Path(frame.f_code.co_filename)
        if folder and file.is_relative_to(folder) and is_users_file(str(file)):
            return f"{text} ({file.name}:{line})"
    return text


def _without_addresses(value: object) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


@cache
def _loop() -> BackgroundLoop:
    """One for the whole process, since an async client is tied to the loop of its first use."""
    return BackgroundLoop("judgebench-functions")


async def _awaited(call: Callable[[], Any], start: float | None) -> tuple[Any, float]:
    start = start or perf_counter()
    try:
        result = await call()
    except BaseException as error:  # `sys.exit` must not end the loop
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        result = Raised(error)
    return result, perf_counter() - start


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = perf_counter()
    try:
        result = call()
    except BaseException as error:
        result = Raised(error)
    if inspect.isawaitable(result):  # also from a lambda, or a decorator that is not async
        return _loop().submit(_awaited(lambda: result, start)).result()
    return result, perf_counter() - start


@dataclass(frozen=True)
class Raised:
    """In place of a function's result."""

    error: BaseException
