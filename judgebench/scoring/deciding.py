"""The one place that says whether a result may decide anything.

Gates, `require`, `compare`, the report's leads and the bold figure of a table all ask here.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from judgebench.analysis.difference import PairedTest, real_side
from judgebench.data.assets import MISMATCH
from judgebench.errors import counted, listed
from judgebench.records.cases import Judgment
from judgebench.records.results import (
    OVERALL,
    GateOutcome,
    MetricRow,
    Summary,
    in_words,
    range_in_words,
)
from judgebench.saved import format_1
from judgebench.scoring import cascades, controls
from judgebench.scoring.completeness import group_shortfall, shortfall
from judgebench.scoring.gates import Condition, Gate
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.overall import with_overall
from judgebench.scoring.worst_cases import name_of, worst_cases

_MOST_NAMED = 20
_TOO_EARLY = (
    "the run stopped once it knew the best model, and too few questions were asked to tell this. "
    "Run that model alone"
)
_ONLY_A_SAMPLE = (
    "but on a sample its whole interval must pass. Raise --limit, or use all the questions"
)
_MAY_MISS_A_GROUP = (
    "but a sample can miss a small group, which counts here as much as a large one. "
    "Use all the questions"
)


def objection(tasks: Sequence[JudgedTask], max_failures: float) -> str | None:
    """Why these judgments can decide nothing, whatever their figures are."""
    reasons = (unfitness(task) or shortfall(task, max_failures) for task in tasks)
    return next(filter(None, reasons), None)


def unfitness(task: JudgedTask) -> str | None:
    """Why the task can decide nothing, even with every case scored."""
    provenance = task.source.provenance
    if task.facts.get("sample"):
        return f"{task.name} ran on its sample data. Name your own with --answers or --data."
    if list(task.source.judges) == ["embedded"] and not provenance.get("judge_was_named"):
        return (
            "the embedded judge is only a quick screen, and nobody chose it. Run again with "
            "--judge openai/MODEL, or with --judge embedded to rely on it."
        )
    if format_1.scored_cut_prompts(provenance):
        return "the judge saw only a part of some prompts. Run it again."
    if any(MISMATCH in warning for warning in provenance.get("warnings", ())):
        return (
            "a file is not the one that the task expects. If you trust it, give its checksum with "
            "--set assets.NAME.sha256=…"
        )
    return fault_of_judge(task)


def fault_of_judge(task: JudgedTask) -> str | None:
    """What the controls found."""
    by_task = controls.controls_in(task.source.provenance)
    return next(filter(None, (controls.objection(part.name, by_task) for part in task.parts)), None)


def outcome(
    gate: Condition, summary: Summary, tasks: Sequence[JudgedTask], max_failures: float
) -> GateOutcome:
    """A gate is decided only if the cases with no score could not change its outcome."""
    rows = gate.matched(summary.metrics, tasks)
    reason = objection(tasks, max_failures) or group_shortfall(rows, max_failures)
    if reason or summary.reason:
        return _outcome(gate, None, reason or "the results are incomplete")
    if not rows:
        return _outcome(gate, False, f"no figure matches. {gate.hint(summary.metrics)}")
    verdicts = [(row, verdict(gate, row, tasks)) for row in rows]
    if failing := [row for row, passed in verdicts if passed is False]:
        failed = _outcome(gate, False, gate.facts(failing))
        worst = worst_cases(gate, failing, tasks) if isinstance(gate, Gate) else None
        return {**failed, "worst": worst} if worst else failed
    if in_doubt := [row for row, passed in verdicts if passed is None]:
        if reason := next(filter(None, (_unproven(gate, row, tasks) for row in in_doubt)), None):
            return _outcome(gate, None, reason)
        return _undecided(gate, in_doubt, tasks)
    gaps = [one["shortfall"] for one in summary.questions]
    gaps += (task.source.provenance.get("left_out") for task in tasks)
    if reason := next(filter(None, gaps), None):
        return _outcome(gate, None, reason)
    parts = (in_words(part) for task in tasks if (part := task.facts.get("part")))
    return _outcome(gate, True, ", on ".join([gate.facts(rows), *dict.fromkeys(parts)]))


def verdict(gate: Condition, row: MetricRow, tasks: Sequence[JudgedTask]) -> bool | None:
    """Whether one figure passes. None if that depends on the cases that have no score."""
    if _unproven(gate, row, tasks):
        return None
    return gate.passes(row) if _holds(gate.passes, row, tasks) else None


def is_whole(task: JudgedTask) -> bool:
    """Whether its figures are the task's own, to be set beside published ones."""
    return not task.facts.get("is_subset")


