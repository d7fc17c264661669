"""The functions on stored judgments. None of them makes a call."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from judgebench.api.results import Origin, Results, results_from, sources_of
from judgebench.data.memory import MemoryRows, are_rows
from judgebench.errors import InputError
from judgebench.records.arguments import PathLike, Rows, many
from judgebench.records.results import Summary
from judgebench.scoring import analyses, comparison
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.store.judgment_files import Openable, Source

Sources = PathLike | Results | Rows | Sequence[PathLike | Results | Rows]


def score(
    sources: Sources,
    *,
    labels: Sources | None = None,
    raters: str | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    upstream_rules: bool = False,
    reparse: bool = False,
    gate: str | Sequence[str] = (),
    max_failures: float = 0.05,
    seed: int | None = None,
    assets: PathLike | Sequence[PathLike] = (),
    quiet: bool = False,
    plugins: Sequence[object] = (),
) -> Results:
    """The figures of runs or judgment files. With `labels`, also corrected by them."""
    return _analysed(locals(), analyses.score)


def agree(
    sources: Sources,
    *,
    cases: PathLike | None = None,
    labels: Sources | None = None,
    raters: str | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    upstream_rules: bool = False,
    reparse: bool = False,
    gate: str | Sequence[str] = (),
    max_failures: float = 0.05,
    seed: int | None = None,
    assets: PathLike | Sequence[PathLike] = (),
    quiet: bool = False,
    plugins: Sequence[object] = (),
) -> Results:
    """How well each source's judge agrees with `labels`, or with the votes in its own data.

    `cases` is a .csv or .jsonl file, to which every case that differs is written.
    """
    return _analysed(locals(), analyses.agree, cases)


def audit(
    sources: Sources,
    *,
    own: str | None = None,
    labels: Sources | None = None,
    raters: str | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    upstream_rules: bool = False,
    reparse: bool = False,
    gate: str | Sequence[str] = (),
    max_failures: float = 0.05,
    seed: int | None = None,
    assets: PathLike | Sequence[PathLike] = (),
    quiet: bool = False,
    plugins: Sequence[object] = (),
) -> Results:
    """Each source's position, length and self-preference bias. `own` is the judge's own model."""
    return _analysed(locals(), analyses.audit, own)


def compare(
    sources: Sources,
    *,
    force: bool = False,
    fail_on_regression: bool = False,
    cases: PathLike | None = None,
    labels: Sources | None = None,
    raters: str | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    upstream_rules: bool = False,
    reparse: bool = False,
    gate: str | Sequence[str] = (),
    max_failures: float = 0.05,
    seed: int | None = None,
    assets: PathLike | Sequence[PathLike] = (),
    quiet: bool = False,
    plugins: Sequence[object] = (),
) -> Results:
    """Paired differences: each later model or run minus each earlier one.

    `cases` is a .csv or .jsonl file, to which every case that differs is written.
    """
    return _analysed(locals(), comparison.compare, force, fail_on_regression, cases)


def rank(
    sources: Sources,
    *,
    anchor: Mapping[str, float] | None = None,
    control: str | None = None,
    rounds: int | None = None,
    labels: Sources | None = None,
    raters: str | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    upstream_rules: bool = False,
    reparse: bool = False,
    gate: str | Sequence[str] = (),
    max_failures: float = 0.05,
    seed: int | None = None,
    assets: PathLike | Sequence[PathLike] = (),
    quiet: bool = False,
    plugins: Sequence[object] = (),
) -> Results:
    """Bradley-Terry ratings from the battles of all the sources together."""
    return _analysed(locals(), analyses.rank, anchor=anchor, control=control, rounds=rounds)


def report(
    sources: Sources,
    output: PathLike,
    *,
    labels: Sources | None = None,
    raters: str | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    upstream_rules: bool = False,
    reparse: bool = False,
    gate: str | Sequence[str] = (),
    max_failures: float = 0.05,
    seed: int | None = None,
    assets: PathLike | Sequence[PathLike] = (),
    quiet: bool = False,
    plugins: Sequence[object] = (),
) -> Path:
    """Write one HTML page. A run folder's own labels are used, unless others are named."""
    origin = _origin(locals())
    from judgebench.render.report import page

    return page.report(origin.sources, output, **origin.options)


def _analysed(
    given: Mapping[str, Any], analysis: Callable[..., Summary], *own: Any, **named: Any
) -> Results:
    origin = _origin(given)
    opened = OpenedSources(
        origin.sources,
        **origin.options,
        is_about_judge=analysis in (analyses.agree, analyses.audit),
    )
    summary = analysis(opened, *own, **named)
    return results_from(summary, origin)


def _origin(given: Mapping[str, Any]) -> Origin:
    options = {one.name: given[one.name] for one in fields(OpenedSources) if one.name in given}
    options["overrides"] = options["overrides"] or {}
    options["labels"] = _openable(options["labels"], "labels")
    return Origin(_openable(options.pop("sources"), "results"), options)


def _openable(sources: Any, name: str) -> list[Openable]:
    """What has no path is named by its place, such as `results 2`."""
    given = [sources] if isinstance(sources, Mapping) or are_rows(sources) else many(sources)
    found: list[Openable] = []
    for number, one in enumerate(given, 1):
        title = f"{name} {number}" if len(given) > 1 else name
        if isinstance(one, str | os.PathLike):
            found.append(Path(one).expanduser())
        elif not isinstance(one, Results):
            found.append(MemoryRows(one, title))
        elif own := sources_of(one):
            found += [replace(s, path=Path(title)) if isinstance(s, Source) else s for s in own]
        else:
            raise InputError(f"{title} has no judgments: its status is {one.status}.")
    return found
