"""`judgebench table`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from judgebench.errors import InputError
from judgebench.hooks.command import Command
from judgebench.options import SourceOptions
from judgebench.terminal import say

_FORMATS = {".md": "markdown", ".tex": "latex", ".csv": "csv"}


class Table(Command):
    summary = "Print a table of models by tasks, as Markdown, LaTeX or CSV"

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        SourceOptions.add_flags(parser)
        add(
            "--format",
            choices=list(_FORMATS.values()),
            help="by default, the ending of --output decides; without that, it is markdown",
        )
        add(
            "--metrics",
            action="extend",
            nargs="+",
            default=[],
            metavar="NAME",
            help="show these figures; a task that has none of them shows its usual ones",
        )
        add("--digits", type=int, choices=range(10), metavar="N", help="round to N decimals")
        add("-o", "--output", metavar="FILE", help="write the table to this file")
        add("--force", action="store_true", help="replace the file if it exists")

    def run(self, args: Namespace) -> int:
        from judgebench.files import replacing
        from judgebench.render.leaderboard import written
        from judgebench.scoring.leaderboard import leaderboard
        from judgebench.scoring.opened_sources import OpenedSources

        path = Path(args.output).expanduser() if args.output else None
        if path and path.exists() and not args.force:
            raise InputError(f"{path} exists. Choose another --output, or add --force.")
        kind = args.format or _FORMATS.get(path.suffix.lower() if path else "", "markdown")
        opened = OpenedSources(**SourceOptions.flag_values(args))
        metrics = [name for names in args.metrics for name in names.split(",") if name]
        text = written(leaderboard(opened, metrics), kind, args.digits)
        if not path:
            print(text, end="")
            return 0
        with replacing(path) as scratch:
            # The byte order mark makes Excel read the file as UTF-8.
            scratch.write_text(text, "utf-8-sig" if kind == "csv" else "utf-8", "backslashreplace")
        say(f"Wrote {path}")
        return 0
