"""LLaVA's review files. Its answer files need no help: their columns have usual names."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from judgebench import Call, Format, InputError, Judgment, Recorded, Row, from_cell
from judgebench.records.cells import as_number
from judgebench.records.rows import normal_id
from judgebench.table_writers import write_json_lines
from judgebench_plugins.formats.shared import BadScores, native_id, number_in

UNREADABLE = [-1, -1]
PREFIX = "llava_bench_"
_REFERENCE = "reference"


class Llava(Format):
    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        # The first row's scores may be the bad ones, so the other fields count too.
        is_review = "tuple" in row or {"answer1_id", "answer2_id"} <= row.keys()
        return "question_id" in row and (is_review or isinstance(_listed(row.get("score")), list))

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        rows = list(rows)
        categories = [str(row.data.get("category") or "") for row in rows]
        task = "vicuna_bench"
        if any(category.startswith(PREFIX) for category in categories):
            task = "llava_bench"
        elif {"conv", "detail", "complex"} & set(categories):
            task = "llava_bench_coco"
        models = (_REFERENCE, name if name != _REFERENCE else "candidate")
        judgments, bad = [], BadScores()
        for row, category in zip(rows, categories, strict=True):
            field = "score" if "score" in row.data and "tuple" not in row.data else "tuple"
            stored = _listed(row.data.get(field))
            pair = list(map(as_number, stored)) if isinstance(stored, list) else []
            judgment = Judgment(task, normal_id(row.require("question_id")), 1, models, "ok")
            if len(pair) != 2 or None in pair:
                bad.fail(judgment, row, field, "hold two scores", stored)
            elif pair == UNREADABLE and not upstream_rules:
                judgment.status, judgment.error = "failed", "unreadable reply, stored as [-1, -1]"
            else:
                judgment.scores = dict(zip(models, pair, strict=True))
            text = row.data.get("content", row.data.get("text"))
            text = text if isinstance(text, str) else None
            judgment.calls = (Call("", 0, models, text, pair if judgment.ok else None),)
            judgment.groups = {"category": category.removeprefix(PREFIX)} if category else {}
            judgments.append(judgment)
        bad.refuse_if_all(judgments)
        averaged = sum(list(judgment.scores.values()) == UNREADABLE for judgment in judgments)
        warning = f"{name}: {averaged} of {len(rows)} rows hold [-1, -1] and are averaged in."
        named = (normal_id(row.data.get("answer1_id", row.data["question_id"])) for row in rows)
        references = {j.id: id_ for j, id_ in zip(judgments, named, strict=True) if id_ != j.id}
        return Recorded(judgments, [warning] if averaged else [], references=references)

    def export(self, recorded: Recorded, path: Path) -> None:
        judgments = [judgment for judgment in recorded.judgments if judgment.status != "missing"]
        if any(len(j.models) != 2 or (j.ok and not j.scores) for j in judgments):
            raise InputError("a LLaVA review holds two scores, and these judgments do not.")
        if len(models := {judgment.models[1] for judgment in judgments}) > 1:
            raise InputError(
                f"a LLaVA file holds one model. Add --model {' or '.join(sorted(models))}"
            )
        rows = (review_row(judgment, number, None) for number, judgment in enumerate(judgments, 1))
        write_json_lines(path, rows)


def _listed(value: Any) -> Any:
    """A table's cell holds a pair as the text "[8, 7]", which `from_cell` leaves as a citation."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return from_cell(value)


def stored_pair(row: Row) -> list[float]:
    pair = _listed(row.require("tuple", "score"))
    if not isinstance(pair, list) or len(pair) != 2:
        raise InputError(f"{row.where}: the field 'tuple' must hold two scores, not {pair!r}.")
    return [number_in(row, "tuple", score) for score in pair]


def review_row(judgment: Judgment, number: int, answer_ids: list[Any] | None) -> dict[str, Any]:
    question = native_id(judgment.id)
    first, second = answer_ids or (question, question)
    row = {"id": number, "question_id": question, "answer1_id": first, "answer2_id": second}
    if category := judgment.groups.get("category"):
        row["category"] = PREFIX * (judgment.task == "llava_bench") + category
    pair = (
        [float(judgment.scores[model]) for model in judgment.models] if judgment.ok else UNREADABLE
    )
    text = next((call.reply for call in reversed(judgment.calls) if call.reply), "")
    return {**row, "content": text, "tuple": UNREADABLE if pair == UNREADABLE else pair}
