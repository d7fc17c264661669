"""`judgebench tune`: try changes to a judge on some labels, and test the best on the rest."""

from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict

from judgebench.errors import InputError, JudgebenchError, counted, listed
from judgebench.options import ScoreOptions, TuneOptions
from judgebench.records.figures import Table
from judgebench.records.results import Summary
from judgebench.scoring.figures import metric_row
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.tuning import held_out
from judgebench.tuning.calls import TuningCalls
from judgebench.tuning.judges import setup_for
from judgebench.tuning.label_parts import LabelParts, split
from judgebench.tuning.search import Candidate, Search, errors_of, too_many_failures
from judgebench.tuning.tuned_file import TunedFile, is_file_name


def tune(options: TuneOptions) -> Summary:
    # The task keeps the run's seed. That of `tune` only chooses the held-out questions.
    opened = OpenedSources(options.source, **options.shared_with(ScoreOptions, seed=None))
    opened.tasks, opened.unreached = [_task_to_tune(opened, options)], []
    opened.leave_out_examples()
    [task] = opened.tasks
    file = TunedFile(task, options, opened.registry)
    parts = split(task, options.held_out, options.seed, opened.reporter)
    tuning = _Tuning(options, opened, task, parts)
    summary = opened.summary(lambda summary: tuning.fill(summary, file))
    if options.dry_run:
        summary.status, summary.gates = "dry_run", []
    return summary


def _task_to_tune(opened: OpenedSources, options: TuneOptions) -> JudgedTask:
    tasks = [task for task in opened.tasks if any(j.labels for j in task.judgments)]
    if not tasks:
        raise InputError("name the labels with --labels FILE. `judgebench label RUN` makes some.")
    names = listed(task.name for task in tasks)
    if options.task and not is_file_name(options.task):
        tasks = [task for task in tasks if task.name == options.task]
    if len(tasks) != 1:
        raise InputError(f"choose one of the run's labelled tasks with --task: {names}.")
    if tasks[0].compiled.spec.calibration:
        raise InputError(f"{tasks[0].name} is calibrated already. Tune a run of the original task.")
    return tasks[0]


class _Tuning:
    def __init__(
        self, options: TuneOptions, opened: OpenedSources, task: JudgedTask, parts: LabelParts
    ) -> None:
        self._options, self._opened, self._task, self._parts = options, opened, task, parts
        self._search = Search(options, task, parts)

    def fill(self, summary: Summary, file: TunedFile) -> None:
        calls, parts = self._calls(), self._parts
        with closing(calls) if calls else nullcontext():
            candidates = self._search.candidates(calls)
            errors = errors_of(candidates)
            best = candidates[errors.index(min(errors))]  # of equals, the simplest
            if calls and calls.has_imagined:  # the choice is not known, so count the most costly
                best = max(candidates, key=lambda one: len(one.prompt))
            tuned = parts.held_out
            if calls and best.prompt:
                tuned = calls.judged(f"Testing {best.name}", best.prompt, tuned)
            if calls:
                calls.add_usage(summary)
        if self._options.dry_run:
            self._describe_plan(summary, makes_calls=bool(calls))
            return
        if problem := too_many_failures(tuned, self._options.max_failures):
            raise JudgebenchError(
                f"the choice was {best.name}, but it cannot be tested on the labels held out: "
                f"{problem} The same command asks about those again."
            )
        outcome = held_out.untested(parts, bool(best.changes))
        if parts.held_out:
            outcome = held_out.tested(parts, tuned, best.calibration, self._task.compiled)
        self._report(summary, candidates, errors, best, outcome)
        self._write(summary, file, best, outcome)

    def _calls(self) -> TuningCalls | None:
        """None where only a calibration can be tried."""
        task, opened = self._task, self._opened
        if set(self._options.methods) == {"calibration"}:
            return None
        cases = self._parts.tuning + self._parts.held_out
        if not self._parts.held_out:
            reason = "with so few labels, the calls could show nothing"
        elif not (task.facts and all(case.item for case in cases)):
            reason = "they need a run folder with its questions and answers"
        elif not task.facts["by_judge"]:
            reason = "this task asks no judge"
        else:
            run = setup_for(task, self._options, opened.registry, opened.reporter)
            if all(judge.backend.writes for judge in run.judges):
                return TuningCalls(task, run)
            reason = "they need a judge that writes"
        self._search.remarks.append(f"No examples or guidance were tried: {reason}.")
        return None

    def _say(self, summary: Summary, *sentences: str) -> None:
        summary.conclusions += ({"task": self._task.name, "text": text} for text in sentences)

    def _describe_plan(self, summary: Summary, makes_calls: bool) -> None:
        tuned, held = map(self._parts.count, (self._parts.tuning, self._parts.held_out))
        calls = "Dry run: no calls to make."
        if makes_calls:
            calls = "The estimate allows for testing the most costly choice."
        plan = f"It would tune on {counted(tuned, 'question')}, and hold out {held:,} for the test."
        self._say(summary, *self._search.remarks, plan, calls)

    def _report(
        self,
        summary: Summary,
        candidates: Sequence[Candidate],
        errors: Sequence[float],
        best: Candidate,
        outcome: held_out.TestResult,
    ) -> None:
        name, kind = self._task.name, self._parts.kind
        summary.metrics += [metric_row(name, "all", figure) for figure in outcome.figures]
        rows = [
            [one.name + " (chosen)" * (one is best), held_out.as_metric(error, kind)]
            for one, error in zip(candidates, errors, strict=True)
        ]
        questions = counted(self._parts.count(best.cases), "question")
        title = f"Compared on {questions}. These figures made the choice, so they flatter it."
        table = Table(title, ["change", held_out.metric_of(kind)], rows)
        summary.tables.append({"task": name, **asdict(table)})
        self._say(summary, *outcome.sentences, *self._search.remarks)

    def _write(
        self, summary: Summary, file: TunedFile, best: Candidate, outcome: held_out.TestResult
    ) -> None:
        task, notes = self._task, []
        judges = list(task.facts.get("by_judge") or task.source.judges or ["an unnamed judge"])
        changes = {**best.changes, **({"calibrated_for": judges} if best.calibration else {})}
        if best.changes and not outcome.is_real:
            notes.append("The tuning of this task was not shown to give a real gain.")
        if best.changes and task.compiled.spec.published_judge:
            notes.append("The judge is tuned, so do not compare its figures with published ones.")
        comments = [f"Judge: {listed(judges)}. Chosen: {best.name}.", *outcome.sentences]
        file.write(changes, comments, notes)
        summary.provenance["tuning"] = {
            "file": str(file.path),
            "command": file.command(),
            "changes": list(best.changes),
            "is_real": outcome.is_real,
            "held_out": list(dict.fromkeys(case.id for case in self._parts.held_out)),
        }
