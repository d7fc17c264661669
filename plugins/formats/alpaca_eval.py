"""AlpacaEval's annotations. Its answer files need no help: their columns have usual names."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from judgebench import Call, Format, Judgment, Recorded, Row, from_cell
from judgebench.files import replacing
from judgebench.records.cases import Item
from judgebench.records.cells import as_number
from judgebench.records.rows import text_id
from judgebench_plugins.formats.shared import (
    BadScores,
    item_of,
    judges_of,
    pairs_in,
)
from judgebench_plugins.protocols.combining import leader
from judgebench_plugins.protocols.pairs import shuffled

_TASKS = {"gpt4_1106_preview": "alpaca_eval", "text_davinci_003": "alpaca_eval_v1"}


class AlpacaEval(Format):
    suffix = ".json"

    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        return {"instruction", "generator_1", "generator_2"} <= row.keys() and (
            "preference" in row or "annotator" in row
        )

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        bad = BadScores()
        judgments = [_annotation(row, position, bad) for position, row in enumerate(rows)]
        bad.refuse_if_all(judgments)
        [baseline, *others] = {judgment.models[0] for judgment in judgments}
        for judgment in judgments if not others else ():
            judgment.task = _TASKS.get(baseline, judgment.task)
        return Recorded(judgments, overrides={} if others else {"baseline": baseline})

    def export(self, recorded: Recorded, path: Path) -> None:
        # AlpacaEval's length control knows a question by its row, so the order is the file's own.
        pairs = sorted(pairs_in(recorded), key=lambda pair: (pair.models, item_of(pair).position))
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(list(map(_exported, pairs)), indent=2), "ascii")


def _annotation(row: Row, position: int, bad: BadScores) -> Judgment:
    question = str(row.require("instruction"))
    models = (str(row.require("generator_1")), str(row.require("generator_2")))
    answers: dict[str, tuple[str, ...]] = {
        model: (str(row.data.get(f"output_{n}") or ""),) for n, model in enumerate(models, 1)
    }
    item = Item(text_id([question]), (question,), answers=answers, position=position)
    judgment = Judgment("pairwise", item.id, 1, models, "ok", item=item)
    judgment.groups = {"dataset": str(row.data["dataset"])} if row.data.get("dataset") else {}
    judgment.calls = (_call(row, shuffled(models, f"is_switched_outputs{question}0")),)
    preference = as_number(stored := row.data.get("preference"))
    preference = 1.5 if preference == 0 else preference  # how version 1 wrote a tie
    if preference is not None and 1 <= preference <= 2:
        judgment.preference, judgment.winner = preference - 1, leader(models, preference - 1)
    elif stored is None or stored != stored or preference == -1:  # AlpacaEval's own marks
        judgment.status, judgment.error = "failed", "no preference was stored"
    else:
        bad.fail(judgment, row, "preference", "hold a number from 1 to 2", stored)
    return judgment


def _call(row: Row, order: tuple[str, ...]) -> Call:
    call = Call(str(row.data.get("annotator", "")), 0, order, None, None)
    raw = from_cell(stored := row.data.get("raw_completion"))
    if not isinstance(raw, dict) or (isinstance(stored, str) and "logprobs" not in raw):
        call.reply = stored if isinstance(stored, str) else None
        return call
    call.reply = str(raw.get("text", ""))
    for token in ((raw.get("logprobs") or {}).get("content") or [])[:1]:
        call.logprobs = {top["token"]: top["logprob"] for top in reversed(token["top_logprobs"])}
    return call


def _exported(judgment: Judgment) -> dict[str, Any]:
    item = item_of(judgment)
    row: dict[str, Any] = {"instruction": item.questions[judgment.turn - 1]}
    for number, model in enumerate(judgment.models, 1):
        row[f"output_{number}"] = item.answers[model][judgment.turn - 1]
        row[f"generator_{number}"] = model
    return row | {
        "dataset": judgment.groups.get("dataset") or judgment.groups.get("category"),
        "annotator": judges_of(judgment),
        "preference": 1 + judgment.points(judgment.models[1]) if judgment.ok else None,
    }
