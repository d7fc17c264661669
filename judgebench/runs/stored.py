"""Figures from stored judgments, with no calls."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgebench.cases import Case, Item, Judgment
from judgebench.errors import InputError, suggest
from judgebench.judge import Seat
from judgebench.messages import Reply
from judgebench.registry import Registry
from judgebench.runs import figures
from judgebench.runs.method import Method, whole_protocol
from judgebench.runs.options import PathLike, many
from judgebench.runs.prepared import judged
from judgebench.runs.provenance import versions
from judgebench.runs.results import Results
from judgebench.runs.sources import Source, in_order, open_source
from judgebench.task.catalog import Catalog
from judgebench.task.checking import resolved
from judgebench.task.yaml_file import Document
from judgebench.terminal import Reporter


def score(
    sources: PathLike | Sequence[PathLike],
    *,
    upstream_rules: bool = False,
    reparse: bool = False,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
    quiet: bool = False,
    plugins: Sequence[object] = (),
) -> Results:
    """Compute the figures of run folders, or of other tools' judgment files.

    The stored scores are used, unless `reparse` asks for the replies to be read again.
    """
    reporter = Reporter(quiet)
    registry = Registry(reporter.warn, plugins)
    paths = dict.fromkeys(Path(source).expanduser() for source in many(sources))
    opened = [open_source(path, registry, reporter, upstream_rules) for path in paths]
    changes = {**(overrides or {}), **({"baseline": baseline} if baseline else {})}
    methods: dict[str, Method] = {}
    by_task: defaultdict[str, list[Judgment]] = defaultdict(list)
    for source in opened:
        for task in dict.fromkeys(judgment.task for judgment in source.recorded.judgments):
            document = resolved(
                _document(task, source, registry), ["upstream"] * upstream_rules, changes
            )
            chosen_seed = source.provenance.get("seed", 0) if seed is None else seed
            method = Method.of(document, registry, chosen_seed)
            judgments = [j for j in source.recorded.judgments if j.task == task]
            if reparse or (
                upstream_rules and source.provenance.get("tasks", {}).get(task, {}).get("upstream")
            ):
                judgments = [_reparsed(j, method, source, not upstream_rules) for j in judgments]
            methods.setdefault(task, method)
            by_task[task] += _set_apart(judgments, by_task[task], source)
    _check_baseline(baseline, by_task)
    results = _results(opened, [j for judgments in by_task.values() for j in judgments], reporter)
    results.provenance["upstream_rules"] = upstream_rules
    for task, judgments in by_task.items():
        repeated = any(call.sample for judgment in judgments for call in judgment.calls)
        results.metrics += figures.metric_rows(
            task, in_order(judgments), methods[task].aggregators(repeated)
        )
        if warning := figures.failure_warning(task, judgments):
            reporter.warn(warning)
    if not results.counts["judged"]:
        results.status, results.reason = "incomplete", "no case has a score."
    return results


def _document(task: str, source: Source, registry: Registry) -> Document:
    """The task as a run folder recorded it, or else as it is installed."""
    if saved := source.provenance.get("tasks", {}).get(task):
        return Document({**saved["spec"], "upstream": saved["upstream"]}, {(): str(source.path)})
    return Catalog(registry.task_paths()).named(task)


def _set_apart(new: list[Judgment], earlier: list[Judgment], source: Source) -> list[Judgment]:
    """Two sources that judge the same cases are two results, and are never pooled."""
    taken = {(j.id, j.turn, j.models) for j in earlier}
    clashing = {j.models[-1] for j in new if (j.id, j.turn, j.models) in taken}
    if not clashing:
        return new

    def name(model: str) -> str:
        return f"{model} ({source.path})" if model in clashing else model

    return [
        replace(
            j,
            models=tuple(map(name, j.models)),
            scores={name(model): value for model, value in j.scores.items()},
            winner=j.winner and name(j.winner),
            calls=tuple(replace(call, order=tuple(map(name, call.order))) for call in j.calls),
        )
        for j in new
    ]


def _check_baseline(baseline: str | None, by_task: Mapping[str, list[Judgment]]) -> None:
    models = {model for judgments in by_task.values() for j in judgments for model in j.models}
    if baseline and baseline not in models:
        raise InputError(
            f"the baseline {baseline!r} is not among the models. {suggest(baseline, models)}"
        )


def _reparsed(judgment: Judgment, method: Method, source: Source, ask_again: bool) -> Judgment:
    """Replay the task's protocol against the replies that the judgment holds."""
    if not judgment.calls:
        return judgment
    stored = {(c.judge, c.sample, c.attempt, c.order, c.step): c for c in judgment.calls}
    protocol, parser = method.protocol(), method.parser()
    names = dict.fromkeys(call.judge for call in judgment.calls)
    seats = [Seat(name, protocol, parser, lambda *_: (), {}, ask_again) for name in names]
    whole = whole_protocol(seats, source.provenance.get("repeats", 1), method.registry)
    item = source.recorded.items.get((judgment.task, judgment.id)) or Item(judgment.id, ())
    blank = replace(judgment, status="ok", scores={}, winner=None, error=None)
    steps = judged(blank, Case(item, judgment.turn, judgment.models), whole, seats)
    try:
        requests = next(steps)
        while True:
            calls = [stored.get((r.to, r.sample, r.attempt, *r.about)) for r in requests]
            absent = Reply("", None, error="no stored reply can be read")
            requests = steps.send([call.as_reply() if call else absent for call in calls])
    except StopIteration:
        return blank


def _results(sources: list[Source], judgments: list[Judgment], reporter: Reporter) -> Results:
    names = dict.fromkeys(call.judge for judgment in judgments for call in judgment.calls)
    judges = [{"name": name} for name in names if name]
    if (
        len({frozenset(c.judge for j in s.recorded.judgments for c in j.calls) for s in sources})
        > 1
    ):
        reporter.warn("These sources have different judges, so their figures are not comparable.")
    provenance = {
        "sources": [str(source.path) for source in sources],
        "tasks": {
            k: v for source in sources for k, v in source.provenance.get("tasks", {}).items()
        },
        "judges": judges,
        "versions": versions(),
    }
    counts = {**figures.status_counts(judgments), "calls": 0, "cached": 0}
    usage = {"input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0}
    return Results([], counts, usage, provenance, reporter.warnings)
