"""Decide which of a row's columns holds which field. The names are in `records/rows.py`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from judgebench.data.api_objects import REQUEST_COLUMNS, messages_of
from judgebench.data.chats import is_chat
from judgebench.data.paths import members_of, values_at
from judgebench.errors import InputError, suggest
from judgebench.records.cells import from_cell
from judgebench.records.rows import NAMES, Row, column_name, find_column, is_empty
from judgebench.task.yaml_file import Document

# These may hold something else, such as what a check expects. So they count only if nothing in the
# run names them.
_LOOSE_REFERENCES = (
    *("truth", "groundtruth", "true_answer", "correct_answer", "golden_answer", "golden_answers"),
    *("gold_answers", "ideal", "expected_response", "expected"),
)
_ANSWER_NAMES = {**NAMES, "reference": (*NAMES["reference"], *_LOOSE_REFERENCES)}
_QUESTION_NAMES = {
    **{field: own for field, own in _ANSWER_NAMES.items() if field not in ("answer", "tool_calls")},
    "question": (*NAMES["question"], "text"),
}
_SUPPLIED_NAMES = {**NAMES, "answer": (*NAMES["answer"], "reference"), "reference": ()}
# Tools write unused columns as empty, so for these fields skip empty ones and try the next.
_OPTIONAL = ("reference", "context", "system_prompt")
# Beside a prediction, a column with one of the names in `_GOLD` holds the right answer.
_PREDICTIONS = ("prediction", "actual_output", "actualoutput")
_GOLD = ("answer", "answers", "output")
LIKE_AN_ANSWER = re.compile(
    r"(model|llm|ai|bot|assistant|agent|rag|generated|predicted|pred|candidate|actual)_?"
    r"(answer|response|output|completion|reply|prediction|generation)s?"
    r"|generated_text|preds?|generations?|(prediction|response|output|completion)s|reply"
)
_PREFERRED = ("chosen", "rejected", "preferred_output", "non_preferred_output")
_OTHER_WAYS = {
    "answer": "\nIf one holds the whole conversation, add --set {}.messages=COLUMN",
    "question": "\nIf the questions are in a file of their own, add --data FILE",
}
_ABSENT = object()
# Each of these settings names the column of a field, and says how to read it.
_FORMS = {
    "references": "reference",
    "split_context": "context",
    "answer_text": "answer",
    "answer_json": "answer",
}


@dataclass(frozen=True)
class _Layout:
    """How to read the rows that have one set of columns."""

    paths: dict[str, list[str]]
    """For each field, the columns or dotted paths to try, in order."""
    after_question: dict[str, str]
    """The columns that are added to the question, each with the text that goes before it."""


@dataclass
class Found:
    """The fields of one row."""

    values: dict[str, Any]
    paths: dict[str, str]
    """The column or dotted path of each."""
    after_question: Collection[str]
    other_answers: Sequence[Any] = ()
    """The further choices of a response."""
    missing: str = ""
    """Why there is no answer, if the row says so."""
    is_packed: bool = False
    """Whether the question's messages were written as JSON in a text."""


