"""`judgebench validate`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from judgebench.errors import InputError
from judgebench.hooks.command import Command
from judgebench.hooks.registry import Registry
from judgebench.options import RunOptions
from judgebench.options.kinds import names
from judgebench.terminal import printable, say, warn

if TYPE_CHECKING:
    from judgebench.task.yaml_file import Document


class Validate(Command):
    summary = "Check task files, with no calls and no downloads"

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("tasks", nargs="*", metavar="TASK", help="names, tags, files or folders; default: all")
        add("--schema", action="store_true", help="only print the JSON Schema of task files")
        RunOptions.lend_flags(parser, "task", "include_path", "assets")

    def run(self, args: Namespace) -> int:
        from judgebench.task.catalog import Catalog
        from judgebench.task.schema import task_schema

        if args.schema:
            print(json.dumps(task_schema(), indent=1))
            return 0
        given = [*args.tasks, *names(args.task or [])]
        found = {word: Catalog([Path(word)]).names for word in given if Path(word).is_dir()}
        folders = {word: own for word, own in found.items() if own}  # else it may be a task's name
        words = [name for word in given for name in folders.get(word, [word])]
        args.include_path = [*(args.include_path or ()), *folders]
        registry = Registry(warn)
        catalog = Catalog.of(registry, args.include_path, args.assets)
        if empty := sorted(found.keys() - folders.keys() - set(catalog.names)):
            raise InputError(f"there is no task file under {', '.join(empty)}.")
        mistakes = 0
        for word in words or catalog.names:
            try:
                for document in catalog.select([word]):
                    _check(document, args, registry)
                    print(printable(f"ok  {document.data['name']}"))
            except InputError as error:
                mistakes += 1
                say(f"error: {error}")
        return 2 if mistakes else 0


def _check(document: "Document", args: Namespace, registry: Registry) -> None:
    """Build every variant, and fill in the prompts wherever the data is at hand."""
    from judgebench.hooks.protocol import JudgeSetup
    from judgebench.runner.preview import first_request
    from judgebench.task.checking import checked, resolved
    from judgebench.task.compiled import CompiledTask, Metrics
    from judgebench.task.layers import VARIANTS

    spec = checked(document)
    for variants in ([], *([name] for name in VARIANTS if document.data.get(name))):
        task = CompiledTask.of(resolved(document, variants, {}), registry)
        setup = JudgeSetup("", task.protocol(), task.stages(lambda _: None))
        task.whole_protocol([setup], 1), Metrics(task, lambda _: None).aggregators
    options = RunOptions(document.where(), include_path=args.include_path, assets=args.assets)
    downloads = any(not isinstance(asset, str) for asset in spec.assets.values())
    is_local = (
        (spec.questions or spec.cases) and not downloads and "hf://" not in spec.model_dump_json()
    )
    for embedded in (False, True) if spec.embedded else (False,):
        if is_local:
            first_request(options, spec, embedded)
        if spec.sample and (embedded or not downloads or "prompt" in spec.sample):
            first_request(options, spec, embedded, on_sample=True)
