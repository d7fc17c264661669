"""Turn one row into a question and its answer, whether it holds texts or messages."""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from judgebench.data.chats import (
    ChatReader,
    are_calls,
    are_objects,
    in_turns,
    is_chat,
    is_parts,
    unanswered,
)
from judgebench.data.columns import Columns, Layout
from judgebench.data.entries import Entry
from judgebench.data.tables import column_name
from judgebench.errors import InputError
from judgebench.records.cells import from_cell
from judgebench.records.messages import Message
from judgebench.records.rows import Row, normal_id, text_id
from judgebench.records.thinking import opening_at_end, reopened
from judgebench.records.transcripts import answer_in, one_reference

_NOT_FIELDS = frozenset(("id", "question", "answer", "reference", "first_turn", "history"))
_TABLE = re.compile(r"\.(csv|tsv|txt|xlsx)(\.gz)?$|^<DataFrame ", re.I)
_MORE_THAN_TEXTS = ("messages", "conversation", "tool_calls")
_SIDES = ("user", "assistant")
_LIST_NAMES = ("references", "reference_answers", "ground_truths")
_FEWEST_WORDS_IN_A_SYSTEM_PROMPT = 3  # a column `system` often holds the name of a system


@dataclass
class EntryReader:
    """Reads the rows of one file, and counts what its user should hear of."""

    names: Columns
    whole_conversations: bool = False
    unread: Counter[str] = field(default_factory=Counter)
    """How many parts of each type had no text."""
    open_ended: list[str] = field(default_factory=list)
    """Where a conversation goes on after its last answer."""
    passed_over: set[str] = field(default_factory=set)
    """Columns with an answer, beside a conversation that ends with another."""
    listed_references: list[str] = field(default_factory=list)
    """Where a cell that could be one reference was read as several."""
    columns_read: set[str] = field(default_factory=set)
    read_as: dict[str, str] = field(default_factory=dict)
    """By our name for a field, the first column that was really read as it."""

    def entry(self, row: Row) -> Entry:
        return self._entry(row, *self.names.read(row))

    def samples(self, row: Row, others: Sequence[Any], may_have_turns: bool) -> list[Entry]:
        """One entry for each answer that the row lists. A format may have found `others`."""
        data, layout = self.names.read(row)
        if "answer" not in data:
            return [self._entry(row, data, layout)]
        answers = [data["answer"], *others]
        if not others:
            answers = _Reading(self, row, data, layout).listed_answers(may_have_turns)
        return [self._entry(row, {**data, "answer": answer}, layout) for answer in answers]

    def _entry(self, row: Row, data: dict[str, Any], layout: Layout) -> Entry:
        try:
            return _Reading(self, row, data, layout).entry()
        except ValueError as error:
            raise InputError(f"{row.where}: {error}.") from None


