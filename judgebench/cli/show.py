"""`judgebench show`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from judgebench.cli import output
from judgebench.errors import InputError, listed
from judgebench.hooks.command import Command
from judgebench.hooks.registry import Registry
from judgebench.options import RunOptions
from judgebench.terminal import printable, warn

if TYPE_CHECKING:
    from judgebench.task.spec import TaskSpec


class Show(Command):
    summary = "Show a task, and the exact prompt of its first case"

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("task", help="a task's name, or a YAML path")
        add("--answers", nargs="+", metavar="FILE", help="fill the prompt with these answers")
        add("--id", help="show the prompt of this question")
        add("--embedded", action="store_true", help="show the task as the embedded judge gets it")
        RunOptions.lend_flags(parser, "overrides", "include_path", "assets")
        output.add_json(parser)

    def run(self, args: Namespace) -> int:
        from judgebench.render.text import request_lines
        from judgebench.runner.estimate import request_json
        from judgebench.runner.preview import first_request
        from judgebench.task.catalog import Catalog
        from judgebench.task.checking import checked, resolved

        options = RunOptions(**RunOptions.flag_values(args), ids=args.id and [args.id])
        catalog = Catalog.of(Registry(lambda _: None), args.include_path, args.assets)
        document, *others = catalog.select([args.task])
        if others:
            names = listed([one.data["name"] for one in (document, *others)], 20)
            raise InputError(f"{args.task} stands for several tasks. Name one of {names}.")
        spec = checked(resolved(document, ["embedded"] * args.embedded, options.settings))
        try:
            first = first_request(options, spec, args.embedded)
            request = first and request_json(first)
        except InputError as error:
            if args.answers or args.id:
                raise
            warn(f"the prompt cannot be filled in, so its template is shown: {error}")
            request = None
        if args.json:
            print(json.dumps({"task": spec.model_dump(mode="json"), "request": request}, indent=1))
            return 0
        templates = filter(None, (spec.prompt.system, spec.prompt.user) if spec.prompt else ())
        prompt = request_lines(request) if request else templates
        print(printable("\n".join([*_facts(spec, document.where()), "", *prompt])))
        return 0


def _facts(spec: "TaskSpec", file: str) -> Iterator[str]:
    yield f"{spec.name}, version {spec.version}: {' '.join(spec.description.split())}\n"
    facts: dict[str, Any] = {
        "file": file,
        "tags": ", ".join(spec.tags),
        "reproduced": spec.reproduced,
        "questions": _questions(spec),
        "baseline": spec.baseline and spec.baseline.name,
        "protocol": spec.protocol,
        "parser": spec.parser,
        "steps": ", ".join(spec.steps),
        "classes": ", ".join(spec.classes),
        "criteria": ", ".join(spec.criteria),
        "metrics": ", ".join(map(str, spec.metrics)),
        "grouped by": ", ".join(spec.group_by),
        "published judge": spec.published_judge,
        **{f"asset {name}": getattr(asset, "url", asset) for name, asset in spec.assets.items()},
    }
    width = max(map(len, facts)) + 2
    yield from (f"  {label:<{width}}{value}" for label, value in facts.items() if value)


def _questions(spec: "TaskSpec") -> str:
    if spec.cases:
        return "its own, with their answers: --full, or --data"
    return spec.questions.source if spec.questions else "from the answers files, or --data"
