"""Judgments as a flat table, with one row for each model of each case."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from judgebench.records.cases import Judgment

TEXTS = ("error", "earlier", "question", "context", "tool_use", "answer", "judge", "reply")


def columns_of(judgments: Iterable[Judgment]) -> dict[str, list[Any]]:
    """The long texts come last."""
    rows = [row for judgment in judgments for row in _rows(judgment)]
    names = sorted(dict.fromkeys(name for row in rows for name in row), key=TEXTS.__contains__)
    return {name: [row.get(name) for row in rows] for name in names}


def _rows(judgment: Judgment) -> Iterator[dict[str, Any]]:
    for model in judgment.models:
        row = {"task": judgment.task, "id": judgment.id, "turn": judgment.turn, "model": model}
        row |= {"sample": judgment.sample} if judgment.sample else {}
        row |= {name: value for name, value in judgment.groups.items() if name not in row}
        if len(judgment.models) > 1:
            row["against"] = ", ".join(other for other in judgment.models if other != model)
            row["winner"] = judgment.winner
        row["status"] = judgment.status
        if isinstance(score := judgment.scores.get(model), Mapping):
            row |= {f"score_{name}": float(value) for name, value in score.items()}
        elif score is not None:
            row["score"] = float(score)
        row |= {"class": judgment.choice} if judgment.choice else {}
        row["error"] = judgment.error
        row |= measures_of(judgment, model) | texts_of(judgment, model)
        row["judge"] = ", ".join(judgment.judges)
        row["reply"] = "\n\n---\n\n".join(call.reply for call in judgment.calls if call.reply)
        yield row


def texts_of(judgment: Judgment, model: str) -> dict[str, str | None]:
    if not (item := judgment.item):
        return {}
    answers = item.answers.get(model, ())[judgment.turn - 1 :]
    own = item.transcript(model, judgment.turn)
    led_to_it = {"tool_use": own.all_tool_use, "context": "\n\n".join(own.passages)}
    led_to_it["earlier"] = own.earlier if own.history else ""
    return {
        "question": item.questions[judgment.turn - 1] if item.questions else None,
        "answer": answers[0] if answers else None,
        **{name: text for name, text in led_to_it.items() if text},
    }


def measures_of(judgment: Judgment, model: str) -> dict[str, float]:
    """The answer's latency and cost, where they were recorded."""
    own = judgment.item.transcripts.get(model) if judgment.item else None
    return own.at_turn(judgment.turn).measures if own else {}
