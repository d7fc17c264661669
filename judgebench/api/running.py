"""`judgebench.run`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from judgebench.api.results import Origin, Results, results_from
from judgebench.hooks.backend import Backend
from judgebench.hooks.registry import Registry
from judgebench.records.arguments import PathLike, Rows
from judgebench.records.cases import Judgment
from judgebench.records.results import Summary
from judgebench.runner.execution import execute
from judgebench.runner.given_rows import options_from
from judgebench.runner.options import Arguments, Options
from judgebench.store.judgment_files import Source
from judgebench.store.run_files import JUDGMENTS, REPORT, RESULTS
from judgebench.terminal import Reporter

Answers = PathLike | Sequence[PathLike] | Rows | Mapping[str, PathLike | Rows]


def run(
    task: PathLike | Sequence[PathLike],
    *,
    answers: Answers = (),
    model: str | Backend | None = None,
    model_args: Arguments = "",
    reuse_answers: bool = False,
    data: PathLike | Rows | None = None,
    full: bool = False,
    samples: int | None = None,
    baseline: str | None = None,
    limit: int | None = None,
    ids: Sequence[str | int] | None = None,
    allow_missing: bool = False,
    keep_thinking: bool = False,
    with_published: bool = False,
    judge: str | Backend | Sequence[str | Backend] = (),
    judge_args: Arguments | Sequence[Arguments] = (),
    overrides: Mapping[str, Any] | None = None,
    repeats: int = 1,
    seed: int = 0,
    upstream_rules: bool = False,
    concurrency: int = 32,
    cache: bool = True,
    dry_run: bool = False,
    stop_when_decided: bool = False,
    max_cost: float | None = None,
    batch: bool = False,
    batch_wait: float = 60.0,
    abandon_batches: bool = False,
    executor: str | None = None,
    executor_args: Arguments = "",
    output: PathLike | Literal[False] | None = None,
    report: bool = True,
    gate: str | Sequence[str] = (),
    max_failures: float = 0.05,
    quiet: bool = False,
    include_path: PathLike | Sequence[PathLike] = (),
    assets: PathLike | Sequence[PathLike] = (),
    plugins: Sequence[object] = (),
    on_judgment: Callable[[Judgment], None] | None = None,
) -> Results:
    """Run one or more tasks. The options are those of `judgebench run`; see docs/python.md.

    Bad input raises `InputError` before anything is spent. A run that cannot finish returns with
    `status` set to `incomplete`. Ctrl-C saves what there is and raises `KeyboardInterrupt`.
    """
    results = run_with(options_from(locals()))
    if results.status == "interrupted":
        raise KeyboardInterrupt
    return results


def run_with(options: Options) -> Results:
    reporter = Reporter(options.quiet)
    registry = Registry(reporter.warn, options.plugins)
    summary, kept = execute(options, registry, reporter, lambda path: _report(path, options))
    results = results_of_run(summary, kept, options)
    if results.status not in ("interrupted", "dry_run"):
        registry.run_finished(results)
    return results


def results_of_run(summary: Summary, kept: Path | Source | None, options: Options) -> Results:
    reopening = {name: getattr(options, name) for name in ("plugins", "assets", "max_failures")}
    if not isinstance(kept, Path):
        return results_from(summary, Origin([kept] if kept else [], reopening))
    folder = [kept.absolute()] if (kept / JUDGMENTS).exists() else []
    return results_from(summary, Origin(folder, reopening), kept)


def _report(folder: Path, options: Options) -> None:
    page = folder / REPORT
    page.unlink(missing_ok=True)  # an older one must not pass for this run's
    if not options.report or not (folder / RESULTS).exists():
        return
    from judgebench.render.report.page import report

    try:
        report(folder, page, quiet=True, plugins=options.plugins, assets=options.assets)
    except Exception as error:  # the results are saved, and a page must not hide them
        Reporter(options.quiet).warn(f"The report could not be written: {error}")
