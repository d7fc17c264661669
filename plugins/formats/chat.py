"""Whole conversations with their verdicts, in OpenAI's chat layout, which `--answers` reads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judgebench import Format, Judgment, Recorded
from judgebench.table_writers import write_json_lines
from judgebench_plugins.formats.shared import item_of


class Chat(Format):
    """One row for each model of each case."""

    def export(self, recorded: Recorded, path: Path) -> int:
        rows = [row for judgment in recorded.judgments for row in _rows(judgment)]
        return write_json_lines(path, rows)


def _rows(judgment: Judgment) -> Iterator[dict[str, Any]]:
    item = item_of(judgment)
    for model in judgment.models:
        transcript = item.transcript(model, judgment.turn)
        if len(item.answers.get(model, ())) < judgment.turn:
            continue
        known = {
            "context": transcript.passages or None,
            "tools": transcript.fields.get("tools") or None,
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
