"""The commands on stored judgments. Each calls the function of its name in `judgebench.api`."""

from argparse import ArgumentParser, Namespace

from judgebench import options
from judgebench.cli import output
from judgebench.hooks.command import Command
from judgebench.terminal import say


class _Figures(Command):
    takes: type[options.AnalysisOptions]

    def configure(self, parser: ArgumentParser) -> None:
        output.add_flags(self.takes.add_flags(parser))

    def run(self, args: Namespace) -> int:
        from judgebench import api

        results = getattr(api, type(self).__name__.lower())(**self.takes.flag_values(args))
        output.print_results(results, args)
        output.print_reason(results)
        return int(results.exit_code)


class Score(_Figures):
    summary = "Compute figures from stored judgments, with no calls"
    takes = options.ScoreOptions


class Agree(_Figures):
    summary = "Measure how well judges agree with people or another judge, and choose one"
    takes = options.AgreeOptions


class Audit(_Figures):
    summary = "Measure a judge's position, length and self-preference bias"
    takes = options.AuditOptions


class Compare(_Figures):
    summary = "Test whether two models or runs really differ"
    takes = options.CompareOptions


class Rank(_Figures):
    summary = "Give each model a rating from its wins and losses"
    takes = options.RankOptions


class Report(Command):
    summary = "Write one HTML page with the figures and the judgments"

    def configure(self, parser: ArgumentParser) -> None:
        options.ReportOptions.add_flags(parser)

    def run(self, args: Namespace) -> int:
        from judgebench import api

        say(f"Wrote {api.report(**options.ReportOptions.flag_values(args))}")
        return 0
