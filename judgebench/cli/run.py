"""`judgebench run`."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from judgebench.cli import output
from judgebench.hooks.command import Command
from judgebench.options import RunOptions
from judgebench.records.arguments import many
from judgebench.records.results import sample_tasks
from judgebench.terminal import say

if TYPE_CHECKING:
    from judgebench.api import Results


class Run(Command):
    summary = "Judge answers on one or more tasks"

    def configure(self, parser: ArgumentParser) -> None:
        parser.usage = (
            "judgebench run --task TASK [--answers FILE ...] [--judge BACKEND/NAME] [options]\n"
            "       judgebench run --config FILE.yaml [options]"
        )
        output.add_flags(RunOptions.add_flags(parser))

    def run(self, args: Namespace) -> int:
        from judgebench.api.running import run_with

        options = RunOptions.of(**RunOptions.flag_values(args))
        with redirect_stdout(sys.stderr):  # whatever a library prints must stay out of the results
            results = run_with(options)
        return finish(args, results, _closing_lines(options, results))


def finish(args: Namespace, results: "Results", closing_lines: Iterable[str]) -> int:
    """Print the results of a command that wrote a run folder, and give its exit code."""
    if results.status == "interrupted":
        say(f"\nInterrupted. {_resuming(args, results)}")
        return results.exit_code
    output.print_results(results, args)
    if (folder := results.folder) and not args.quiet:
        lines = [f"\n{output.spending(results)}. Saved in {folder}"]
        if (page := folder / "report.html").exists():
            lines.append(f"The report is {page}")
        say("\n".join(lines))
    for line in () if args.quiet else closing_lines:
        say(line)
    output.print_reason(results, _resuming(args, results))
    return results.exit_code


def _resuming(args: Namespace, results: "Results") -> str:
    command = shlex.join(["judgebench", *args.words])
    if not results.folder:
        return ""
    kept = f"Everything so far is kept in {results.folder}. "
    if results.provenance.get("needs_change"):
        return kept
    is_over = results.provenance.get("reached_the_end") and results.counts.get("app_calls")
    return f"{kept}To {'retry' if is_over else 'resume'}, run the same command again:\n  {command}"


def _closing_lines(options: RunOptions, results: "Results") -> Iterator[str]:
    if options.model and (folder := results.folder):
        yield from (f"The answers are in {file}" for file in sorted(folder.glob("answers/*/*")))
    if sample_tasks(results.provenance):
        is_embedded = [judge["name"] for judge in results.provenance["judges"]] == ["embedded"]
        judge = ", graded by the small embedded judge" * is_embedded
        yield f"\nThis was a demonstration on bundled sample data{judge}."
        yield "Its figures are not benchmark results. For a real run:"
        yield from _real_runs(options, results)


def _real_runs(options: RunOptions, results: "Results") -> Iterator[str]:
    """For each task that ran on its sample data, the command that runs it on real data."""
    samples = [task for task in results.provenance["tasks"].values() if task["sample"]]
    folders = [word for one in many(options.include_path) for word in ("--include-path", one)]
    judge = " --judge openai/MODEL" * bool(results.provenance["judges"])
    # A task may have been given by its path or tag, and then its name alone would not do.
    given = shlex.join([",".join(many(options.task)), *folders])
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
