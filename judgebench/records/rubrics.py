"""What a judge grades against: the criteria of a rubric, or a taxonomy of classes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from judgebench.records import checklists
from judgebench.records.cases import Item


@dataclass(frozen=True)
class Criterion:
    """One criterion of a rubric or a checklist. `levels` describes each score, lowest first."""

    MET: ClassVar[str] = "met"
    NOT_MET: ClassVar[str] = "not met"

    name: str
    description: str
    levels: Mapping[int, str]
    points: float = field(default=1, repr=False)
    """What meeting it is worth in a checklist. A fault has negative points."""
    tags: tuple[str, ...] = field(default=(), repr=False)
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """All that the row says about it."""

    @property
    def scale(self) -> tuple[int, int]:
        return min(self.levels), max(self.levels)

    @property
    def is_share(self) -> bool:
        """Whether its mean is a pass rate from 0 to 1."""
        return set(self.levels) == {0, 1}

    @classmethod
    def listed_in(cls, item: Item, strict: bool = False) -> tuple["Criterion", ...]:
        """The row's own checklist, if any. Each is named by its number, and has the row's tags.

        Use `strict` before judging: a criterion whose points are in doubt is then an error.
        """
        where = f"{item.where} (id {item.id})" if item.where else f"id {item.id}"
        levels = {0: cls.NOT_MET, 1: cls.MET}
        return tuple(
            cls(str(number), entry.text, levels, entry.points, entry.tags, entry.fields)
            for number, entry in enumerate(checklists.entries(item.fields, where, strict), 1)
        )

    @classmethod
    def percent_earned(
        cls, criteria: Sequence["Criterion"], verdicts: Sequence[str]
    ) -> float | None:
        """Points earned, in percent. None if a verdict is missing or no points are positive."""
        possible = sum(one.points for one in criteria if one.points > 0)
        if not possible or not all(verdicts):
            return None
        pairs = zip(criteria, verdicts, strict=True)
        return 100 * sum(one.points for one, verdict in pairs if verdict == cls.MET) / possible


@dataclass(frozen=True)
class Class:
    """One class. Its `path` names the classes above it too, such as `unsafe/fraud`."""

    path: str
    description: str = ""
    is_leaf: bool = True

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def depth(self) -> int:
        return self.path.count("/")

    def covers(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self.path}/")

    def is_called(self, name: str) -> bool:
        """By its name or its path, whatever the case and the separators between words."""
        return _plain(name) in (_plain(self.name), _plain(self.path))


def classes_of(tree: Mapping[str, Any], above: str = "") -> Iterator[Class]:
    """Each class before those under it. A value is a description, or more classes."""
    for name, below in tree.items():
        if isinstance(below, Mapping):
            yield Class(above + name, "", is_leaf=False)
            yield from classes_of(below, f"{above}{name}/")
        else:
            yield Class(above + name, str(below or ""))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()
