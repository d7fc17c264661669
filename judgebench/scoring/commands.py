"""`score`, `agree`, `audit` and `rank`: each puts stored judgments to aggregators."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeGuard

from judgebench.analysis.disagreements import disagreements
from judgebench.analysis.label_join import by_kind_of_label, by_raters, join
from judgebench.errors import InputError, counted, listed
from judgebench.records.arguments import PathLike
from judgebench.records.results import Summary
from judgebench.saved.run_files import LABELS
from judgebench.scoring import case_files
from judgebench.scoring.figures import Analysis, add_figures
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.overall import Overall, with_overall
from judgebench.scoring.recommending import add_recommendation
from judgebench.scoring.results import add_own_figures
from judgebench.scoring.side_by_side import SideBySide, by_name, warn_of_mismatch


def score(opened: OpenedSources) -> Summary:
    if opened.labels:
        opened.warn_of_unused_labels()
    for same in by_name(opened.tasks).values():
        warn_of_mismatch(same, opened.reporter)

    def add(summary: Summary) -> None:
        add_own_figures(summary, opened.tasks, opened.gates, corrected=bool(opened.labels))
        for task in opened.tasks:
            if dropped := task.facts.get("dropped"):
                points = (f"{m} after {counted(n, 'question')}" for m, n in dropped.items())
                text = (
                    f"The run dropped {listed(points, len(dropped))}. A dropped model has no "
                    "figure here, since it was not asked the same questions as the rest."
                )
                summary.conclusions.append({"task": task.name, "text": text})

    return opened.summary(add)


def agree(opened: OpenedSources, cases: PathLike | None, margin: float) -> Summary:
    path = None if cases is None else case_files.checked_path(cases, opened)
    _leave_out_checks(opened)
    has_labels = opened.labels or any(j.labels for t in opened.tasks for j in t.judgments)
    opened.leave_out_examples()  # labels may also have come with the data
    labelled = [task for task in opened.tasks if any(j.labels for j in task.judgments)]
    if has_labels and not labelled:
        raise InputError("the judge was shown every labelled case as an example. Label others.")
    if not labelled:
        at_hand = (file for s in opened.opened if (file := s.path / LABELS).is_file())
        example = next(at_hand, "a file of votes or scores, or another run")
        raise InputError(f"name the labels with --labels: {example}.")
    opened.tasks, analyses = labelled, []
    for task in labelled:
        task.judgments = list(by_raters(task.judgments, opened.raters))
    opened.warn_of_unused_labels()
    is_scored = any(j.ok for task in labelled for j in task.judgments)
    if is_scored and not any(join(task.judgments) for task in labelled):
        raise InputError("no scored case has a label to agree with. Check --raters and the labels.")
    for task, title in _titled(labelled):
        for name, judgments in by_kind_of_label(task.judgments).items():
            analyses.append(Analysis(task.name, judgments, [task.aggregator(name, judge=title)]))

    def add(summary: Summary) -> None:
        summary.is_brief = True
        add_figures(summary, *analyses)
        for rivals in _on_the_same_cases(labelled):
            by_title = dict(zip(_titles(rivals), rivals, strict=True))
            add_recommendation(summary, by_title, margin, opened.max_failures)

    summary = opened.summary(add)
    if path:
        case_files.write(list(_disagreements(opened)), path, opened, summary)
    return summary


def audit(opened: OpenedSources, own: str | None) -> Summary:
    _leave_out_checks(opened)
    if opened.labels:
        opened.warn_of_unused_labels()
    return opened.summary_of(
        Analysis(task.name, task.judgments, [task.aggregator("bias", judge=title, own=own)])
        for task, title in _titled(opened.tasks)
    )


def rank(opened: OpenedSources, **options: Any) -> Summary:
    # Where nothing gives a score, the better answer is the one that passes everything.
    overalls = [task for task in with_overall(opened.tasks) if _says_it_all(task)]
    summed = {id(part) for task in overalls for part in task.parts}
    opened.tasks = [*overalls, *(task for task in opened.tasks if id(task) not in summed)]
    _leave_out_checks(opened)
    # Battles against different opponents add up, whatever their tasks are called.
    unused = ("task", "metric", "baseline", "baseline's answers")
    warn_of_mismatch(opened.tasks, opened.reporter, ignoring=unused)
    if uneven := [task.source.path for task in opened.tasks if task.facts.get("dropped")]:
        raise InputError(
            f"{listed(uneven)} dropped models early, so they were not asked the same questions. To "
            "rank them all, run again without --stop-when-decided; cached replies cost nothing."
        )
    # Battles from several sources add up, but one answer cannot have two scores.
    singles = SideBySide([task for task in opened.tasks if len(task.judgments[0].models) == 1])
    battles = [task for task in opened.tasks if len(task.judgments[0].models) > 1]
    judgments = [j for task in battles for j in task.judgments] + singles.judgments
    rating = opened.tasks[0].aggregator("rating", **options)
    analysis = Analysis("+".join(by_name(opened.tasks)), judgments, [rating])

    def add(summary: Summary) -> None:
        add_figures(summary, analysis)
        singles.name_runs(summary.metrics)

    return opened.summary(add)


def _says_it_all(task: JudgedTask) -> TypeGuard[Overall]:
    return (
        isinstance(task, Overall)
        and task.leads
        and all(p.rule for own in task.rows.parts for p in own)
    )


def _leave_out_checks(opened: OpenedSources) -> None:
    opened.tasks = [task for task in opened.tasks if not task.compiled.spec.is_checks]
    if not opened.tasks:
        raise InputError("there is no judge here, only checks. Run a task too.")


def _disagreements(opened: OpenedSources) -> Iterator[case_files.Row]:
    labels = [(s.plain_name(x.task), x) for s in opened.label_sources for x in s.recorded.judgments]
    for task, title in _titled(opened.tasks):
        name = task.compiled.spec.name
        own = [x for of, x in labels if of == name] or [x for _, x in labels]
        for row in disagreements(task.judgments, own):
            yield {"task": task.name, "judge": title, **row}


def _on_the_same_cases(tasks: Sequence[JudgedTask]) -> list[list[JudgedTask]]:
    """The judges or prompts that can be set against each other, whatever their tasks' names."""
    groups: list[tuple[dict[Any, Any], list[JudgedTask]]] = []
    for task in tasks:
        labelled = (j for j in task.judgments if j.labels)
        cases = {(j.id, j.turn, *sorted(j.models)): j.item and j.item.questions for j in labelled}
        for theirs, rivals in groups:
            texts = [(cases[case], theirs[case]) for case in cases.keys() & theirs.keys()]
            if texts and all(a == b or not (a and b) for a, b in texts):
                rivals.append(task)
                break
        else:
            groups.append((cases, [task]))
    return [rivals for _, rivals in groups if len(rivals) > 1]


def _titled(tasks: Sequence[JudgedTask]) -> Iterator[tuple[JudgedTask, str]]:
    for same in by_name(tasks).values():
        yield from zip(same, _titles(same), strict=True)


def _titles(tasks: Sequence[JudgedTask]) -> list[str]:
    """A distinct title for each task: its judges, or else its path, or else its name."""
    judges = [list(dict.fromkeys(name for j in t.judgments for name in j.judges)) for t in tasks]
    choices = (
        ["+".join(own) if len(own) <= 5 else "" for own in judges],
        [str(task.source.path) for task in tasks],
        [task.name for task in tasks],
        [f"{task.name} in {task.source.path}" for task in tasks],
    )
    return [
        next(names[n] for names in choices if names[n] and names.count(names[n]) == 1)
        for n in range(len(tasks))
    ]
