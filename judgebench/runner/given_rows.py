"""Turn a Python caller's arguments into options. Rows get a name in place of a path."""

import os
from collections.abc import Mapping
from typing import Any

from judgebench.data.memory import MemoryRows, are_rows
from judgebench.errors import InputError
from judgebench.records.arguments import many
from judgebench.runner.options import Options

UNNAMED_MODEL = "model"
_SOURCE_FIELDS = ("questions", "references", "cases")
_COLUMNS = {"question", "answer", "messages", "prompt", "completion"}


def options_from(arguments: Mapping[str, Any]) -> Options:
    given, memory = dict(arguments), dict[str, MemoryRows]()

    def named(value: Any, name: str) -> Any:
        if value is None or isinstance(value, str | os.PathLike):
            return value
        rows = MemoryRows(value, name)
        memory[rows.source] = rows
        return rows.source

    answers = _by_model(given.get("answers"))
    if isinstance(answers, Mapping):
        answers = {model: named(source, model) for model, source in answers.items()}
    overrides = {
        path: named(value, path) if _is_source(path) and are_rows(value) else value
        for path, value in (given.get("overrides") or {}).items()
    }
    data = named(given.get("data"), "data")
    given |= {"answers": answers, "data": data, "overrides": overrides}
    return Options(**given, memory=memory)


def _is_source(path: str) -> bool:
    return path in _SOURCE_FIELDS or path.endswith(".source")


def _could_be_a_source(value: Any) -> bool:
    if isinstance(value, str | os.PathLike):
        return str(value).startswith("hf://") or os.path.exists(value)  # noqa: PTH110
    return are_rows(value)


def _by_model(answers: Any) -> Any:
    if isinstance(answers, list | str | Mapping) and not answers:  # () is the default
        raise InputError("answers is empty, so there is nothing to grade.")
    if are_rows(answers):
        return {UNNAMED_MODEL: answers}
    if isinstance(answers, Mapping):
        if len(answers.keys() & _COLUMNS) > 1 and not all(
            map(_could_be_a_source, answers.values())
        ):
            raise InputError(
                "answers is a dict of models, but this one looks like a row or like columns. "
                "Pass a list of dicts, or pandas.DataFrame(columns)."
            )
        return answers
    for one in many(answers):
        if not isinstance(one, str | os.PathLike):
            raise InputError('name each model\'s rows, as in answers={"old": rows, "new": others}.')
        if not os.path.exists(one) and (len(str(one)) > 255 or "\n" in str(one)):  # noqa: PTH110
            raise InputError(
                f"answers holds the text {one!r:.40}, which is no file. Pass rows, such as "
                '[{"question": "…", "answer": "…"}].'
            )
    return answers or ()
