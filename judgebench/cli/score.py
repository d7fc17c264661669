"""`judgebench score`."""

from argparse import ArgumentParser, Namespace

from judgebench.cli import shared
from judgebench.contracts import Command


class Score(Command):
    summary = "Compute figures from stored judgments, with no calls"

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "sources",
            nargs="+",
            metavar="SOURCE",
            help="a run folder, or another tool's judgment file",
        )
        add(
            "--upstream-rules",
            action="store_true",
            help="count as the benchmark's scripts do, faults included",
        )
        add(
            "--reparse",
            action="store_true",
            help="read the replies again, in place of the stored scores",
        )
        add(
            "--metrics",
            metavar="NAME,…",
            help="other aggregators, such as win_rate for single scores",
        )
        add("--baseline", metavar="NAME", help="the model that win rates are against")
        add("--seed", type=int, metavar="N", help="the seed of the intervals")
        shared.add_set(parser)
        shared.add_json(parser)

    def run(self, args: Namespace) -> int:
        from judgebench.runs.stored import score

        metrics = {"metrics": args.metrics.split(",")} if args.metrics else {}
        results = score(
            args.sources,
            upstream_rules=args.upstream_rules,
            reparse=args.reparse,
            baseline=args.baseline,
            overrides=metrics | shared.overrides_from(args.set),
            seed=args.seed,
        )
        shared.print_results(results, args.json)
        shared.print_reason(results)
        return results.exit_code
