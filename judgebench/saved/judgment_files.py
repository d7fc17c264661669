"""Open stored judgments: a run folder, or another tool's file, recognised by its content."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from judgebench.data.memory import MemoryRows
from judgebench.data.rows import read_rows, stem
from judgebench.errors import InputError, counted, listed
from judgebench.hooks.formats import Recorded
from judgebench.hooks.registry import Registry
from judgebench.records.cases import Judgment
from judgebench.records.results import Provenance, Summary, refuse_if_newer
from judgebench.records.rows import Row
from judgebench.saved import run_files
from judgebench.saved.run_listing import is_run
from judgebench.saved.unnamed_baselines import name_baselines
from judgebench.terminal import Reporter

_USUAL_COLUMNS = (
    *("id", "question_id", "model", "score", "label", "winner", "rater"),
    *("model_a", "model_b", "preference"),
)


@dataclass
class Source:
    path: Path
    recorded: Recorded
    provenance: Provenance = field(default_factory=Provenance)
    """Empty unless it is a run folder."""
    saved: Summary | None = None
    """Its results.json, if that is whole."""

    @cached_property
    def judges(self) -> list[str]:
        return self.judges_in(self.recorded.judgments)

    def judges_in(self, judgments: Sequence[Judgment]) -> list[str]:
        """A file of votes may name thousands of people, so those are only counted."""
        names = dict.fromkeys(name for judgment in judgments for name in judgment.judges)
        if len(names) > 5 and not self.provenance:
            return [f"{len(names):,} raters"]
        return list(filter(None, names))

    @cached_property
    def tasks(self) -> list[str]:
        """With those of a run that were never reached."""
        named = (judgment.task for judgment in self.recorded.judgments)
        return list(dict.fromkeys([*self.provenance.get("tasks", ()), *named]))

    def plain_name(self, task: str) -> str:
        """Without the judge that a run adds where several each took the task alone."""
        facts = self.provenance.get("tasks", {}).get(task)
        return str(facts["spec"]["name"]) if facts else task


Openable = Path | MemoryRows | Source
"""A path, the rows of a judgment file, or the judgments of a run that wrote no folder."""


def open_sources(
    given: Sequence[Openable],
    registry: Registry,
    reporter: Reporter,
    upstream_rules: bool,
    baseline: str | None = None,
) -> list[Source]:
    """They are opened together, so that a baseline which none of them names gets one name."""
    sources = [_open(one, registry, reporter, upstream_rules) for one in given]
    name_baselines([(source.path, source.recorded) for source in sources], baseline, reporter)
    return sources


def _open(
    given: Openable,
    registry: Registry,
    reporter: Reporter,
    upstream_rules: bool,
) -> Source:
    if isinstance(given, Source):
        source = given
    elif isinstance(given, MemoryRows):
        source = _file(Path(given.name), iter(given), registry, reporter, upstream_rules)
    elif folder := _folder_of(given):
        source = run_in(folder)
    else:
        rows = read_rows(given, columns=_USUAL_COLUMNS, warn=reporter.warn)
        source = _file(given, rows, registry, reporter, upstream_rules)
    tell = reporter.keep if source.provenance else reporter.warn  # a run has printed its own
    for warning in source.recorded.warnings:
        tell(warning)
    return source


def without_duplicates(
    judgments: list[Judgment], origin: str, reporter: Reporter
) -> list[Judgment]:
    """Keep each case's last good judgment, since other tools append when they are run again."""
    kept: dict[tuple[Any, ...], Judgment] = {}
    repeated = []
    for judgment in judgments:
        case = (judgment.task, judgment.id, judgment.turn, *sorted(judgment.models))
        if case in kept:
            repeated.append(judgment.id)
        if case not in kept or judgment.ok or kept[case].status == "missing":
            kept[case] = judgment
    if repeated:
        reporter.warn(
            f"{origin}: {counted(len(repeated), 'duplicate row')} "
            f"(id {listed(dict.fromkeys(repeated), 5)}). "
            "Each case counts once, by its last good row; --upstream-rules counts every row."
        )
    return list(kept.values())


def _folder_of(path: Path) -> Path | None:
    is_of_a_run = path.name in (run_files.JUDGMENTS, run_files.RESULTS)
    if is_of_a_run and is_run(path.parent):
        return path.parent
    return path if path.is_dir() else None


def of_a_run(
    path: Path, judgments: list[Judgment], provenance: Provenance, saved: Summary | None = None
) -> Source:
    tasks = provenance.get("tasks", {}).values()
    samples = {name: (m, n) for facts in tasks for name, (m, n) in facts.get("samples", {}).items()}
    recorded = Recorded(judgments, provenance.get("warnings", []), samples=samples)
    return Source(path, recorded, provenance, saved)


def run_in(path: Path) -> Source:
    if not is_run(path):
        raise InputError(
            f"{path} is not a run folder: it has no {run_files.MANIFEST}. Name a run or a file."
        )
    manifest, saved = run_files.read_manifest(path), run_files.read_summary(path)
    if not (path / run_files.JUDGMENTS).is_file():
        raise InputError(
            f"{path} holds a run that has not ended. Run its command again to finish it."
        )
    provenance: Provenance = saved.provenance if saved else manifest.get("provenance", {})
    return of_a_run(path, run_files.read_judgments(path), provenance, saved)


def _file(
    path: Path, rows: Iterator[Row], registry: Registry, reporter: Reporter, upstream_rules: bool
) -> Source:
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path} has no rows.")
    refuse_if_newer(first.data, path)
    known = next((f for f in registry.formats() if f.holds_judgments(first.data)), None)
    if known is None:
        raise InputError(
            f"{first.where}: this is not a judgment file that judgebench knows. Its fields are "
            f"{listed(first.data, 12)}. To grade answers, use `judgebench run --answers`."
        )
    recorded = known.read_judgments(chain([first], rows), stem(path), upstream_rules)
    if not upstream_rules and not recorded.are_votes:
        recorded.judgments = without_duplicates(recorded.judgments, str(path), reporter)
    return Source(path, recorded)
