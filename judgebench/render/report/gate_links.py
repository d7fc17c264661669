"""From a failed gate to the cases that fail it."""

from collections.abc import Sequence

from judgebench.records.figures import Cell
from judgebench.records.results import OVERALL, GateOutcome, MetricRow, Summary
from judgebench.records.rows import column_name
from judgebench.render.report.task_runs import TaskRuns
from judgebench.saved.judgment_files import Source
from judgebench.scoring.gates import Gate
from judgebench.scoring.overall import Overall
from judgebench.scoring.side_by_side import Entrant

_MOST_LINKS = 6


def gate_links(
    outcome: GateOutcome, results: Summary, source: Source | None, cards: Sequence[TaskRuns]
) -> list[Cell]:
    """One for each figure that fails. `source` is the run whose own results these are, if any."""
    gate = Gate.parse(outcome["gate"])
    matched = gate.matched(results.metrics, [task for runs in cards for task in runs.tasks])
    rows = [row for row in matched if not gate.passes(row)]
    links = []
    for row in rows[:_MOST_LINKS]:
        whose = f" of {row['model']}" * any(row["model"] != one["model"] for one in rows)
        whose += f" in {row['task']}" * any(row["task"] != one["task"] for one in rows)
        if address := _address(gate, row, str(source.path) if source else row.get("run"), cards):
            which = "worst" if "&sort=" in address else "failing"
            links.append(Cell(f"Read the {which} cases{whose}", address))
    return links


def _address(gate: Gate, row: MetricRow, run: str | None, cards: Sequence[TaskRuns]) -> str:
    """Empty if it is not known which cases lower the figure."""
    by_name = {runs.name: runs for runs in cards}
    metric, is_floor = row["metric"], ">" in gate.sign

    def name_in(runs: TaskRuns) -> str:
        return runs.names.get(Entrant(run or "", row["model"]), row["model"])

    if is_floor and (overall := by_name.get(OVERALL)):
        if row["task"] == OVERALL:
            return overall.failing(name_in(overall), group=row["group"])
        parts = (p for t in overall.tasks if isinstance(t, Overall) for p in t.rows.counted)
        if part := next((p for p in parts if (p.task, p.criterion) == (row["task"], metric)), None):
            return overall.failing(name_in(overall), part.name, row["group"])
    # With no card of its own, `pass_rate` is about the only task.
    runs = by_name.get(row["task"], cards[0] if row["task"] == OVERALL else None)
    if not (runs and runs.tasks):
        return ""
    task, place = runs.tasks[0].compiled, (name_in(runs), row["group"])
    criterion = metric * (metric in task.spec.criteria)
    if is_floor or criterion or metric == task.spec.score_name:
        return runs.address(*place, criterion=criterion, sort="score" if is_floor else "-score")
    classes = (one.path for one in task.classes if f"{column_name(one.path)}_rate" == metric)
    return next((runs.address(*place, verdict=name) for name in classes), "")
