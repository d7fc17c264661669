"""What the card of `pass_rate` adds: each check's and task's own rate, and latency and cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from judgebench.records.cases import natural_order
from judgebench.records.figures import Cell, Table
from judgebench.records.transcripts import BY_TURN
from judgebench.render.report.answer_list import Answer
from judgebench.render.report.panel import Panel
from judgebench.render.report.task_runs import TaskRuns
from judgebench.render.sheets import Row, by, with_texts
from judgebench.scoring.answer_rows import Part
from judgebench.scoring.overall import Overall
from judgebench.scoring.side_by_side import Entrant
from judgebench.terminal import dollars

_MOST_WITH_INTERVALS = 3
_MOST_COLUMNS = 8


def part_rows(runs: TaskRuns, figures: Sequence[Row]) -> list[Row]:
    """A pass rate for each model and each thing that an answer must pass, the lowest first."""
    known = by("task", with_texts([row for row in figures if row["group"] == "all"]))
    rows = []
    for overall in (task for task in runs.tasks if isinstance(task, Overall)):
        for task, parts in zip(overall.parts, overall.rows.parts, strict=True):
            own = [row for row in known.get(task.name, ()) if row.get("run", task.run) == task.run]
            for part in (part for part in parts if part.rule):
                counts = Counter((case.models[0], part.passed(case)) for case in task.comparable)
                for model in dict.fromkeys(model for model, _ in counts):
                    name = runs.names.get(Entrant(task.run, model), model)
                    row = _rate(part, model, counts[model, True], counts[model, False], own)
                    rows.append({**row, "model": name, "address": runs.failing(name, part.name)})
    return sorted(with_texts(rows), key=lambda row: 101 if row["value"] is None else row["value"])


def _rate(part: Part, model: str, passed: int, failed: int, figures: Sequence[Row]) -> Row:
    """It has an interval if the task has this figure too. A jury's mean, say, is another."""
    value = 100 * passed / (passed + failed) if passed + failed else None
    same = (
        row
        for row in figures
        if row.get("name_in_run", row["model"]) == model
        and (row["metric"] == part.criterion if part.criterion else row["headline"])
        and None not in (value, row["value"])
        and abs(row["value"] - value) < 1e-9
    )
    figure = next(same, {"low": None, "high": None})
    ends = {"value": value, "low": figure["low"], "high": figure["high"], "is_percentage": True}
    return {"metric": part.name, **ends, "failing": failed, "n": passed + failed}


def part_table(rows: Sequence[Row], models: Sequence[str]) -> Table:
    """For several models, in the order of the leaderboard."""
    found = {(row["metric"], row["model"]): row for row in rows if row["value"] is not None}
    parts = list(by("metric", rows))
    shortest = max((100 - row["value"] for row in found.values()), default=0) or 1

    def cell(part: str, model: str) -> Cell | str:
        if not (row := found.get((part, model))):
            return "-"
        has_interval = row["low"] is not None and len(models) <= _MOST_WITH_INTERVALS
        text = row["text"] + f" ({row['interval']})" * has_interval
        return Cell(text, row["address"] * bool(row["failing"]), (row["value"] - 100) / shortest)

    title = "The pass rate of each check and task. A figure leads to the answers that fail."
    if len(models) > max(_MOST_COLUMNS, len(parts)):
        return Table(title, ["model", *parts], [[m, *(cell(p, m) for p in parts)] for m in models])
    lines = [[part, *(cell(part, model) for model in models)] for part in parts]
    return Table(title, ["check or task", *models], lines)


def latency_and_cost(runs: TaskRuns) -> Iterator[Panel]:
    """`runs` has lists of answers."""
    seen: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for task in runs.tasks:
        answers = (j for j in task.comparable if isinstance(j, Answer) and j.measures)
        for answer in {(j.id, j.models, j.sample, _own_turn(j)): j for j in answers}.values():
            [model] = answer.models
            for name, value in answer.measures:
                seen[runs.names.get(Entrant(task.run, model), model)][name].append(value)
    if rows := {model: _summed_up(seen[model]) for model in sorted(seen, key=natural_order)}:
        names = list(dict.fromkeys(name for row in rows.values() for name in row))
        lines = [[model, *(row.get(name, "-") for name in names)] for model, row in rows.items()]
        yield Panel("Latency and cost", tables=[Table("", ["model", *names], lines)])


def _own_turn(answer: Answer) -> int:
    """1 if a conversation has one latency and cost for all its turns."""
    own = answer.item.transcripts[answer.models[0]] if answer.turn > 1 and answer.item else None
    return answer.turn if own and BY_TURN in own.fields else 1


def _summed_up(measures: Mapping[str, Sequence[float]]) -> dict[str, str]:
    found: dict[str, str] = {}
    if seconds := measures.get("latency"):
        ends = np.interp([0.5, 0.95], np.linspace(0, 1, len(seconds)), sorted(seconds))
        median, slow = map(duration, ends)
        found |= {"median latency": median, "95th percentile": slow}
    if costs := measures.get("cost"):
        found |= {"mean cost": dollars(sum(costs) / len(costs)), "total cost": dollars(sum(costs))}
    return found


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"
