"""AlpacaEval's annotations. Its answer files need no help: their columns have usual names."""

from collections.abc import Iterable, Mapping
from typing import Any

from judgebench import Call, Format, Item, Judgment, Recorded, Row, text_id
from judgebench_plugins.formats.shared import number_in


class AlpacaEval(Format):
    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        return {"instruction", "generator_1", "generator_2", "preference"} <= row.keys()

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        judgments = list(map(_annotation, rows))
        baselines = {judgment.models[0] for judgment in judgments}
        return Recorded(
            judgments, overrides={"baseline": baselines.pop()} if len(baselines) == 1 else {}
        )


def _annotation(row: Row) -> Judgment:
    question = str(row.require("instruction"))
    models = (str(row.require("generator_1")), str(row.require("generator_2")))
    id_ = text_id([question])
    answers: dict[str, tuple[str, ...]] = {
        model: (str(row.data.get(f"output_{n}") or ""),) for n, model in enumerate(models, 1)
    }
    judgment = Judgment(
        "pairwise", id_, 1, models, "ok", item=Item(id_, (question,), answers=answers)
    )
    judgment.groups = {"category": str(row.data["dataset"])} if row.data.get("dataset") else {}
    judgment.calls = (Call(str(row.data.get("annotator", "")), 0, models, None, None),)
    stored = row.require("preference")
    preference = -1 if stored is None or stored != stored else number_in(row, "preference", stored)
    preference = 1.5 if preference == 0 else preference  # how version 1 wrote a tie
    if 1 <= preference <= 2:
        judgment.preference = preference - 1
        judgment.winner = "tie" if preference == 1.5 else models[preference > 1.5]
    else:
        judgment.status, judgment.error = "failed", "no preference was stored"
    return judgment
