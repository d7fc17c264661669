"""Render a task's templates into messages. Rendering happens once, so an answer is only text."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, UndefinedError
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from judgebench.cases import Case, Item
from judgebench.errors import InputError, JudgebenchError
from judgebench.messages import Message
from judgebench.task.spec import Example, TaskSpec
from judgebench.task.yaml_file import Document

MAX_PROMPT_CHARACTERS = 16 * 2**20
REASONING_FIRST = (
    "Before you judge, solve the question yourself, step by step, without leaning on any answer "
    "shown. Then check each answer against your solution. State your result last, in the format "
    "asked for."
)
_FORMAT_FIELD = re.compile(r"\{\{|\}\}|\{(\w+)\}")


class Prompts:
    """The compiled templates of one task, for one judge."""

    def __init__(
        self,
        spec: TaskSpec,
        document: Document,
        context: Mapping[str, Any],
        asset: Callable[[str], Any],
    ) -> None:
        self._spec = spec
        self._document = document
        self._constants = {**context, "asset": lambda name: asset(name), "require": _require}
        self._environment = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True)
        self._environment.filters["fill"] = _fill
        self._environment.filters["formatted"] = lambda row, template: _fill(template, **row)
        self._environment.globals = {"range": self._environment.globals["range"], "dict": dict}
        self._system = self._compile("system", spec.prompt.system) if spec.prompt.system else None
        self._user = self._compile("user", spec.prompt.user)
        self._suffix = REASONING_FIRST if spec.reasoning_first is True else spec.reasoning_first

    def render(
        self, case: Case, order: tuple[str, ...], extra: Mapping[str, Any]
    ) -> tuple[Message, ...]:
        variables = self._variables(case, order, extra)
        messages = []
        if self._system and (system := self._text("system", self._system, variables, case)):
            messages.append(Message("system", system))
        for index, example in enumerate(self._spec.examples):
            shown = self._example_case(example, index)
            text = self._user_text(self._variables(shown, shown.models, extra), shown)
            messages += [Message("user", text), Message("assistant", example.reply)]
        return (*messages, Message("user", self._user_text(variables, case)))

    def _user_text(self, variables: dict[str, Any], case: Case) -> str:
        text = self._text("user", self._user, variables, case)
        return f"{text.rstrip()}\n\n{self._suffix}" if self._suffix else text

    def _example_case(self, example: Example, index: int) -> Case:
        answers = {f"example {n}": (text,) for n, text in enumerate(example.answers)}
        item = Item("example", (example.question,), example.fields, dict(answers))
        item.references = (example.reference,) if example.reference else ()
        item.where = self._document.where("examples", index)
        return Case(item, 1, tuple(answers))

    def _variables(
        self, case: Case, order: tuple[str, ...], extra: Mapping[str, Any]
    ) -> dict[str, Any]:
        item, turn = case.item, case.turn
        shown = [item.answers[model][:turn] for model in order]
        references = item.references[:turn]
        variables = {
            "category": None,
            "history": (),
            **item.fields,
            **self._constants,
            "id": item.id,
            "turn": turn,
            "question": item.questions[turn - 1],
            "question_turns": item.questions[:turn],
            "reference": references[-1] if len(references) == turn else None,
            "reference_turns": references,
            "answers": [turns[-1] for turns in shown],
        }
        names = ("answer",) if len(shown) == 1 else ("answer_a", "answer_b")
        for name, turns in zip(names, shown, strict=False):
            variables[name], variables[f"{name}_turns"] = turns[-1], turns
        if len(baseline := item.answers.get(self._constants["baseline"], ())) >= turn:
            variables["baseline_answer"] = baseline[turn - 1]
        variables.update(extra)
        return variables

    def _compile(self, name: str, source: str) -> Any:
        prelude = ""
        for variable, expression in (self._spec.prompt.let or {}).items():
            statement = f"{{% set {variable} = {expression} %}}"
            self._parsed(statement, "let", variable)
            prelude += statement
        self._parsed(source, name)
        return self._environment.from_string(prelude + source)

    def _parsed(self, source: str, *field: str) -> None:
        try:
            self._environment.compile(source, raw=True)
        except TemplateSyntaxError as error:
            raise InputError(
                f"{self._document.where('prompt', *field)}: line {error.lineno} of "
                f"prompt.{'.'.join(field)} is not a valid template: {error.message}"
            ) from None

    def _text(self, name: str, template: Any, variables: dict[str, Any], case: Case) -> str:
        try:
            pieces, size = [], 0
            for piece in template.root_render_func(self._context(template, variables)):
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_PROMPT_CHARACTERS:
                    raise SecurityError("the prompt is over the limit of 16 MB")
            return "".join(pieces)
        except JudgebenchError:
            raise
        except _Unmet as error:
            raise InputError(f"{case.item.where}: id {case.item.id} {error}") from None
        except Exception as error:
            known = f" It can use: {', '.join(sorted(variables))}."
            raise InputError(
                f"{self._document.where('prompt', name)}: prompt.{name} cannot be filled in for id "
                f"{case.item.id} ({case.item.where}): {error}."
                + (known if isinstance(error, UndefinedError) else "")
            ) from error

    def _context(self, template: Any, variables: dict[str, Any]) -> Any:
        return template.new_context({**self._environment.globals, **variables}, shared=True)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(x) if hasattr(x, "__len__") else abs(x) for x in (left, right)]
        if operator == "**" and sizes[1] > 64:
            raise SecurityError("the exponent is over the limit of 64")
        if operator == "*" and sizes[0] * sizes[1] > MAX_PROMPT_CHARACTERS:
            raise SecurityError("the product is over the limit of 16 million")
        return super().call_binop(context, operator, left, right)


class _Unmet(Exception):
    """A template's `require` found the data lacking."""


def _require(condition: object, problem: str) -> str:
    if not condition:
        raise _Unmet(problem)
    return ""


def _fill(template: str, **values: Any) -> str:
    """Fill the `{name}` fields of somebody else's prompt, as `str.format` would."""

    def replacement(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        value = values.get(found[1], StrictUndefined(name=found[1]))
        if value is None:
            raise UndefinedError(f"there is no value for {found[0]}")
        return str(value)  # an undefined value raises here

    if isinstance(template, Undefined):
        template._fail_with_undefined_error()
    return _FORMAT_FIELD.sub(replacement, template)