class Columns:
    """A field is in the column that the user mapped, or else in one with a usual name.

    `section` is the part of the task file that names the source: `questions`, `answers`, or a
    source that comes with the task, such as `baseline`. `given` is its `columns`. The task uses
    the columns in `named` under their own names.
    """

    def __init__(
        self,
        section: str,
        given: Mapping[str, str | list[str]],
        named: Collection[str] = (),
        document: Document | None = None,
    ) -> None:
        self.section, self.setting, self._named = section, f"{section}.columns", named
        self._document = document
        self.has_answers = section != "questions"
        self.names = {"questions": _QUESTION_NAMES, "answers": _ANSWER_NAMES}.get(
            section, _SUPPLIED_NAMES
        )
        self.forms = given.keys() & _FORMS.keys()
        """Those that the user chose. With `references`, the column of references holds lists."""
        plain = {field: path for field, path in given.items() if field not in _FORMS}
        given = plain | {_FORMS[form]: given[form] for form in sorted(self.forms)}
        self.mapped = {field: path for field, path in given.items() if isinstance(path, str)}
        """The paths that every row must have. An empty one turns its field off."""
        self.given, self.turned_off = given, {f for f, path in self.mapped.items() if not path}
        self._to_try = {field: paths for field, paths in given.items() if isinstance(paths, list)}
        self._layouts: dict[tuple[str, ...], _Layout] = {}

    def expected(self, *fields: str) -> set[str]:
        """The names that a file may have for these fields, or for all."""
        paths = list(self.mapped.values())
        for field, names in (*self.names.items(), *self._to_try.items()):
            paths += names if field in fields or not fields else ()
        return {column_name(name) for path in paths for name in (path, path.partition(".")[0])}

    def also_try(self, field: str, column: str) -> None:
        """Try this column before the usual names. Call it before the first row is read."""
        if field not in self.mapped:
            self._to_try[field] = [*self._to_try.get(field, ()), column]

    def is_named(self, column: str) -> bool:
        """Whether the task or a check uses it under its own name."""
        return column in self._named or column_name(column) in self._named

    def read(self, row: Row) -> Found:
        data, columns = row.data, tuple(row.data)
        layout = self._layouts.get(columns) or self._layouts.setdefault(columns, self._layout(row))
        found = Found({}, {}, layout.after_question)
        for field, paths in layout.paths.items():
            for path in paths:
                value = data[path] if path in data else self._follow(row, field, path)
                if value is not _ABSENT and not self._is_skipped(field, value):
                    found.values[field], found.paths[field] = value, path
                    break
        for column, start in layout.after_question.items():
            if not is_empty(data[column]):
                found.values["question"] = f"{found.values['question']}{start}{data[column]}"
        return found

    def missing(self, row: str, columns: Collection[str], field: str) -> InputError:
        return InputError(
            f"{row}: the field {field!r} is missing. This row has: {', '.join(columns)}. "
            f"If one of them is the {field}, add --set {self.setting}.{field}=COLUMN"
            + _OTHER_WAYS.get(field, "").format(self.setting)
            * (self.section == "answers")
        )

    def _is_skipped(self, field: str, value: Any) -> bool:
        is_optional = field in _OPTIONAL and field not in self.mapped
        # A span's `context` says where it was recorded.
        is_of_a_span = isinstance(value, dict) and bool(
            value.keys() & {"trace_id", "caller_lineno"}
        )
        if field == "context" and isinstance(value, list):  # Ollama's is a list of tokens
            value = [one for one in value if type(one) is not int]
        return is_optional and (is_empty(value) or value in ("[]", [], {}) or is_of_a_span)

    def _layout(self, row: Row) -> _Layout:
        paths = {field: [path] for field, path in self.mapped.items() if path}
        for field, to_try in self._to_try.items():
            if present := [p for p in to_try if find_column(row.data, p, p.partition(".")[0])]:
                paths[field] = [find_column(row.data, path) or path for path in present]
        taken = {column_name(own[0]) for own in paths.values()}
        free = {column_name(key): key for key in row.data if column_name(key) not in taken}
        free = {k: v for k, v in free.items() if not (k in _LOOSE_REFERENCES and self.is_named(v))}
        if not free.keys() >= {"input", "output"}:  # elsewhere, it may be a person's verdict
            free.pop("expected", None)
        found = {
            field: [name for name in names if name in free]
            for field, names in self.names.items()
            if field not in self.mapped
        }
        # If the task names one of several columns of context, that one is the context.
        found.get("context", []).sort(key=lambda name: name not in self._named)
        if self.section == "answers" and found.get("answer") == [] and self._has_chat(row, found):
            # Beside these, the conversation's last reply may be the gold, or only history.
            alike = (n for n in free if LIKE_AN_ANSWER.fullmatch(n) or n in _PREFERRED)
            found["answer"] = [n for n in alike if not self.is_named(n) and "answer" not in paths]
        if found.get("answer") and "answer" not in paths:
            self._choose_answer(row, found)
        after_question = {}
        if "question" not in paths and found.get("question", [])[:1] == ["instruction"]:
            after_question = {free["input"]: "\n\n"} if "input" in free else {}
        if found.get("answer") == ["prediction"] and "index" in free:  # VLMEvalKit's
            found.get("id", []).append("index")
            options = (free[name] for name in ("hint", *"abcdefgh") if name in free)
            after_question |= {c: f"\n{c.capitalize()}: " for c in options if "question" in free}
        for field, names in found.items():
            for name in names:
                _refuse_twins(row, name)
                paths.setdefault(field, []).append(free[name])
        return _Layout(paths, after_question)

    def _has_chat(self, row: Row, found: dict[str, list[str]]) -> bool:
        columns = (
            found.get(name, [self.mapped.get(name, "")]) for name in ("messages", "question")
        )
        values = (from_cell(row.get(column)) for column in chain(*columns, REQUEST_COLUMNS))
        return any(is_chat(value) or messages_of(value) for value in values)

    def _choose_answer(self, row: Row, found: dict[str, list[str]]) -> None:
        """Choose the answer's column, or raise. Prefer one that the task does not name."""
        names = [name for name in found["answer"] if name not in self._named] or found["answer"]
        # In rollouts from training, the completion is messages.
        is_rollout = names == ["answer", "completion"] and is_chat(from_cell(row.get("completion")))
        is_gold = is_rollout or (names[0] in _GOLD and names[-1] in _PREDICTIONS)
        if is_gold and set(found.get("reference", ())) <= set(_LOOSE_REFERENCES):
            found.get("reference", []).insert(0, names.pop(0))
        if len(names) > 1:
            (first, second), flag = names[:2], f"--set {self.setting}"
            if_gold = f"\nIf {first!r} holds the right answers, use {flag}.reference={first}"
            raise InputError(
                f"{row.where}: both {first!r} and {second!r} could be the answer. Choose with "
                f"{flag}.answer={first} or {flag}.answer={second}"
                + (if_gold if self.section == "answers" else "")
            )
        found["answer"] = names

    def _follow(self, row: Row, field: str, path: str) -> Any:
        """The value in a column, or at a dotted path such as `choices.0.text`."""
        value = next(values_at(row.data, path), _ABSENT)
        if value is not _ABSENT or field not in self.mapped or row.missing:
            return value
        parts, holder, rest = path.split("."), row.data, path
        for size in range(1, len(parts)):
            for inner in values_at(row.data, ".".join(parts[:size])):
                holder, rest = inner, ".".join(parts[size:])
        place = self._document and self._document.where(self.section, "columns", field)
        keys = list(map(column_name, members_of(holder)))
        wanted = rest if any("." in key for key in keys) else rest.partition(".")[0]
        raise InputError(
            f"{row.where}: there is no field {path!r}, which {self.setting}.{field} names"
            + (f" ({place}). " if place else ". ")
            + suggest(wanted, keys)
        )


def _refuse_twins(row: Row, name: str) -> None:
    if len(keys := [key for key in row.data if column_name(key) == name]) > 1:
        raise InputError(f"{row.where}: {keys[0]!r} and {keys[1]!r} name one field. Rename one.")
