"""One check: an expression or a function that passes or fails an answer, with no call."""

import ast
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import deepcopy
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError, UndefinedError, nodes
from jinja2.exceptions import SecurityError

from judgebench.data.kept_columns import without_secrets
from judgebench.errors import InputError, suggest
from judgebench.options.kinds import Written
from judgebench.records.results import FUNCTION
from judgebench.records.secrets import is_secret_name, without_own_keys
from judgebench.runner.check_helpers import Helpers, compiled_pattern, schema_validator
from judgebench.runner.definition import definition_of
from judgebench.runner.functions import Function, Loader, Raised
from judgebench.task.expression_values import with_plain_backslashes
from judgebench.task.filters import defined
from judgebench.task.sandbox import Sandbox
from judgebench.task.usage import Usage, usage_of_expression
from judgebench.terminal import warn
from judgebench.text_files import open_text

_LONGEST_VALUE = 80
# These point to the check itself. Any other error may be the answer's doing, as with broken JSON.
_MISTAKES = (TypeError, AttributeError, NameError, ImportError, InputError, SecurityError)
_NO_SUCH_METHOD = re.compile(r"'(str|list|float|int) object' has no attribute|^No (filter|test)")
_DICT_METHODS = ("get", "keys", "values")
_SHOWN_ANYWAY = ("question", "answer", "fields", "messages")


class Finding(NamedTuple):
    passed: bool
    reason: str = ""
    raised: bool = False
    is_mistake: bool = False


class _StrictSandbox(Sandbox):
    """What is not there is an error at once. Otherwise `x.total is not none` would be true."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Mapping) and (attribute in obj or attribute not in _DICT_METHODS):
            return obj[attribute]
        return defined(super().getattr(obj, attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return obj[argument]


class Check(ABC):
    description: str
    """What a run records of it. Two runs can be compared only if it is the same."""
    names: list[str]
    """The variables that it takes."""
    required: list[str]
    usage = Usage()

    def __init__(self, name: str, where: str) -> None:
        self.name, self.where = name, where

    @property
    def uses_tools(self) -> bool:
        return not {"tool_calls", "tool_names"}.isdisjoint(self.names)

    def apply(self, values: Mapping[str, Any]) -> Finding:
        """An answer on which it raises has failed it."""
        if self.uses_tools and values.get("tool_calls", ()) is None:
            return Finding(False, "its tool calls were not recorded", raised=True)
        try:
            found = self._finding({name: values.get(name) for name in self.names})
        except Exception as error:
            found = self._after(error, f"{type(error).__name__}: {error}")
        return found._replace(reason=without_own_keys(found.reason)) if found.reason else found

    @abstractmethod
    def _finding(self, values: Mapping[str, Any]) -> Finding: ...

    def _after(self, error: BaseException, described: str) -> Finding:
        is_mistake = isinstance(error, _MISTAKES)
        if isinstance(error, UndefinedError):
            is_mistake = bool(_NO_SUCH_METHOD.search(str(error)))
        return Finding(False, described, True, is_mistake)


class Expression(Check):
    def __init__(self, name: str, where: str, text: str, folder: Path) -> None:
        super().__init__(name, where)
        sandbox, written = _StrictSandbox(lambda _: None), text.strip()
        text = with_plain_backslashes(written)
        sandbox.tests["None"] = sandbox.tests["none"]
        try:
            tree = sandbox.parse(f"{{% set value = {text} %}}")
        except TemplateSyntaxError as error:
            problem = str(error.message).replace("end of statement block", "the end")
            raise InputError(
                f"{where}: {written} is not a valid expression: {problem}. It is Jinja, which has "
                "no `for` and no r before a text. For any Python, name a function."
            ) from None
        self._evaluate = sandbox.expression(text, where, f"the check {name}")
        calls = [call for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)]
        self._schemas: dict[str, str] = {}
        self._called = {self._checked(call, folder) for call in calls}
        used = (one.name for one in tree.find_all(nodes.Name) if one.ctx == "load")
        self.required = [one for one in dict.fromkeys(used) if one not in self._called]
        uses_tools = any(one.startswith("called") for one in self._called)
        self.names = self.required + ["tool_calls"] * uses_tools
        self.usage = usage_of_expression(text)
        files = "".join(f" [{file} {_short_hash(own)}]" for file, own in self._schemas.items())
        self.description = written + files

    def _checked(self, call: nodes.Call, folder: Path) -> str:
        """Look at a call now, since no trial may reach it. Returns the function's name."""
        name, functions = getattr(call.node, "name", ""), Helpers([], {}).functions()
        if name not in functions:
            raise InputError(
                f"{self.where}: there is no function {name}. {suggest(name, functions)}"
            )
        try:
            if name in Helpers.NAMES and not (call.dyn_args or call.dyn_kwargs):
                keywords = {one.key: one.value for one in call.kwargs}
                given = inspect.signature(functions[name]).bind(*call.args, **keywords).arguments
                if isinstance(pattern := given.get("pattern"), nodes.Const):
                    compiled_pattern(pattern.value)
                if isinstance(schema := given.get("schema"), nodes.Const):
                    schema_validator(self._schema(schema.value, folder))
        except (TypeError, InputError) as error:
            raise InputError(f"{self.where}: in {name}, {error}") from None
        return name

    def _schema(self, written: str, folder: Path) -> str:
        """Only a file that the check itself names is read, and never one that a row names."""
        if written.lstrip().startswith("{"):
            return written
        with open_text(folder / Path(written).expanduser(), warn) as file:
            return self._schemas.setdefault(written, file.read())

    def _finding(self, values: Mapping[str, Any]) -> Finding:
        helpers = Helpers(values.get("tool_calls", ()), self._schemas)
        functions = helpers.functions()
        passed, reason = _verdict(
            self._evaluate({**values, **{n: functions[n] for n in self._called}})
        )
        if passed or reason:
            return Finding(passed, reason)
        names = (n for n in self.required if not (n in _SHOWN_ANYWAY or is_secret_name(n)))
        shown = without_secrets({name: values[name] for name in names})
        facts = helpers.notes or [f"{name} is {_shortened(one)}" for name, one in shown.items()]
        return Finding(False, "; ".join(dict.fromkeys(facts)))


