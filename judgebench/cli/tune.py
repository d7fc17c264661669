"""`judgebench tune`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from judgebench.cli import output
from judgebench.hooks.command import Command
from judgebench.options import TuneOptions
from judgebench.terminal import say


class Tune(Command):
    summary = "Improve a run's judge against labels, and test whether the gain is real"

    def configure(self, parser: ArgumentParser) -> None:
        parser.usage = "judgebench tune RUN --labels FILE --output TASK.yaml [options]"
        output.add_flags(TuneOptions.add_flags(parser))

    def run(self, args: Namespace) -> int:
        from judgebench.api import Results
        from judgebench.tuning.sequence import tune

        options = TuneOptions(**TuneOptions.flag_values(args))
        with redirect_stdout(sys.stderr):  # whatever a library prints must stay out of the results
            results = Results(**vars(tune(options)))
        output.print_results(results, args)
        if (written := results.provenance.get("tuning")) and not args.quiet:
            say(f"\n{output.spending(results)}. Wrote {written['file']}.")
            if written["changes"]:
                say(f"To {'use' if written['is_real'] else 'try'} it:\n  {written['command']}")
        output.print_reason(results)
        return results.exit_code
