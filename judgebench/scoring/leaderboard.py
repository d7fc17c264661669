"""Set the figures of several sources side by side: a row for each model, a column for each task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

from judgebench.errors import InputError, listed, suggest
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import Judgment, in_order
from judgebench.records.results import MetricRow, Summary, is_row_of
from judgebench.scoring.comparable_groups import (
    Group,
    comparable_groups,
    judges_of,
    subjects_of,
    tests_judges,
)
from judgebench.scoring.deciding import objection
from judgebench.scoring.figures import Analysis, add_figures
from judgebench.scoring.gates import in_source
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.leads import behind, leads
from judgebench.scoring.opened_sources import OpenedSources

_MOST_TO_COMPARE = 12  # with more models, only the leader is tested against the others


@dataclass(frozen=True)
class Column:
    """One metric of one task, for models whose figures can be compared."""

    task: str
    """With a number after it, if the task was run in several ways."""
    metric: str
    judges: Sequence[str] | None
    """Empty if the source names none. None if the rows are the judges, or if none was needed."""
    rows: dict[str, MetricRow]
    is_sample: bool = False
    lower_is_better: bool = False
    best: str | None = None
    """The model that is clearly ahead of every other, if there is one."""
    notes: Sequence[str] = ()


def leaderboard(opened: OpenedSources, metrics: Sequence[str] = ()) -> list[Column]:
    """Without `metrics`, each task gives its headline figures."""
    columns: list[Column] = []
    known: set[str] = set()

    def add(summary: Summary) -> None:
        for group in comparable_groups(opened.tasks, opened.reporter):
            judgments = in_order(j for task in group.tasks for j in task.judgments)
            rows = _figures(group, judgments, summary)
            known.update(row["metric"] for row in rows)
            columns.extend(_columns(group, judgments, rows, metrics, opened.max_failures))

    opened.summary(add)  # it warns of failed and missing cases, as `score` does
    for metric in metrics:
        if not any(is_row_of(row, metric) for one in columns for row in one.rows.values()):
            raise InputError(f"no task here has the metric {metric!r}. {suggest(metric, known)}")
    if not any(row["value"] is not None for one in columns for row in one.rows.values()):
        raise InputError("these sources have no figure to report. `judgebench score` says why.")
    return columns


def _parts(group: Group, judgments: Sequence[Judgment]) -> list[Sequence[Judgment]]:
    """Models are scored together, as some figures come from one fit. Judges are scored apart."""
    if tests_judges(group.tasks[0]):
        return [task.judgments for task in group.tasks]
    return [judgments]


def _figures(group: Group, judgments: Sequence[Judgment], summary: Summary) -> list[MetricRow]:
    start, aggregators = len(summary.metrics), group.metrics.aggregators
    for part in _parts(group, judgments):
        add_figures(summary, Analysis(group.title, part, aggregators, by_group=False))
    rows = [row for row in summary.metrics[start:] if row["group"] == "all"]
    for task in group.tasks:
        subjects = subjects_of(task)
        for row in (row for row in rows if row["model"] in subjects):
            size = sum(judgment.weight for judgment in subjects[row["model"]])
            row["missing"] += _absent(task, row["model"], size)
            if task.facts.get("stopped_early"):  # ordinary intervals do not hold after that
                row["low"] = row["high"] = None
    return rows


def _absent(task: JudgedTask, name: str, size: int) -> int:
    """The cases of one row that have no judgment at all, as after an interruption."""
    if tests_judges(task):
        return task.absent
    by_model = task.facts.get("cases_by_model", {})
    expected = {in_source(model, task.source.path): n for model, n in by_model.items()} | by_model
    return max(0, expected.get(name, 0) - size)


def _columns(
    group: Group,
    judgments: Sequence[Judgment],
    rows: Sequence[MetricRow],
    metrics: Sequence[str],
    max_failures: float,
) -> Iterator[Column]:
    chosen = [row for metric in metrics for row in rows if is_row_of(row, metric)]
    chosen = chosen or [row for row in rows if row["headline"]]
    first = group.tasks[0]
    measures: list[Measure] = []
    with suppress(InputError):  # a task may state no measure, and then nothing is tested
        measures = [m for part in _parts(group, judgments) for m in group.metrics.measures(part)]
    is_early = any(task.facts.get("stopped_early") for task in group.tasks)
    may_decide = not (is_early or objection(group.tasks, max_failures))
    for metric in dict.fromkeys(row["metric"] for row in chosen):
        own: dict[str, MetricRow] = {}
        for row in (row for row in chosen if row["metric"] == metric):
            if own.setdefault(row["model"], row) != row:
                raise InputError(
                    f"{group.title} gives {row['model']} two different figures named {metric}. "
                    "Make a table of one source at a time, or choose one metric with --set."
                )
        stated = behind(list(own.values()), measures)
        [direction, *others] = {one.lower_is_better for one in stated.values()} or {None}
        is_whole = all(row["value"] is not None for row in own.values())
        best = None
        if is_whole and may_decide and direction is not None and not others:
            best = _clearly_best(own, stated, direction)
        notes = list(dict.fromkeys([*group.notes, *_notes(group, own.values())]))
        is_judged = first.compiled.protocol().asks and not tests_judges(first)
        judges = judges_of(group.tasks) if is_judged else None
        is_sample = any(task.facts.get("sample") for task in group.tasks)
        yield Column(group.title, metric, judges, own, is_sample, bool(direction), best, notes)


def _clearly_best(
    rows: Mapping[str, MetricRow], measures: Mapping[str, Measure], lower_is_better: bool
) -> str | None:
    """The leader, if the paired test of `compare` puts it ahead of every other model."""
    sign = -1 if lower_is_better else 1
    leader, *others = ranked = sorted(rows, key=lambda model: -sign * (rows[model]["value"] or 0))
    pairs = list(combinations(ranked, 2))
    found = leads(measures, pairs if len(ranked) <= _MOST_TO_COMPARE else pairs[: len(others)])
    sides = [lead.side if (lead := found.get((leader, other))) else 0 for other in others]
    return leader if set(sides) == {sign} else None


def _notes(group: Group, rows: Iterable[MetricRow]) -> Iterator[str]:
    """What a reader of the table alone must know about a task's figures."""
    title, first = group.title, group.tasks[0]
    if first.compiled.baseline and any(j.winner for j in first.judgments):
        yield f"{title} is against {first.compiled.baseline}."
    if any(task.facts.get("is_subset") for task in group.tasks):
        yield f"{title} covers only {len({j.id for j in first.judgments}):,} of its questions."
    for task in (task for task in group.tasks if task.facts.get("stopped_early")):
        run = f"the run {task.source.path}" if group.tasks[1:] else "the run"
        yield (
            f"{title}: {run} stopped early on its result, so its figures have no interval, and no "
            "model is marked as the best."
        )
        if dropped := task.facts.get("dropped"):
            names = listed(dropped, len(dropped))
            yield f"{title}: {run} dropped {names}, and has no figure for a dropped model."
    if any(j.call_facts.has_stand_in for task in group.tasks for j in task.judgments):
        yield f"{title} counts unreadable replies as the benchmark's own script does."
    yield from (f"{title}: {note}" for row in rows if (note := row.get("note")))