class FunctionCheck(Check):
    def __init__(self, name: str, where: str, function: Function) -> None:
        super().__init__(name, where)
        self.function, self.required = function, function.required
        more = ("question", "answer") if function.takes_any else ()
        self.names = list(dict.fromkeys([*function.parameters, *more]))
        self.usage = Usage(columns=frozenset(self.names), shows_all="fields" in self.names)
        kinds = {type(node) for node in ast.walk(function.tree)} if function.tree else set()
        self._only_asserts = ast.Assert in kinds and ast.Return not in kinds  # as a test does
        own_name, digest = function.name.rpartition(".")[2], _short_hash(definition_of(function))
        self.description = f"{own_name}({', '.join(self.names)}) [{digest}]"

    def _finding(self, values: Mapping[str, Any]) -> Finding:
        given = {k: v for k, v in values.items() if v is not None or k in self.required}
        result = self.function.result(deepcopy(given))
        if result is None:
            return Finding(True) if self._only_asserts else Finding(False, "it returned None")
        if not isinstance(result, Raised):
            return Finding(*_verdict(result))
        if isinstance(result.error, KeyboardInterrupt):
            raise result.error
        if isinstance(result.error, AssertionError):
            return Finding(False, self.function.described(result.error))
        return self._after(result.error, self.function.described(result.error))


def check_of(name: str, test: str | Callable[..., Any], loader: Loader) -> Check:
    where = test.where if isinstance(test, Written) else f"--check {name}"
    if callable(test) or test.startswith(FUNCTION):
        return FunctionCheck(name, where, loader.function(test, f"{where}:"))
    return Expression(name, where, test, test.folder if isinstance(test, Written) else Path())


def _verdict(result: Any) -> tuple[bool, str]:
    """A text or a number must not pass for being truthy: it may be a reason, or a low score."""
    reason = ""
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], str | None):
        result, reason = result[0], result[1] or ""
    elif isinstance(result, Mapping) and result.keys() & {"pass", "passed"}:
        result, reason = result.get("pass", result.get("passed")), str(result.get("reason") or "")
    result = result.item() if hasattr(result, "dtype") else result
    if not (isinstance(result, bool | re.Match) or not result):
        raise TypeError(f"it gave {_shortened(result)}, and a check gives true or false")
    return bool(result), reason


def _shortened(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else "empty" if value is None else repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _short_hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:8]
