"""Turn one row into an entry, whether it holds texts or messages."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from judgebench.data import chats
from judgebench.data.chats import are_objects, has_a_user, is_chat, is_parts
from judgebench.data.columns import Found
from judgebench.data.entries import Entry, OddRow
from judgebench.data.message_rows import oldest_first
from judgebench.data.opening import in_a_table, is_plain
from judgebench.data.parts import first
from judgebench.data.reading import Reading
from judgebench.errors import InputError, listed
from judgebench.records.cells import from_cell
from judgebench.records.messages import Message
from judgebench.records.rows import NAMES, Row, column_name, is_empty, normal_id, text_id
from judgebench.records.thinking import opening_at_end, reopened
from judgebench.records.transcripts import (
    Transcript,
    answer_in,
    one_reference,
)

# An entry has attributes for these. Its other fields go into `fields`.
_ATTRIBUTES = NAMES.keys() - {"context", "category", "image"}
_TURN_CONTEXTS = ("retrieval_context", "retrievalContext", "retrieved_contexts", "contexts")
_LISTS_OF_REFERENCES = ("references", "reference_answers", "ground_truths")
_NO_REPLY, _NO_USER = "it has no reply", "its messages hold none from the user"
_NO_MESSAGES = "it has no messages"
_NULL = 'its answer is null; if the model said nothing, write ""'
_FEWEST_WORDS_IN_A_SYSTEM_PROMPT = 3  # a column `system` often holds the name of a system


class _Odd(ValueError):
    """The reason for an `OddRow`."""


class RowReader:
    """A row holds its exchange in one of three forms.

    - Texts: a question and an answer, or a list of each with one for each turn.
    - A prompt: messages that were given to the model, and then its answer.
    - A log: messages that end with the model's answer.
    """

    def __init__(self, reader: Reading, row: Row, found: Found) -> None:
        self._reader, self._row, self._found = reader, row, found
        self._columns, self._values, self._paths = reader.columns, found.values, found.paths
        self._has_answer = "answer" in found.values
        self._entry = Entry(row.where, row.line)
        self._read: dict[str, None] = {}
        """The fields that were read. The columns of other fields are treated as extra columns."""
        self._chat: chats.ChatReader | None = None

    def entry(self) -> Entry:
        entry, values = self._entry, self._values
        try:
            self._read_messages_or_why_not()
            if "system_prompt" in values:
                self._read_system_prompt()
            if values.get("reference") is not None:
                self._read_references()
            if "id" in values:
                self._read_id()
            if isinstance(values.get("context"), str) and "|" in values["context"]:
                self._split_context()
        except ValueError as error:
            raise InputError(f"{entry.where}: {error}.") from None
        self._read_other_fields()
        if entry.missing == _NO_REPLY:
            lack = self._columns.missing(entry.where, self._row.data, "answer")
            raise OddRow(str(lack), entry)
        if entry.missing:
            raise OddRow(f"{entry.where}: {entry.missing}.", entry)
        return entry

    def _read_messages_or_why_not(self) -> None:
        entry = self._entry
        entry.missing = self._row.missing or self._found.missing
        if entry.missing:  # only its question is needed
            self._values["answer"], self._has_answer = [], False
        try:
            if "history" in self._values:
                self._read_history()
            self._read_exchange()
        except _Odd as reason:
            entry.missing = entry.missing or str(reason)
        if entry.missing:
            entry.answers = ()

    def listed_answers(self, may_have_turns: bool) -> list[Any]:
        """A list is one answer if it holds messages, or a text for each of the question's turns."""
        answer = self._cell("answer")
        if not isinstance(answer, list) or not answer or is_chat(answer) or is_parts(answer):
            return [self._values["answer"]]
        if "question" in self._values:
            asked = self._cell("question")
            may_have_turns = isinstance(asked, list) and len(asked) > 1 and not is_parts(asked)
            may_have_turns &= not _is_prompt(asked)
        is_nested = all(isinstance(one, list) for one in answer)
        return answer if is_nested or not may_have_turns else [answer]

    def _read_exchange(self) -> None:
        values = self._values
        question, answer = values.get("question"), values.get("answer")
        if "messages" in values and self._messages_count():
            self._read_messages(self._messages("messages", from_cell(values["messages"])))
        elif is_plain(question) and is_plain(answer) and "tool_calls" not in values:
            self._entry.questions, self._entry.answers = (str(question),), (str(answer),)
            self._read["question"] = self._read["answer"] = None  # the usual row, read quickly
        elif _is_prompt(question):
            self._read_prompt(self._messages("question", question))
        elif has_a_user(answer):
            log = self._messages("answer", answer)
            if "question" in values and log[0].role not in ("user", "system"):
                log.insert(0, Message("user", self._texts("question")[-1]))
            self._read_log(log)
        elif "messages" in values and "question" not in values and not self._has_answer:
            raise _Odd(_NO_MESSAGES)
        else:
            self._read_texts(question)

    def _messages_count(self) -> bool:
        """Whether the row is read from its `messages`, and not from its question and answer."""
        value, has_question = self._values["messages"], "question" in self._values
        needs_no_answer = not self._columns.has_answers
        if is_empty(value) or (has_question and (needs_no_answer or self._is_mapped("answer"))):
            return False
        if self._is_mapped("messages") or column_name(self._paths["messages"]) == "messages":
            return True
        # A column such as `conversation` may hold anything, such as a title.
        return not (has_question and self._has_answer) and is_chat(from_cell(value))

    def _read_messages(self, messages: list[Message]) -> None:
        """The column `messages` holds a log, unless the answer is in a column of its own."""
        if not self._columns.has_answers or self._is_mapped("answer"):
            self._read_prompt(messages)
        elif self._has_answer and messages and messages[-1].role != "assistant":
            self._read_log([*messages, *self._reply(always=True)])
        else:
            self._read_log(messages)
            if self._has_another_answer(messages[-1]):
                column, flag = self._paths["answer"], f"--set {self._columns.setting}"
                raise InputError(
                    f"{self._row.where}: both the last message and {column!r} could be the answer. "
                    f"Choose {column!r} with {flag}.answer={column} or the message with "
                    f"{flag}.answer=\nIf {column!r} holds the right answers, use "
                    f"{flag}.reference={column}"
                )

    def _has_another_answer(self, last: Message) -> bool:
        other = self._values.get("answer")
        if is_chat(other) or is_parts(other):
            reply = self._reply()[-1]
            if reply.tool_calls and not last.tool_calls:
                return True
            other = reply.content
        texts = other if isinstance(other, list) else [other]
        return any(not is_empty(one) and str(one).strip() != last.content.strip() for one in texts)

    def _read_texts(self, question: Any) -> None:
        entry = self._entry
        if "question" in self._values:
            is_list = column_name(self._paths["question"]) == "turns"
            entry.questions = self._texts(
                "question", self._cell("question") if is_list else question
            )
        if self._has_answer:
            self._read_answers()
        asked, said = entry.questions or (), entry.answers or ()
        if self._reader.whole_conversations and len(asked) == len(said) > 1:
            pairs = zip(asked, said, strict=True)
            turns = ((Message("user", q), Message("assistant", a)) for q, a in pairs)
            self._read_log([message for turn in turns for message in turn])

    def _read_answers(self) -> None:
        entry, said = self._entry, self._reply()
        size, has_calls = len(entry.questions or ("",)), any(one.tool_calls for one in said)
        if size == 1 and (has_calls or len(said) > 1):
            entry.turns = ((Message("user", "".join(entry.questions or ())), *said),)
            entry.answers = (answer_in(entry.turns[0]),)
        elif has_calls:
            raise ValueError("tool calls in several turns must come as one list, `messages`")
        elif said:
            entry.answers = tuple(message.content for message in said)
        else:
            cell = self._cell("answer")
            is_turns = size > 1 and isinstance(cell, list) and len(cell) == size
            entry.answers = self._texts("answer", cell if is_turns else None)

    def _read_prompt(self, prompt: list[Message]) -> None:
        """The model did not write a prompt's earlier exchanges, so they are history."""
        if self._columns.has_answers and not (self._has_answer and self._adds_to(prompt)):
            self._read_log(prompt)
            return
        said = self._reply(always=True) if self._has_answer else []
        asked = [message for message in prompt if message.role != "system"]
        if (whole := [one for one in said if one.role != "system"])[: len(asked)] == asked:
            said = whole[len(asked) :]  # an agent may give back all its messages
            if not said:
                self._read_log(prompt)
                return
        # A prompt may start the assistant's message, and open its thinking there.
        if said and prompt[-1].role == "assistant" and (tag := opening_at_end(prompt[-1].content)):
            said[0] = replace(said[0], content=reopened(tag, said[0].content))
        is_repeated = said == prompt[-1:]  # then the steps before it are the model's own
        if self._reader.whole_conversations and self._has_answer:
            is_replaced = said and prompt[-1].role == "assistant" and not self._may_go_on()
            while is_replaced and not is_repeated and prompt and prompt[-1].role != "user":
                prompt = prompt[:-1]  # the reply that the column replaces may be the gold
            self._read_log(prompt if is_repeated else [*prompt, *said])
            return
        self._take_turns(prompt)
        entry = self._entry
        entry.keep_last_turns(1)
        if not is_repeated:
            entry.turns = ((*chats.unanswered(entry.turns[0]), *said),)
        entry.text_key = _text_key(prompt)
        if self._has_answer:
            entry.answers = (answer_in(entry.turns[0]),) if said else ()

    def _may_go_on(self) -> bool:
        """Whether the answer may follow a reply that ends the prompt, and not replace it."""
        is_usual = column_name(self._paths["answer"]) in ("output", "response", "completion")
        return is_usual and not self._is_mapped("answer")

    def _adds_to(self, prompt: list[Message]) -> bool:
        """A log may have the reply among its input, and no output. A completion may be empty."""
        is_log = prompt[-1].role == "assistant" and not self._is_mapped("answer")
        is_log &= column_name(self._paths["answer"]) in ("output", "response")
        return not (is_log and is_empty(self._values["answer"]))

    def _read_log(self, log: list[Message]) -> None:
        """Each exchange is a turn, so that each model keeps its own earlier answers."""
        entry, roles = self._entry, [message.role for message in log]
        if "user" not in roles:
            raise _Odd(_NO_USER)
        if "assistant" not in roles[roles.index("user") :]:
            self._take_turns(log)
            entry.text_key = _text_key(log)
            raise _Odd(_NO_REPLY)
        if self._reader.whole_conversations:
            start = roles.index("user")
            entry.history += tuple(log[:start])
            entry.turns, entry.questions = (tuple(log[start:]),), (log[start].content,)
        else:
            after_answer = len(roles) - roles[::-1].index("assistant")
            if "user" in roles[after_answer:]:
                self._reader.open_ended.add(entry.where)
                log = log[: roles.index("user", after_answer)]
            self._take_turns(log)
        entry.answers = tuple(map(answer_in, entry.turns))

    def _take_turns(self, messages: list[Message]) -> None:
        entry = self._entry
        history, entry.turns = chats.in_turns(messages)
        if not entry.turns:
            raise _Odd(_NO_USER)
        entry.history += history
        entry.questions = tuple(turn[0].content for turn in entry.turns)
        entry.first_turn = len(entry.turns)

    def _reply(self, always: bool = False) -> list[Message]:
        """The answer as messages. Unless `always`, there are none if it is only text."""
        answer = self._values["answer"]
        if is_chat(answer):
            return self._messages("answer", answer)
        if is_parts(answer):
            return self._messages("answer", [{"role": "assistant", "content": answer}])
        calls = from_cell(self._values.get("tool_calls"))
        has_calls = chats.are_calls(calls)
        if not has_calls and any(map(_is_null, answer if isinstance(answer, list) else [answer])):
            raise _Odd(_NULL)
        if not (has_calls or always) or self._values["answer"] == []:
            return []
        if len(texts := self._texts("answer")) > 1:
            raise ValueError(
                f"the field 'answer' lists {len(texts)} texts for one turn. If they are several "
                f"answers to it, add --samples {len(texts)}"
            )
        reply = {"role": "assistant", "content": texts[0], "tool_calls": has_calls and calls}
        return self._messages("tool_calls" if has_calls else "answer", [reply])

    def _read_history(self) -> None:
        self._read["history"] = None
        if not is_empty(given := from_cell(self._values["history"])) and given:
            self._entry.history = tuple(self._messages("history", given))

    def _read_system_prompt(self) -> None:
        entry, given = self._entry, self._values["system_prompt"]
        if isinstance(held := from_cell(given), dict | list):  # Gemini's has `parts`
            held = held.get("parts") if isinstance(held, dict) else held
            if is_parts(held) or (held and not isinstance(given, str)):
                given = "\n".join(self._texts("system_prompt", held))
        if not isinstance(given, str) or not given.strip():
            return
        is_sure = entry.turns or self._is_mapped("system_prompt")
        is_sure = is_sure or column_name(self._paths["system_prompt"]) != "system"
        if is_sure or len(given.split()) >= _FEWEST_WORDS_IN_A_SYSTEM_PROMPT:
            self._read["system_prompt"] = None
            if (message := Message("system", given)) not in entry.history:
                entry.history = (message, *entry.history)

    def _read_references(self) -> None:
        """A list holds one reference for each turn, or else several for the last turn."""
        entry, value = self._entry, self._values["reference"]
        size = len(entry.questions or entry.answers or ("",))

        def are_for_last_turn(texts: Sequence[Any]) -> bool:
            return size == 1 or (bool(entry.turns) and len(texts) != size)

        is_list = "references" in self._columns.forms
        is_list |= column_name(self._paths["reference"]) in _LISTS_OF_REFERENCES
        cell = from_cell(value) if isinstance(value, str) and (is_list or self._in_table) else None
        if isinstance(cell, list) and all(isinstance(text, str) for text in cell):
            if is_list or len(cell) < 2 or not are_for_last_turn(cell):
                value = cell
            elif not self._is_mapped("reference"):
                column, flag = self._paths["reference"], f"--set {self._columns.setting}"
                raise InputError(
                    f"{entry.where}: {column!r} holds a list. If each entry is a right answer, add "
                    f"{flag}.references={column}\nIf the whole list is the one right answer, add "
                    f"{flag}.reference={column}"
                )
        given = value if isinstance(value, list) else [value]
        if not is_parts(given) and not all(map(_is_text, given)):  # the right answer is JSON
            given = [json.dumps(value, ensure_ascii=False, default=str)]
        texts = self._texts("reference", given)
        if are_for_last_turn(texts):
            several = list(dict.fromkeys(text for text in texts if text.strip()))
            texts = (*[""] * (size - 1), one_reference(several))
            entry.fields |= {"reference_texts": several} if len(several) > 1 else {}
        entry.references = texts if any(map(str.strip, texts)) else ()

    def _split_context(self) -> None:
        """DeepEval joins passages with a bar, but one passage may be a table."""
        text, column = self._values["context"], self._paths["context"]
        if from_cell(text) is not text:
            return
        is_open = column_name(column) == "retrieval_context" and not self._is_mapped("context")
        if "split_context" in self._columns.forms:
            self._values["context"] = text.split("|")
        elif is_open and self._reader.kept.usage.uses("context"):
            flag = f"--set {self._columns.setting}"
            raise InputError(
                f"{self._row.where}: {column!r} has a | in it. If that divides its passages, add "
                f"{flag}.split_context={column}\nIf it is one passage, add {flag}.context={column}"
            )

    def _read_contexts_of_turns(self, name: str, messages: list[dict[str, Any]]) -> None:
        """The last reply gets its own passages, or else the earlier ones that it may rest on."""
        turns: list[list[Any]] = [[]]
        last_answered = 0
        for message in messages:
            if has_a_user([message]):
                turns.append([])
            else:
                last_answered = len(turns) - 1
            own = from_cell(first(message, _TURN_CONTEXTS)) or []
            turns[-1] += own if isinstance(own, list) else [own]
        passages = turns[last_answered]
        if not passages or (self._reader.whole_conversations and len(turns) > 2):
            passages = [
                {"title": f"Retrieved for turn {max(number, 1)}", "text": text}
                for number, own in enumerate(turns)
                for text in Transcript(fields={"context": own}).passages
            ]
        if any(turns):
            self._values["context"], self._paths["context"] = passages, self._paths[name]

    def _read_id(self) -> None:
        entry, value = self._entry, self._values["id"]
        # Beside a question, a log's `prompt_id` may name a template that many rows share.
        has_question = entry.questions is not None and not entry.text_key
        is_doubtful = has_question and self._paths["id"].lower() in ("prompt_id", "custom_id")
        if is_doubtful and "id" not in self._columns.given:
            return
        if is_empty(value) or isinstance(value, list | dict):
            raise ValueError("the field 'id' must be a number or text, and not empty")
        entry.id, self._read["id"] = normal_id(value), None

    def _read_other_fields(self) -> None:
        """Its context, category and image, the user's own fields, and the columns to keep."""
        reader, data, own = self._reader, self._row.data, self._entry.fields
        given = {name: value for name, value in self._values.items() if name not in _ATTRIBUTES}
        read = [(name, self._paths[name]) for name in (*self._read, *given)]
        read += [("question", column) for column in self._found.after_question]
        kept = {name: data[column] for name, column in reader.note(data, read)}
        for name, value in (kept | given).items():
            own[name] = None if _is_null(value) else value
        for name in self._columns.turned_off - _ATTRIBUTES:
            own[name] = None
        if self._chat:
            reader.unread += self._chat.unread
            if self._chat.image and not own.get("image"):
                own["image"] = self._chat.image
            reader.row_images += bool(self._chat.has_user_image and own.get("image"))

    def _is_mapped(self, name: str) -> bool:
        return bool(self._columns.mapped.get(name))

    @property
    def _in_table(self) -> bool:
        return in_a_table(self._row)

    def _cell(self, name: str) -> Any:
        """Its value. In a table, a text that is written like a list is that list."""
        value = self._values.get(name)
        could_be = isinstance(value, str) and value.startswith("[")
        return from_cell(value) if could_be and self._in_table else value

    def _messages(self, name: str, value: Any) -> list[Message]:
        self._read[name] = None
        if not are_objects(value):
            raise _Odd(chats.not_messages(self._paths[name]) if value else _NO_MESSAGES)
        value = oldest_first(value)
        has_contexts = any(len(one) > 2 and first(one, _TURN_CONTEXTS) for one in value)
        if has_contexts and name != "history" and "context" not in self._columns.mapped:
            self._read_contexts_of_turns(name, value)
        self._chat = self._chat or chats.ChatReader(
            self._reader.spec.roles, self._reader.spec.parts
        )
        try:
            return self._chat.messages(value)
        except chats.UnknownPart:
            raise
        except ValueError as error:
            raise _Odd(error) from None

    def _texts(self, name: str, value: Any = None) -> tuple[str, ...]:
        """A field's text, or its list of one text for each turn."""
        value = self._values[name] if value is None else value
        self._read[name] = None
        if isinstance(value, str):
            return (value,)
        if is_parts(value) and not is_chat(value):
            said, *others = self._messages(name, [{"role": "user", "content": value}])
            if others or said.role != "user":  # such as a tool's result, which nobody asked
                raise _Odd(f"the field {name!r} holds a tool's result")
            return (said.content,)
        if isinstance(value, dict) and value.keys() - {"role", "content"} and not is_chat([value]):
            path = self._paths[name]
            raise ValueError(
                f"the field {name!r} must be text, but it is an object with "
                f"{listed(map(str, value), 12)}. If one of them is the {name}, add "
                f"--set {self._columns.setting}.{name}={path}.KEY"
            )
        return tuple(_text(one, name) for one in (value if isinstance(value, list) else [value]))


def _text_key(prompt: Sequence[Message]) -> str:
    return text_id([message.content for message in prompt if message.role == "user"])


def _is_prompt(value: Any) -> bool:
    """A list of only the user's messages is no prompt: it has one question for each turn."""
    return is_chat(value) and (len(value) == 1 or any(m.get("role") != "user" for m in value))


def _is_text(value: object) -> bool:
    return not isinstance(_content(value), list | dict | bytes)


def _is_null(value: object) -> bool:
    return value is None or value != value  # pandas writes NaN for an empty cell


def _content(value: object) -> object:
    return value["content"] if isinstance(value, dict) and "content" in value else value


def _text(value: object, name: str) -> str:
    if not _is_text(value):
        raise ValueError(
            f"the field {name!r} must be text, or a list with one text for each turn, "
            f"but it holds {str(_content(value))[:60]}"
        )
    if _is_null(value := _content(value)):
        return ""
    return json.dumps(value) if isinstance(value, bool) else str(value)
