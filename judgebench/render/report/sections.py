"""What the report says about one task: its conclusion, leaderboard, charts and analyses."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from judgebench.analysis.themes import themes_of
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import CHECKS
from judgebench.records.figures import Cell, Table
from judgebench.records.results import OVERALL, MetricRow, Summary
from judgebench.render import text as table
from judgebench.render.report import analyses, charts, passing, themes
from judgebench.render.report.checkpoints import over_steps
from judgebench.render.report.facts import Facts, saved_results
from judgebench.render.report.groups import Groups
from judgebench.render.report.panel import Panel
from judgebench.render.report.standings import Standings
from judgebench.render.report.task_runs import TaskRuns
from judgebench.render.sheets import Row, by, scored_of, with_texts
from judgebench.scoring import deciding
from judgebench.scoring.answer_rows import parts_of
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.leads import measures_of
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.side_by_side import SideBySide

_MERITS_OF_A_JUDGE = ("accuracy", "balanced_accuracy", "agreement", "position_consistency")
_UNDECIDED = "This decides nothing: "
_PERCENT = (0, 25, 50, 75, 100)


@dataclass
class Section:
    title: str
    conclusion: str
    facts: list[Facts]
    remarks: list[Cell] = field(default_factory=list)
    boards: list[dict[str, Any]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)

    @property
    def has_charts(self) -> bool:
        return any(panel.chart for panel in self.panels)


def section(
    runs: TaskRuns,
    summary: Summary,
    opened: OpenedSources,
    facts: list[Facts],
    more: Sequence[Row] = (),
) -> Section:
    """`more` are figures that have no card of their own."""
    name, task = runs.name, next(iter(runs.tasks), None)
    rows = with_texts(runs.renamed(row for row in summary.metrics if row["task"] == name))
    rows = [{**row, "headline": row["group"] == "all"} if "implied" in row else row for row in rows]
    if task and themes_of(task.judgments[0]):
        return _of_themes(runs, summary, rows, facts, bool(opened.label_sources))
    headlines = by("metric", [row for row in rows if row["headline"]])
    is_checks = bool(task and task.compiled.spec.is_checks)
    with_charts = not (task and _is_told_by_pass_rate(task, summary))
    is_about_judge = not (
        task and task.compiled.spec.panel and runs.models & by("model", rows).keys()
    )
    measures = [] if is_about_judge else _measures(runs)
    tasks = [part for one in runs.tasks or opened.tasks for part in one.parts]
    doubt = _doubt(tasks, opened)
    obstacles = list(filter(None, [doubt, *_why_untested(runs)]))
    made = Section(_title(runs, summary), "", facts)
    # An incomplete run says so itself.
    told = {x.text.removeprefix("Incomplete: ") for own in facts for x in own.notices}
    made.remarks += (Cell(x) for x in obstacles if x.removeprefix(_UNDECIDED) not in told)
    has_best = not (obstacles or deciding.why_untested(tasks))
    if runs.shared and runs.shared.size and not runs.shared.mismatches:
        made.remarks += map(Cell, runs.shared.sentences())
    orders = []
    objections = dict.fromkeys(row["objection"] for row in rows if "objection" in row)
    for metric, leaders in headlines.items():
        own = measures_of(cast(list[MetricRow], leaders), measures)
        is_alike = not (runs.shared and metric in runs.shared.unlike_metrics)
        orders.append(Standings(leaders, runs.judgments, own, has_best and is_alike))
        groups = Groups(rows, metric, runs, _higher_is_better(own, metric, is_about_judge))
        said = [orders[-1].conclusion()] if orders[1:] and not is_about_judge else []
        notes = (row.get("note", "").replace(row.get("objection", ""), "") for row in leaders)
        said += filter(None, dict.fromkeys(map(str.strip, notes)))
        made.remarks += [*map(Cell, [*said, *orders[-1].remarks()])]
        made.remarks += [*groups.drops(orders[-1].measures), *groups.weakest()]
        made.boards.append(
            _board(metric, [r for r in rows if r["metric"] == metric], runs, not with_charts)
        )
        made.panels += (
            [] if is_checks else [*over_steps(leaders, runs), *groups.panels(with_charts)]
        )
    standings = orders[0] if orders else Standings([], [], {})
    lead, sentences = _conclusions(
        runs, summary, is_about_judge, len(standings.models), bool(doubt)
    )
    made.conclusion = " ".join({lead or standings.conclusion(): None} | objections)
    sentences = [text for text in sentences if text not in objections]
    if name == OVERALL:
        made.remarks, sentences = [*made.remarks, *map(Cell, sentences)], []
        _add_parts(made, runs, summary, standings.models)
    if name == OVERALL or is_checks:
        task = None  # it has no judge, and no spread of scores
    has_dropped = runs.tasks[1:] and any(part.facts.get("dropped") for part in runs.tasks)
    if has_dropped or (task and task.facts.get("published")):
        made.remarks, sentences = [*map(Cell, sentences), *made.remarks], []
    if task and with_charts and not is_about_judge:
        made.panels += charts.outcomes(runs, standings.models, task.compiled.baseline)
    others = [row for row in rows if row["group"] == "all" and not row["headline"]]
    others += with_texts(runs.renamed(more))
    made.panels += _other_figures(runs, summary, sentences, others)
    if len(standings.leads) > 1:
        title = "Which differences are real"
        made.panels.append(Panel(title, standings.sentences(), numbers=standings.table()))
    if task:
        is_corrected = any("labelled" in row for row in rows)
        made.panels += analyses.panels(
            runs,
            standings.models,
            is_about_judge,
            bool(opened.label_sources),
            is_corrected,
            not with_charts,
        )
    return made


def _other_figures(
    runs: TaskRuns, summary: Summary, sentences: Sequence[str], rows: Sequence[Row]
) -> Iterator[Panel]:
    tables = [found for found in summary.tables if found["task"] == runs.name]
    listings = list(analyses.listings(runs)) if tables and runs.is_listed else []
    replaced = tuple(panel.title for panel in listings)
    tables = [found for found in tables if not found["title"].startswith(replaced)]
    if sentences or rows or tables:
        yield analyses.of_figures("Other figures", sentences, rows, tables)
    yield from listings


def _doubt(tasks: Sequence[JudgedTask], opened: OpenedSources) -> str | None:
    """Why they may decide nothing. A run that ended complete has kept to its own --max-failures."""
    for task in tasks:
        saved = saved_results(task.source, opened)
        most = 1 if saved and saved.status == "complete" else opened.max_failures
        if reason := deciding.objection([task], most):
            return _UNDECIDED + reason
    return deciding.doubt([], tasks)


def _why_untested(runs: TaskRuns) -> Iterator[str]:
    """What keeps several runs from being tested against each other."""
    if not (shared := runs.shared):
        return
    yield from (f"{text} So no lead is tested." for text in shared.mismatches)
    if not (shared.size or shared.mismatches):
        yield from shared.sentences()
    for task in (task for task in runs.tasks if task.stopped_early):
        yield f"{task.run} stopped early on its result, so no lead is tested."


def _of_themes(
    runs: TaskRuns, summary: Summary, rows: Sequence[Row], facts: list[Facts], has_labels: bool
) -> Section:
    first, *said = [one["text"] for one in summary.conclusions if one["task"] == runs.name] or [""]
    made = Section(_title(runs, summary), first, facts)
    lines = list(themes.shares(rows, runs))
    for model, own in by("of", lines).items():
        columns = {"subject": "theme", "metric": "% of failures", "count": "failing"}
        made.boards.append(_drawn(own, _PERCENT) | columns | {"title": f"The failures of {model}"})
    changes = [one for one in summary.tables if one["task"] == runs.name and "p" in one["columns"]]
    made.tables += (Table(one["title"], one["columns"], one["rows"]) for one in changes)
    made.panels += themes.examples(lines, runs)
    made.panels += [Panel("What was counted", said), *analyses.agreement(runs) * has_labels]
    return made


def _is_told_by_pass_rate(task: JudgedTask, summary: Summary) -> bool:
    """Beside that figure, a task that only passes or fails has little to draw. Tables will do."""
    if task.name == OVERALL:
        return True
    leads = any(row["headline"] for row in summary.rows(OVERALL))
    return leads and all(part.rule for part in parts_of(task.name, task.compiled))


def _add_parts(made: Section, runs: TaskRuns, summary: Summary, models: Sequence[str]) -> None:
    rows = passing.part_rows(runs, summary.metrics)
    if len(by("model", rows)) > 1:
        made.tables.append(
            passing.part_table(rows, list(dict.fromkeys([*models, *by("model", rows)])))
        )
    else:
        lines = [
            {**row, "model": row["metric"], "scored": f"{row['failing']:,} of {row['n']:,}"}
            | {"address": row["address"] * bool(row["failing"])}
            for row in rows
        ]
        columns = {"subject": "check or task", "metric": "pass rate", "count": "failing"}
        made.boards.append(_drawn(lines, _PERCENT) | columns)


def _title(runs: TaskRuns, summary: Summary) -> str:
    """With several sources, only the judges of this task's own."""
    if runs.tasks and runs.tasks[0].compiled.spec.is_checks:
        return CHECKS
    if "sources" in summary.provenance:
        names = dict.fromkeys(name for task in runs.tasks for name in task.source.judges)
        provenance = summary.provenance.copy()
        provenance["judges"] = [{"name": name} for name in names]
        summary = replace(summary, provenance=provenance)
    return table.title(summary, runs.name)


