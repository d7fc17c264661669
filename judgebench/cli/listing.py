"""`judgebench list`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from judgebench.cli import output
from judgebench.errors import InputError
from judgebench.hooks.command import Command
from judgebench.hooks.registry import KINDS, Registry
from judgebench.options import RunOptions
from judgebench.terminal import warn


class List(Command):
    summary = "List the tasks, or what the plugins provide"

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "word", nargs="?", default="", help="list only those with this word in a name or tag"
        )
        parser.add_argument(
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
        elif rows:
            _print_table(rows)
        else:
            warn(f"nothing matches {args.word!r}.")
        return 0


def _tasks(args: Namespace, registry: Registry) -> Iterator[dict[str, Any]]:
    from judgebench.task.catalog import Catalog

    catalog = Catalog.of(registry, args.include_path, args.assets)
    for name in catalog.names:
        try:
            data = catalog.named(name).data
        except InputError as error:
            warn(str(error))
            continue
        tags = data.get("tags")
        yield {
            "name": name,
            "version": data.get("version", 1),
            "reproduced": bool(data.get("reproduced")),
            "tags": list(map(str, tags)) if isinstance(tags, list) else [],
            "description": " ".join(str(data.get("description", "")).split()),
        }


def _components(registry: Registry) -> Iterator[dict[str, Any]]:
    for kind in KINDS:
        for name, plugins in registry.providers(kind).items():
            yield {"kind": kind, "name": name, "plugin": plugins}


def _print_table(rows: list[dict[str, Any]]) -> None:
    from judgebench.records.figures import Table
    from judgebench.table_writers import print_table

    print_table(Table("", list(rows[0]), [[str(_cell(x)) for x in row.values()] for row in rows]))
    if any(row.get("reproduced") for row in rows):
        print("reproduced: the recorded replies of the published judge give a published figure.")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else ""
    return ", ".join(value) if isinstance(value, list) else value
