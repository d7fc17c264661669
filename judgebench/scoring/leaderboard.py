"""`table`: a row for each model, and a column for each task and way of judging it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from judgebench.analysis.pass_rate import ALL_PASS_RATE, PASS_RATE
from judgebench.errors import InputError, listed, suggest
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import in_order
from judgebench.records.results import MetricRow, Summary, is_row_of
from judgebench.scoring import cascades, deciding
from judgebench.scoring.constant_answers import constant_answers
from judgebench.scoring.figures import Analysis, add_figures
from judgebench.scoring.fingerprint import OF_THE_JUDGE, Fingerprint, Mismatch
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.leads import leads_in_order, measures_of
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.overall import Overall, with_overall
from judgebench.scoring.results import mark_shares
from judgebench.scoring.side_by_side import Entrant, SideBySide, names_apart
from judgebench.scoring.task_groups import Average
from judgebench.terminal import Reporter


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


@dataclass
class _Group:
    """The runs that judged one task in the same way."""

    title: str
    tests_judges: bool
    """If so, the rows are the judges, and it is the answers that must be the same."""
    prints: list[Fingerprint]
    notes: list[str] = field(default_factory=list)
    repeats: set[Entrant] = field(default_factory=set)

    @property
    def tasks(self) -> list[JudgedTask]:
        return [one.task for one in self.prints]

    def mismatches(self, other: "_Group") -> Iterator[Mismatch]:
        under_test = OF_THE_JUDGE if self.tests_judges and other.tests_judges else ("answers",)
        for one in self.prints:
            yield from one.mismatches(other.prints[0], {"task", *under_test})


def leaderboard(opened: OpenedSources, metrics: Sequence[str] = ()) -> list[Column]:
    """Without `metrics`, each task gives its headline figures."""
    columns: list[Column] = []
    known: set[str] = set()

    def add(summary: Summary) -> None:
        tasks = (task for task in with_overall(opened.tasks) if _is_wanted(task, metrics))
        groups = _groups(sorted(tasks, key=lambda task: not isinstance(task, Overall)))
        names = _tell_apart(groups, opened.reporter)
        figures = {}
        for group in groups:
            rows, measures = _figures(group, names, summary)
            figures[group.title] = rows
            known.update(row["metric"] for row in rows)
            chosen = [row for metric in metrics for row in rows if is_row_of(row, metric)]
            chosen = chosen or [row for row in rows if row["headline"]]
            for metric in dict.fromkeys(row["metric"] for row in chosen):
                own = [row for row in chosen if row["metric"] == metric]
                columns.append(_column(group, own, measures[metric], opened.max_failures))
        columns[:0] = _averages(opened, groups, figures)

    opened.summary(add)  # it warns of failed and missing cases, as `score` does
    for metric in metrics:
        if not any(is_row_of(row, metric) for one in columns for row in one.rows.values()):
            raise InputError(f"no task here has the metric {metric!r}. {suggest(metric, known)}")
    if not any(row["value"] is not None for one in columns for row in one.rows.values()):
        raise InputError("these sources have no figure to report. `judgebench score` says why.")
    return columns


def _averages(
    opened: OpenedSources, groups: Sequence[_Group], figures: Mapping[str, list[MetricRow]]
) -> list[Column]:
    """A column for each group of tasks that a run named. Runs of single tasks may fill it too."""
    made: list[Column] = []
    for source in opened.opened:
        own = {task.name: one for one in groups for task in one.tasks if task.source is source}
        rows = {name: figures[one.title] for name, one in own.items()}
        named = source.provenance.get("groups", {})
        for name, facts in named.items():
            average = Average(name, named, [task for one in own.values() for task in one.tasks])
            rows[name] = average.rows(rows, lambda row: row["model"])
            column = Column(
                facts["name"],
                "average",
                list(dict.fromkeys(judge for task in average.tasks for judge in task.judges)),
                {row["model"]: row for row in rows[name]},
                any(task.facts.get("sample") for task in average.tasks),
                facts["lower_is_better"],
                notes=average.notes(rows[name]),
            )
            if column.rows and column not in made:
                made.insert(0, column)  # the outermost comes first
    return made


def _is_wanted(task: JudgedTask, metrics: Sequence[str]) -> bool:
    """The overall task is shown if it leads, or if one of its figures is asked for."""
    if not isinstance(task, Overall) or task.leads:
        return True
    is_own = any(
        PASS_RATE in (one.metrics or ()) for p in task.parts for one in p.metrics.aggregators
    )
    return not (task.is_repeat and is_own) and not {PASS_RATE, ALL_PASS_RATE}.isdisjoint(metrics)


def _groups(tasks: Sequence[JudgedTask]) -> list[_Group]:
    by_name: dict[str, list[_Group]] = defaultdict(list)
    for task in tasks:
        new = _Group(task.source.plain_name(task.name), _tests_judges(task), [Fingerprint(task)])
        if same := next((g for g in by_name[new.title] if not any(g.mismatches(new))), None):
            same.prints += new.prints
        else:
            by_name[new.title].append(new)
    for name, groups in by_name.items():
        for number, group in enumerate(groups if groups[1:] else (), 1):
            group.title = f"{name} ({number})"
            if number > 1:
                parts = "; ".join(dict.fromkeys(map(str, groups[0].mismatches(group))))
                group.notes.append(
                    f"{group.title} is not comparable with {name} (1). They differ in {parts}."
                )
    return [group for groups in by_name.values() for group in groups]


def _tests_judges(task: JudgedTask) -> bool:
    if not task.facts or task.compiled.spec.panel or not task.compiled.protocol().asks:
        return False
    return task.models.isdisjoint(one.model for one in task.metrics.measures(task.judgments))


def _tell_apart(groups: Sequence[_Group], reporter: Reporter) -> dict[Entrant, str]:
    """A name has one row if all its runs agree on every task. Otherwise each run has a row."""
    results = [_results(group) for group in groups]
    varied = {name for own in results for name in own if len(set(own[name].values())) > 1}
    linked = [set(own) for g, own in zip(groups, results, strict=True) if _share_cases(g)]
    while more := {name for names in linked if names & varied for name in names - varied}:
        varied |= more
    apart: list[Entrant] = []
    for group, own in zip(groups, results, strict=True):
        for name, by_run in own.items():
            entrants = [Entrant(run, name) for run in by_run]
            if name not in varied:
                group.repeats.update(entrants[1:])
            elif entrants[1:]:
                apart += entrants
    if apart:
        reporter.warn(
            f"Several sources have other results for {listed(sorted({one.model for one in apart}))}"
            " on one task, so each has a row of its own."
        )
    return names_apart(apart, (task for group in groups for task in group.tasks))


def _share_cases(group: _Group) -> bool:
    """Whether one row's cases are part of the other rows' figures too."""
    return not group.tests_judges and group.tasks[0].has_free_battles


def _results(group: _Group) -> dict[str, dict[str, int]]:
    """By the name of a row and then by run, a hash of its verdicts."""
    found: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for task in group.tasks:
        for j in task.comparable:
            verdict = (j.status, repr(dict(j.scores)), j.winner, j.choice, j.preference, j.claims)
            whole = hash((j.id, j.turn, j.models, j.sample, j.strength, j.by_order, *verdict))
            for name in task.judges if group.tests_judges else task.under_test(j):
                found[name][task.run] += whole
    return found


def _figures(
    group: _Group, names: Mapping[Entrant, str], summary: Summary
) -> tuple[list[MetricRow], dict[str, dict[str, Measure]]]:
    """The rows, and by metric and row the measures behind them."""
    rows: list[MetricRow] = []
    measures: dict[str, dict[str, Measure]] = defaultdict(dict)

    def add(runs: SideBySide, shown: Mapping[str, str]) -> list[MetricRow]:
        start, metrics = len(summary.metrics), runs.tasks[0].metrics
        judgments = in_order(runs.judgments)
        add_figures(summary, Analysis(group.title, judgments, metrics.aggregators, by_group=False))
        own = [row for row in summary.metrics[start:] if row["group"] == "all"]
        runs.complete(own)
        mark_shares(own, runs.tasks[0])
        for constant in constant_answers(runs.tasks):
            constant.mark(own)
        stated = []
        with suppress(InputError):  # nothing is then tested
            stated = metrics.measures(judgments)
        for row in own:
            measure = measures_of([row], stated).get(row["model"])
            row["model"] = shown.get(row["model"], row["model"])
            if measure:
                measures[row["metric"]][row["model"]] = measure
        rows.extend(own)
        return own

    if not group.tests_judges:  # models are scored together, as some figures come from one fit
        add(SideBySide(group.tasks, names, group.repeats), {})
        return rows, measures
    for task in group.tasks:
        if not any(Entrant(task.run, judge) in group.repeats for judge in task.judges):
            shown = {judge: name for (run, judge), name in names.items() if run == task.run}
            for row in add(SideBySide([task]), shown):
                row["missing"] += task.absent
    return rows, measures


def _column(
    group: _Group, rows: Sequence[MetricRow], measures: Mapping[str, Measure], max_failures: float
) -> Column:
    tasks, metric, own = group.tasks, rows[0]["metric"], dict[str, MetricRow]()
    for row in rows:
        if own.setdefault(row["model"], row) != row:
            raise InputError(
                f"{group.title} gives {row['model']} two different figures named {metric}. "
                "Make a table of one source at a time, or choose one metric with --set."
            )
    [direction, *others] = {one.lower_is_better for one in measures.values()} or {None}
    is_whole = all(row["value"] is not None for row in rows)
    best = None
    if is_whole and direction is not None and not others and deciding.has_best(tasks, max_failures):
        best = _clearly_best(own, measures, -1 if direction else 1)
    judges = None
    if tasks[0].compiled.protocol().asks and not group.tests_judges:
        judges = list(dict.fromkeys(judge for task in tasks for judge in task.judges))
        judges += ["an unnamed judge"] if judges and not all(t.judges for t in tasks) else []
    notes = list(dict.fromkeys([*group.notes, *_notes(group.title, tasks, rows)]))
    is_sample = any(task.facts.get("sample") for task in tasks)
    return Column(group.title, metric, judges, own, is_sample, bool(direction), best, notes)


def _clearly_best(
    rows: Mapping[str, MetricRow], measures: Mapping[str, Measure], sign: int
) -> str | None:
    """The leader, if the paired test of `compare` puts it ahead of every other model."""
    leader, *others = ranked = sorted(rows, key=lambda model: -sign * (rows[model]["value"] or 0))
    tests = leads_in_order(measures, ranked)
    sides = {deciding.lead(test) if (test := tests.get((leader, one))) else 0 for one in others}
    return leader if sides == {sign} and "objection" not in rows[leader] else None


def _notes(title: str, tasks: Sequence[JudgedTask], rows: Iterable[MetricRow]) -> Iterator[str]:
    """What a reader of the table alone must know about a task's figures."""
    first = tasks[0]
    if first.compiled.baseline and any(j.winner for j in first.judgments):
        yield f"{title} is against {first.compiled.baseline}."
    if any(task.facts.get("is_subset") for task in tasks):
        yield f"{title} covers only {len({j.id for j in first.comparable}):,} of its questions."
    for task in (task for task in tasks if task.stopped_early):
        run = f"the run {task.run}" if tasks[1:] else "the run"
        yield (
            f"{title}: {run} stopped early on its result, so its figures have no interval, and no "
            "model is marked as the best."
        )
        if dropped := task.facts.get("dropped"):
            names = listed(dropped, len(dropped))
            yield f"{title}: {run} dropped {names}, and has no figure for a dropped model."
    if any(map(cascades.is_used_in, tasks)):
        yield f"{title} was judged by a cascade, so no model is marked as the best."
    if reason := next(filter(None, map(deciding.unfitness, tasks)), None):
        yield f"{title} decides nothing: {reason}"
    if any(j.call_facts.has_stand_in for task in tasks for j in task.comparable):
        yield f"{title} counts unreadable replies as the benchmark's own script does."
    yield from (f"{title}: {note}" for row in rows if (note := row.get("note")))
