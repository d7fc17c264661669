"""The one path from judgments to results, for `run`, `score` and every analysis."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from judgebench.records.cases import Judgment, in_order
from judgebench.records.results import Summary
from judgebench.scoring import completeness, deciding
from judgebench.scoring.cards import add_cards
from judgebench.scoring.figures import Analysis, add_figures, uneven_panel
from judgebench.scoring.gates import Condition, in_source
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.published import add_published
from judgebench.terminal import Reporter


@dataclass(frozen=True)
class Rules:
    gates: Sequence[Condition] = ()
    max_failures: float = 0.05
    must_be_complete: bool = True
    """If not, and there is no gate, a shortfall is only a warning."""


def complete(
    summary: Summary,
    tasks: Sequence[JudgedTask],
    add: Callable[[Summary], None],
    rules: Rules,
    reporter: Reporter,
) -> Summary:
    """Fill in `summary`. `add` supplies the figures: `add_own_figures`, or an analysis."""
    summary.counts |= completeness.counts_of(tasks)
    add(summary)
    for task in tasks:
        for warning in completeness.gap_warnings(task):
            reporter.warn(warning)
        reason = completeness.shortfall(task, rules.max_failures)
        if reason and len({id(task.source) for task in tasks}) > 1:
            reason = f"in {task.source.path}, {reason}"
        if rules.must_be_complete or rules.gates:
            summary.reason = summary.reason or reason
        elif reason:
            reporter.warn(f"These results are incomplete: {reason}")
    if not summary.counts["judged"] and not rules.must_be_complete:
        summary.reason = "no case has a score."
    for warning in deciding.range_warnings(summary):
        reporter.warn(warning)
    summary.status = "incomplete" if summary.reason else "complete"
    summary.gates = [
        deciding.outcome(gate, summary, tasks, rules.max_failures) for gate in rules.gates
    ]
    summary.warnings = reporter.warnings
    return summary


def add_own_figures(summary: Summary, tasks: Sequence[JudgedTask], corrected: bool = False) -> None:
    """The figures that each task names. With `corrected`, also those corrected by labels."""
    for name, same in by_name(tasks).items():
        first = same[0]
        judgments = first.judgments
        if len(same) > 1:  # a model that one run dropped may have a whole result in another
            judgments = side_by_side([replace(task, judgments=task.comparable) for task in same])
            first = replace(first)
            first.metrics = replace(first.metrics, dropped=())
        judgments = judgments if first.facts and len(same) == 1 else in_order(judgments)
        aggregators = [*first.metrics.aggregators, *[first.aggregator("corrected")] * corrected]
        add_figures(summary, Analysis(name, judgments, aggregators))
        if len(first.facts.get("by_judge", ())) > 1 and (shares := uneven_panel(judgments)):
            summary.conclusions.append({"task": name, "text": shares})
        if len(same) == 1:
            _count_absent(summary, first)
            add_published(summary, first)
        if any(task.facts.get("stopped_early") for task in same):
            summary.stopped_early = True
            # Ordinary intervals do not hold after stopping on the result.
            for row in (row for row in summary.metrics if row["task"] == name):
                for ends in (row, *row.get("extremes", ())):
                    ends["low"] = ends["high"] = None
    if len({id(task.source) for task in tasks}) == 1:
        add_cards(summary, tasks)


def by_name(tasks: Iterable[JudgedTask]) -> dict[str, list[JudgedTask]]:
    grouped: dict[str, list[JudgedTask]] = {}
    for task in tasks:
        grouped.setdefault(task.name, []).append(task)
    return grouped


def side_by_side(tasks: Sequence[JudgedTask]) -> list[Judgment]:
    """Two sources that judge the same cases are two results, and are never pooled."""
    judgments: list[Judgment] = []
    for task in tasks:
        taken = {(j.task, j.id, j.turn, j.models) for j in judgments}
        again = (j for j in task.judgments if (j.task, j.id, j.turn, j.models) in taken)
        names = {model: in_source(model, task.source.path) for model in _under_test(task, again)}
        judgments += [j.renamed(names) for j in task.judgments] if names else task.judgments
    return judgments


def _under_test(task: JudgedTask, judgments: Iterable[Judgment]) -> Iterator[str]:
    """Not a reference, nor the baseline of pairs."""
    for judgment in judgments:
        if judgment.winner:
            yield from (model for model in judgment.models if model != task.compiled.baseline)
        else:
            yield judgment.models[-1]


def _count_absent(summary: Summary, task: JudgedTask) -> None:
    absent = task.absent_by_model()
    for row in summary.rows(task.name):
        row["missing"] += absent[row["model"]]
