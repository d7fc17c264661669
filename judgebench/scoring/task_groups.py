"""The average of a group of tasks. It is made of their figures, and shares their doubts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, cast

from judgebench.errors import listed
from judgebench.records.results import GroupFacts, MetricRow, Summary, is_row_of
from judgebench.scoring import cascades, deciding
from judgebench.scoring.constant_answers import constant_answers
from judgebench.scoring.fingerprint import Fingerprint
from judgebench.scoring.gates import Gate
from judgebench.scoring.judged_task import JudgedTask
from judgebench.stats import Estimate
from judgebench.stats.averages import average

Groups = Mapping[str, GroupFacts]
"""By name. A group comes after the groups in it."""

_OF_THE_MODEL = ("model", "run", "name_in_run", "is_share")
_OF_A_CASCADE = "A cascade judged some of its tasks, so this average passes no gate."


def add_averages(summary: Summary, tasks: Sequence[JudgedTask]) -> None:
    """A group that one source names holds for all, so that a gate on it skips none of them."""
    groups = summary.provenance.get("groups", {})
    for run in dict.fromkeys(task.run for task in tasks if groups):
        own = [task for task in tasks if task.run == run]
        rows = {t.name: [row for row in summary.rows(t.name) if t.has_row(row)] for t in own}
        for name in groups:
            made = Average(name, groups, own)
            rows[name] = made.rows(rows, lambda row: row.get("name_in_run", row["model"]))
            summary.metrics += [row for row in rows[name] if row not in summary.metrics]
            for text in made.notes(rows[name]) if made.tasks else ():
                if {"task": name, "text": text} not in summary.conclusions:
                    summary.conclusions.append({"task": name, "text": text})


class Average:
    """Of one group. Where several runs have a task, they have asked the same questions."""

    def __init__(self, name: str, groups: Groups, tasks: Sequence[JudgedTask]) -> None:
        self._name, self._groups, self.facts = name, groups, groups[name]
        self._metrics = dict(_tasks_in(name, groups))
        self.tasks = [task for task in tasks if task.name in self._metrics]
        self._by_name = {task.name: task for task in self.tasks}

    def rows(
        self, rows: Mapping[str, Sequence[MetricRow]], model_of: Callable[[MetricRow], str]
    ) -> list[MetricRow]:
        """`rows` are by member. A model that lacks one has no value, and so fails a gate."""
        by_model: dict[str, list[MetricRow]] = {}
        for member, metric in self.facts["members"].items():
            for row in (row for row in rows.get(member, ()) if is_row_of(row, metric)):
                by_model.setdefault(model_of(row), []).append(row)
        others = {task.compiled.baseline for task in self.tasks}
        others |= {model for task in self.tasks for model in task.facts.get("published", ())}
        size = len(self.facts["members"])
        made = [
            self._row(own)
            for model, own in by_model.items()
            if len(own) == size or model not in others
        ]
        for constant in constant_answers(self.tasks):
            constant.mark(made)
        for row in made if any(map(cascades.is_used_in, self.tasks)) else ():
            row.setdefault("objection", _OF_A_CASCADE)
        return made

    def notes(self, rows: Sequence[MetricRow]) -> list[str]:
        name, members = self.facts["name"], self.facts["members"].items()
        figures = (task if task == metric else f"{metric} on {task}" for task, metric in members)
        weights = "by their numbers of questions" if self.facts["weight_by_size"] else "equally"
        notes = [f"{name} is the mean of {listed(figures, 12)}, weighted {weights}."]
        if reason := next(filter(None, map(deciding.unfitness, self.tasks)), None):
            notes.insert(0, f"This decides nothing: {reason}")
        if (lacking := [row["model"] for row in rows if row["value"] is None]) or not rows:
            notes.append(
                f"It needs all those figures, which {listed(lacking) or 'every model'} lacks."
            )
        return [*notes, *dict.fromkeys(row["objection"] for row in rows if "objection" in row)]

    def _row(self, parts: Sequence[MetricRow]) -> MetricRow:
        named = max(parts, key=lambda part: ("run" in part, len(part["model"])))
        row: dict[str, Any] = {k: v for k, v in named.items() if k in _OF_THE_MODEL}
        row |= {"task": self._name, "metric": self.facts["name"], "averages": self._metrics}
        row |= {count: sum(part[count] for part in parts) for count in ("n", "failed", "missing")}
        row |= {"group": "all", "headline": True, **self._mean(parts)}
        is_known = ("extremes" in p or not deciding.unscored_cases(p, self.tasks) for p in parts)
        if not any(part.get("extremes") for part in parts):
            return cast(MetricRow, row | {"extremes": []} if all(is_known) else row)
        if all(is_known):
            pairs = (part.get("extremes") or [dict(part)] * 2 for part in parts)
            ends = (sorted(pair, key=lambda end: end["value"] or 0) for pair in pairs)
            row["extremes"] = list(map(self._mean, zip(*ends, strict=True)))
        return cast(MetricRow, row)

    def _mean(self, figures: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        if len(figures) != len(self.facts["members"]):
            return asdict(Estimate(None))
        estimates = [Estimate(one["value"], one["low"], one["high"]) for one in figures]
        weights = list(map(self._weight, self.facts["members"]))
        return asdict(average(estimates, weights, independent=self._asks_apart))

    def _weight(self, member: str) -> int:
        """After `--limit`, a task still stands for all its questions."""
        if not self.facts["weight_by_size"]:
            return 1
        names = dict(_tasks_in(member, self._groups)) if member in self._groups else [member]
        return sum(
            task.facts["part"]["kept"]
            if "part" in task.facts
            else len({j.id for j in task.judgments})
            for task in self._by_name.values()
            if task.name in names
        )

    @cached_property
    def _asks_apart(self) -> bool:
        """Whether no two tasks have a question in common."""
        openings = [set(Fingerprint(task).openings.tolist()) for task in self._by_name.values()]
        return len(set().union(*openings)) == sum(map(len, openings))


def gates_on_parts(gates: Iterable[Gate], groups: Groups) -> Iterator[Gate]:
    """To check its threshold: a gate on an average, as if it were on each of the figures in it."""
    for gate in gates:
        names = [name for name, group in groups.items() if group["name"] == gate.metric]
        metrics = [metric for name in names for _, metric in _tasks_in(name, groups)]
        yield from (replace(gate, metric=metric) for metric in metrics or [gate.metric])


def _tasks_in(name: str, groups: Groups) -> Iterator[tuple[str, str]]:
    for member, metric in groups[name]["members"].items():
        yield from _tasks_in(member, groups) if member in groups else [(member, metric)]
