"""`judgebench history`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from shutil import get_terminal_size

from judgebench.cli import output
from judgebench.errors import InputError
from judgebench.hooks.command import Command

_MARKDOWN_WIDTH = 160


class History(Command):
    summary = "List the runs in a folder in order, and mark the real changes"

    def configure(self, parser: ArgumentParser) -> None:
        help = "a folder that holds runs; default: runs"
        parser.add_argument("folder", nargs="?", default="runs", metavar="DIR", help=help)
        output.add_flags(parser)

    def run(self, args: Namespace) -> int:
        from judgebench.files import encoded, replacing
        from judgebench.render import text
        from judgebench.render.history import summary_of
        from judgebench.scoring import history

        folder = Path(args.folder).expanduser()
        runs = history.History.of_folder(folder).runs
        if not runs:
            raise InputError(f"there is no run in {folder}. Name the folder that holds your runs.")
        if args.json:
            print(json.dumps({"runs": [run.to_json() for run in runs]}, indent=1))
        else:
            text.show(summary_of(runs, folder, get_terminal_size().columns))
        if args.markdown:
            page = text.as_markdown(summary_of(runs, folder, _MARKDOWN_WIDTH))
            with replacing(Path(args.markdown)) as scratch:
                scratch.write_bytes(encoded(page))
        return 0