def has_best(tasks: Sequence[JudgedTask], max_failures: float) -> bool:
    """Whether a model may be marked as the best, if its lead is real."""
    return not (why_untested(tasks) or objection(tasks, max_failures))


def why_untested(tasks: Sequence[JudgedTask]) -> str | None:
    """Why an ordinary test would overstate a difference between these tasks' models."""
    if any(task.stopped_early or task.facts.get("dropped") for task in tasks):
        return "it stopped early on its result."
    return cascades.UNTESTED if any(map(cascades.is_used_in, tasks)) else None


def lead(test: PairedTest) -> int:
    """1 or -1 if the difference is real whatever the unscored cases would score. Otherwise 0."""
    if not test.side or test.at_ends is None:
        return 0
    return test.side if all(end.side == test.side for end in test.at_ends) else 0


def doubt(rows: Sequence[MetricRow], tasks: Sequence[JudgedTask]) -> str | None:
    """A warning if the verdicts on these differences cannot be relied on."""
    if reason := next(filter(None, map(unfitness, tasks)), None):
        return f"This decides nothing: {reason}"
    if any(cascades.is_used_in(task) and (tasks[1:] or len(task.models) > 1) for task in tasks):
        return f"The order decides nothing: {cascades.UNTESTED}"
    shaky = [row for row in rows if not _holds(_side, row, tasks)]
    if not shaky:
        return None
    cause = _depends_on(_names([case for task in tasks for case in task.unscored], tasks))
    return f"The verdict on {listed(row['model'] for row in shaky)} is not decided: {cause}."


def unscored_cases(row: MetricRow, tasks: Sequence[JudgedTask]) -> list[Judgment]:
    """The cases without a score that could move this figure."""
    if row["task"] == OVERALL and not any(task.name == OVERALL for task in tasks):
        tasks = with_overall(tasks)
    own = [task for task in tasks if task.has_row(row)] or tasks
    model = row.get("name_in_run", row["model"])
    lacking = [case for task in own for case in task.unscored]
    field, _, value = row["group"].partition("=")
    lacking = [case for case in lacking if case.groups.get(field, value) == value]
    if not lacking:
        return []
    cases = [case for task in own for case in task.judgments]
    if any(model in case.models for case in cases):
        return [case for case in lacking if model in case.models]
    if "of" not in row and any(case.labels for case in cases):  # it is a test of the judge
        return [case for case in lacking if case.labels]
    return lacking


def range_warnings(summary: Summary) -> Iterator[str]:
    """Failures are often the worst answers, so say how far they could move each main figure."""
    ranges: dict[str, list[str]] = {}
    for row in (row for row in summary.metrics if row["headline"] and row["value"] is not None):
        values = [end["value"] for end in _at_ends(row) if end["value"] is not None]
        if len(values) == 2:
            ranges.setdefault(row["task"], []).append(range_in_words(row, values))
    if any(row["headline"] for row in summary.rows(OVERALL)):  # it sums up the others
        ranges = {task: texts for task, texts in ranges.items() if task == OVERALL}
    for task, texts in ranges.items():
        yield f"{task}: the cases with no score could put the {listed(texts, 4, '; ')}."


def _unproven(gate: Condition, row: MetricRow, tasks: Sequence[JudgedTask]) -> str | None:
    """Why it is not enough that the figure passes."""
    if not gate.passes(row):
        return None
    if "objection" in row or not isinstance(gate, Gate):
        return row.get("objection")
    doubts = (_too_few, _doubt_of_cascade, _doubt_of_controls)
    return next(filter(None, (doubt_of(gate, row, tasks) for doubt_of in doubts)), None)


def _too_few(gate: Gate, row: MetricRow, tasks: Sequence[JudgedTask]) -> str | None:
    """Why the figure may not pass on all the questions. Its interval must pass too.

    A figure after early stopping rests on a few questions, on which its model did well.
    """
    own = [task for task in tasks if task.name == row["task"]] or tasks
    own = [task for task in own if row.get("run", task.run) == task.run] or own
    metrics = (row["metric"], row.get("of", ""), *row.get("averages", {}).values())
    if any(task.is_random_sample for task in own) and any("macro_" in name for name in metrics):
        return f"{gate.facts([row])}, {_MAY_MISS_A_GROUP}"
    is_share, ends = row.get("is_share", False), (row["low"], row["high"])
    if all(end is not None and gate.allows(end, is_share) for end in ends):
        return None
    if any(task.stopped_early for task in own):
        return _TOO_EARLY
    if gate.end == "value" and any(task.is_random_sample for task in own):
        return f"{gate.facts([row])}, {_ONLY_A_SAMPLE}"
    return None


