"""Read what a function returned, as one row of an answers file."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from numbers import Number
from typing import Any

from judgebench.data.chats import is_chat
from judgebench.data.columns import Columns
from judgebench.data.entries import Entry
from judgebench.data.entry_reader import EntryReader
from judgebench.data.kept_columns import KeptColumns, without_secrets
from judgebench.data.memory import plain
from judgebench.errors import InputError, listed
from judgebench.records.messages import Message
from judgebench.records.rows import NAMES, Row, column_name, find_column
from judgebench.records.secrets import is_secret_name, without_own_keys
from judgebench.records.transcripts import UNREAD_CALLS, Transcript, Turn, answer_in
from judgebench.task.spec import TaskSpec

_OF_THE_QUESTION = ("id", "question", "reference", "references", "history")
_NOT_ITS_TO_GIVE = {"latency", "question", "history", *NAMES["id"], *NAMES["reference"]}


def as_row(result: Any, kept: KeptColumns) -> dict[str, Any]:
    """Raises `ValueError` if it is no answer."""
    if is_dataclass(result) and not isinstance(result, type):
        result = {one.name: getattr(result, one.name) for one in fields(result)}
    result = result._asdict() if hasattr(result, "_asdict") else result
    _check_is_data(result)
    if isinstance(result, Mapping) and (said := find_column(map(str, result), *NAMES["answer"])):
        _check_is_data(result[said] or "")
    try:
        row = plain(result)
    except RecursionError:
        raise ValueError("what it returned holds itself") from None
    if isinstance(row, dict) and row.get("object") == "response":  # of the Responses API
        row = row.get("output")
    is_row = isinstance(row, dict) and (
        find_column(row, *NAMES["answer"]) or not (is_chat([row]) or "choices" in row)
    )
    if not is_row:  # a text, messages, or what a provider's SDK gives
        return {"answer": row}
    row = {name: value for name, value in row.items() if column_name(name) not in _NOT_ITS_TO_GIVE}
    for name, field in (("content", "answer"), ("tool_names", "tool_calls")):
        if name in row and not find_column(row, *NAMES[field]):
            row[NAMES[field][0]] = row.pop(name)
    if row.get("error") and not row.get(
        find_column(row, *NAMES["answer"], *NAMES["messages"]) or ""
    ):
        raise ValueError(without_own_keys(f"it returned the error {row['error']}"))
    named = {name: value for name, value in row.items() if kept.is_named(name)}
    others = {k: v for k, v in row.items() if k not in named and not is_secret_name(k)}
    return named | without_secrets(others)


def _check_is_data(value: Any) -> None:
    """The text of another object, such as a coroutine, must not be graded."""
    if not (
        isinstance(value, str | Number | list | tuple | Mapping) or hasattr(value, "model_dump")
    ):
        kind = "None" if value is None else f"a value of the type {type(value).__name__}"
        raise ValueError(f"it returned {kind}. Return a text, messages, or a dict with `answer`")


class AnswerReader:
    """Reads a function's row as one task reads its answers files."""

    def __init__(self, spec: TaskSpec, kept: KeptColumns, retrieves: bool) -> None:
        self._retrieves = retrieves
        mapped = spec.answers.columns.items()
        self._mapped = {k: v for k, v in mapped if k not in (*_OF_THE_QUESTION, "category")}
        columns = Columns("answers", self._mapped, kept.usage.columns)
        self._reader, self._kept = EntryReader(columns, kept, True, spec.answers), kept

    def entry(self, row: Mapping[str, Any], asked: Sequence[Message]) -> Entry:
        """It has one turn. `asked` is the conversation that the function was to answer.

        Raises `ValueError` if the row holds no answer.
        """
        question = next(message for message in reversed(asked) if message.role == "user")
        try:
            entry = self._reader.entry(Row(self._data(row, question), "what it returned", 1))
        except InputError as error:
            raise ValueError(str(error).replace("what it returned:1: ", "")) from None
        if not entry.turns and len(texts := entry.answers or ()) != 1:
            raise ValueError(f"it returned {len(texts)} texts, and not one answer")
        whole = entry.turns[0][1:] if entry.turns else (Message("assistant", texts[0]),)
        turn = (question, *_without_echo([m for m in whole if m.role != "system"], asked))
        if not any(message.role == "assistant" for message in turn):
            raise ValueError("its messages hold no reply to the question")
        self._check_calls_were_read(row, turn)
        entry.turns, entry.answers = (turn,), (answer_in(turn),)
        entry.history = tuple(one for one in (*entry.history, *whole) if one.role == "system")
        if self._retrieves or find_column(row, *NAMES["context"]):  # it may have found nothing
            entry.fields.setdefault("context", [])
        return entry

    def _data(self, row: Mapping[str, Any], question: Message) -> dict[str, Any]:
        """The row with its question, so that the reader needs nothing else."""
        data = {"question": question.content, **row}
        said, messages = find_column(row, *NAMES["answer"]), find_column(row, *NAMES["messages"])
        if said and not messages and is_chat(row[said]):
            messages, data["messages"] = "messages", data.pop(said)
        if messages and isinstance(data[messages], list):
            return data | {messages: [question.to_json(), *data[messages]]}
        if "answer" in self._mapped or (said and row[said] is not None):
            return data
        # Only calls make an answer too, unless some other key may hold its text.
        has_text = not said and any(isinstance(value, str) for value in row.values())
        if (calls := find_column(row, *NAMES["tool_calls"])) and row[calls] and not has_text:
            return data | {said or "answer": ""}
        if said:
            raise ValueError(f"it returned None as its `{said}`")
        raise ValueError(
            f"it returned a dict with no `answer`, but {listed(row) or 'nothing'}. If the dict is "
            "the answer, return json.dumps of it"
        )

    def _check_calls_were_read(self, row: Mapping[str, Any], turn: Turn) -> None:
        """Calls that are lost would pass a check that a tool was not called."""
        calls = {column_name(name): value for name, value in row.items()}
        if "tool_names" in self._kept.of_code.columns and "tool_calls" not in calls:
            others = (v for k, v in calls.items() if "tool" in k and not self._kept.is_named(k))
            calls["tool_calls"] = next((one for one in others if isinstance(one, list)), None)
        if Transcript(turns=(turn,), fields=calls).has_unread_calls:
            raise ValueError(UNREAD_CALLS)


def _without_echo(messages: list[Message], asked: Sequence[Message]) -> list[Message]:
    """A function may return its whole log, which starts with what it was asked."""
    given = [message for message in asked if message.role != "system"]
    if not messages or messages[0].role != "user":
        return messages
    last = max(place for place, message in enumerate(given) if message.role == "user")
    # It may have reworded the question, but a user's message after that is part of its work.
    earlier = [message.content for message in given[:last] if message.role == "user"]
    users = [place for place, message in enumerate(messages) if message.role == "user"]
    has_earlier = [messages[place].content for place in users[: len(earlier)]] == earlier
    users = users[len(earlier) :] if has_earlier else users
    same = (place for place in users if messages[place].content == given[last].content)
    if (start := next(same, users[0] if users else None)) is None:
        return []
    rest, supplied = messages[start + 1 :], given[last + 1 :]
    return rest[len(supplied) :] if rest[: len(supplied)] == supplied else rest
