"""The questions that several runs of a task share. Every test between runs is made on these."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise
from typing import Any

from judgebench.analysis.case_texts import question_in_short
from judgebench.analysis.pass_rate import ALL_PASS_RATE
from judgebench.errors import counted, listed
from judgebench.records.cases import Judgment
from judgebench.records.figures import Table
from judgebench.scoring.answer_rows import parts_of
from judgebench.scoring.fingerprint import (
    SAMPLES,
    Fingerprint,
    Pairs,
    is_of_the_question,
    mismatches,
)
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.overall import Overall, overall_of

MOST_LOST = 0.2
"""The share of the earlier questions that may be changed or removed, if a gate is to pass."""
_MOST_SHOWN = 10


@dataclass(frozen=True)
class Changes:
    """What became of the questions from one run to another."""

    old: Fingerprint
    new: Fingerprint
    unchanged: Pairs
    changed: Pairs
    parts: Mapping[str, Sequence[str]]
    """By id, what differs in each changed question."""

    @classmethod
    def between(cls, old: Fingerprint, new: Fingerprint) -> "Changes":
        pairs = _paired(old, new)
        parts: dict[str, list[str]] = {}
        for part, ids in old.differing(new, pairs).items():
            for id_ in ids if is_of_the_question(part) else ():
                parts.setdefault(id_, []).append(part)
        unchanged = {id_: pairs[id_] for id_ in new.questions if id_ in pairs and id_ not in parts}
        changed = {id_: pairs[id_] for id_ in new.questions if id_ in parts}
        return cls(old, new, unchanged, changed, parts)

    @cached_property
    def ids(self) -> dict[str, list[str]]:
        """A removed question has its old id, and the others have their new ones."""
        pairs = {**self.unchanged, **self.changed}
        kept = set(pairs.values())
        return {
            "added": [id_ for id_ in self.new.questions if id_ not in pairs],
            "changed": list(self.changed),
            "removed": [id_ for id_ in self.old.questions if id_ not in kept],
        }

    def __bool__(self) -> bool:
        return any(self.ids.values())

    def __str__(self) -> str:
        return self.worded(*self.ids)

    def worded(self, *kinds: str) -> str:
        found = ((kind, self.ids[kind]) for kind in kinds if self.ids[kind])
        return ", ".join(
            f"{counted(len(x), 'question')} {kind} (id {listed(x, 5)})" for kind, x in found
        )

    def table(self) -> Table:
        """Those that could hide a drop come first."""
        rows: list[list[str]] = []
        for kind, source in (("removed", self.old), ("changed", self.new), ("added", self.new)):
            ids = set(self.ids[kind][: _MOST_SHOWN - len(rows)])
            for id_, case in {j.id: j for j in source.task.judgments if j.id in ids}.items():
                parts = (part.removesuffix(" of the questions") for part in self.parts.get(id_, ()))
                what = f"changed: {listed(parts)}" if kind == "changed" else kind
                rows.append([id_, what, question_in_short(case, 44)])
        total = sum(map(len, self.ids.values()))
        rest = f" ({len(rows)} of {total:,}; --json has every id)" * (total > len(rows))
        title = f"The questions that differ in {self.new.task.run}{rest}"
        return Table(title, ["id", "what", "question"], rows)

    def to_json(self) -> dict[str, Any]:
        runs = {"from": self.old.task.run, "to": self.new.task.run}
        return {**runs, "unchanged": len(self.unchanged), **self.ids}


class Shared:
    """One task in several sources, from the earliest to the latest."""

    def __init__(self, prints: Sequence[Fingerprint], keeps_changed: bool = False) -> None:
        self.prints, self._keeps_changed = prints, keeps_changed
        self.changes = [Changes.between(old, new) for old, new in pairwise(prints)]
        lines = [[id_] for id_ in prints[-1].questions]
        for step in reversed(self.changes):
            pairs = {**step.unchanged, **step.changed} if keeps_changed else step.unchanged
            lines = [[pairs[line[0]], *line] for line in lines if line[0] in pairs]
        self.size = len(lines)
        self._ids = [[line[place] for line in lines] for place in range(len(prints))]
        self.mismatches = mismatches(prints, ids=self._ids)

    @cached_property
    def tasks(self) -> list[JudgedTask]:
        """With only the shared questions, each under its id in the last source."""
        return [
            _with_ids(one, dict(zip(ids, self._ids[-1], strict=True)))
            for one, ids in zip(self.prints, self._ids, strict=True)
        ]

    @property
    def unlike_metrics(self) -> list[str]:
        """The more samples a question has, the harder it is for all of them to pass."""
        return [ALL_PASS_RATE] * (len({str(one.parts.get(SAMPLES)) for one in self.prints}) > 1)

    def sentences(self) -> Iterator[str]:
        for step in filter(None, self.changes):
            rest = f"The comparison is on {counted(self.size, 'question')}."
            rest = rest if self.size else "No question is left to compare."
            yield f"From {step.old.task.run} to {step.new.task.run}: {step}. {rest}"

    @property
    def untested(self) -> str:
        """The earlier questions that are left out."""
        kinds = ["removed"] if self._keeps_changed else ["changed", "removed"]
        return ", ".join(filter(None, (step.worded(*kinds) for step in self.changes)))

    @property
    def shortfall(self) -> str | None:
        """Why so few questions are shared that finding no drop in them shows nothing."""
        last = self.prints[-1].task
        for one in self.prints[:-1]:
            total, run = len(one.questions), one.task.run
            # A new filter may hide the very questions that have become worse.
            is_cut = last.facts.get("is_subset") and last.scope != one.task.scope
            if total - self.size > MOST_LOST * total + 1e-9 or (is_cut and total > self.size):
                limit = f"at most {MOST_LOST:.0%} may be"
                why = f"{last.run} used --limit, --ids or --where" if is_cut else limit
                return (
                    f"{total - self.size:,} of the {total:,} questions of {last.name} in {run} are "
                    f"changed or gone, and {why}"
                )
        return None


def overalls_in_common(tasks: Sequence[JudgedTask]) -> list[Overall]:
    """One for each source, from the tasks and checks that all have. Or none, if there is none."""
    by_source: dict[int, dict[str, JudgedTask]] = {}
    for task in tasks:
        by_source.setdefault(id(task.source), {})[task.name] = task
    sources = list(by_source.values())
    names = [name for name in sources[-1] if all(name in own for own in sources)]
    checks = [set(checks_of(own.values())) for own in sources]
    others = set[str]().union(*checks) - set.intersection(*checks)
    found = [overall_of((own[name] for name in names), others) for own in sources]
    overalls = list(filter(None, found)) if all(found) else []
    return [replace(one, counts_errors=any(x.has_errors for x in overalls)) for one in overalls]


def left_out_of(overalls: Sequence[Overall], tasks: Iterable[JudgedTask]) -> list[str]:
    """What an answer must pass in some of these tasks, and not in their `overalls_in_common`."""
    kept = {part.name for one in overalls for part in one.rows.counted}
    parts = (part for task in tasks if task.facts for part in parts_of(task.name, task.compiled))
    return list(dict.fromkeys(p.name for p in parts if kept and p.rule and p.name not in kept))


def checks_of(tasks: Iterable[JudgedTask]) -> list[str]:
    specs = (task.compiled.spec for task in tasks)
    return [name for spec in specs if spec.is_checks for name in spec.criteria]


def without_errors(task: JudgedTask) -> JudgedTask:
    """Without the answers that the app failed to give. They are results, and `pass_rate` has them.

    Otherwise they would be unknown scores, which leave every test of the task open.
    """
    if isinstance(task, Overall) or not any(case.fails_answer for case in task.judgments):
        return task
    return _with(task, [case for case in task.judgments if not case.fails_answer])


def versions(prints: Sequence[Fingerprint]) -> list[dict[str, int]]:
    """For each source, a number for each id. A question keeps its number while it is unchanged."""
    found: list[dict[str, int]] = []
    fresh = count()
    for new in prints:
        own: dict[str, int] = {}
        for old, numbers in reversed(list(zip(prints, found, strict=False))):
            if len(own) == len(new.questions):
                break
            taken, pairs = set(own.values()), Changes.between(old, new).unchanged
            own = {k: numbers[v] for k, v in pairs.items() if numbers[v] not in taken} | own
        found.append({id_: own[id_] if id_ in own else next(fresh) for id_ in new.questions})
    return found


def _paired(old: Fingerprint, new: Fingerprint) -> Pairs:
    """The text decides before the id, since row numbers shift when a row is put in."""
    same_ids = {id_: id_ for id_ in new.questions if id_ in old.questions}
    differing = old.differing(new, same_ids)
    parts = list(filter(is_of_the_question, differing))
    if len(same_ids) == len(old.questions) == len(new.questions):
        rows = [old.questions[id_] for id_ in new.questions]
        if (old.openings[rows] == new.openings).all() and not any(map(differing.get, parts)):
            return same_ids  # the usual case, found quickly

    def opening(one: Fingerprint, id_: str) -> Hashable:
        return int(one.openings[one.questions[id_]]) or id_

    def content(one: Fingerprint, id_: str) -> Hashable:
        return opening(one, id_), *(int(one.hashes[part][one.questions[id_]]) for part in parts)

    keys: list[Callable[[Fingerprint, str], Hashable]] = [
        lambda one, id_: (id_, content(one, id_)),
        content,
        lambda one, id_: (id_, opening(one, id_)),
        opening,
        lambda _, id_: id_,
    ]
    pairs: dict[str, str] = {}
    for key in keys:
        waiting, taken = defaultdict[Hashable, deque[str]](deque), set(pairs.values())
        for id_ in (id_ for id_ in old.questions if id_ not in taken):
            waiting[key(old, id_)].append(id_)
        for id_ in new.questions:
            if id_ not in pairs and (alike := waiting.get(key(new, id_))):
                pairs[id_] = alike.popleft()
    return pairs


def _with_ids(whole: Fingerprint, ids: Mapping[str, str]) -> JudgedTask:
    if len(ids) == len(whole.questions) and all(old == new for old, new in ids.items()):
        return whole.task
    kept, firsts = [], dict[str, str]()
    for case in (case for case in whole.task.judgments if case.id in ids):
        first = firsts.setdefault(case.question_id, id_ := ids[case.id])
        kept.append(replace(case, id=id_, same_as=first * (first != id_)))
    return _with(whole.task, kept)


def _with(whole: JudgedTask, judgments: list[Judgment]) -> JudgedTask:
    task = copy(whole)
    task.absent = whole.absent  # a case that is left out here is not a lost line
    task.judgments = judgments
    return task
