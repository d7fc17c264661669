"""Whole conversations with their verdicts, in OpenAI's chat layout, which `--answers` reads."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judgebench import Format, InputError, Judgment, Recorded, Row
from judgebench.table_writers import write_json_lines


class Chat(Format):
    """One row for each model of each case."""

    def export(self, recorded: Recorded, path: Path) -> int:
        rows = [row for judgment in recorded.judgments for row in _rows(judgment)]
        write_json_lines(path, rows)
        return len(rows)


def _rows(judgment: Judgment) -> Iterator[dict[str, Any]]:
    if not (judgment.item and judgment.item.questions):
        raise InputError("this source lacks the questions and answers. Export a run folder.")
    for model in judgment.models:
        transcript = judgment.item.transcript(model, judgment.turn)
        if len(judgment.item.answers.get(model, ())) < judgment.turn:
            continue
        known = {
            "context": transcript.passages or None,
            "reference": transcript.fields.get("reference_texts")
            or "".join(transcript.references[judgment.turn - 1 :])
            or None,
            "category": judgment.groups.get("category"),
            "score": judgment.scores.get(model),
            "class": judgment.choice,
            "winner": judgment.winner,
            "error": judgment.error,
        }
        yield {
            "id": judgment.id,
            "turn": judgment.turn,
            "model": model,
            "messages": transcript.chat(),
            **{name: value for name, value in known.items() if value is not None},
        }


def conversation(row: Row, field: str) -> list[dict[str, Any]]:
    """The messages of one side of a vote."""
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
