"""A run from start to finish: plan it, judge, save, and only then score."""

import gc
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from judgebench.engine.batch import pending_keys
from judgebench.engine.driver import Engine
from judgebench.engine.tally import Tally
from judgebench.errors import InputError, JudgebenchError, WillFailAgain
from judgebench.hooks.registry import Registry
from judgebench.options import RunOptions
from judgebench.records.cases import Judgment
from judgebench.records.results import Summary
from judgebench.records.samples import by_model
from judgebench.runner import generation, resuming
from judgebench.runner.compiling import compile_run
from judgebench.runner.estimate import Estimator
from judgebench.runner.judging import Judging
from judgebench.runner.lasting_engine import LastingEngine
from judgebench.runner.planning import Plan, make_plan
from judgebench.runner.provenance import provenance_of
from judgebench.scoring.completeness import counts_of
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.results import Rules, add_own_figures, complete
from judgebench.scoring.same_questions import mark_same_questions
from judgebench.store import run_files
from judgebench.store.judgment_files import Source, of_a_run
from judgebench.store.judgment_log import JudgmentLog
from judgebench.store.run_folder import (
    RunFolder,
)
from judgebench.terminal import Reporter

_MANY_JUDGMENTS = 50_000


def execute(
    options: RunOptions, registry: Registry, reporter: Reporter, on_saved: Callable[[Path], None]
) -> tuple[Summary, Path | Source | None]:
    """The results, and where their judgments are.

    `on_saved` is called with the folder written and still held, unless interrupted.
    """
    run = compile_run(options, registry, reporter)
    if options.dry_run:
        return _dry_run(make_plan(run)), None
    with ExitStack() as stack:
        summary, kept = _carried_out(make_plan(run), stack)
        if isinstance(kept, Path) and summary.status != "interrupted":
            if summary.counts["judged"] > _MANY_JUDGMENTS:
                gc.collect()  # or the run's judgments would still be in memory beside the report's
            on_saved(kept)
    return summary, kept


def _carried_out(plan: Plan, stack: ExitStack) -> tuple[Summary, Path | Source | None]:
    """The folder is held until the stack ends."""
    folder = None if plan.run.options.output is False else resuming.claim_folder(plan)
    path = folder.path if folder else None
    if folder:
        stack.push(partial(_release, folder))
    resuming.begin(plan, folder)
    if folder and not plan.run.model:
        _write_items(folder, plan)
    log = JudgmentLog(plan.store)
    with closing(LastingEngine(plan.run, path)) as lasting:
        engine = lasting.engine(plan.run.reporter)
        lasting.run(engine, Judging(plan, engine, log).run())
        if isinstance(engine.stopped_by, InputError) and not engine.tally.calls:
            raise engine.stopped_by
        summary, tasks = unscored(plan, engine.tally, log.judgments(), path)
        summary.status = "interrupted"
        kept_in = folder if folder and _adds_to(folder, engine, summary.counts) else None
        if kept_in:
            _save_judgments(kept_in, plan, log, summary)
    if engine.interrupted:  # figures can take seconds; `score` gives them later
        return summary, path
    if engine.stopped_by and not isinstance(engine.stopped_by, JudgebenchError):
        raise engine.stopped_by  # a fault in a plugin, or here: show it, now that all is saved
    summary.reason = str(engine.stopped_by) if engine.stopped_by else None
    summary.provenance["needs_change"] = isinstance(engine.stopped_by, WillFailAgain)
    summary.provenance["reached_the_end"] = not engine.stopped_by
    add_scores(summary, plan, tasks)
    if kept_in:
        kept_in.save(summary)
    return summary, path or tasks[0].source


def unscored(
    plan: Plan, tally: Tally, judgments: list[Judgment], folder: Path | None = None
) -> tuple[Summary, list[JudgedTask]]:
    reporter = plan.run.reporter
    for warning in tally.warnings():
        reporter.warn(warning)
    provenance = provenance_of(plan, tally)
    source = of_a_run(folder or Path("results"), judgments, provenance)
    by_task: dict[str, list[Judgment]] = {task.name: [] for task in plan.tasks}
    for judgment in by_model(judgments, source.recorded.samples):
        by_task[judgment.task].append(judgment)
    for one in plan.tasks:
        mark_same_questions(by_task[one.name], one.spec)
    tasks = [
        JudgedTask(one.name, source, one.setup.compiled, one.setup.files.content, by_task[one.name])
        for one in plan.tasks
    ]
    counts = counts_of(tasks) | tally.counts()
    return Summary([], counts, tally.usage(), provenance, reporter.warnings), tasks


def add_scores(summary: Summary, plan: Plan, tasks: Sequence[JudgedTask]) -> None:
    def add(summary: Summary) -> None:
        try:
            add_own_figures(summary, tasks)
        except InputError as error:  # the calls are paid for, so this is no longer just bad input
            summary.reason = summary.reason or (
                f"the judgments are kept, but cannot be scored: {error} "
                "`judgebench score FOLDER --metrics NAME` makes no calls."
            )
        for stopping in plan.early_stops:
            stopping.add_figures(summary)

    run = plan.run
    complete(summary, tasks, add, Rules(run.gates, run.options.max_failures), run.reporter)


def _release(folder: RunFolder, _kind: object, error: BaseException | None, _trace: object) -> None:
    is_refused = isinstance(error, InputError) and not (folder.path / run_files.JUDGMENTS).exists()
    folder.release(discard_if_new=is_refused)


def _adds_to(folder: RunFolder, engine: Engine, counts: Mapping[str, int]) -> bool:
    """A rerun that was cut short must not replace fuller results, unless it found them wrong."""
    before = folder.counts_before()
    gained = counts["judged"] - before["judged"]
    if engine.interrupted:
        return gained > 0
    return gained >= 0 or not engine.stopped_by or counts["failed"] > before["failed"]


def _save_judgments(folder: RunFolder, plan: Plan, log: JudgmentLog, summary: Summary) -> None:
    if model := plan.run.model:
        _write_items(folder, plan)
        for task in plan.tasks:
            name = generation.model_name(model)
            run_files.write_answers(folder.path, task.name, name, task.names_of(name), task.items)
    log.write(folder.path)
    folder.save(summary)


def _write_items(folder: RunFolder, plan: Plan) -> None:
    items = ((t.name, t.setup.files.kept.to_save(item)) for t in plan.tasks for item in t.items)
    run_files.write_items(folder.path, plan.run.reporter.counted("Saving", items, "questions"))


def _dry_run(plan: Plan) -> Summary:
    folder = resuming.folder_to_estimate_from(plan)
    log = JudgmentLog(plan.store)
    with closing(LastingEngine(plan.run, folder)) as lasting:
        engine = lasting.engine(plan.run.reporter)
        estimator = Estimator(plan, engine, pending_keys(engine, abandon=False))
        engine.sends, engine.is_dry = False, True
        engine.fallbacks.append(estimator)
        if not lasting.run(engine, Judging(plan, engine, log).run()):
            raise KeyboardInterrupt
    if engine.stopped_by:
        raise engine.stopped_by
    engine.tally.seen.clear()  # what made-up replies show is not worth a warning
    summary, _ = unscored(plan, engine.tally, log.judgments())
    summary.status, summary.estimate = "dry_run", estimator.estimate(engine.tally.cached)
    return summary
