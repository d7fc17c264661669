"""A run as a flat table with one row for each answer, for `to_pandas` and `export`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from judgebench.hooks.formats import Recorded
from judgebench.records import flat
from judgebench.scoring import answer_rows
from judgebench.scoring.answer_rows import Row
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.overall import AnswerRows

_OWN_COLUMNS = {
    *("id", "turn", "model", "sample", "status", "passed", "error", "latency", "cost"),
    *flat.TEXTS,
}


@dataclass
class AnswerTable(Recorded):
    rows: AnswerRows = field(kw_only=True)

    @classmethod
    def of(cls, tasks: Sequence[JudgedTask]) -> "AnswerTable | None":
        """None where a row for each case serves better: one task, or tasks on other answers."""
        if len({id(task.source) for task in tasks}) != 1 or not (rows := AnswerRows.of(tasks)):
            return None
        if not (rows.has_checks or rows.has_function or 1 < len(tasks) == len(rows.tasks)):
            return None
        return cls([case for task in rows.tasks for case in task.judgments], rows=rows)

    def columns(self) -> dict[str, list[Any]]:
        """In the order of the questions' file. The long texts come last."""
        kept = set(map(id, self.judgments))
        rows = [row for row in self.rows if not kept.isdisjoint(map(id, row))]
        rows.sort(key=_place)
        halves = list(map(self._row, rows))
        names = dict.fromkeys(name for n in (0, 1) for both in halves for name in both[n])
        return {name: [short.get(name, long.get(name)) for short, long in halves] for name in names}

    def _row(self, row: Row) -> tuple[dict[str, Any], dict[str, Any]]:
        cases, parts = list(filter(None, row)), self.rows.parts
        last, [model] = cases[-1], cases[-1].models
        short = {"id": last.id, "turn": max(case.turn for case in cases), "model": model}
        short |= {"sample": last.sample} if last.sample else {}
        short |= {k: v for case in cases for k, v in case.groups.items() if k not in short}
        short["status"] = next((case.status for case in cases if not case.ok), "ok")
        if self.rows.counted:
            has_verdict = answer_rows.has_verdict(row, parts)
            short["passed"] = answer_rows.passes(row, parts) if has_verdict else None
        long = {"error": "; ".join({c.error: 0 for c in cases if c.error}) or None}
        long |= flat.texts_of(last, model)
        for part, case in answer_rows.cells(row, parts):
            is_taken = part.name in _OWN_COLUMNS or part.name in last.groups
            name = f"{part.task}.{part.criterion or 'result'}" if is_taken else part.name
            short[name] = part.value(case)
            long[f"{name if part.is_check else part.task}_reason"] = part.reason(case) or None
        return short | flat.measures_of(last, model), long


def _place(row: Row) -> tuple[int, int]:
    cases = list(filter(None, row))
    return cases[-1].item.position if cases[-1].item else 0, max(case.turn for case in cases)
