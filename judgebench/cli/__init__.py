"""The `judgebench` command. A subcommand imports what is heavy only when it runs."""

import errno
import io
import os
import re
import signal
import sys
from argparse import SUPPRESS, Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, TextIO

from judgebench import __version__
from judgebench.cli import (
    explain,
    export,
    fetch,
    from_judgments,
    history,
    init,
    label,
    listing,
    run,
    show,
    table,
    tune,
    validate,
)
from judgebench.errors import InputError, JudgebenchError, suggest
from judgebench.hooks.command import Command
from judgebench.hooks.registry import Registry
from judgebench.terminal import indented, say, warn

_COMMANDS: dict[str, type[Command]] = {
    "run": run.Run,
    "list": listing.List,
    "show": show.Show,
    "validate": validate.Validate,
    "init": init.Init,
    "fetch": fetch.Fetch,
    "score": from_judgments.Score,
    "compare": from_judgments.Compare,
    "history": history.History,
    "explain": explain.Explain,
    "agree": from_judgments.Agree,
    "tune": tune.Tune,
    "audit": from_judgments.Audit,
    "rank": from_judgments.Rank,
    "table": table.Table,
    "report": from_judgments.Report,
    "label": label.Label,
    "export": export.Export,
}
_SECTIONS = {
    "Most people need these": ("run", "list", "init", "compare", "label", "agree"),
    "Look into results": ("report", "explain", "history", "table", "score", "rank", "export"),
    "Test and improve a judge": ("audit", "tune"),
    "Work on tasks": ("show", "validate", "fetch"),
}


class _Store(Action):
    """The values of a repeated flag add up if it takes a list. Otherwise they must be equal.

    argparse's own action would keep the last value and say nothing.
    """

    def __call__(
        self, parser: ArgumentParser, args: Namespace, value: Any, flag: str | None = None
    ) -> None:
        given = vars(args).setdefault("_given", {})
        if self.nargs in ("+", "*"):
            value = [*given.get(self.dest, ()), *value]
        elif given.get(self.dest, value) != value:
            parser.error(f"{flag} is given twice, as {given[self.dest]} and as {value}. Keep one")
        given[self.dest] = value
        setattr(args, self.dest, value)


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # With abbreviations, a new flag could change what an old command means.
        super().__init__(**options, allow_abbrev=False)
        for name in (None, "store"):
            self.register("action", name, _Store)

    def error(self, message: str) -> NoReturn:
        if re.search("required: (SOURCE|RUN)", message):
            message += ". Name it before any flag that takes several values"
        raise InputError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """The parser of the whole command line, and that of each subcommand."""
    commands = _commands()
    parser = _Parser(
        prog="judgebench",
        usage="judgebench COMMAND [options]",
        description=_overview(commands),
        epilog="Start with `judgebench list`, and then `judgebench run --task NAME`.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"judgebench {__version__}")
    parser.add_argument("--debug", action="store_true", help="show a traceback on errors")
    group = parser.add_subparsers(metavar="COMMAND", prog="judgebench", help=SUPPRESS)
    subparsers: dict[str, ArgumentParser] = {}
    for name, command in commands.items():
        sub = subparsers[name] = group.add_parser(name, description=command.summary, add_help=False)
        command.configure(sub)
        general = sub.add_argument_group("general")  # last, after what the command is for
        general.add_argument("-h", "--help", action="help", help="show this help")
        general.add_argument(
            "--debug", action="store_true", default=SUPPRESS, help="show a traceback on errors"
        )
        sub.set_defaults(_command=command)
    return parser, subparsers


def _overview(commands: Mapping[str, Command]) -> str:
    lines = ["Run LLM-judged benchmarks, and learn how far to trust the number."]
    from_plugins = [name for name in commands if name not in _COMMANDS]
    for heading, names in {**_SECTIONS, "From plugins": from_plugins}.items():
        lines += [f"\n{heading}:"] * bool(names)
        lines += (f"  {name:<10} {commands[name].summary}" for name in names)
    return "\n".join(lines)


def _commands() -> dict[str, Command]:
    commands = {name: command() for name, command in _COMMANDS.items()}
    registry = Registry(lambda _: None)  # broken plugins are reported by the command itself
    for name, plugins in registry.providers("command").items():
        try:
            if name in commands:
                raise InputError(
                    f"{plugins[0]} provides the command {name!r}, and so does judgebench."
                )
            commands[name] = registry.build("command", name, {})
        except InputError as error:
            warn(str(error))
    return commands


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return _dispatch(words)
    except KeyboardInterrupt:
        say("Interrupted. To resume, run the same command again.")
        return 130
    except MemoryError:
        say("error: there is not enough memory for this. Split the files, or use --limit.")
        return 3
    except Exception as error:
        if "--debug" in words:
            raise
        if isinstance(error, JudgebenchError):
            say(indented(f"error: {error}"))
            return error.exit_code
        say(f"error: {type(error).__name__}: {error}\nAdd --debug to see where this happened.")
        return 3


def _dispatch(words: list[str]) -> int:
    parser, subparsers = build_parser()
    name = next((word for word in words if not word.startswith("-")), None)
    if name and name not in subparsers and "--help" not in words:
        raise InputError(f"there is no command {name!r}. {suggest(name, subparsers)}")
    args, unknown = parser.parse_known_args(words)
    if name is None:
        parser.print_help(sys.stderr)
        return 2
    if unknown:
        flag = unknown[0].partition("=")[0]
        flags = [option for option in subparsers[name]._option_string_actions if "_" not in option]
        hint = suggest(flag, flags) if flag.startswith("-") else f"See `judgebench {name} --help`."
        if "--data" in words and Path(flag).is_file():
            hint = "To give --data several files, name their folder, or put the pattern in quotes."
        raise InputError(f"`judgebench {name}` does not take {flag}. {hint}")
    args.words = words
    code: int = args._command.run(args)
    return code


class _ForgivingFile(io.FileIO):
    """Ignores a closed pipe, so that it changes neither the work nor the exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):
                raise
            return len(data)


def _forgiving(stream: TextIO) -> TextIO:
    if os.name == "nt" and stream.isatty():  # its console is not a file
        return stream
    buffer = io.BufferedWriter(_ForgivingFile(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)


def entry_point() -> NoReturn:
    # Treat a scheduler's stop and a closed terminal as Ctrl-C. Under nohup, SIGHUP stays ignored.
    for number in filter(None, (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP"))):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)
    code = main()
    if code == 130:  # everything is saved; do not wait for a download or a model in a thread
        sys.stdout.flush()
        os._exit(code)
    sys.exit(code)
