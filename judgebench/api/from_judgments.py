"""The functions on stored judgments. None of them makes a call."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgebench.api.results import Origin, Results, results_from, sources_of
from judgebench.data.memory import MemoryRows, are_rows
from judgebench.errors import InputError
from judgebench.options import (
    AgreeOptions,
    AuditOptions,
    CompareOptions,
    RankOptions,
    ReportOptions,
    ScoreOptions,
    SourceOptions,
)
from judgebench.options.declaring import takes
from judgebench.records.arguments import many
from judgebench.saved.judgment_files import Openable, Source
from judgebench.saved.run_files import REPORT
from judgebench.saved.run_listing import is_run
from judgebench.scoring import commands, comparison


@takes(ScoreOptions)
def score(options: ScoreOptions) -> Results:
    """The figures of runs or judgment files. With `labels`, also corrected by them."""
    origin = _origin(options)
    return results_from(commands.score(origin.open()), origin)


@takes(AgreeOptions)
def agree(options: AgreeOptions) -> Results:
    """How well each source's judge agrees with `labels`, or with the votes in its own data.

    With several judges, `recommendations` names the cheapest that is within `margin` of the best.
    """
    origin = _origin(options)
    return results_from(commands.agree(origin.open(), options.cases, options.margin), origin)


@takes(AuditOptions)
def audit(options: AuditOptions) -> Results:
    """Each source's position, length and self-preference bias."""
    origin = _origin(options)
    return results_from(commands.audit(origin.open(), options.own), origin)


@takes(CompareOptions)
def compare(options: CompareOptions) -> Results:
    """Paired differences: each later model or run minus each earlier one."""
    origin = _origin(options)
    summary = comparison.compare(
        origin.open(), options.force, options.fail_on_regression, options.cases
    )
    return results_from(summary, origin)


@takes(RankOptions)
def rank(options: RankOptions) -> Results:
    """Bradley-Terry ratings from the battles of all the sources together."""
    origin = _origin(options)
    summary = commands.rank(origin.open(), anchor=options.anchor, control=options.control)
    return results_from(summary, origin)


@takes(ReportOptions)
def report(options: ReportOptions) -> Path:
    """Write one HTML page. A run folder's own labels are used, unless others are named."""
    from judgebench.render.report import page

    origin = _origin(options)
    lone = origin.sources[0] if len(origin.sources) == 1 else None
    folder = lone if isinstance(lone, Path) and is_run(lone) else Path()
    path = Path(options.output or folder / REPORT)
    if path.suffix.lower() not in (".html", ".htm"):  # so that no data file is written over
        raise InputError(f"--output must end in .html, and {path} does not.")
    return page.report(origin.sources, path, **origin.options)


def _origin(options: SourceOptions) -> Origin:
    given = options.shared_with(ScoreOptions)
    given["labels"] = openable(given.get("labels"), "labels")
    return Origin(openable(given.pop("sources"), "results"), given)


def openable(sources: Any, name: str) -> list[Openable]:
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
            for place, source in enumerate(own, 1):  # runs are told apart by their paths
                path = Path(f"{title}.{place}" if len(own) > 1 else title)
                found.append(replace(source, path=path) if isinstance(source, Source) else source)
        else:
            raise InputError(f"{title} has no judgments: its status is {one.status}.")
    return found