class _Reading:
    def __init__(self, reader: EntryReader, row: Row, data: dict[str, Any], layout: Layout) -> None:
        self._reader, self._row, self._data, self._layout = reader, row, data, layout
        self._chat: ChatReader | None = None
        self._has_answers = "answer" in reader.names.usual
        self._entry = Entry(row.where, row.line, first_turn=data.get("first_turn", 1))

    def entry(self) -> Entry:
        entry, data = self._entry, self._data
        if data.get("history"):
            entry.history = tuple(self._messages("history", from_cell(data["history"])))
        self._read_exchange()
        if "system_prompt" in data:
            self._read_system_prompt()
        if data.get("reference") is not None:
            self._read_references()
        self._read_id()
        for name in ("category", "context", "image"):
            if name in data:
                self._note(name)
        for name, value in data.items():
            if name not in _NOT_FIELDS:  # pandas writes NaN for an empty cell
                entry.fields[sys.intern(name)] = value if value == value else None
        if self._chat:
            self._reader.unread += self._chat.unread
            if self._chat.image and not entry.fields.get("image"):
                entry.fields["image"] = self._chat.image
        return entry

    def listed_answers(self, may_have_turns: bool) -> list[Any]:
        """A list is one answer if it holds messages, or a text for each of the question's turns."""
        answer = self._cell("answer")
        if isinstance(answer, dict) and are_objects(answer.get("choices")):
            return [{"choices": [choice]} for choice in answer["choices"]]
        if not isinstance(answer, list) or not answer or is_chat(answer) or is_parts(answer):
            return [self._data["answer"]]
        if "question" in self._data:
            asked = self._cell("question")
            may_have_turns = isinstance(asked, list) and len(asked) > 1 and not is_parts(asked)
            may_have_turns &= not self._is_dialogue(asked)
        is_nested = all(isinstance(one, list) for one in answer)
        return answer if is_nested or not may_have_turns else [answer]

    def _read_exchange(self) -> None:
        data = self._data
        question, answer = data.get("question"), data.get("answer")
        if _is_plain(question) and _is_plain(answer) and self._has_only_texts():
            self._entry.questions, self._entry.answers = (str(question),), (str(answer),)
            self._note("question")
            self._note("answer")
            return
        is_mapped = "answer" in self._reader.names.mapped
        has_question = "question" in data and (is_mapped or not self._has_answers)
        if "conversation" in self._reader.names.mapped:
            self._read_log("conversation")
        elif self._has_messages() and not has_question:
            self._read_log("messages")
        elif self._is_dialogue(question := self._unpacked("question")):
            self._read_prompt(self._messages("question", question))
        elif is_chat(log := self._unpacked("answer")) and self._has_a_user(log):
            self._read_log("answer")
        else:
            self._read_texts(question)

    def _has_only_texts(self) -> bool:
        """The usual row, which is worth a short cut in a large file."""
        return self._has_answers and self._data.keys().isdisjoint(_MORE_THAN_TEXTS)

    def _has_messages(self) -> bool:
        """A column with another tool's name for them may hold anything, such as a title."""
        value, column = self._data.get("messages"), self._layout.sources.get("messages")
        is_sure = column in self._layout.renamed or "messages" in self._reader.names.mapped
        return value not in (None, "") and (is_sure or is_chat(from_cell(value)))

    def _read_texts(self, question: Any) -> None:
        entry = self._entry
        if "question" in self._data:
            is_list = column_name(self._layout.sources.get("question", "")) == "turns"
            entry.questions = self._texts(
                "question", self._cell("question") if is_list else question
            )
        if "answer" in self._data and self._has_answers:
            self._read_answers()
        asked, said = entry.questions or (), entry.answers or ()
        if self._reader.whole_conversations and len(asked) == len(said) > 1:
            pairs = zip(asked, said, strict=True)
            self._settle_log(
                [Message(*m) for pair in pairs for m in zip(_SIDES, pair, strict=True)]
            )

    def _read_answers(self) -> None:
        entry = self._entry
        answer, size = self._cell("answer"), len(entry.questions or ("",))
        said = self._reply()
        if said and (len(said) != size or any(message.tool_calls for message in said)):
            if size == 1:
                entry.turns = ((Message("user", "".join(entry.questions or ())), *said),)
                entry.answers = (answer_in(entry.turns[0]),)
                return
            if any(message.tool_calls for message in said):
                raise ValueError("tool calls in several turns must come as one list, `messages`")
        if said:
            entry.answers = tuple(message.content for message in said)
            return
        is_turns = size > 1 and isinstance(answer, list) and len(answer) == size
        entry.answers = self._texts("answer", answer if is_turns else None)

    def _read_prompt(self, prompt: list[Message]) -> None:
        """Earlier exchanges in a prompt are given, so they are history and not turns."""
        if self._has_answers and "answer" not in self._data:
            self._settle_log(prompt)
            return
        said = self._reply(always=True) if self._has_answers else []
        # A prompt may start the assistant's message, and open its thinking there.
        if said and prompt[-1].role == "assistant" and (tag := opening_at_end(prompt[-1].content)):
            said[0] = replace(said[0], content=reopened(tag, said[0].content))
        if self._reader.whole_conversations and self._has_answers:
            self._settle_log([*prompt, *said])
            return
        self._take_turns(prompt)
        entry = self._entry
        entry.keep_last_turns(1)
        entry.turns = ((*unanswered(entry.turns[0]), *said),)
        entry.text_key = text_id([message.content for message in prompt if message.role == "user"])
        if self._has_answers:
            entry.answers = (answer_in(entry.turns[0]),) if said else ()

    def _read_log(self, name: str) -> None:
        log = self._messages(name, from_cell(self._data[name]))
        if name == "answer":  # it may hold only what followed the question
            if "question" in self._data and log[0].role not in ("user", "system"):
                log.insert(0, Message("user", self._texts("question")[-1]))
            self._settle_log(log)
            return
        del self._data[name]
        if not self._has_answers or "answer" in self._reader.names.mapped:
            self._read_prompt(log)
            return
        is_open = log[-1].role != "assistant" and "answer" in self._data
        self._settle_log([*log, *self._reply(always=True)] if is_open else log)
        other = None if is_open else self._data.get("answer")
        if isinstance(other, str) and other.strip() not in ("", log[-1].content.strip()):
            self._reader.passed_over.add(self._layout.sources["answer"])

    def _settle_log(self, log: list[Message]) -> None:
        """Each exchange is a turn, so that each model keeps its own earlier answers."""
        entry, roles = self._entry, [message.role for message in log]
        if "user" not in roles or "assistant" not in roles[roles.index("user") :]:
            raise self._reader.names.missing(entry.where, self._row.data, "answer")
        if self._reader.whole_conversations:
            start = roles.index("user")
            entry.history += tuple(log[:start])
            entry.turns, entry.questions = (tuple(log[start:]),), (log[start].content,)
        else:
            last_answer = len(roles) - roles[::-1].index("assistant")
            if "user" in roles[last_answer:]:
                self._reader.open_ended.append(entry.where)
                log = log[: roles.index("user", last_answer)]
            self._take_turns(log)
        entry.answers = tuple(map(answer_in, entry.turns))

    def _take_turns(self, messages: list[Message]) -> None:
        entry = self._entry
        history, entry.turns = in_turns(messages)
        if not entry.turns:
            raise ValueError("its messages hold none from the user")
        entry.history += history
        entry.questions = tuple(turn[0].content for turn in entry.turns)
        entry.first_turn = len(entry.turns)

    def _reply(self, always: bool = False) -> list[Message]:
        """The answer as messages. Unless `always`, none if it is only text."""
        value = self._data["answer"]
        answer = self._unpacked("answer")
        if isinstance(answer, str) and not always and "tool_calls" not in self._data:
            return []
        if isinstance(answer, dict) and are_objects(answer.get("choices")):
            answer = answer["choices"][0].get("message")
        if isinstance(answer, dict) and is_chat([answer]):
            answer = [answer]
        calls = from_cell(self._data.get("tool_calls"))
        has_calls = are_calls(calls)
        if is_chat(answer):
            return self._messages("answer", answer)
        if is_parts(answer):
            return self._messages("answer", [{"role": "assistant", "content": answer}])
        if not (has_calls or always) or value == []:
            return []
        if len(texts := self._texts("answer")) > 1:
            raise ValueError(
                f"the field 'answer' lists {len(texts)} texts for one turn. If they are several "
                f"answers to it, add --samples {len(texts)}"
            )
        reply = {"role": "assistant", "content": texts[0], "tool_calls": has_calls and calls}
        return self._messages("tool_calls" if has_calls else "answer", [reply])

    def _read_system_prompt(self) -> None:
        entry, given = self._entry, self._data["system_prompt"]
        if is_parts(given):
            given = self._messages("system_prompt", [{"role": "system", "content": given}])[0]
            given = given.content
        if not isinstance(given, str) or not given.strip():
            return
        is_sure = entry.turns or column_name(self._layout.sources["system_prompt"]) != "system"
        is_sure = is_sure or "system_prompt" in self._reader.names.mapped
        if is_sure or len(given.split()) >= _FEWEST_WORDS_IN_A_SYSTEM_PROMPT:
            self._note("system_prompt")
            if (message := Message("system", given)) not in entry.history:
                entry.history = (message, *entry.history)

    def _read_references(self) -> None:
        """A list has one for each turn. For one turn, or the end of a log, it has several."""
        entry, value = self._entry, self._data["reference"]
        column = column_name(self._layout.sources.get("reference", ""))
        cell = from_cell(value) if self._is_in_table() or column in _LIST_NAMES else value
        if isinstance(cell, list) and all(isinstance(text, str) for text in cell):
            if isinstance(value, str) and len(cell) > 1 and column not in _LIST_NAMES:
                self._reader.listed_references.append(entry.where)
            value = cell
        given = value if isinstance(value, list) else [value]
        is_other_tools = self._layout.sources.get("reference") not in self._layout.renamed
        is_nested = any(isinstance(one, dict | list) for one in given) and not is_chat(given)
        if is_other_tools and is_nested:
            given = [json.dumps(value, ensure_ascii=False, default=str)]
        texts = self._texts("reference", given)
        size = len(entry.questions or entry.answers or ("",))
        if size == 1 or (entry.turns and len(texts) != size):
            several = list(dict.fromkeys(text for text in texts if text.strip()))
            texts = (*[""] * (size - 1), one_reference(several))
            entry.fields |= {"reference_texts": several} if len(several) > 1 else {}
        entry.references = texts if any(map(str.strip, texts)) else ()

    def _read_id(self) -> None:
        entry, data = self._entry, self._data
        # Where the question is a plain text, rows with these columns are matched by that text.
        if "id" not in data and (entry.text_key or entry.questions is None):
            for name in filter(data.__contains__, ("prompt_id", "custom_id")):
                data["id"], self._reader.read_as["id"] = data[name], name
        if "id" not in data or self._reader.names.mapped.get("id") == "":
            return
        value = data["id"]
        if value is None or isinstance(value, list | dict) or not (text := normal_id(value)):
            raise ValueError("the field 'id' must be a number or text, and not empty")
        entry.id = text
        self._note("id")

    def _is_dialogue(self, value: Any) -> bool:
        """A list of the user's messages alone has one for each turn."""
        return is_chat(value) and (len(value) == 1 or any(m.get("role") != "user" for m in value))

    def _has_a_user(self, log: list[dict[str, Any]]) -> bool:
        messages = ChatReader().messages(log)
        return self._has_answers and any(message.role == "user" for message in messages)

    def _is_in_table(self) -> bool:
        return bool(_TABLE.search(self._row.origin))

    def _cell(self, name: str) -> Any:
        value = self._data.get(name)
        could_be = isinstance(value, str) and value.startswith("[")
        return from_cell(value) if could_be and self._is_in_table() else value

    def _unpacked(self, name: str) -> Any:
        """A cell's messages. Other JSON stays text, as does a chat that a model was to write."""
        value, cell = self._data.get(name), self._cell(name)
        if cell is value or not is_chat(cell):
            return value
        is_written = name == "answer" and "question" in self._data and self._has_a_user(cell)
        return value if is_written else cell

    def _messages(self, name: str, value: Any) -> list[Message]:
        if value == [] and name == "history":
            return []
        if not are_objects(value):
            raise ValueError(
                f"the field {self._layout.sources.get(name, name)!r} must be a list of messages, "
                'such as [{"role": "user", "content": "Hello"}]'
            )
        self._note(name)
        self._chat = self._chat or ChatReader()
        return self._chat.messages(value)

    def _texts(self, name: str, value: Any = None) -> tuple[str, ...]:
        """A field's text, or its list of one text for each turn."""
        value = self._data[name] if value is None else value
        self._note(name)
        if isinstance(value, str):
            return (value,)
        if is_parts(value) and not is_chat(value):
            return (self._messages(name, [{"role": "user", "content": value}])[0].content,)
        return tuple(_text(one, name) for one in (value if isinstance(value, list) else [value]))

    def _note(self, name: str) -> None:
        if name in self._layout.sources:
            self._reader.read_as.setdefault(name, self._layout.sources[name])
            self._reader.columns_read.add(self._layout.sources[name])


def _is_plain(value: object) -> bool:
    """Not a list, nor one that was saved in a cell."""
    return type(value) is str and not value.lstrip().startswith(("[", "{"))


def _text(value: object, name: str) -> str:
    if isinstance(value, dict) and "content" in value:
        value = value["content"]
    if isinstance(value, list | dict | bytes):
        raise ValueError(
            f"the field {name!r} must be text, or a list with one text for each turn, "
            f"but it holds {str(value)[:60]}"
        )
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    return json.dumps(value) if isinstance(value, bool) else str(value)