def _conclusions(
    runs: TaskRuns, summary: Summary, is_about_judge: bool, ranked: int, is_in_doubt: bool
) -> tuple[str | None, list[str]]:
    """The sentence to show as the headline, if there is one, and the other sentences."""
    said = [found for found in summary.conclusions if found["task"] == runs.name]
    lead = next((found for found in said if found.get("leads")), None)
    if said and len(runs.tasks) == 1 and runs.tasks[0].stopped_early:
        lead = lead or said[-1]
    elif said and is_about_judge and (runs.tasks or ranked < 2):
        return said[0]["text"], [found["text"] for found in said[1:]]
    # Both kinds of lead name a winner or a place.
    text = lead["text"] if lead and not is_in_doubt else None
    return text, [found["text"] for found in said if found is not lead]


def _measures(runs: TaskRuns) -> list[Measure]:
    """Of several runs, on the questions that are unchanged."""
    tested = SideBySide(runs.shared.tasks, runs.names) if runs.shared else runs
    with suppress(InputError):
        return runs.tasks[0].metrics.measures(tested.judgments)
    return []


def _higher_is_better(own: Mapping[str, Measure], metric: str, is_about_judge: bool) -> bool | None:
    """None if that is not known, or if models are not compared in this metric."""
    if not own:
        return True if not is_about_judge or metric in _MERITS_OF_A_JUDGE else None
    measure = next(iter(own.values()))
    if not measure.headline or measure.lower_is_better is None:
        return None
    return not measure.lower_is_better


