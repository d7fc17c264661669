"""A cascade's pilot: every judge grades some random cases, which decide when a judge is sure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest
from math import inf
from random import Random
from typing import Any

from judgebench.hooks.protocol import Steps, gather
from judgebench.records.cases import Case, Judgment
from judgebench.records.results import CascadeFacts
from judgebench.runner.loaded_task import LoadedTask
from judgebench.stats.acceptance import beats_chance, most_errors, pilot_size

Key = tuple[str, int, tuple[str, ...]]


@dataclass(frozen=True)
class _Trial:
    """One case, as each judge graded it alone."""

    cheap: Sequence[Judgment]
    last: Judgment

    def taken(self, threshold: float) -> list[Judgment]:
        """The verdicts that are sure enough. The cascade would keep the first."""
        return [one for one in self.cheap if one.ok and (one.confidence or 0) >= threshold]

    def is_wrong(self, judgment: Judgment) -> bool:
        return self.last.is_unscored or _said(judgment) != _said(self.last)


class Pilot:
    def __init__(self, task: LoadedTask, agreement: float, seed: int) -> None:
        self.task, self._agreement, self._seed = task, agreement, seed
        self._alone = [task.setup.panel_of([one]) for one in task.setup.setups]
        self._trials: dict[Key, _Trial] = {}
        self._cases: list[Case] = []
        self.facts = CascadeFacts(agreement=agreement, pilot=0, threshold=None)
        self.judgments: dict[Key, Judgment] = {}
        """Of the pilot's cases, once it is settled."""

    def draw(self) -> int:
        """After the answers are in. Tasks with the same cases draw the same pilot."""
        task = self.task
        self._total = sum(map(task.is_answered, task.cases()))
        self._cases = nsmallest(
            pilot_size(self._total, self._agreement),
            filter(task.is_answered, task.cases()),
            key=lambda case: Random(ascii(("pilot", self._seed, key_of(case)))).random(),
        )
        self.facts["pilot"] = len(self._cases)
        return len(self._cases)

    def jobs(self) -> Iterator[tuple[Case, Steps[list[Judgment]]]]:
        for case in self._cases:
            yield case, gather([self.task.steps_of_run(case, panel) for panel in self._alone])

    def add(self, case: Case, judgments: Sequence[Judgment] | None) -> None:
        if judgments:
            self._trials[key_of(case)] = _Trial(judgments[:-1], judgments[-1])

    def settle(self) -> None:
        """Choose how the other cases are judged. A pilot that was cut short decides nothing."""
        is_whole = len(self._trials) == len(self._cases)
        threshold = self.facts["threshold"] = self._threshold() if is_whole else None
        setup = self.task.setup
        if threshold is not None:
            self.task.panel = setup.panel_of(setup.setups, threshold)
        elif is_whole:
            self.task.panel = self._alone[-1]
        for key, trial in self._trials.items():
            calls = tuple(call for one in (*trial.cheap, trial.last) for call in one.calls)
            self.judgments[key] = judgment = replace(trial.last, calls=calls)
            verdicts = [] if threshold is None else [*trial.taken(threshold), trial.last]
            if kept := next((one for one in verdicts if not one.is_unscored), None):
                judgment.outside_pilot = replace(kept, calls=(), labels=(), groups={})

    def _threshold(self) -> float | None:
        """The lowest that keeps the promise. None if the cheaper judges are of no use."""
        trials = list(self._trials.values())
        sure = [[(one.confidence or 0, t.is_wrong(one)) for one in t.taken(-inf)] for t in trials]
        # With several cheaper judges, a case counts against a threshold if any would be wrong.
        errors = [max(wrong) for own in sure if (wrong := [x for x, is_wrong in own if is_wrong])]
        if (allowed := most_errors(self._total, len(trials), self._agreement)) is None:
            return None
        too_low = max(sorted(errors, reverse=True)[allowed:], default=-inf)
        threshold = min((x for own in sure for x, _ in own if x > too_low), default=None)
        return threshold if threshold is not None and self._is_of_use(threshold) else None

    def _is_of_use(self, threshold: float) -> bool:
        """Even a judge that guesses could take a few cases within the promise."""
        trials = self._trials.values()
        taken = [(trial, kept[0]) for trial in trials if (kept := trial.taken(threshold))]
        right = sum(not trial.is_wrong(kept) for trial, kept in taken)
        if right >= self._agreement * len(taken):
            return True
        ours, theirs = [_said(kept) for _, kept in taken], [_said(one.last) for one in trials]
        chance = sum(map(theirs.count, ours)) / len(ours) / len(theirs)
        return beats_chance(right, len(taken), chance)


def key_of(case: Case) -> Key:
    return case.item.id, case.turn, case.models


def _said(judgment: Judgment) -> Any:
    """The winner, or else the class, or else the scores. Models go by their place in the case."""
    if winner := judgment.winner:
        return judgment.models.index(winner) if winner in judgment.models else winner
    scores = map(judgment.scores.get, judgment.models)
    return judgment.choice or [dict(x) if isinstance(x, Mapping) else x for x in scores]
