"""`judgebench init`."""

import re
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from judgebench.errors import InputError
from judgebench.hooks.command import Command

_SCAFFOLDS = Path(__file__).with_name("scaffolds")
_NEXT_STEPS = {
    "app": (
        "cd {folder}\n"
        "  judgebench run --config judgebench.yaml --task ''             # only the checks\n"
        "  judgebench run --config judgebench.yaml --judge openai/MODEL  # the tasks too"
    ),
    "task": "judgebench run --task {folder}/{name}.yaml",
    "plugin": "pip install -e {folder}\n  judgebench run --task single --judge {name}",
}


class Init(Command):
    summary = "Create a working test of an app, a task or a plugin, for you to edit"

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=list(_NEXT_STEPS), help="what to create")
        parser.add_argument("name", help="its name, such as my_bench")
        parser.add_argument(
            "--output",
            metavar="DIR",
            help="the folder to write; default: a new folder of that name",
        )

    def run(self, args: Namespace) -> int:
        from judgebench.files import replacing, write_json
        from judgebench.task.schema import task_schema

        if not re.fullmatch(r"[a-z][a-z0-9_]*", args.name):
            raise InputError("use lower-case letters, digits and _ in the name, such as my_bench.")
        folder = Path(args.output or args.name)
        if folder.is_file() or any(folder.glob("*")):
            raise InputError(f"{folder} exists and is not empty. Choose another name or --output.")
        for template in sorted((_SCAFFOLDS / args.kind).glob("*.txt")):
            name = template.stem.replace("DOT", ".").replace("NAME", args.name)
            with replacing(folder / name) as scratch:
                content = template.read_text(encoding="utf-8").replace("NAME", args.name)
                scratch.write_text(content, encoding="utf-8")
        if args.kind == "task":
            write_json(folder / "task.schema.json", task_schema())
        steps = _NEXT_STEPS[args.kind].format(
            folder=shlex.quote(str(folder.absolute() if args.kind == "plugin" else folder)),
            name=args.name,
        )
        print(f"Created {folder}. Try it:\n  {steps}")
        return 0
