"""A line over steps, for models whose names carry one."""

import re
from collections.abc import Iterator, Sequence

from judgebench.records.figures import Cell, Table
from judgebench.render.report.panel import Panel
from judgebench.render.report.task_runs import TaskRuns
from judgebench.render.sheets import Row

_STEP = re.compile(
    r"(?:(?<![a-z])(steps?|checkpoint|ckpt|iter(?:ation)?|epoch|ep)[-_= ]?|\A(?=[0-9]+\Z))"
    r"([0-9]+(?:\.[0-9]+)?)(k?)(?![a-z0-9])",
    re.I,
)
_FEWEST_POINTS = 3
_MOST_LINES = 8


def has_step(name: str) -> bool:
    """A number alone does not count."""
    return any(found[1] for found in _STEP.finditer(name))


def over_steps(rows: Sequence[Row], runs: TaskRuns) -> Iterator[Panel]:
    """Models whose names differ only in the step are on one line."""
    lines: dict[tuple[str, str], list[tuple[float, Row]]] = {}
    for row in (row for row in rows if row["value"] is not None):
        model, run = row.get("name_in_run", row["model"]), row.get("run", "")
        # Where each run has its own folder, the step may be in the folder's name.
        if step := next((found[-1] for n in (model, run) if (found := [*_STEP.finditer(n)])), None):
            unit = "epoch" if (step[1] or "").lower().startswith("ep") else "step"
            family = f"{step.string[: step.start(2)]}N{step.string[step.end() :]}"
            if step.string != model:
                family = f"{model} in {family}"
            elif row["model"] != model:
                family = f"{family} in {run}"
            number = float(step[2]) * (1000 if step[3] else 1)
            lines.setdefault((unit, family), []).append((number, row))
    for unit in ("step", "epoch"):
        own = {
            family: sorted(points, key=lambda point: point[0])
            for (kind, family), points in lines.items()
            if kind == unit and len({number for number, _ in points}) == len(points) > 1
        }
        if sum(map(len, own.values())) >= _FEWEST_POINTS:
            yield _panel(unit, own, runs)


def _panel(unit: str, lines: dict[str, list[tuple[float, Row]]], runs: TaskRuns) -> Panel:
    series = [
        {"name": family, "steps": [number for number, _ in points]}
        | {end: [row[end] for _, row in points] for end in ("value", "low", "high")}
        for family, points in lines.items()
    ]
    points = [point for own in lines.values() for point in own]
    name = points[0][1]["metric"].replace("_", " ")
    cells = [
        [r["model"], f"{n:,.10g}", Cell(r["text"], runs.address(r["model"])), r["interval"]]
        for n, r in points
    ]
    title = f"{name.capitalize()} over {unit}s"
    title += f", for the first {_MOST_LINES}" * (len(series) > _MOST_LINES)
    chart = {"kind": "line", "unit": unit, "series": series[:_MOST_LINES]}
    return Panel(
        title, chart=chart, numbers=Table("", ["model", unit, name, "95% interval"], cells)
    )
