"""Runs in the order of time, each tested against the run before. For `history` and the report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judgebench.analysis.difference import PairedTest, tests_of_one_change
from judgebench.errors import InputError, JudgebenchError
from judgebench.hooks.aggregator import Measure
from judgebench.records.results import Provenance
from judgebench.saved.run_listing import runs_in, started
from judgebench.scoring import deciding
from judgebench.scoring.figures import metric_row
from judgebench.scoring.fingerprint import Fingerprint
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.unchanged import Shared

MARK_LEVEL = 0.01
"""The chance that a run gets a mark though nothing changed. It is low, since runs are many."""

Row = dict[str, Any]
"""A figure. If it was tested against an earlier run, `change` has the result."""


@dataclass
class Run:
    path: Path
    provenance: Provenance
    figures: list[Row] = field(default_factory=list)
    problem: str | None = None
    """Why it has no figures, or none that can be tested."""
    notes: list[str] = field(default_factory=list)
    """How its questions or its method differ from those of the run before."""

    @property
    def commit(self) -> str:
        """In short, with a star if there were changes that were not committed."""
        git = self.provenance.get("git")
        return git["commit"][:7] + "*" * git["dirty"] if git else ""

    @property
    def subject(self) -> str:
        return git["subject"] if (git := self.provenance.get("git")) else ""

    def marked(self, verdict: str) -> list[Row]:
        return [row for row in self.figures if verdict_of(row) == verdict]

    def to_json(self) -> dict[str, Any]:
        time = started(self.path, self.provenance)
        return {
            "run": str(self.path),
            "started": time and time.isoformat(),
            "git": self.provenance.get("git"),
            "problem": self.problem,
            "notes": self.notes,
            "metrics": self.figures,
        }


def verdict_of(row: Mapping[str, Any]) -> str | None:
    """`better`, `worse`, or None if no change is shown."""
    return row["change"]["verdict"] if "change" in row else None


class History:
    """Add the runs from the oldest to the latest. Only those still needed for a test are kept."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._latest: dict[tuple[str, str, bool], Fingerprint] = {}
        """By task, by model, and by whether a run with --limit counts."""

    @classmethod
    def of_folder(cls, folder: Path) -> "History":
        """One run is open at a time, and one that cannot be opened is still listed."""
        history = cls()
        for path, provenance in runs_in(folder).items():
            try:
                opened = OpenedSources(path, quiet=True)
                history.add([*opened.tasks, *opened.unreached])
            except JudgebenchError as error:
                history.runs.append(Run(path, provenance, problem=str(error)))
            except (OSError, KeyError) as error:
                history.runs.append(Run(path, {}, problem=f"it is damaged ({error!r})."))
        return history

    def add(self, tasks: Sequence[JudgedTask]) -> None:
        """The tasks of one run."""
        run = Run(tasks[0].source.path, tasks[0].source.provenance)
        # A run that ended complete has kept to its own --max-failures.
        is_complete = (saved := tasks[0].source.saved) and saved.status == "complete"
        run.problem = deciding.objection(tasks, 1 if is_complete else OpenedSources.max_failures)
        if not deciding.allows_tests(tasks):
            run.problem = "it stopped early on its result."
        tasks = [task for task in tasks if task.judgments]
        rows = [list(_figures(task)) for task in tasks]
        run.figures = [row for own in rows for row in own]
        if not run.problem:
            pairs = zip(tasks, rows, strict=True)
            _test([found for task, own in pairs for found in self._pairs(run, task, own)])
        run.notes = list(dict.fromkeys(run.notes))
        self.runs.append(run)

    def _pairs(
        self, run: Run, task: JudgedTask, rows: Sequence[Row]
    ) -> Iterator[tuple[Row, Measure, Measure]]:
        """Each figure that can be tested, with its measure now and before."""
        new, is_subset = Fingerprint(task), task.facts.get("is_subset", False)
        by_run: dict[Fingerprint, list[Row]] = {}
        for row in rows:
            keys = [(task.name, row["model"], counts) for counts in (is_subset, True)]
            if old := next(filter(None, map(self._latest.get, keys)), None):
                by_run.setdefault(old, []).append(row)
        self._latest |= {(task.name, r["model"], x): new for r in rows for x in (is_subset, True)}
        for old, own in by_run.items():
            shared = Shared([old, new])
            if found := [str(one) for parts in shared.mismatches.values() for one in parts]:
                run.notes.append(f"Not tested across a change of {'; '.join(found)}.")
                continue
            if is_subset and shared.changes[0].ids["removed"]:
                run.notes.append("It ran only some of the questions.")
            else:
                run.notes += [f"{changes}." for changes in shared.changes if changes]
            if not shared.size:
                run.notes.append("Not tested, since no question is unchanged.")
                continue
            before, after = ({(m.model, m.metric): m for m in _measures(t)} for t in shared.tasks)
            for row in own:
                if (key := (row["model"], row["metric"])) in before and key in after:
                    row["change"] = {"from": old.task.run}
                    yield row, after[key], before[key]


def _measures(task: JudgedTask) -> list[Measure]:
    try:
        by_model = task.metrics.headline_measures(task.comparable)
    except InputError:
        return []
    published = task.facts.get("published", ())
    return [one for model, own in by_model.items() if model not in published for one in own]


def _figures(task: JudgedTask) -> Iterator[Row]:
    """A figure that has no measure, such as a rating, is as its run saved it."""
    measures = _measures(task)
    saved = task.source.saved.rows(task.name) if task.source.saved and not measures else []
    rows = [metric_row(task.name, "all", measure.figure()) for measure in measures]
    for row in rows or [row for row in saved if row["headline"]]:
        yield {**row, **({"low": None, "high": None} if task.stopped_early else {})}


def _test(pairs: Iterable[tuple[Row, Measure, Measure]]) -> None:
    """Only this run's own tests are allowed for, so a later run never takes a mark away."""
    pairs = list(pairs)
    tests = tests_of_one_change((new, old) for _, new, old in pairs)
    has_changed = any(test and test.p < MARK_LEVEL and deciding.lead(test) for test in tests)
    for (row, _, _), test in zip(pairs, tests, strict=True):
        if not test:
            del row["change"]
            continue
        found = test.difference
        row["change"] |= vars(found.estimate) | {"p": test.p, "questions": found.questions}
        row["change"]["verdict"] = _verdict(test) if has_changed else None


def _verdict(test: PairedTest) -> str | None:
    side, lower_is_better = deciding.lead(test), test.minuend.lower_is_better
    if not side or lower_is_better is None:
        return "changed" if side else None
    return "worse" if (side > 0) == lower_is_better else "better"
