"""Rows that hold a conversation in `messages`. Its last message is the answer to grade."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from judgebench import Format, InputError, Row


class Chat(Format):
    def holds_answers(self, row: Mapping[str, Any]) -> bool:
        return "messages" in row

    def read_answers(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            messages = conversation(row, "messages")
            others = {key: value for key, value in row.data.items() if key != "messages"}
            if messages[-1]["role"] != "assistant":  # a prompt, with the answer in another column
                answer = row.require("answer", "response", "completion", "output")
                messages.append({"role": "assistant", "content": answer})
            # The alternating end becomes turns, so that each model keeps its own earlier answers.
            questions: list[str] = []
            answers: list[str] = []
            while [message["role"] for message in messages[-2:]] == ["user", "assistant"]:
                answers.insert(0, messages.pop()["content"])
                questions.insert(0, messages.pop()["content"])
            if not questions:
                raise InputError(
                    f"{row.where}: 'messages' must end with a user's message and its answer."
                )
            found = {"question": questions, "answer": answers, "first_turn": len(questions)}
            if isinstance(reference := others.get("reference"), str) and reference:
                found["reference"] = [""] * (len(questions) - 1) + [reference]
            yield row._replace(data={**others, **found, "history": messages})


def conversation(row: Row, field: str) -> list[dict[str, Any]]:
    value = row.require(field)
    try:
        given = json.loads(value) if isinstance(value, str) else value
        messages = [{"role": m["role"], "content": _text(m.get("content"))} for m in given]
    except (ValueError, TypeError, KeyError, AttributeError):
        messages = []
    if not messages:
        raise InputError(
            f"{row.where}: the field {field!r} must list objects with role and content."
        )
    return messages


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return str(content["answer"] if isinstance(content, dict) else content or "")
