"""One task's judgments from all the report's sources, and the addresses of its cases."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise
from urllib.parse import urlencode

from judgebench.records.cases import Judgment
from judgebench.records.results import OVERALL
from judgebench.render.sheets import Row
from judgebench.scoring.fingerprint import Fingerprint
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.side_by_side import Entrant, Entry, SideBySide, named, names_apart
from judgebench.scoring.unchanged import Shared, versions

ANY_PART = "any check or task"
"""A value of the filter `fails`. No check or task can have this name."""


class TaskRuns(SideBySide):
    """`tasks` is empty for a card that sums up other tasks."""

    def __init__(
        self, name: str, tasks: list[JudgedTask], names: Mapping[Entrant, str] | None = None
    ) -> None:
        super().__init__(tasks, names)
        self.name = name
        self.listed_as = name
        """The task of its rows in the list of cases, which may have one row for each answer."""
        if names is None and self.names:
            self.names = {**self.names, **names_apart(self._earliest(), tasks)}

    def renamed(self, rows: Iterable[Row]) -> list[Row]:
        """The figures, with the names that this page has for their models."""
        entrants = ((row, Entrant(row.get("run", ""), row.get("name_in_run", ""))) for row in rows)
        return [{**row, "model": self.names.get(one, row["model"])} for row, one in entrants]

    def _earliest(self) -> Iterator[Entrant]:
        """If a model is named with its run in later runs, it is in the first too."""
        for model in dict.fromkeys(model for _, model in self.names):
            entrants = (Entrant(task.run, model) for task in self.tasks if model in task.models)
            if len(rest := [one for one in entrants if one not in self.names]) == 1:
                yield rest[0]

    @cached_property
    def shared(self) -> Shared | None:
        """With several runs, the questions on which they can be tested."""
        return Shared(self._prints) if self.tasks[1:] else None

    def question_of(self, task: JudgedTask, case: Judgment) -> Hashable:
        """Equal for a question in several runs while it is unchanged, whatever its id."""
        return self._versions[task.run][case.id] if self.tasks[1:] else case.id

    def by_question(self, judgments: list[Judgment]) -> list[Judgment]:
        """With ids that are equal only if the questions are, since battles are paired by id."""
        if not self.tasks[1:] or all(a == b for a, b in pairwise(self._versions.values())):
            return judgments
        ids = {id(e.shown): str(self.question_of(e.task, e.plain)) for e in self.all_entries()}
        return [replace(j, id=ids[id(j)], same_as=j.question_id) for j in judgments]

    @cached_property
    def _prints(self) -> list[Fingerprint]:
        return list(map(Fingerprint, self.tasks))

    @cached_property
    def _versions(self) -> dict[str, dict[str, int]]:
        return dict(zip((task.run for task in self.tasks), versions(self._prints), strict=True))

    @cached_property
    def with_dropped(self) -> list[Judgment]:
        if len(self.tasks) == 1 and not self.names:
            return self.tasks[0].judgments
        return [*self.judgments, *(entry.shown for entry in self._dropped)]

    @cached_property
    def models(self) -> set[str]:
        return {model for judgment in self.with_dropped for model in judgment.models}

    @cached_property
    def is_listed(self) -> bool:
        """A file of counts has no single judgments."""
        return bool(self.tasks) and all(judgment.weight == 1 for judgment in self.with_dropped)

    def all_entries(self) -> Iterator[Entry]:
        if len(self.tasks) == 1 and not self.names:
            return named(self.tasks[0], self.with_dropped, {})
        return chain(self.entries, self._dropped)

    def address(self, model: str = "", group: str = "", **filters: object) -> str:
        """Of the list of judgments, with these filters. web/address.js reads it."""
        if not self.is_listed:
            return ""
        name, _, value = group.partition("=")
        own = {"task": self.name * (self.name != OVERALL), "model": model * (model in self.models)}
        own[f"by.{name}"] = value
        if not any((own | filters).values()):
            return "#task="  # with no `=`, it would name a part of the page
        return "#" + urlencode(
            {k: v for k, v in (own | filters).items() if v != ""}, errors="replace"
        )

    def opening(self, case: Judgment, **filters: object) -> str:
        """The address at which a case is open. `casesOf` in web/cases.js makes the same key."""
        key = (self.listed_as, case.id, case.turn, *case.models, *[case.sample] * bool(case.sample))
        return self.address("", "", open="~".join(map(str, key)), **(filters or {"id": case.id}))

    def failing(self, model: str, part: str = ANY_PART, group: str = "") -> str:
        """The address of the answers that fail a check, a criterion or a task."""
        return self.address(model, group, fails=part)

    @cached_property
    def _dropped(self) -> list[Entry]:
        """Named with their run, since another run may have a figure for the same model."""
        entries: list[Entry] = []
        for task in self.tasks:
            dropped = task.facts.get("dropped", {})
            names = names_apart((Entrant(task.run, model) for model in dropped), self.tasks)
            own = (j for j in task.judgments if not dropped.keys().isdisjoint(j.models))
            entries += named(task, own, names)
        return entries