def _board(metric: str, rows: Sequence[Row], runs: TaskRuns, is_rate: bool) -> dict[str, Any]:
    overall = [row for row in rows if row["group"] == "all"]
    overall.sort(key=lambda row: float("inf") if row["value"] is None else -row["value"])
    ends = [row[end] for row in overall for end in ("value", "low", "high") if row[end] is not None]
    is_rate = is_rate and all(row.get("is_percentage") or metric.endswith("_rate") for row in rows)
    ticks = charts.ticks(min(ends, default=0), max(ends, default=1))
    lines = [{**r, "scored": scored_of(r), "address": runs.address(r["model"])} for r in overall]
    columns = {"subject": "model", "metric": metric.replace("_", " "), "count": "scored"}
    is_rate |= any(task.compiled.spec.is_checks for task in runs.tasks)
    return _drawn(lines, _PERCENT if is_rate else ticks) | columns


def _drawn(rows: Sequence[Row], ticks: Sequence[float]) -> dict[str, Any]:
    """The rows of a board, each with the places of its marks as percentages of the axis."""

    def place(value: float | None) -> float | None:
        return (
            None if value is None else round(100 * (value - ticks[0]) / (ticks[-1] - ticks[0]), 2)
        )

    return {
        "rows": [
            {**r, "at": {end: place(r[end]) for end in ("value", "low", "high")}} for r in rows
        ],
        "ticks": [(f"{tick:g}", place(tick)) for tick in ticks],
        "published": any("published" in row for row in rows),
    }
