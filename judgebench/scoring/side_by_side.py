"""One task's results from several runs. A model's results in two runs are never pooled."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from judgebench.errors import listed
from judgebench.records.cases import Judgment
from judgebench.records.results import MetricRow
from judgebench.scoring.fingerprint import Fingerprint, mismatches
from judgebench.scoring.judged_task import JudgedTask
from judgebench.terminal import Reporter

# The default folder of a run of several tasks has all their names, and then the time.
_LONG_DEFAULT = re.compile(r".*\+[^/\\]*-(?=[0-9]{8}-[0-9]{6}[-0-9]*$)")


class Entrant(NamedTuple):
    run: str
    model: str


class Entry(NamedTuple):
    task: JudgedTask
    plain: Judgment
    """As its source has it."""
    shown: Judgment
    """With the names that the figures have."""


def short_name(run: str) -> str:
    return _LONG_DEFAULT.sub("…", run)


def names_apart(entrants: Iterable[Entrant], tasks: Iterable[JudgedTask]) -> dict[Entrant, str]:
    """The only place that puts a run in a model's name. The name is only ever shown."""
    names = dict.fromkeys(entrants, "")
    taken = {model for task in (tasks if names else ()) for model in task.models}
    for entrant in names:
        name = f"{entrant.model} ({short_name(entrant.run)})"
        while name in taken:
            name += "'"
        names[entrant] = name
        taken.add(name)
    return names


class SideBySide:
    """By default, a model gets its run in its name if an earlier run judged it on the same cases.

    `repeats` are results that another run has too, and are left out. The first run's metrics
    score them all.
    """

    def __init__(
        self,
        tasks: Sequence[JudgedTask],
        names: Mapping[Entrant, str] | None = None,
        repeats: Collection[Entrant] = (),
    ) -> None:
        self.tasks, self._repeats = tasks, repeats
        self.names = names_apart(_judged_again(tasks), tasks) if names is None else names

    @cached_property
    def judgments(self) -> list[Judgment]:
        """Without the models that a run dropped early."""
        if len(self.tasks) == 1 and not self.names:
            return self.tasks[0].comparable
        return [entry.shown for entry in self.entries]

    @cached_property
    def entries(self) -> list[Entry]:
        entries: list[Entry] = []
        for task in self.tasks:
            repeats = {model for run, model in self._repeats if run == task.run}
            own = (j for j in task.comparable if not repeats.issuperset(task.under_test(j)))
            entries += named(task, own, self.names)
        return entries

    def name_runs(self, rows: Iterable[MetricRow]) -> None:
        for row in rows if len({task.run for task in self.tasks}) > 1 else ():
            if len(own := self._sources.get(row["model"], [])) == 1:
                row["run"], row["name_in_run"] = own[0][0].run, own[0][1]

    def complete(self, rows: Sequence[MetricRow]) -> None:
        """Add each row's run and missing count. Remove its interval if the run stopped early."""
        self.name_runs(rows)
        absent = {task.run: task.absent_by_model() for task in self.tasks}
        for row in rows:
            own = self._sources.get(row["model"], [])
            if row["group"] == "all":
                row["missing"] += sum(absent[task.run][model] for task, model in own)
            # Ordinary intervals do not hold after stopping on the result.
            if any(task.stopped_early for task in [task for task, _ in own] or self.tasks):
                for ends in (row, *row.get("extremes", ())):
                    ends["low"] = ends["high"] = None

    @cached_property
    def _sources(self) -> dict[str, list[tuple[JudgedTask, str]]]:
        """By the name that is shown: the runs that it comes from, and its name in each."""
        sources: dict[str, list[tuple[JudgedTask, str]]] = {}
        for task in self.tasks:
            for model in task.models - task.facts.get("dropped", {}).keys():
                if (entrant := Entrant(task.run, model)) not in self._repeats:
                    sources.setdefault(self.names.get(entrant, model), []).append((task, model))
        return sources


def named(
    task: JudgedTask, judgments: Iterable[Judgment], names: Mapping[Entrant, str]
) -> Iterator[Entry]:
    own = {model: name for (run, model), name in names.items() if run == task.run}
    for j in judgments:
        yield Entry(task, j, j if own.keys().isdisjoint(j.models) else j.renamed(own))


def by_name(tasks: Iterable[JudgedTask]) -> dict[str, list[JudgedTask]]:
    grouped: dict[str, list[JudgedTask]] = {}
    for task in tasks:
        grouped.setdefault(task.name, []).append(task)
    return grouped


def warn_of_mismatch(
    tasks: Sequence[JudgedTask], reporter: Reporter, ignoring: Collection[str] = ()
) -> None:
    """Sources may hold different questions, as the parts of one large run do."""
    if len({task.run for task in tasks}) > 1:
        prints = list(map(Fingerprint, tasks))
        for sentence, found in mismatches(prints, {"questions", *ignoring}).items():
            kinds = listed(dict.fromkeys(one.kind for one in found), separator=" and ")
            reporter.warn(
                f"These sources have different {kinds}, so their figures are not comparable: "
                f"{sentence}"
            )


def _judged_again(tasks: Sequence[JudgedTask]) -> Iterator[Entrant]:
    seen: set[int] = set()
    for task in tasks if tasks[1:] else ():
        cases = {hash((j.task, j.id, j.turn, j.models)): j for j in task.comparable}
        again = (judgment for key, judgment in cases.items() if key in seen)
        yield from (Entrant(task.run, m) for j in again for m in task.under_test(j))
        seen.update(cases)