def _doubt_of_cascade(gate: Gate, row: MetricRow, tasks: Sequence[JudgedTask]) -> str | None:
    """A cascade stands in for its last judge, so that judge's own figure must pass too."""
    if not any(map(cascades.is_used_in, tasks)):
        return None
    for task in with_overall(tasks) if row["task"] == OVERALL else tasks:
        if not (task.has_row(row) and cascades.rests_on_a_cascade(row, task)):
            continue
        moved = [_moved(row, by) for by in cascades.to_last_judge(row, task) or ()]
        passing = (gate.passes(x) and _holds(gate.passes, x, tasks) for x in moved)
        if not (moved and all(passing)) or any(_too_few(gate, x, tasks) for x in moved):
            return (
                f"{gate.facts([row])}, but no pilot shows that the last judge alone "
                "would pass it too. Run that judge alone; cached replies cost nothing"
            )
    return None


def _doubt_of_controls(gate: Gate, row: MetricRow, tasks: Sequence[JudgedTask]) -> str | None:
    """A control in the lower half of the scale may still reach a low gate."""
    for task in tasks if ">" in gate.sign else ():
        by_task, name = controls.controls_in(task.source.provenance), task.compiled.spec.score_name
        metric = row["metric"] if task.has_row(row) else row.get("averages", {}).get(task.name, "")
        is_mean = task.name in by_task and f"_{name}_" in f"_{metric}_"  # or a form, such as macro_
        if is_mean and controls.would_pass(task.name, by_task, lambda x: gate.allows(x, False)):
            return (
                f"{gate.facts([row])}, but the judge also gives that much to answers that cannot "
                "be right. Raise the gate, or try another judge"
            )
    return None


def _moved(row: MetricRow, by: float) -> MetricRow:
    def ends(figure: Mapping[str, Any]) -> dict[str, Any]:
        known = (name for name in ("value", "low", "high") if figure[name] is not None)
        return {**figure, **{name: figure[name] + by for name in known}}

    extremes = {"extremes": list(map(ends, row["extremes"]))} if "extremes" in row else {}
    return cast(MetricRow, ends(row) | extremes)


def _holds(
    finding: Callable[[MetricRow], int], row: MetricRow, tasks: Sequence[JudgedTask]
) -> bool:
    """Whether the finding would be the same with any scores for the cases that lack one."""
    if "extremes" not in row:  # the effect of unscored cases is unknown, so assume the worst
        return not (finding(row) and unscored_cases(row, tasks))
    return all(finding(end) == finding(row) for end in _at_ends(row))


def _side(difference: MetricRow) -> int:
    return real_side(difference["value"], difference["p"])


def _at_ends(row: MetricRow) -> list[MetricRow]:
    return [cast(MetricRow, {**row, **end}) for end in row.get("extremes", ())]


def _undecided(
    gate: Condition, rows: Sequence[MetricRow], tasks: Sequence[JudgedTask]
) -> GateOutcome:
    cases = list({id(c): c for row in rows for c in unscored_cases(row, tasks)}.values())
    other_way = [e for row in rows for e in _at_ends(row) if gate.passes(e) != gate.passes(row)]
    effect = "The effect that they could have on this figure is not known"
    if other_way:
        effect = f"With them at one end of the scale, {gate.facts(other_way)}"
    names = _names(cases, tasks)
    return {**_outcome(gate, None, f"{_depends_on(names)}. {effect}"), "cases": names}


def _depends_on(cases: Sequence[str]) -> str:
    names = listed(cases, _MOST_NAMED)
    return f"it depends on {counted(len(cases), 'case')} with no score ({names})"


def _names(cases: Sequence[Judgment], tasks: Sequence[JudgedTask]) -> list[str]:
    """With several sources or tasks, each name says which one its case is in."""
    by_source = len({task.source.path for task in tasks}) > 1
    places = {id(c): t.source.path if by_source else t.name for t in tasks for c in t.unscored}
    places = places if tasks[1:] else {}
    return [name_of(c) + (f" in {places[id(c)]}" if id(c) in places else "") for c in cases]


def _outcome(gate: Condition, passed: bool | None, detail: str) -> GateOutcome:
    return {"gate": gate.text, "passed": passed, "detail": detail.rstrip(".")}
