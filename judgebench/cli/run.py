"""`judgebench run`."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from judgebench.cli import calls, shared
from judgebench.hooks.command import Command
from judgebench.terminal import say

if TYPE_CHECKING:
    from judgebench.api import Results

_LIST: dict[str, Any] = {"action": "extend", "nargs": "+"}


class Run(Command):
    summary = "Judge answers on one or more tasks"

    def configure(self, parser: ArgumentParser) -> None:
        parser.usage = (
            "judgebench run --task TASK [--answers FILE ...] [--judge BACKEND/NAME] [options]"
        )
        what = parser.add_argument_group("what to judge")
        add = what.add_argument
        add(
            "--task",
            "--tasks",
            **_LIST,
            required=True,
            help="the tasks to run: names, tags or YAML paths, with commas between them",
        )
        add(
            "--answers",
            **_LIST,
            metavar="[NAME=]FILE",
            help="the answers to grade, one file for each model; default: the task's sample data",
        )
        add("--model", metavar="BACKEND/NAME", help="have this model write the answers")
        add(
            "--model-args",
            "--model_args",
            metavar="K=V,…",
            help="options for --model, like those of --judge-args",
        )
        add(
            "--reuse-answers",
            action="store_true",
            help="take the answers that --model gave in earlier runs, if it has not changed since",
        )
        add(
            "--samples",
            type=int,
            metavar="N",
            help="grade N answers to each question: --model writes N, or a file gives its first N",
        )
        add("--data", metavar="FILE", help="your own questions: a file, or hf://OWNER/NAME[:SPLIT]")
        add(
            "--full",
            action="store_true",
            help="in a test of a judge, use the published data in place of the sample data",
        )
        add("--baseline", metavar="NAME", help="the model to compare the others with")
        add("--limit", type=int, metavar="N", help="judge only the first N questions")
        add("--ids", **_LIST, metavar="ID", help="judge only the questions with these ids")
        add(
            "--allow-missing",
            action="store_true",
            help="continue if some questions have no answer, and count those as missing",
        )
        add(
            "--with-published",
            action="store_true",
            help="also judge the task's published answers, and show their published figures",
        )
        add("--keep-thinking", action="store_true", help="let the judge see the model's thinking")
        shared.add_set(what)
        shared.add_task_folders(what)

        how = parser.add_argument_group("how to judge")
        add = how.add_argument
        add(
            "--judge",
            **_LIST,
            metavar="BACKEND/NAME",
            help="the judge, or several for a jury; default: JUDGEBENCH_JUDGE",
        )
        add(
            "--judge-args",
            "--judge_args",
            action="append",
            metavar="K=V,…",
            help="base_url, api_key_env, rpm, tpm, prices, temperature or a provider's own options",
        )
        add(
            "--repeats",
            type=int,
            metavar="N",
            help="ask the judge N times about each case, and take the mean",
        )
        add(
            "--seed",
            type=int,
            metavar="N",
            help="the seed of all random choices (default 0); a new seed gets new replies",
        )
        shared.add_upstream_rules(how)

        add = calls.add_flags(
            parser,
            no_cache="do not read or write the shared cache of replies",
            dry_run="make no calls; show their number, their tokens and cost, and one prompt",
        ).add_argument
        add(
            "--stop-when-decided",
            action="store_true",
            help="find the best model with few calls: drop each model once it is shown to be worse",
        )
        add("--batch", action="store_true", help="use the provider's Batch API, at half price")
        add(
            "--batch-wait",
            type=float,
            metavar="SECONDS",
            help="how long to wait for batch jobs (default 60)",
        )
        add(
            "--abandon-batches",
            action="store_true",
            help="forget this judge's unfinished batch jobs, without cancelling them",
        )
        add("--executor", metavar="NAME", help="make the calls with this executor, such as ray")
        add(
            "--executor-args",
            metavar="K=V,…",
            help="options for the executor; ray takes workers, cpus, gpus and address",
        )

        output = parser.add_argument_group("output")
        add = output.add_argument
        add(
            "--output",
            "--output_path",
            metavar="DIR",
            help="the run folder (default: a new one under runs/)",
        )
        add(
            "--max-failures",
            type=shared.share,
            metavar="SHARE",
            help="exit 3 if more than this share of the cases fail or are missing (default 5%%)",
        )
        add("--no-report", dest="report", action="store_false", help="do not write report.html")
        add(
            "--quiet",
            action="store_true",
            help="print no progress or warnings; results.json keeps the warnings",
        )
        shared.add_output(output)

    def run(self, args: Namespace) -> int:
        from judgebench.api import run_with
        from judgebench.runner.options import Options

        given = calls.given_options(args, Options)
        with redirect_stdout(sys.stderr):  # whatever a library prints must stay out of the results
            results = run_with(Options(**given, overrides=shared.overrides_from(args.set)))
        if results.status == "interrupted":
            say(f"\nInterrupted. {_resuming(args, results)}")
            return results.exit_code
        shared.print_results(results, args)
        if not args.dry_run and not args.quiet:
            say(_closing_lines(args, results))
        shared.print_reason(results, _resuming(args, results))
        return results.exit_code


def _resuming(args: Namespace, results: "Results") -> str:
    command = shlex.join(["judgebench", *args.words])
    kept = f"Everything so far is kept in {results.folder}. "
    if results.provenance.get("needs_change"):
        return kept
    return f"{kept}To resume, run the same command again:\n  {command}"


def _closing_lines(args: Namespace, results: "Results") -> str:
    lines = [f"\n{calls.spending(results)}. Saved in {results.folder}"]
    if results.folder and (page := results.folder / "report.html").exists():
        lines.append(f"The report is {page}")
    for file in sorted(results.folder.glob("answers/*/*")) if args.model and results.folder else ():
        lines.append(f"The answers are in {file}")
    real = list(_real_runs(args, results))
    return "\n".join([*lines, *["For a real run:"] * bool(real), *real])


def _real_runs(args: Namespace, results: "Results") -> Iterator[str]:
    """The commands that a run on samples stands in for."""
    samples = [task for task in results.provenance["tasks"].values() if task["sample"]]
    folders = [word for folder in args.include_path for word in ("--include-path", folder)]
    judge = " --judge openai/MODEL" * bool(results.provenance["judges"])
    # A task may have been given by its path or tag, and then its name alone would not do.
    given = shlex.join([",".join(args.task), *folders])
    if samples and all(task["has_full"] for task in samples):
        yield f"  judgebench run --task {given} --full{judge}"
        return
    for task in samples:
        spec = task["spec"]
        chosen = given if len(samples) == 1 else shlex.join([spec["name"], *folders])
        several = task["answers_per_case"] != 1 and not spec["baseline"]
        files = "--answers A.jsonl B.jsonl" if several else "--answers ANSWERS.jsonl"
        files = "--full" if task["has_full"] else files
        yield f"  judgebench run --task {chosen} {files}{judge}"
