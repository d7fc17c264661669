"""A row of a file, the names that its columns can have, and the ids by which rows are joined."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from judgebench.errors import InputError

NAMES = {
    # Beside `question_id`, a column `id` is only a row number.
    "id": ("question_id", "id", "uid", "prompt_id", "custom_id"),
    "messages": ("messages", "conversations", "conversation"),
    "question": ("question", "instruction", "turns", "prompt", "query", "input", "user_input"),
    "answer": (
        *("answer", "answers", "output", "response", "completion", "text"),
        *("prediction", "actual_output", "actualoutput"),
    ),
    "reference": (
        *("reference", "reference_answer", "references", "reference_answers", "ground_truth"),
        *("ground_truths", "expected_output", "expectedoutput", "expected_answer", "gold_answer"),
    ),
    # DeepEval's `context` is the ideal one, so what was really retrieved comes first.
    "context": (
        *("evidence", "retrieved_contexts", "retrieval_context", "retrievalcontext"),
        *("contexts", "context", "passages"),
    ),
    "system_prompt": ("system_prompt", "system"),
    "history": ("history", "chat_history"),
    "tool_calls": ("tool_calls", "tools_called", "toolscalled"),
    "category": ("category",),
    "image": ("image",),
}
"""For each field, the names that its column can have in any file. An earlier name wins."""

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]0{1,2}")


class Row(NamedTuple):
    """One record, and where it came from."""

    data: dict[str, Any]
    origin: str
    line: int
    missing: str = ""
    """Why it has no answer to grade, such as "the call failed". Its case counts as missing."""

    @property
    def where(self) -> str:
        return f"{self.origin}:{self.line}"

    @property
    def id(self) -> str | None:
        """None if the row has no column for it, or the cell is empty."""
        value = self.get(*NAMES["id"])
        return None if is_empty(value) else normal_id(value)

    def get(self, *names: str) -> Any:
        """The value in the first of these columns that it has, in any spelling. Else None."""
        column = find_column(self.data, *names)
        return None if column is None else self.data[column]

    def require(self, *names: str) -> Any:
        """As `get`, but a row with none of the columns is an error."""
        if (column := find_column(self.data, *names)) is not None:
            return self.data[column]
        raise InputError(
            f"{self.where}: the field {names[0]!r} is missing. "
            f"This row has: {', '.join(self.data) or 'nothing'}."
        )


@lru_cache(4096)
def column_name(header: str) -> str:
    """`Question ID` and `question_id` name the same column."""
    return re.sub(r"[\s-]+", "_", header.replace("\ufeff", "").strip()).lower()


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The first of these names that is among the columns, as the file spells it."""
    return _find_column(tuple(columns), names)


@lru_cache(1024)  # most rows of a file have the same columns
def _find_column(columns: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    spelled = {column_name(column): column for column in reversed(columns)}
    found = (name if name in columns else spelled.get(column_name(name)) for name in names)
    return next((column for column in found if column is not None), None)


def is_empty(value: object) -> bool:
    """Whether a cell holds nothing. pandas writes NaN for that."""
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def normal_id(value: object) -> str:
    """An id as text, so that `7`, `"7"` and `7.0` are one id. `007` stays as it is."""
    text = str(value).strip()
    text = text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def text_id(questions: Sequence[str]) -> str:
    """The id of a question that has none, from the text of its turns."""
    words = "\0".join(" ".join(question.split()) for question in questions)
    return "q" + sha256(words.encode("utf-8", "replace")).hexdigest()[:12]
