"""`judgebench list`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from textwrap import wrap
from typing import Any

from judgebench.cli import output
from judgebench.errors import InputError
from judgebench.hooks.command import Command
from judgebench.hooks.registry import KINDS, Registry
from judgebench.options import RunOptions
from judgebench.records.arguments import many
from judgebench.terminal import warn

_REPRODUCED = "* The recorded replies of the published judge give a published figure."

Row = dict[str, Any]


class List(Command):
    summary = "List the tasks, or what the plugins provide"

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("word", nargs="?", default="", help="list only those with this word in a name or tag")
        add("--all", action="store_true", help="describe every task, with its version and tags")
        add(
            "--plugins",
            action="store_true",
            help="list the backends, parsers and other parts that plugins provide",
        )
        RunOptions.lend_flags(parser, "include_path", "assets")
        output.add_json(parser)

    def run(self, args: Namespace) -> int:
        registry = Registry(warn)
        found = _components(registry) if args.plugins else _tasks(args, registry)
        rows = [
            r for r in found if any(args.word in text for text in (r["name"], *r.get("tags", ())))
        ]
        if args.json:
            print(json.dumps(rows, indent=1))
        elif not rows:
            warn(f"nothing matches {args.word!r}.")
        elif args.all or args.word or args.plugins:
            _print_table(rows)
        else:
            _print_overview(rows, _sections(args, registry))
        return 0


def _tasks(args: Namespace, registry: Registry) -> Iterator[Row]:
    from judgebench.task.catalog import Catalog, is_group

    catalog = Catalog.of(registry, args.include_path, args.assets)
    for name in catalog.names:
        try:
            document = catalog.named(name)
        except InputError as error:
            warn(str(error))
            continue
        data, tags = document.data, document.data.get("tags")
        description = data.get("description") or "A group of tasks." * is_group(document)
        yield {
            "name": name,
            "version": data.get("version", 1),
            "reproduced": bool(data.get("reproduced")),
            "tags": list(map(str, tags)) if isinstance(tags, list) else [],
            "description": " ".join(str(description).split()),
        }


def _sections(args: Namespace, registry: Registry) -> dict[str, list[str]]:
    """By heading, the tasks to describe: the user's own, and those in a folder's `_first.yaml`."""
    from judgebench.task.catalog import Catalog
    from judgebench.task.yaml_file import read_yaml

    sections = {"Your tasks": Catalog([*map(Path, many(args.include_path))]).names}
    for folder in registry.task_paths():
        if (file := folder / "_first.yaml").is_file():
            sections |= read_yaml(file).data
    return sections


def _print_overview(rows: list[Row], sections: dict[str, list[str]]) -> None:
    from judgebench.records.figures import Table
    from judgebench.table_writers import Line, print_lines, print_table, terminal_text

    others = {
        row["name"]: (row["name"] + "*" * row["reproduced"], row["description"]) for row in rows
    }
    for heading, names in sections.items():
        if own := [others.pop(name) for name in names if name in others]:
            print_table(Table("", [(heading,), ""], own))
            print()
    rest = terminal_text(", ".join(name for name, _ in others.values()))
    print_lines([Line(f"{len(others)} more", "bold"), *map(Line, wrap(rest, 96))])
    print(f"\n{_REPRODUCED}")
    print("`judgebench list --all` describes them all, and `judgebench show TASK` shows a prompt.")


def _components(registry: Registry) -> Iterator[Row]:
    for kind in KINDS:
        for name, plugins in registry.providers(kind).items():
            yield {"kind": kind, "name": name, "plugin": plugins}


def _print_table(rows: list[Row]) -> None:
    from judgebench.records.figures import Table
    from judgebench.table_writers import print_table

    print_table(Table("", list(rows[0]), [[str(_cell(x)) for x in row.values()] for row in rows]))
    if any(row.get("reproduced") for row in rows):
        print("reproduced: the recorded replies of the published judge give a published figure.")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else ""
    return ", ".join(value) if isinstance(value, list) else value
