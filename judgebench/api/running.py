"""`judgebench.run`."""

from pathlib import Path

from judgebench.api.results import Origin, Results, results_from
from judgebench.hooks.registry import Registry
from judgebench.options import RunOptions
from judgebench.options.declaring import takes
from judgebench.records.results import Summary
from judgebench.runner.execution import execute
from judgebench.store.judgment_files import Source
from judgebench.store.run_files import JUDGMENTS, REPORT, RESULTS
from judgebench.terminal import Reporter


@takes(RunOptions)
def run(options: RunOptions) -> Results:
    """Run one or more tasks. See docs/python.md.

    Bad input raises `InputError` before anything is spent. A run that cannot finish returns with
    `status` set to `incomplete`. Ctrl-C saves what there is and raises `KeyboardInterrupt`.
    """
    results = run_with(options)
    if results.status == "interrupted":
        raise KeyboardInterrupt
    return results


def run_with(options: RunOptions) -> Results:
    reporter = Reporter(options.quiet)
    registry = Registry(reporter.warn, options.plugins)
    summary, kept = execute(options, registry, reporter, lambda path: _report(path, options))
    results = results_of_run(summary, kept, options)
    if results.status not in ("interrupted", "dry_run"):
        registry.run_finished(results)
    return results


def results_of_run(summary: Summary, kept: Path | Source | None, options: RunOptions) -> Results:
    reopening = {name: getattr(options, name) for name in ("plugins", "assets", "max_failures")}
    if not isinstance(kept, Path):
        return results_from(summary, Origin([kept] if kept else [], reopening))
    folder = [kept.absolute()] if (kept / JUDGMENTS).exists() else []
    return results_from(summary, Origin(folder, reopening), kept)


def _report(folder: Path, options: RunOptions) -> None:
    page = folder / REPORT
    page.unlink(missing_ok=True)  # an older one must not pass for this run's
    if not options.report or not (folder / RESULTS).exists():
        return
    from judgebench.render.report.page import report

    try:
        report(folder, page, quiet=True, plugins=options.plugins, assets=options.assets)
    except Exception as error:  # the results are saved, and a page must not hide them
        Reporter(options.quiet).warn(f"The report could not be written: {error}")
