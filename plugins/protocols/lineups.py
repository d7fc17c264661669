"""Judge all the answers to one question together."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil
from random import Random
from statistics import fmean
from string import ascii_uppercase
from typing import Any

from judgebench import Case, InputError, Judge, Protocol, Steps, Verdict, gather
from judgebench.hooks.readings import number, ranked


class Ranking(Protocol):
    """The judge ranks the answers, or names the best, in `rotations` orders; by default one for
    each answer, so that every answer stands once in every place. The prompt gets `letters`.

    An answer's score is its mean over the orders: 100 for first place and 0 for last. If only the
    best is named, the others get 0. With `one_by_one`, each answer is instead scored alone.

    With `knockout`, at most that many answers are shown at once. The best of each group goes on to
    the next round, and the answers that do not reach the last round score 0.
    """

    answers_per_case = None

    def __init__(
        self,
        rotations: int | None = None,
        one_by_one: bool = False,
        seed: int = 0,
        knockout: int | None = None,
    ) -> None:
        if rotations is not None and rotations < 1:
            raise InputError("`rotations` must be at least 1.")
        if knockout is not None and knockout < 2:
            raise InputError("`knockout` must be at least 2.")
        self._knockout = knockout
        self._rotations, self._one_by_one, self._seed = rotations, one_by_one, seed

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        if self._one_by_one:
            alone = yield from gather(judge.ask(case, [model]) for model in case.models)
            given = {call.order[0]: number(call) for call in alone}
            return Verdict(given, _best(given))
        # Shuffled for each question, or with few rotations one model would keep one place.
        field = Random(f"{self._seed} {case.item.id}").sample(case.models, len(case.models))
        while len(field) > (self._knockout or len(field)):
            number_of_groups = ceil(len(field) / (self._knockout or 1))
            groups = (field[n::number_of_groups] for n in range(number_of_groups))
            field = yield from gather(self._going_on(case, judge, group) for group in groups)
        final = yield from self._ranked(case, judge, field)
        return replace(final, scores={model: final.scores.get(model, 0.0) for model in case.models})

    def _going_on(self, case: Case, judge: Judge, group: list[str]) -> Steps[str]:
        if len(group) == 1:
            return group[0]
        scores: Mapping[str, Any] = (yield from self._ranked(case, judge, group)).scores
        return max(group, key=scores.__getitem__)

    def _ranked(self, case: Case, judge: Judge, start: list[str]) -> Steps[Verdict]:
        size = len(start)
        if size > len(ascii_uppercase):
            raise InputError(f"{case.item.where}: at most 26 answers can be ranked, not {size}.")
        turns = min(self._rotations or size, size)
        orders = [start[k:] + start[:k] for k in (n * size // turns for n in range(turns))]
        letters = list(ascii_uppercase[:size])
        calls = yield from gather(judge.ask(case, order, letters=letters) for order in orders)
        rankings = list(map(ranked, calls))
        scores = {
            model: fmean(
                100 * (1 - named.index(model) / (size - 1)) if model in named else 0
                for named in rankings
            )
            for model in start
        }
        firsts = fmean(named[0] == _best(scores) for named in rankings)
        return Verdict(scores, _best(scores), confidence=firsts if turns > 1 else None)


def _best(scores: Mapping[str, float]) -> str:
    best, *level = (m for m, score in scores.items() if score >= max(scores.values()) - 1e-9)
    return "tie" if level else best
