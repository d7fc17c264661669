"""`compare`: check that the sources can be compared, and choose what is set against what."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import combinations, pairwise

from judgebench.analysis.case_texts import answers_with_calls
from judgebench.analysis.difference import Differences
from judgebench.analysis.pass_rate import ERROR_RATE, PASS_RATE
from judgebench.errors import InputError, counted, listed
from judgebench.hooks.aggregator import Measure
from judgebench.records.arguments import PathLike
from judgebench.records.cases import CHECKS
from judgebench.records.results import OVERALL, Summary
from judgebench.scoring import case_files
from judgebench.scoring.deciding import doubt
from judgebench.scoring.figures import Analysis, add_figures
from judgebench.scoring.fingerprint import Fingerprint, mismatches
from judgebench.scoring.gates import NoRegression
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.overall import Overall
from judgebench.scoring.repeated_votes import one_for_each_case
from judgebench.scoring.side_by_side import Entrant, by_name, names_apart
from judgebench.scoring.unchanged import (
    Shared,
    checks_of,
    left_out_of,
    overalls_in_common,
    without_errors,
)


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
    _match_checks(found, opened, force or not (fail_on_regression or opened.gate))
    overalls = overalls_in_common(opened.tasks)
    left_out = left_out_of(overalls, opened.tasks)
    if not all(one.is_repeat for one in overalls):
        found[OVERALL] = list(overalls)
    shared: dict[str, Shared] = {}
    opened.tasks, tests, compared = [], {}, {}
    for name, tasks in found.items():
        own, skipped = list(map(_pairable, tasks)), []
        if own[1:]:
            known = [one for earlier in shared.values() for one in earlier.prints]
            shared[name] = _checked([Fingerprint(task, known) for task in own], opened, force)
            own, skipped = shared[name].tasks, shared[name].unlike_metrics
        own, can_test = _graded(own, opened) if OVERALL in found else (own, True)
        opened.tasks += own * (name != OVERALL)
        if can_test:
            compared[name] = own
            tests[name] = _differences(own, skipped, opened, fail_on_regression)
    earlier = (tasks[0] for name, tasks in found.items() if overalls and name != OVERALL)
    with_errors = {one.name for one in earlier if any(c.fails_answer for c in one.judgments)}
    add = partial(_add_differences, tests, compared, shared, with_errors)
    summary = opened.summary(add, *[NoRegression()] * fail_on_regression)
    if OVERALL in tests and left_out:
        text = f"This pass_rate leaves out what not every run has: {listed(left_out)}."
        summary.conclusions.append({"task": OVERALL, "text": text})
    _tell_of_questions(summary, shared)
    if path:
        rows = [{"task": name, **row} for name in tests for row in tests[name].changed_cases()]
        case_files.write(rows, path, opened, summary)
    return summary


def _add_differences(
    tests: Mapping[str, Differences],
    compared: Mapping[str, Sequence[JudgedTask]],
    shared: Mapping[str, Shared],
    with_errors: Collection[str],
    summary: Summary,
) -> None:
    for name, own in shared.items():
        facts = {"task": name, "shortfall": own.shortfall}
        summary.questions += [facts | changes.to_json() for changes in own.changes]
    for name, test in tests.items():
        tasks = compared[name]
        judgments = [judgment for task in tasks for judgment in task.comparable]
        add_figures(summary, Analysis(name, judgments, [test], by_group=False))
        if any(isinstance(task, Overall) and not task.leads for task in tasks):
            for row in summary.rows(name):
                row["implied"] = True
        if name in with_errors:
            _leave_to_pass_rate(summary, name)
        if text := doubt(summary.rows(name), tasks):
            summary.conclusions.insert(0, {"task": name, "text": text})


def _leave_to_pass_rate(summary: Summary, task: str) -> None:
    """A change that mends most crashes leaves few answers to pair. Only a drop in those counts."""
    for row in summary.rows(task):
        if row.get("too_few_questions") and (row["value"] or 0) >= 0:
            row["headline"] = False
            text = f"Too few questions have an answer in every run to test {row['of']}."
            summary.conclusions.append({"task": task, "text": text})


def _match_checks(
    found: dict[str, list[JudgedTask]], opened: OpenedSources, may_lose: bool
) -> None:
    """A check that a run lacks is not compared. If none is left, nor is their task."""
    tasks = [task for task in found.get(CHECKS, ()) if task.compiled.spec.is_checks]
    for old, new in pairwise(tasks):
        before, after = checks_of([old]), checks_of([new])
        if (lost := [name for name in before if name not in after]) and not may_lose:
            raise InputError(
                f"{old.run} has the check {listed(lost)}, and {new.run} does not, so a gate "
                "cannot test it; --force compares the rest."
            )
        for names, run in ((lost, old.run), ([n for n in after if n not in before], new.run)):
            if names:
                opened.reporter.warn(f"Only {run} has the check {listed(names)}: not compared.")
        if len(lost) == len(before):
            found.pop(CHECKS, None)
    if not found:
        raise InputError("these sources have no task or check in common.")


def _graded(tasks: Sequence[JudgedTask], opened: OpenedSources) -> tuple[list[JudgedTask], bool]:
    """The tasks without the app's errors, and whether that leaves a case that all have scored."""
    graded = list(map(without_errors, tasks))
    if all(one is task for one, task in zip(graded, tasks, strict=True)):
        return graded, True
    for task in tasks:
        if errors := [case for case in task.judgments if case.fails_answer]:
            opened.reporter.warn(
                f"{task.run}: {counted(len(errors), 'answer')} could not be graded, such as id "
                f"{errors[0].id} ({errors[0].error}). They count only in {PASS_RATE} and "
                f"{ERROR_RATE}."
            )
    ids = ({case.id for case in task.judgments if case.ok} for task in graded)
    return graded, bool(set.intersection(*ids))


