"""The one path from judgments to results, for `run`, `score` and every analysis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from judgebench.records.cases import in_order
from judgebench.records.results import Summary
from judgebench.scoring import completeness, deciding
from judgebench.scoring.cards import add_cards
from judgebench.scoring.figures import Analysis, add_figures, uneven_panel
from judgebench.scoring.gates import Condition
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.published import add_published
from judgebench.scoring.side_by_side import SideBySide, by_name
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
        runs = SideBySide(same)
        first, start = same[0], len(summary.metrics)
        judgments = runs.judgments if first.facts and len(same) == 1 else in_order(runs.judgments)
        aggregators = [*first.metrics.aggregators, *[first.aggregator("corrected")] * corrected]
        add_figures(summary, Analysis(name, judgments, aggregators))
        runs.complete(summary.metrics[start:])
        if len(first.facts.get("by_judge", ())) > 1 and (shares := uneven_panel(judgments)):
            summary.conclusions.append({"task": name, "text": shares})
        if len(same) == 1:
            add_published(summary, first)
        summary.stopped_early |= any(task.stopped_early for task in same)
    if len({id(task.source) for task in tasks}) == 1:
        add_cards(summary, tasks)
