"""What a run or an analysis returns."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgebench.analysis.pass_rate import PASS_RATE
from judgebench.errors import InputError, listed, suggest
from judgebench.options import RunOptions
from judgebench.records.arguments import many
from judgebench.records.cases import Judgment
from judgebench.records.flat import columns_of
from judgebench.records.results import (
    OVERALL,
    MetricRow,
    Summary,
    decides_nothing,
    is_row_of,
    preferred,
)
from judgebench.render.sheets import with_texts
from judgebench.render.text import as_html, as_text
from judgebench.saved.judgment_files import Openable
from judgebench.saved.run_files import read_manifest
from judgebench.scoring import deciding
from judgebench.scoring.answer_table import AnswerTable
from judgebench.scoring.completeness import is_too_many
from judgebench.scoring.gates import Gate, gate_sentence
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.worst_cases import failed_cases, worst_lines
from judgebench.terminal import printable

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Origin:
    """Where the judgments behind results are, and how to open them again."""

    sources: Sequence[Openable]
    options: Mapping[str, Any] = field(default_factory=dict)
    run_id: str | None = None
    """Of a run folder, which a later run may have taken over."""

    def open(self, **more: Any) -> OpenedSources:
        return OpenedSources(self.sources, **{**self.options, **more})

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "options": {**self.options, "plugins": ()}}  # modules do not pickle


@dataclass(repr=False)
class Results(Summary):
    """What `run` and the analyses return. Its fields are those of results.json."""

    folder: Path | None = None

    def __post_init__(self) -> None:
        self._origin = Origin([self.folder] if self.folder else [])

    def value(
        self,
        metric: str | None = None,
        *,
        model: str | None = None,
        group: str = "all",
        task: str | None = None,
    ) -> float | None:
        """The one figure that matches; by default, the headline figure, `pass_rate` or an average.

        It warns if the figure leaves out many cases. In a test, use `require`.
        """
        metrics = {metric} if metric else {row["metric"] for row in self.metrics if row["headline"]}
        averages = {row["metric"] for row in self.metrics if "averages" in row}
        groups = (
            g for one in self.provenance.get("groups", {}).values() for g in one["members"].values()
        )
        if averages and not (metric or task):
            metrics = averages - set(groups)
        rows = [
            row
            for row in self.metrics
            if any(is_row_of(row, name) for name in metrics)
            and row["group"] == group
            and model in (None, row["model"])
            and task in (None, row["task"])
        ]
        rows = preferred(rows)
        overall = [row for row in rows if row["task"] == OVERALL]
        rows = [row for row in overall if row.get("of", row["metric"]) == PASS_RATE] or rows
        if len(rows) != 1:
            names = (f"{r['metric']} of {r['model']} on {r['task']}" for r in rows or self.metrics)
            raise LookupError(
                f"{len(rows)} figures match. There are: {listed(dict.fromkeys(names))}"
            )
        if problem := self._doubt_about(rows[0]):
            advice = "results.require() fails on incomplete results."
            warnings.warn(f"{problem} {advice}", stacklevel=2)
        return rows[0]["value"]

    def require(self, *gates: str | Sequence[str]) -> None:
        """Raise `AssertionError` unless the results can decide each of these gates, and pass it.

        A gate is written as for `--gate`, such as `"mean_score>=7"`. The gates that the run or
        the analysis was given itself must have passed too.
        """
        __tracebackhide__ = True  # so that pytest points at the test's own line
        parsed = [Gate.parse(text) for given in gates for text in many(given)]
        if self.status == "dry_run":
            raise AssertionError("A dry run has no figures.")
        if opened := self._opened():
            opened.check_gates(parsed)
        tasks = [*opened.tasks, *opened.unreached] if opened else []
        if lines := list(self._problems(parsed, tasks)):
            raise AssertionError(printable("\n".join(lines)))

    def judgments(self) -> Iterator[Judgment]:
        """Every judgment, with its replies."""
        if not sources_of(self):
            raise LookupError("these results have no judgments")
        return (case for case in _in_given_order(self._tasks()) if case.status != "missing")

    def to_pandas(self, task: str | None = None) -> "pandas.DataFrame":
        """One row for each answer, in the order of the rows that were given.

        With one task, or with `task`, it is one row for each case and model.
        """
        import pandas

        tasks = self._tasks()
        if task is None and (table := AnswerTable.of(tasks)):
            return pandas.DataFrame(table.columns())
        if task is not None and task not in (names := [one.name for one in tasks]):
            raise LookupError(f"there is no task {task!r}. {suggest(task, names)}")
        cases = _in_given_order(one for one in tasks if task in (None, one.name))
        return pandas.DataFrame(columns_of(cases)).rename(columns={"reply": "reasons"})

    def __repr__(self) -> str:
        return as_text(self) + (f"Incomplete: {printable(self.reason)}\n" if self.reason else "")

    def _repr_html_(self) -> str:
        return as_html(self)

    @property
    def _max_failures(self) -> float:
        return float(self._origin.options.get("max_failures", RunOptions.max_failures))

    def _opened(self) -> OpenedSources | None:
        return self._origin.open(quiet=True) if sources_of(self) else None

    def _tasks(self) -> list[JudgedTask]:
        return opened.tasks if (opened := self._opened()) else []

    def _doubt_about(self, row: MetricRow) -> str | None:
        if said := [c for c in self.conclusions if c["task"] == row["task"] and decides_nothing(c)]:
            return said[0]["text"]
        lacking = row["failed"] + row["missing"]
        if is_too_many(lacking, row["n"] + lacking, self._max_failures):
            return (
                f"This {row['metric']} covers only {row['n']:,} of {row['n'] + lacking:,} cases: "
                "the others failed or are missing."
            )
        return f"These results are incomplete: {self.reason}" if self.reason else None

    def _problems(self, gates: Sequence[Gate], tasks: Sequence[JudgedTask]) -> Iterator[str]:
        if fault := next(filter(None, map(deciding.unfitness, tasks)), None):
            yield f"These results decide nothing: {fault}"
            return
        if reason := self.reason or deciding.objection(tasks, self._max_failures):
            yield f"The results are incomplete: {reason}"
            yield from failed_cases(tasks)
            return
        outcomes = [deciding.outcome(gate, self, tasks, self._max_failures) for gate in gates]
        for own in (own for own in self.gates if not own["passed"]):
            yield from (gate_sentence(own), *worst_lines(own))
        for gate, outcome in zip(gates, outcomes, strict=True):
            rows = gate.matched(self.metrics, tasks) if outcome["passed"] is False else []
            if rows := [row for row in rows if deciding.verdict(gate, row, tasks) is False]:
                yield f"{gate.text} failed: {' '.join(map(_stated, rows))}"
                yield from worst_lines(outcome)
            elif not outcome["passed"]:
                yield gate_sentence(outcome)
        if any(outcome["passed"] is None for outcome in (*self.gates, *outcomes)):
            yield from failed_cases(tasks)


def results_from(summary: Summary, origin: Origin, folder: Path | None = None) -> Results:
    results = Results(**vars(summary), folder=folder)
    results._origin = replace(origin, run_id=_run_id(folder) if folder else None)
    return results


def sources_of(results: Results) -> Sequence[Openable]:
    origin = results._origin
    folder = origin.sources[0] if origin.sources and origin.run_id is not None else None
    if isinstance(folder, Path) and _run_id(folder) != origin.run_id:
        raise InputError(
            f"{folder} now holds a later run. The judgments of these results "
            f"have moved to a folder in {folder / 'earlier'}. Give each run its own output."
        )
    return origin.sources


def _in_given_order(tasks: Iterable[JudgedTask]) -> Iterator[Judgment]:
    for task in tasks:
        yield from sorted(task.judgments, key=lambda j: j.item.position if j.item else 0)


def _run_id(folder: Path) -> str:
    manifest = read_manifest(folder)
    return f"{manifest.get('id')} {manifest.get('fingerprint')}"


def _stated(row: MetricRow) -> str:
    if row["value"] is None:
        return f"{row['model']} has no {row['metric']}."
    [shown] = with_texts([row])
    low, high = shown["low"], shown["high"]
    interval = "" if low is None or high is None else f" (95% interval {low:.4g} to {high:.4g})"
    scored = f"{row['n']:,} of {row['n'] + row['failed'] + row['missing']:,} cases"
    value = f"{shown['value']:.4g}" + "%" * row.get("is_share", False)
    figure = f"{row['metric']} of {row['model']} is {value}{interval}"
    return f"{figure}, on {scored} of {row['task']}."