def _checked(prints: Sequence[Fingerprint], opened: OpenedSources, force: bool) -> Shared:
    shared = Shared(prints, keeps_changed=force)
    for problem in shared.mismatches:
        if not force:
            raise InputError(
                f"{problem} Their figures are not comparable; --force compares them anyway."
            )
        opened.reporter.warn(f"{problem} The difference may come from that.")
    for metric in shared.unlike_metrics:
        opened.reporter.warn(f"The runs differ in --samples, so {metric} is not compared.")
    if not shared.size:
        can_force = not force and any(step.changed for step in shared.changes)
        advice = "; --force compares the changed ones anyway" * can_force
        raise InputError(f"{' '.join(mismatches(prints))} No question is left to compare{advice}.")
    return shared


def _tell_of_questions(summary: Summary, shared: Mapping[str, Shared]) -> None:
    """A run's tasks mostly have the same questions, so each thing is said once."""
    said: set[str] = set()
    for name, own in reversed([*shared.items()]):  # the last is next to the gates' verdicts
        for changes, text in zip(filter(None, own.changes), own.sentences(), strict=True):
            if text not in said:
                said.add(text)
                summary.conclusions.append({"task": name, "text": text})
                summary.tables.append({"task": name, **asdict(changes.table())})
    if untested := dict.fromkeys(filter(None, (own.untested for own in shared.values()))):
        for gate in (gate for gate in summary.gates if gate["passed"]):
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


def _differences(
    tasks: Sequence[JudgedTask],
    skipped: Collection[str],
    opened: OpenedSources,
    is_gated: bool,
) -> Differences:
    """Compare a model across sources if all have it. Otherwise compare all pairs of models."""
    baseline, metrics = tasks[0].compiled.baseline, tasks[0].metrics
    shares = [one.name for one in tasks[0].compiled.criteria if one.is_share]
    if len(tasks) == 1:
        return Differences(metrics.headline_measures, None, baseline, metrics.models, shares)
    passive = _unchanged_opponents(tasks)
    passive |= {model for task in tasks for model in task.facts.get("published", ())}
    found: dict[Entrant, list[Measure]] = {}
    runs = []
    for task in tasks:
        own = task.metrics.headline_measures(task.comparable)
        own = {model: [m for m in own[model] if m.metric not in skipped] for model in own}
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
    return Differences(lambda _: measures, pairs, baseline, shares=shares)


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
