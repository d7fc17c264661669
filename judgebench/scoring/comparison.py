"""`compare`: choose what is set against what, once the sources are known to be comparable."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from judgebench.errors import InputError, listed
from judgebench.hooks.aggregator import Measure
from judgebench.records.arguments import PathLike
from judgebench.records.results import Summary
from judgebench.scoring import case_files
from judgebench.scoring.comparability import differences
from judgebench.scoring.deciding import doubt
from judgebench.scoring.figures import Analysis
from judgebench.scoring.gates import NoRegression
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.repeated_votes import one_for_each_case
from judgebench.scoring.results import by_name


def compare(
    opened: OpenedSources, force: bool, fail_on_regression: bool, cases: PathLike | None = None
) -> Summary:
    path = None if cases is None else case_files.checked_path(cases, opened)
    if opened.stopped_early and not force:
        raise InputError(
            f"{listed(opened.stopped_early)} stopped early on its result, so an ordinary test "
            "would overstate it. Its results.json has the valid one; --force compares it anyway."
        )
    contests = by_name(map(_pairable, opened.tasks))
    if any(len(tasks) < len(opened.opened) for tasks in contests.values()):
        if not force or len(opened.tasks) > len(opened.opened):
            raise InputError(f"these sources are of different tasks: {listed(contests)}.")
        contests = {opened.tasks[0].name: list(map(_pairable, opened.tasks))}
    analyses = []
    for name, tasks in contests.items():
        for task in tasks[1:]:
            _check_comparable(opened, tasks[0], task, force)
        analyses.append(_analysis(name, tasks, opened, fail_on_regression))
    summary = opened.summary_of(analyses, *[NoRegression()] * fail_on_regression)
    for name, tasks in contests.items():
        if text := doubt(summary.rows(name), tasks):
            summary.conclusions.insert(0, {"task": name, "text": text})
    if path:
        rows = [
            {"task": analysis.task, **row}
            for analysis in analyses
            for row in case_files.as_lister(analysis.aggregators[0]).changed_cases()
        ]
        case_files.write(rows, path, opened, summary)
    return summary


def _pairable(task: JudgedTask) -> JudgedTask:
    if not task.source.recorded.are_votes:
        return task
    return replace(task, judgments=one_for_each_case(task.judgments))


def _check_comparable(
    opened: OpenedSources, first: JudgedTask, second: JudgedTask, force: bool
) -> None:
    if found := list(differences(first, second)):
        problem = f"{first.source.path} and {second.source.path} differ in {'; '.join(found)}."
        if not force:
            raise InputError(
                f"{problem} Their figures are not comparable; --force compares them anyway."
            )
        opened.reporter.warn(f"{problem} The difference may come from that.")


def _analysis(
    name: str, tasks: Sequence[JudgedTask], opened: OpenedSources, is_gated: bool
) -> Analysis:
    """A model that is in several sources is compared with itself. Otherwise, all with all."""
    judgments = [judgment for task in tasks for judgment in task.judgments]
    if len(tasks) == 1:
        return Analysis(name, judgments, [tasks[0].aggregator("difference")], by_group=False)
    found = [task.metrics.headline_measures(task.judgments) for task in tasks]
    unchanged = _unchanged_opponents(tasks)
    unchanged |= {model for task in tasks for model in task.facts.get("published", ())}
    entrants = [[m for m in own if m not in unchanged] or list(own) for own in found]
    measures: dict[str, Sequence[Measure]] = {}
    titles: list[dict[str, str]] = []
    for task, own, models in zip(tasks, found, entrants, strict=True):
        repeated = {m for m in models if sum(m in others for others in entrants) > 1}
        titles.append({m: f"{m} ({task.source.path})" if m in repeated else m for m in models})
        measures |= {title: own[model] for model, title in titles[-1].items()}
    shared = [model for model in entrants[0] if all(model in others for others in entrants)]
    if shared:
        if is_gated and (lost := [model for model in entrants[0] if model not in shared]):
            raise InputError(
                f"--fail-on-regression cannot check {listed(lost)}: a later source has no figure "
                "for it. Give each source the same models."
            )
        if alone := sorted({model for models in entrants for model in models} - set(shared)):
            opened.reporter.warn(f"Not in every source, and so not compared: {listed(alone)}.")
        pairs = [(a[model], b[model]) for model in shared for a, b in combinations(titles, 2)]
    elif opened.baseline in measures:
        pairs = [(str(opened.baseline), model) for model in measures if model != opened.baseline]
    else:
        pairs = list(combinations(measures, 2))
    aggregator = tasks[0].metrics.build({"name": "difference", "pairs": pairs}, lambda _: measures)
    return Analysis(name, judgments, [aggregator], by_group=False)


def _unchanged_opponents(tasks: Sequence[JudgedTask]) -> set[str]:
    """One model's gain in battles is another's loss, which is no change in the other."""
    answers: list[dict[str, dict[str, object]]] = []
    for task in tasks:
        answers.append({})
        if not any(judgment.winner for judgment in task.judgments):
            continue
        for item in filter(None, (judgment.item for judgment in task.judgments)):
            for model, turns in item.answers.items():
                answers[-1].setdefault(model, {})[item.id] = turns
    same = {m for m in answers[0] if all(other.get(m) == answers[0][m] for other in answers)}
    return same if all(side.keys() - same for side in answers) else set()
