"""`judgebench.run`."""

from pathlib import Path

from judgebench.api.results import Origin, Results, results_from
from judgebench.options import RunOptions
from judgebench.options.declaring import Options, takes
from judgebench.records.results import Summary, sample_tasks
from judgebench.runner.compiling import compile_run
from judgebench.runner.execution import execute
from judgebench.runner.pitfalls import sample_notice
from judgebench.saved.judgment_files import Source
from judgebench.saved.run_files import JUDGMENTS
from judgebench.terminal import Reporter, warn


@takes(RunOptions)
def run(options: RunOptions) -> Results:
    """Run one or more tasks. See docs/python.md.

    Bad input raises `InputError` before anything is spent. A run that cannot finish returns with
    `status` set to `incomplete`. Ctrl-C saves what there is and raises `KeyboardInterrupt`.
    """
    results = run_with(options)
    if results.status == "interrupted":
        raise KeyboardInterrupt
    if (samples := sample_tasks(results.provenance)) and not options.quiet:
        warn(sample_notice(samples))
    return results


def run_with(options: RunOptions) -> Results:
    """As `run`, but after Ctrl-C it returns, with the status `interrupted`."""
    setup = compile_run(options, Reporter(options.quiet))
    results = results_of_run(*execute(setup), options)
    if results.status not in ("interrupted", "dry_run"):
        setup.registry.run_finished(results)
    return results


def results_of_run(summary: Summary, kept: Path | Source | None, options: Options) -> Results:
    reopening = {name: getattr(options, name) for name in ("plugins", "assets", "max_failures")}
    if not isinstance(kept, Path):
        return results_from(summary, Origin([kept] if kept else [], reopening))
    folder = [kept.absolute()] if (kept / JUDGMENTS).exists() else []
    return results_from(summary, Origin(folder, reopening), kept)
