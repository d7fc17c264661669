"""`judgebench explain`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from judgebench.cli import output
from judgebench.cli.run import finish
from judgebench.hooks.command import Command
from judgebench.options.explain import ExplainOptions


class Explain(Command):
    summary = "Find the themes of a run's failures, and which grew or shrank in a later run"

    def configure(self, parser: ArgumentParser) -> None:
        parser.usage = "judgebench explain RUN [LATER_RUN] [--themes FILE.yaml] [options]"
        output.add_flags(ExplainOptions.add_flags(parser))

    def run(self, args: Namespace) -> int:
        from judgebench.api.explaining import explain_with
        from judgebench.saved.run_files import THEMES

        options = ExplainOptions(**ExplainOptions.flag_values(args))
        with redirect_stdout(sys.stderr):  # whatever a library prints must stay out of the results
            results = explain_with(options)
        own = results.folder and not options.themes
        edit = [f"To change the themes, edit {results.folder}/{THEMES} and run this again."]
        return finish(args, results, edit if own else [])
