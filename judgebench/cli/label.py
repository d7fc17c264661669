"""`judgebench label`."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from judgebench.errors import InputError, JudgebenchError, counted, suggest
from judgebench.hooks.command import Command
from judgebench.options import LabelOptions
from judgebench.terminal import say, warn

if TYPE_CHECKING:
    from judgebench.render.labelling.sheet import LabelSheet


class Label(Command):
    summary = "Label random cases of a run in your browser, without seeing the judge's verdicts"

    def configure(self, parser: ArgumentParser) -> None:
        LabelOptions.add_flags(parser)

    def run(self, args: Namespace) -> int:
        from filelock import FileLock, Timeout

        from judgebench.saved.run_files import LABELS, safe_name

        options = LabelOptions(**LabelOptions.flag_values(args))
        folder = Path(options.folder).expanduser()
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Name the folder of a run.")
        if not options.rater.strip():
            raise InputError("--rater cannot be empty.")
        path = Path(options.output).expanduser() if options.output else folder / LABELS
        if path.suffix != ".jsonl":
            raise InputError(f"--output must end in .jsonl, and {path} does not.")
        sheet = _sheet(folder, path, options)
        # Two people who both leave out --rater must not share one set of labels.
        claim = path.with_name(f".{path.name}.{safe_name(f'{sheet.task.name}.{sheet.rater}')}.lock")
        try:
            with FileLock(claim, timeout=0):
                _serve(sheet, options)
        except Timeout:
            raise InputError(
                f"somebody is labelling into {path} as {sheet.rater!r}. "
                "Give your own name with --rater."
            ) from None
        say(f"\n{sum(sheet.done)} of {len(sheet.done)} cases are labelled.")
        if any(sheet.done):
            _say_if_too_few(sheet, sum(sheet.done))
        for command in ("agree", "score") if any(sheet.done) else ():
            say(f"  judgebench {command} {shlex.join([str(folder), '--labels', str(path)])}")
        if path.exists():
            _write_report(folder, sheet)
        return 0


def _write_report(folder: Path, sheet: "LabelSheet") -> None:
    from judgebench.render.report.page import report
    from judgebench.saved.run_files import REPORT

    say("Writing the report with the labels and notes. Ctrl-C skips this.")
    try:
        page = report(folder, folder / REPORT, labels=sheet.path, quiet=True)
    except KeyboardInterrupt:
        return
    except JudgebenchError as error:  # the labels are saved all the same
        warn(f"The report was not written: {error}")
        return
    say(f"The report is {page}")
    if not all(sheet.done):
        say("It shows the judge's verdicts, so read it only when you have finished labelling.")


def _sheet(folder: Path, path: Path, options: LabelOptions) -> "LabelSheet":
    from judgebench.render.labelling.sheet import LabelSheet
    from judgebench.saved.run_files import MANIFEST, read_manifest
    from judgebench.scoring.opened_sources import OpenedSources

    def fingerprint() -> object:
        return read_manifest(folder).get("fingerprint") if (folder / MANIFEST).exists() else None

    def check() -> None:
        if fingerprint() != shown:
            raise JudgebenchError(
                f"{folder} now holds a run on other input than this page shows. "
                "Stop `judgebench label`, and start it again."
            )

    shown = fingerprint()
    # Quiet, since a warning could tell the rater how the models did.
    opened = OpenedSources(folder, quiet=True)
    tasks = {task.compiled.spec.name: task for task in opened.tasks}
    if not (tasks := {name: t for name, t in tasks.items() if not t.compiled.spec.is_checks}):
        raise InputError(f"{folder} has only checks. Labels test a judge, so run a task too.")
    if options.task not in tasks and (options.task or len(tasks) > 1):
        raise InputError(f"choose one of the run's tasks with --task. {suggest('', tasks)}")
    task = tasks[options.task or next(iter(tasks))]
    # As they are stored, where each of a model's several answers has a name of its own.
    judgments = [j for j in task.source.recorded.judgments if j.task == task.name]
    model_of = {name: model for name, (model, _) in task.source.recorded.samples.items()}
    rater, size, seed = options.rater.strip(), options.limit, options.seed
    return LabelSheet(
        judgments, model_of, task.compiled, task.asset, path, rater, size, seed, check
    )


def _say_if_too_few(sheet: "LabelSheet", cases: int) -> None:
    """Intervals count questions, and with many models one question takes many cases."""
    from judgebench.stats.intervals import FEWEST_FOR_COEFFICIENTS, FEWEST_QUESTIONS

    for fewest, what in (
        (FEWEST_QUESTIONS, "Corrected figures and intervals"),
        (FEWEST_FOR_COEFFICIENTS, "Intervals for kappa and correlations"),
    ):
        if cases < (size := sheet.size_for(fewest) or 0):
            how = f"use --limit {size}" if size > len(sheet.done) else f"label {size} cases"
            say(f"{what} need labels on {fewest} questions: {how}.")


def _serve(sheet: "LabelSheet", options: LabelOptions) -> None:
    import webbrowser

    from judgebench.render.labelling.server import LabelServer

    with LabelServer(sheet, options.port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        say(f"Open that address. Each label is saved at once in {sheet.path}. Ctrl-C ends this.")
        size = len(sheet.done)
        say(f"The page has {counted(size, 'case')}, on {counted(sheet.questions, 'question')}.")
        _say_if_too_few(sheet, size)
        if options.browser and sys.stdout.isatty():
            webbrowser.open(server.url)
        server.serve_forever()
