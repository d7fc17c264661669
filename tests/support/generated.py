"""The files that are made from the code. `python tests/support/generated.py` writes them again."""

import json
from argparse import SUPPRESS
from pathlib import Path

from judgebench.cli import build_parser
from judgebench.task.schema import task_schema

ROOT = Path(__file__).parents[2]
ADVICE = "Run `python tests/support/generated.py`."


def files():
    return {
        "tasks/task.schema.json": json.dumps(task_schema(), indent=1) + "\n",
        "docs/cli.md": _cli_page(),
    }


def _cli_page():
    lines = [
        "# The command line",
        "",
        "This page is made from the commands' own help. Each also takes `--debug`, which shows the",
        "traceback of an error. [Results](results.md#exit-codes) lists the exit codes.",
        "",
        "A flag may be repeated. If it takes a list, such as `--labels`, its values add up.",
        "For any other flag, two different values are an error. So are two for one key of `--set`.",
    ]
    first_in = {}
    for command, parser in build_parser()[1].items():
        rows, shared = [], {}
        for action in parser._actions:
            if action.help == SUPPRESS or action.dest in ("help", "debug"):
                continue
            meaning = (action.help or "").replace("%%", "%").replace("*", "\\*")
            row = f"| {_spelt(action)} | {meaning} |"
            if (first := first_in.setdefault(row, command)) == command or not action.option_strings:
                rows.append(row)
            else:
                shared.setdefault(first, []).append(f"`{action.option_strings[0]}`")
        lines += ["", f"## {command}", "", f"{parser.description}.", ""]
        lines += ["| Argument | Meaning |", "|---|---|", *rows]
        for first, flags in shared.items():
            lines += ["", f"As for [`{first}`](#{first}): {', '.join(flags)}."]
    return "\n".join(lines) + "\n"


def _spelt(action):
    value = action.metavar or (
        "\\|".join(action.choices) if action.choices else action.dest.upper()
    )
    value = " ".join(value) if isinstance(value, tuple) else value
    value = "" if action.nargs == 0 else value + "…" * (action.nargs in ("+", "*"))
    if not action.option_strings:
        return f"`{value}`"
    *others, last = action.option_strings
    return ", ".join([*(f"`{flag}`" for flag in others), f"`{f'{last} {value}'.strip()}`"])


if __name__ == "__main__":
    for path, text in files().items():
        (ROOT / path).write_text(text, encoding="utf-8")
