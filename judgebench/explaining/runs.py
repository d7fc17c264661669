"""Open the runs to explain, and check that two of them can be compared."""

from collections.abc import Iterator, Sequence

from judgebench.errors import InputError, JudgebenchError, counted, listed, suggest
from judgebench.explaining.failures import GradedRun
from judgebench.options import kinds
from judgebench.options.explain import ExplainOptions
from judgebench.records.arguments import many
from judgebench.scoring import deciding
from judgebench.scoring.answer_rows import parts_of
from judgebench.scoring.fingerprint import Fingerprint
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.side_by_side import by_name
from judgebench.scoring.unchanged import Shared


def graded_runs(options: ExplainOptions, opened: OpenedSources) -> list[GradedRun]:
    """In two runs, answers fail only by the tasks and checks that both have."""
    if (size := len(opened.opened)) > 2 or size < len(many(options.runs)):
        raise InputError("name one run, or two different runs with the earlier one first.")
    tasks, warn = _chosen(opened.tasks, kinds.names(options.task)), opened.reporter.warn
    if not (shared := [same for same in by_name(tasks).values() if len(same) == size]):
        raise InputError("these runs have no task in common.")
    names: dict[str, set[str]] = {str(source.path): set() for source in opened.opened}
    for task in tasks:
        names[task.run].update(part.name for part in parts_of(task.name, task.compiled))
    if left_out := sorted(set.union(*names.values()) - set.intersection(*names.values())):
        warn(f"Only one of the runs has {listed(left_out)}, so no answer fails by that here.")
    runs = [GradedRun(own, options.below, left_out) for own in zip(*shared, strict=True)]
    for problem in (one for same in shared if same[1:] for one in _differences(same)):
        if not options.force:
            raise InputError(f"{problem} Their failures are not comparable; --force goes on.")
        warn(f"{problem} A change may come from that.")
    for run in runs:
        _check_is_whole(run, opened)
    return runs


def _chosen(tasks: Sequence[JudgedTask], names: Sequence[str]) -> list[JudgedTask]:
    for name in (name for name in names if name not in by_name(tasks)):
        raise InputError(f"there is no task {name!r} here. {suggest(name, by_name(tasks))}")
    return [task for task in tasks if task.name in names or not names]


def _differences(tasks: Sequence[JudgedTask]) -> Iterator[str]:
    yield from Shared(list(map(Fingerprint, tasks))).mismatches
    if any(task.has_free_battles for task in tasks):
        yield f"{tasks[0].name} has no --baseline, so a model's losses depend on its opponents."
    if reason := deciding.why_untested(tasks):
        yield f"A run cannot be compared: {reason}"


def gaps_in(run: GradedRun, max_failures: float) -> Iterator[str]:
    """Why the failures that are known may not be all of them."""
    if reason := deciding.objection(run.tasks, max_failures):
        yield f"{run.path} decides nothing: {reason}"
    if unknown := sum(answer.fails is None for answer in run.answers):
        yield f"{run.path} has {counted(unknown, 'answer')} with no verdict, and any could fail."


def _check_is_whole(run: GradedRun, opened: OpenedSources) -> None:
    if all(answer.fails is None for answer in run.answers):
        raise JudgebenchError(f"no answer in {run.path} has a verdict, so none is known to fail.")
    if opened.gates and (reason := deciding.objection(run.tasks, opened.max_failures)):
        raise JudgebenchError(f"no gate can be decided on {run.path}: {reason}")
