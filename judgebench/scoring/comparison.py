"""`compare`: check that the sources can be compared, and choose what is set against what."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import combinations, pairwise

from judgebench.analysis.case_texts import answers_with_calls
from judgebench.analysis.difference import Differences
from judgebench.errors import InputError, listed
from judgebench.hooks.aggregator import Measure
from judgebench.records.arguments import PathLike
from judgebench.records.results import Summary
from judgebench.scoring import case_files
from judgebench.scoring.deciding import doubt
from judgebench.scoring.figures import Analysis
from judgebench.scoring.fingerprint import Fingerprint, mismatches
from judgebench.scoring.gates import NoRegression
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.repeated_votes import one_for_each_case
from judgebench.scoring.side_by_side import Entrant, by_name, names_apart
from judgebench.scoring.unchanged import Shared


def compare(
    opened: OpenedSources, force: bool, fail_on_regression: bool, cases: PathLike | None = None
) -> Summary:
    path = None if cases is None else case_files.checked_path(cases, opened)
    if opened.stopped_early and not force:
        raise InputError(
            f"{listed(opened.stopped_early)} stopped early on its result, so an ordinary test "
            "would overstate it. Its results.json has the valid one; --force compares it anyway."
        )
    found = _shared_tasks(opened, force, fail_on_regression)
    shared = {name: _checked(tasks, opened, force) for name, tasks in found.items() if tasks[1:]}
    compared = {
        name: shared[name].tasks if name in shared else [_pairable(tasks[0])]
        for name, tasks in found.items()
    }
    opened.tasks = [task for tasks in compared.values() for task in tasks]
    analyses, tests = [], {}
    for name, tasks in compared.items():
        tests[name] = _differences(tasks, opened, fail_on_regression)
        judgments = [judgment for task in tasks for judgment in task.comparable]
        analyses.append(Analysis(name, judgments, [tests[name]], by_group=False))
    summary = opened.summary_of(analyses, *[NoRegression()] * fail_on_regression)
    for name, tasks in compared.items():
        if text := doubt(summary.rows(name), tasks):
            summary.conclusions.insert(0, {"task": name, "text": text})
    _tell_of_questions(summary, shared)
    if path:
        rows = [{"task": name, **row} for name in tests for row in tests[name].changed_cases()]
        case_files.write(rows, path, opened, summary)
    return summary


def _checked(tasks: Sequence[JudgedTask], opened: OpenedSources, force: bool) -> Shared:
    prints = [Fingerprint(_pairable(task)) for task in tasks]
    shared = Shared(prints, keeps_changed=force)
    for problem in shared.mismatches:
        if not force:
            raise InputError(
                f"{problem} Their figures are not comparable; --force compares them anyway."
            )
        opened.reporter.warn(f"{problem} The difference may come from that.")
    if not shared.size:
        can_force = not force and any(step.changed for step in shared.changes)
        advice = "; --force compares the changed ones anyway" * can_force
        raise InputError(f"{' '.join(mismatches(prints))} No question is left to compare{advice}.")
    return shared


def _tell_of_questions(summary: Summary, shared: Mapping[str, Shared]) -> None:
    """A run's tasks mostly have the same questions, so each thing is said once."""
    said: set[str] = set()
    for name, own in shared.items():
        summary.questions += [{"task": name, **changes.to_json()} for changes in own.changes]
        for changes, text in zip(filter(None, own.changes), own.sentences(), strict=True):
            if text not in said:
                said.add(text)
                summary.conclusions.append({"task": name, "text": text})
                summary.tables.append({"task": name, **asdict(changes.table())})
    shortfall = next(filter(None, (own.shortfall for own in shared.values())), None)
    untested = dict.fromkeys(filter(None, (own.untested for own in shared.values())))
    for gate in (gate for gate in summary.gates if gate["passed"]):
        if shortfall:
            gate["passed"], gate["detail"] = None, shortfall
        elif untested:
            gate["detail"] += f". Not tested: {'; '.join(untested)}"


