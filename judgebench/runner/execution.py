"""A run from start to finish: plan it, judge, save, and only then score."""

import gc
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from itertools import product
from pathlib import Path

from judgebench.engine.driver import Engine
from judgebench.errors import InputError, JudgebenchError, WillFailAgain
from judgebench.records.results import Summary
from judgebench.runner import resuming
from judgebench.runner.compiling import RunSetup
from judgebench.runner.planning import Plan, make_plan
from judgebench.runner.runner import Runner
from judgebench.saved import run_files
from judgebench.saved.judgment_files import Source
from judgebench.saved.judgment_log import JudgmentLog
from judgebench.saved.run_folder import RunFolder
from judgebench.store import in_memory
from judgebench.terminal import indented

_MANY_JUDGMENTS = 50_000


def execute(
    run: RunSetup,
    plan: Callable[[RunSetup], Plan] = make_plan,
    amend: Callable[[Summary], None] = lambda _: None,
) -> tuple[Summary, Path | Source | None]:
    """The results, and where their judgments are. `amend` gets them before they are saved."""
    if run.options.dry_run:
        return _dry_run(plan(run)), None
    with ExitStack() as stack:
        summary, kept = _carried_out(plan(run), stack, amend)
        if isinstance(kept, Path) and summary.status != "interrupted":
            if summary.counts["judged"] > _MANY_JUDGMENTS:
                gc.collect()  # or the run's judgments would still be in memory beside the report's
            _write_report(kept, run)
    return summary, kept


def _carried_out(
    plan: Plan, stack: ExitStack, amend: Callable[[Summary], None]
) -> tuple[Summary, Path | Source | None]:
    """The folder stays locked until the stack ends."""
    folder = None if plan.run.options.output is False else resuming.claim_folder(plan)
    path = folder.path if folder else None
    if folder:
        stack.push(partial(_release, folder))
    resuming.begin(plan, folder)
    if folder and not plan.run.models:
        _write_items(folder, plan)
    with closing(Runner(plan.run, path)) as runner:
        runner.finish(job := runner.job(plan))
        engine = job.engine
        if isinstance(engine.stopped_by, InputError) and not engine.tally.calls:
            if not (folder and engine.tally.app_calls):
                raise engine.stopped_by
            _write_answers(folder, plan)
            kept = f"The answers so far are in {folder.path / run_files.ANSWERS}."
            raise InputError(f"{engine.stopped_by}\n{kept}")
        summary, tasks = job.unscored()
        amend(summary)
        summary.status = "interrupted"  # until it is scored
        kept_in = folder if folder and _adds_to(folder, engine, summary.counts) else None
        if kept_in:
            _save_judgments(kept_in, plan, job.log, summary)
    if engine.interrupted:  # figures can take seconds; `score` gives them later
        return summary, path
    if engine.stopped_by and not isinstance(engine.stopped_by, JudgebenchError):
        raise engine.stopped_by  # a fault in a plugin, or here: show it, now that all is saved
    summary.reason = str(engine.stopped_by) if engine.stopped_by else None
    summary.provenance["needs_change"] = isinstance(engine.stopped_by, WillFailAgain)
    summary.provenance["reached_the_end"] = not engine.stopped_by
    job.add_scores(summary, tasks)
    if kept_in:
        kept_in.save(summary)
    return summary, path or tasks[0].source


def _release(folder: RunFolder, _kind: object, error: BaseException | None, _trace: object) -> None:
    has_files = any((folder.path / n).exists() for n in (run_files.JUDGMENTS, run_files.ANSWERS))
    is_refused = isinstance(error, InputError) and not has_files
    folder.release(discard_if_new=is_refused)


def _adds_to(folder: RunFolder, engine: Engine, counts: Mapping[str, int]) -> bool:
    """Whether to save. A stopped rerun replaces fuller results only if it has more failures."""
    before = folder.counts_before()
    gained = counts["judged"] - before["judged"]
    if engine.interrupted:
        return gained > 0
    return gained >= 0 or not engine.stopped_by or counts["failed"] > before["failed"]


def _save_judgments(folder: RunFolder, plan: Plan, log: JudgmentLog, summary: Summary) -> None:
    if plan.run.models:
        _write_items(folder, plan)
        _write_answers(folder, plan)
    log.write(folder.path)
    folder.save(summary)


def _write_answers(folder: RunFolder, plan: Plan) -> None:
    # With checks, all the tasks have the same answers, and the checks keep the most columns.
    for model, task in product(plan.run.models, plan.tasks[-1:] if plan.checking else plan.tasks):
        items = (task.setup.files.kept.to_save(in_memory(item)) for item in task.items)
        names = task.names_of(model.label)
        run_files.write_answers(folder.path, task.name, model.label, names, items, task.failures)


def _write_items(folder: RunFolder, plan: Plan) -> None:
    items = (
        (t.name, t.setup.files.kept.to_save(item))
        for t in plan.tasks
        for item in map(in_memory, t.items)
    )
    run_files.write_items(folder.path, plan.run.reporter.counted("Saving", items, "questions"))


def _write_report(folder: Path, run: RunSetup) -> None:
    options, page = run.options, folder / run_files.REPORT
    page.unlink(missing_ok=True)  # an older page must not look like this run's
    if not options.report or not (folder / run_files.RESULTS).exists():
        return
    from judgebench.render.report.page import report

    try:
        report(folder, page, quiet=True, plugins=options.plugins, assets=options.assets)
    except Exception as error:  # the results are saved, and must still be shown
        run.reporter.say(indented(f"warning: The report could not be written: {error}"))


def _dry_run(plan: Plan) -> Summary:
    with closing(Runner(plan.run, resuming.folder_to_estimate_from(plan))) as runner:
        if not runner.finish(job := runner.job(plan)):
            raise KeyboardInterrupt
    if job.engine.stopped_by:
        raise job.engine.stopped_by
    return job.unscored()[0]
