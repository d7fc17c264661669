"""Runs in the order of time, each tested against the run before. For `history` and the report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from judgebench.analysis.difference import PairedTest, tests_of_one_change
from judgebench.errors import InputError, JudgebenchError, listed
from judgebench.hooks.aggregator import Measure
from judgebench.records.results import OVERALL, Provenance, in_words
from judgebench.saved.run_listing import runs_in, started
from judgebench.scoring import deciding
from judgebench.scoring.constant_answers import constant_answers
from judgebench.scoring.figures import metric_row
from judgebench.scoring.fingerprint import Fingerprint
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.overall import overall_of
from judgebench.scoring.results import mark_shares
from judgebench.scoring.unchanged import Shared, left_out_of, overalls_in_common, without_errors

MARK_LEVEL = 0.01
"""The chance that a run gets a mark though nothing changed. It is low, since runs are many."""

_MOST_KEPT = 20

Prints = Mapping[str, Fingerprint]
"""Of one run, by task."""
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
        self._kept: list[Prints] = []
        """The latest run of each kind, the latest first."""
        self._has_errors = False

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
        run.problem = deciding.why_untested(tasks) or run.problem
        tasks = [task for task in tasks if task.judgments]
        overall = overall_of(tasks)
        if overall:  # once there is an error rate, it is shown for each later run
            overall.counts_errors = self._has_errors = self._has_errors or overall.has_errors
        shown = [overall, *tasks] if overall and not overall.is_repeat else tasks
        run.figures = [row for task in shown for row in _figures(task)]
        parts = (in_words(part) for task in tasks if (part := task.facts.get("part")))
        run.notes += (f"It ran {words}." for words in dict.fromkeys(parts))
        run.notes += dict.fromkeys(one.sentence for one in constant_answers(tasks))
        if not run.problem:
            self._test(run, {task.name: Fingerprint(task) for task in tasks})
        self.runs.append(run)

    def _test(self, run: Run, new: Prints) -> None:
        groups: dict[int, tuple[Prints, list[Row]]] = {}
        for (task, model), rows in groupby(run.figures, lambda row: (row["task"], row["model"])):
            if old := self._before(new, task, model):
                groups.setdefault(id(old), (old, []))[1].extend(rows)
        pairs = (pair for old, rows in groups.values() for pair in _pairs(run, rows, old, new))
        mark_changes(pairs)
        run.notes = list(dict.fromkeys(run.notes))
        self._kept = [new, *(old for old in self._kept if not _replaces(new, old))][:_MOST_KEPT]

    def _before(self, new: Prints, task: str, model: str) -> Prints | None:
        """The latest run that is most like this one. A trial in between must not hide a drop."""

        def likeness(old: Prints) -> tuple[bool, ...]:
            # The overall figure is tested against a run that has one of its tasks.
            names = [name for name in (new if task == OVERALL else [task]) if name in old]
            if not (names and _earlier_name(model, old, new)):
                return ()
            has_questions = _share_questions(old[names[0]], new[names[0]])
            return has_questions, model in _models(old), _scopes(old) == _scopes(new)

        found = [(own, old) for old in self._kept if (own := likeness(old))]
        return max(found, key=lambda pair: pair[0])[1] if found else None


def _models(run: Prints) -> set[str]:
    return {
        model
        for one in run.values()
        for model in one.task.models
        if model != one.task.compiled.baseline and model not in one.task.facts.get("published", ())
    }


def _earlier_name(model: str, old: Prints, new: Prints) -> str | None:
    """As in `compare`, two runs of one model each are a pair, whatever the models are called."""
    if any(model in one.task.models for one in old.values()):
        return model
    return min(_models(old)) if len(_models(old)) == 1 and _models(new) == {model} else None


def _scopes(run: Prints) -> set[str]:
    """Empty for a run of all the questions."""
    return {scope for one in run.values() if (scope := one.task.scope) is not None}


def _share_questions(old: Fingerprint, new: Fingerprint) -> bool:
    return bool(np.isin(old.openings, new.openings).any())


def _replaces(new: Prints, old: Prints) -> bool:
    return (
        _models(old) <= _models(new)
        and _scopes(new) <= _scopes(old)
        and all(name in new and _share_questions(old[name], new[name]) for name in old)
    )


def _pairs(
    run: Run, rows: Sequence[Row], old: Prints, new: Prints
) -> Iterator[tuple[Row, Measure, Measure]]:
    """Each figure that can be tested, with its measure now and before."""
    shared = {name: Shared([old[name], new[name]]) for name in new if name in old}
    methods = (one for own in shared.values() for parts in own.mismatches.values() for one in parts)
    if found := dict.fromkeys(map(str, methods)):
        run.notes.append(f"Not tested across a change of {'; '.join(found)}.")
        return
    before, after = ([one.task for one in prints.values()] for prints in (old, new))
    if any(row["task"] == OVERALL for row in rows):
        known = [*old.values(), *new.values()]
        if overalls := overalls_in_common([*before, *after]):
            shared[OVERALL] = Shared([Fingerprint(one, known) for one in overalls])
        if others := left_out_of(overalls, [*before, *after]):
            run.notes.append(f"The test of pass_rate leaves out {listed(others)}.")
    for name, own in shared.items():
        if after[0].facts.get("is_subset") and own.changes[0].ids["removed"]:
            run.notes += ["It ran only some of the questions."] * ("part" not in after[0].facts)
        else:
            run.notes += [f"{changes}." for changes in own.changes if changes]
        if not own.size:
            run.notes.append("Not tested, since no question is unchanged.")
            continue
        sides = (_measures(without_errors(t) if OVERALL in shared else t) for t in own.tasks)
        then, now = ({(one.model, one.metric): one for one in side} for side in sides)
        for row in (r for r in rows if r["task"] == name and r["metric"] not in own.unlike_metrics):
            earlier = then.get((_earlier_name(row["model"], old, new) or "", row["metric"]))
            if earlier and (later := now.get((row["model"], row["metric"]))):
                row["change"] = {"from": before[0].run}
                yield row, later, earlier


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
    mark_shares(rows, task)
    for row in rows or [row for row in saved if row["headline"]]:
        yield {**row, **({"low": None, "high": None} if task.stopped_early else {})}


def mark_changes(pairs: Iterable[tuple[Row, Measure, Measure]]) -> None:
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
        verdict = _verdict(test)
        row["change"]["verdict"] = verdict if has_changed else None
        if verdict == "worse" and not has_changed:
            row["change"]["may_be_worse"] = True


def _verdict(test: PairedTest) -> str | None:
    side, lower_is_better = deciding.lead(test), test.minuend.lower_is_better
    if not side or lower_is_better is None:
        return "changed" if side else None
    return "worse" if (side > 0) == lower_is_better else "better"