def _shared_tasks(
    opened: OpenedSources, force: bool, fail_on_regression: bool
) -> dict[str, list[JudgedTask]]:
    """The tasks that at least two sources have. With a gate, a lost task is an error."""
    found = by_name(opened.tasks)
    if len(opened.opened) == 1:
        return found
    shared = {name: tasks for name, tasks in found.items() if tasks[1:]}
    for old, new in pairwise(opened.opened) if fail_on_regression or opened.gate else ():
        judged = {task.name for task in opened.tasks if task.source is new}
        if lost := [name for name in old.tasks if name not in judged]:
            raise InputError(
                f"{'--fail-on-regression' if fail_on_regression else '--gate'} cannot check "
                f"{listed(lost)}: {old.path} has that task, and {new.path} has no judgment of it. "
                "Give each source the same tasks."
            )
    if not shared and force and len(opened.tasks) == len(opened.opened):
        return {opened.tasks[0].name: list(opened.tasks)}
    if not shared:
        raise InputError(f"these sources are of different tasks: {listed(found)}.")
    if alone := [f"{name} ({tasks[0].run})" for name, tasks in found.items() if not tasks[1:]]:
        opened.reporter.warn(f"In only one source, and so not compared: {', '.join(alone)}.")
    return shared


def _pairable(task: JudgedTask) -> JudgedTask:
    if not task.source.recorded.are_votes:
        return task
    return replace(task, judgments=one_for_each_case(task.judgments))


def _differences(tasks: Sequence[JudgedTask], opened: OpenedSources, is_gated: bool) -> Differences:
    """Compare a model across sources if all have it. Otherwise compare all pairs of models."""
    if len(tasks) == 1:
        metrics = tasks[0].metrics
        return Differences(metrics.headline_measures, None, metrics.task.baseline, metrics.models)
    passive = _unchanged_opponents(tasks)
    passive |= {model for task in tasks for model in task.facts.get("published", ())}
    found: dict[Entrant, list[Measure]] = {}
    runs = []
    for task in tasks:
        own = task.metrics.headline_measures(task.comparable)
        runs.append([model for model in own if model not in passive] or list(own))
        found |= {Entrant(task.run, model): own[model] for model in runs[-1]}
    times = Counter(entrant.model for entrant in found)
    names = {entrant: entrant.model for entrant in found}
    names |= names_apart((entrant for entrant in found if times[entrant.model] > 1), tasks)
    measures = {names[entrant]: own for entrant, own in found.items()}
    pairs = None
    if shared := [model for model in runs[0] if times[model] == len(tasks)]:
        if is_gated and (lost := [model for model in runs[0] if model not in shared]):
            raise InputError(
                f"--fail-on-regression cannot check {listed(lost)}: a later source has no figure "
                "for it. Give each source the same models."
            )
        if alone := sorted(times.keys() - set(shared)):
            opened.reporter.warn(f"Not in every source, and so not compared: {listed(alone)}.")
        by_model = ([names[Entrant(task.run, model)] for task in tasks] for model in shared)
        pairs = [pair for own_names in by_model for pair in combinations(own_names, 2)]
    return Differences(lambda _: measures, pairs, tasks[0].compiled.baseline)


def _unchanged_opponents(tasks: Sequence[JudgedTask]) -> set[str]:
    """Models whose answers did not change. Their win rates move only because the others' do."""
    answers: list[dict[str, dict[str, object]]] = []
    for task in tasks:
        answers.append({})
        if not any(judgment.winner for judgment in task.judgments):
            continue
        for item in filter(None, (judgment.item for judgment in task.judgments)):
            for model, turns in answers_with_calls(item).items():
                answers[-1].setdefault(model, {})[item.id] = turns
    same = {m for m in answers[0] if all(other.get(m) == answers[0][m] for other in answers)}
    return same if all(side.keys() - same for side in answers) else set()
