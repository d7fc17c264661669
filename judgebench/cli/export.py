"""`judgebench export`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from judgebench.errors import InputError, counted, suggest
from judgebench.hooks.command import Command
from judgebench.hooks.formats import Format, Recorded
from judgebench.hooks.registry import Registry
from judgebench.records.cases import Judgment
from judgebench.terminal import Reporter, say

if TYPE_CHECKING:
    from judgebench.scoring.judged_task import JudgedTask


class Export(Command):
    summary = "Write stored judgments in another format"

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("source", metavar="SOURCE", help="a run folder, or another tool's judgment file")
        add(
            "--format",
            required=True,
            help="csv, parquet, preferences, or another tool's format; see `list --plugins`",
        )
        add(
            "-o",
            "--output",
            metavar="FILE",
            help="the file to write; by default, it is in this folder and named after the source",
        )
        add("--task", help="keep only this task")
        add("--model", help="keep only the cases of this model")
        add(
            "--force",
            action="store_true",
            help="replace the file if it exists, and export even results that may decide no gate",
        )

    def run(self, args: Namespace) -> int:
        from judgebench.data.rows import stem
        from judgebench.records.cases import in_order
        from judgebench.saved.judgment_files import open_sources
        from judgebench.scoring.answer_table import AnswerTable
        from judgebench.scoring.opened_sources import OpenedSources

        reporter = Reporter()
        registry = Registry(reporter.warn)
        formats = {
            name: registry.build("format", name, {}) for name in registry.providers("format")
        }
        writers = {name: f for name, f in formats.items() if type(f).export is not Format.export}
        if args.format not in writers:
            raise InputError(f"cannot export as {args.format!r}. {suggest(args.format, writers)}")
        writer, source = writers[args.format], Path(args.source).expanduser()
        path = Path(args.output or f"{stem(source.resolve())}-{args.format}{writer.suffix}")
        if path.exists() and not args.force:
            raise InputError(f"{path} exists. Choose another --output, or add --force.")
        [opened] = open_sources([source], registry, reporter, upstream_rules=False)
        recorded, table = opened.recorded, None
        tasks = OpenedSources([opened], quiet=True).tasks if opened.provenance else []
        # The file would not say so, and could pass a gate or train a model.
        if not args.force and (reason := next(filter(None, map(_lost_doubt, tasks)), None)):
            raise InputError(f"{reason}\nTo export its verdicts anyway, add --force.")
        if writer.is_flat and not args.task and tasks:
            table = AnswerTable.of(tasks)
        if table:
            kept = table.judgments = _of_model(table, table.judgments, args.model)
            writer.export(table, path)
            rows: int | None = len({(j.id, j.turn, j.models, j.sample) for j in kept})
        else:
            kept = _of_model(recorded, _of_task(recorded, args.task), args.model)
            rows = writer.export(replace(recorded, judgments=in_order(kept)), path)
        judged = counted(sum(j.status != "missing" for j in kept), "judgment")
        written = judged if rows is None else f"{counted(rows, 'row')} from {judged}"
        say(f"Wrote {written} to {path}")
        return 0


def _lost_doubt(task: "JudgedTask") -> str | None:
    from judgebench.scoring import cascades, deciding

    if cascades.is_used_in(task):
        return (
            f"a cascade judged {task.name}, so the file would pass for its last judge's verdicts."
        )
    return deciding.unfitness(task)


def _of_task(recorded: Recorded, task: str | None) -> list[Judgment]:
    judgments = recorded.judgments
    tasks = {judgment.task for judgment in judgments}
    if task not in tasks and (task or len(tasks) > 1):
        raise InputError(f"choose one of the source's tasks with --task. {suggest('', tasks)}")
    return [replace(j, turn=j.turn or 1) for j in judgments if task in (None, j.task)]


def _of_model(recorded: Recorded, judgments: list[Judgment], model: str | None) -> list[Judgment]:
    models = {name for judgment in judgments for name in judgment.models}
    names = {model, *(name for name, (of, _) in recorded.samples.items() if of == model)}
    if model and not names & models:
        raise InputError(f"the source has no model {model!r}. {suggest(model, models)}")
    return [judgment for judgment in judgments if not model or names & set(judgment.models)]
