"""The one path from judgments to results, for `run`, `score` and every analysis."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from judgebench.analysis.pass_rate import PASS_RATE
from judgebench.errors import listed
from judgebench.records.cases import in_order
from judgebench.records.results import OVERALL, MetricRow, Summary, decides_nothing, is_row_of
from judgebench.scoring import cascades, completeness, controls, deciding
from judgebench.scoring.cards import add_cards
from judgebench.scoring.constant_answers import add_constant_answers
from judgebench.scoring.figures import Analysis, add_figures, uneven_panel
from judgebench.scoring.gates import Condition, Gate
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.overall import Overall, with_overall
from judgebench.scoring.published import add_published
from judgebench.scoring.side_by_side import SideBySide, by_name
from judgebench.scoring.task_groups import add_averages
from judgebench.task.usage import usage_of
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
    add_constant_answers(summary, tasks)
    cascades.object_to_comparisons(summary, tasks)
    for task in tasks:
        # A run has warned of its data and its judge. A later command says it beside the figures.
        fault = deciding.fault_of_judge if rules.must_be_complete else deciding.unfitness
        _add_fault(summary, task, fault(task))
        for warning in completeness.gap_warnings(task):
            reporter.warn(warning)
        reason = completeness.shortfall(task, rules.max_failures)
        if reason and len({id(task.source) for task in tasks}) > 1:
            reason = f"in {task.source.path}, {reason}"
        if rules.must_be_complete or rules.gates:
            summary.reason = summary.reason or reason
        elif reason:
            reporter.warn(f"These results are incomplete: {reason}")
    refused = {said["task"] for said in summary.conclusions if decides_nothing(said)}
    summary.conclusions = [  # "is better than" must not follow "decides nothing"
        said
        for said in summary.conclusions
        if not (said.get("restates") and said["task"] in refused)
    ]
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


def add_own_figures(
    summary: Summary,
    tasks: Sequence[JudgedTask],
    gates: Sequence[Gate] = (),
    corrected: bool = False,
) -> None:
    """The figures that each task names. With `corrected`, also those corrected by labels."""
    for name, same in by_name(with_overall(tasks)).items():
        runs = SideBySide(same)
        first, start = same[0], len(summary.metrics)
        if isinstance(first, Overall) and not _is_wanted(first, summary, gates):
            continue
        judgments = runs.judgments if first.facts and len(same) == 1 else in_order(runs.judgments)
        is_corrected = corrected and name != OVERALL
        aggregators = [*first.metrics.aggregators, *[first.aggregator("corrected")] * is_corrected]
        add_figures(summary, Analysis(name, judgments, aggregators))
        runs.complete(summary.metrics[start:])
        mark_shares(summary.metrics[start:], first)
        if isinstance(first, Overall) and not first.is_repeat:
            summary.conclusions.append({"task": name, "text": _what_is_counted(first)})
        if len(first.facts.get("by_judge", ())) > 1 and (shares := uneven_panel(judgments)):
            summary.conclusions.append({"task": name, "text": shares})
        for task in same:
            _add_trust(summary, task, summary.metrics[start:], is_alone=len(same) == 1)
        if len(same) == 1:
            add_published(summary, first)
        summary.stopped_early |= any(task.stopped_early for task in same)
    add_averages(summary, tasks)
    if len({id(task.source) for task in tasks}) == 1:
        add_cards(summary, tasks)


def _add_fault(summary: Summary, task: JudgedTask, reason: str | None) -> None:
    """For the analyses that have not said it yet."""
    if reason and not any(reason in said["text"] for said in summary.conclusions):
        names = [row["task"] for row in summary.metrics]
        name = task.name if task.name in names or not names else names[0]
        summary.conclusions.insert(0, {"task": name, "text": f"This decides nothing: {reason}"})


def _add_trust(
    summary: Summary, task: JudgedTask, rows: Sequence[MetricRow], is_alone: bool
) -> None:
    """What its controls and its pilot show."""
    own = [row for row in rows if row.get("run", task.run) == task.run]
    texts = [*cascades.findings(task, own), controls.finding(task.name, task.source.provenance)]
    start = "" if is_alone else f"{task.run}: "
    summary.conclusions += [{"task": task.name, "text": start + text} for text in texts if text]


def mark_shares(rows: Iterable[MetricRow], task: JudgedTask) -> None:
    """A pass-or-fail criterion has a mean from 0 to 1, though other pass rates go up to 100."""
    names = [one.name for one in task.compiled.criteria if one.is_share]
    for row in rows:
        if any(is_row_of(row, start + name) for name in names for start in ("", "corrected_")):
            row["is_share"] = True


def _is_wanted(overall: Overall, summary: Summary, gates: Sequence[Gate]) -> bool:
    if not overall.is_repeat:
        return True
    if any(row["metric"] == PASS_RATE for row in summary.metrics):  # as from a class named `pass`
        return False
    # A benchmark has its own figure, and few answers are meant to meet all of a checklist.
    spec = overall.parts[0].compiled.spec
    is_aside = spec.published_judge or "checklist" in usage_of(spec).components
    return not is_aside or any(gate.metric == PASS_RATE for gate in gates)


def _what_is_counted(overall: Overall) -> str:
    text = f"To pass, an answer must pass {listed((p.name for p in overall.rows.counted), 12)}."
    if scores := [part.name for own in overall.rows.parts for part in own if not part.rule]:
        text += f" The scores of {listed(scores)} count only if a check tests them."
    return text
