"""Make one number of a completion's judgments: a weighted mean of scores, criteria and checks."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from statistics import fmean
from typing import NamedTuple

from judgebench.errors import InputError, listed, suggest
from judgebench.records.cases import Judgment
from judgebench.runner.compiling import RunSetup, TaskSetup
from judgebench.scoring.answer_rows import Part, lowest_score, parts_of

RewardFrom = str | Mapping[str, float] | None

_PERCENT = (0, 100)


class _Term(NamedTuple):
    part: Part
    task: TaskSetup
    weight: float = 1

    @property
    def is_battle(self) -> bool:
        return self.task.protocol.answers_per_case != 1

    @property
    def scale(self) -> tuple[float, float]:
        if self.part.criterion:
            return self.task.compiled.scales[self.part.criterion]
        return _PERCENT if self.part.rule else self.task.compiled.scale


class Formula:
    def __init__(self, run: RunSetup, reward_from: RewardFrom) -> None:
        self._tasks, self._is_chosen = run.tasks, reward_from is not None
        self._groups = run.groups
        self._terms = [_Term(p, t) for t in run.tasks for p in parts_of(t.name, t.compiled)]
        if reward_from is not None:
            self._terms = list(_weighted(self._terms, reward_from))
            if not self._terms:
                raise InputError("reward_from needs a weight that is not 0.")
        self._mixes_scales = len({term.part.task for term in self._terms}) > 1

    def check(self) -> None:
        """Raise if these tasks give no reward. A `Grader` can still grade with them."""
        if self._groups and not self._is_chosen:
            raise InputError(
                f"the average of {self._groups[-1].spec.group} is no reward. Give each task its "
                "weight, as in Grader(…, reward_from={TASK: 2, OTHER: 1})."
            )
        first = self._tasks[0].compiled.spec
        for task in self._tasks:
            spec, size = task.compiled.spec, task.protocol.answers_per_case
            has_baseline = size == 2 and spec.baseline and spec.baseline.source
            if spec.cases or not (size == 1 or has_baseline):
                raise InputError(
                    f"{spec.name} compares answers with each other, so it has no reward for one "
                    "alone. Use a task such as single, rubric or checklist."
                )
            if bool(spec.questions) != bool(first.questions):
                raise InputError(
                    f"only one of {first.name} and {spec.name} has its own questions, so they "
                    "cannot make one reward. Make one Grader for each."
                )
            if len(spec.criteria) > 1 and not (spec.is_checks or self._is_chosen):
                weights = {term.part.criterion or term.part.task: 1 for term in self._terms}
                raise InputError(
                    f"{spec.name} gives a score for each of {listed(spec.criteria)}. Say which "
                    f"makes the reward: Grader(…, reward_from={next(iter(spec.criteria))!r}), or "
                    f"reward_from={weights} for a weighted mean."
                )
        for term in self._terms:
            is_open = not (isfinite(term.scale[0]) or term.is_battle)
            if is_open and (self._mixes_scales or term.weight < 0):
                raise InputError(
                    f"the scores of {term.part.task} have no fixed scale here, so they cannot be "
                    "weighted. Give the trainer a Grader of its own for that task."
                )

    def value(self, judgments: Sequence[Judgment], at_worst: bool = False) -> float | None:
        """None if no weighted task takes this question. Several turns give their mean."""
        values, weights = [], []
        for term in self._terms:
            if own := [judgment for judgment in judgments if judgment.task == term.part.task]:
                values.append(fmean(self._value(term, judgment, at_worst) for judgment in own))
                weights.append(abs(term.weight))
        return fmean(values, weights) if values else None

    def _value(self, term: _Term, judgment: Judgment, at_worst: bool) -> float:
        low, high = _PERCENT if judgment.winner or (at_worst and term.is_battle) else term.scale
        if at_worst:
            value = (lowest_score(term.part, judgment) or low) if term.weight > 0 else high
        else:
            value = _score(term.part, judgment)
        value = value if term.weight > 0 else low + high - value
        return 100 * (value - low) / (high - low) if self._mixes_scales else value


def _score(part: Part, judgment: Judgment) -> float:
    model = judgment.models[-1]
    if judgment.winner:
        return 100 * judgment.points(model)
    if model not in judgment.scores:
        raise InputError(
            f"{judgment.task} gives classes and no scores. Name the class that scores 100 with "
            'overrides={"protocol.passing": "CLASS"}.'
        )
    score = judgment.scores[model]
    return float(score[part.criterion] if isinstance(score, Mapping) else score)


def _weighted(terms: Sequence[_Term], reward_from: str | Mapping[str, float]) -> Iterator[_Term]:
    def names(part: Part) -> set[str]:
        return {part.criterion or part.task, _full_name(part)}

    for name, weight in ({reward_from: 1} if isinstance(reward_from, str) else reward_from).items():
        found = [term for term in terms if name in names(term.part)]
        if not found:
            hint = suggest(name, {one for term in terms for one in names(term.part)})
            raise InputError(f"reward_from: there is no score, criterion or check {name!r}. {hint}")
        if found[1:]:
            ways = listed((_full_name(term.part) for term in found), separator=" or ")
            raise InputError(f"reward_from: several tasks have {name!r}. Write {ways}.")
        if not isinstance(weight, int | float) or not isfinite(weight):
            raise InputError(f"reward_from: the weight of {name!r} must be a number.")
        if weight < 0 and found[0].part.is_check:
            raise InputError(
                f"reward_from: the check {name} cannot have a negative weight, or a completion "
                "would gain by making it raise an error. Write it so that a good answer passes."
            )
        if weight:
            yield found[0]._replace(weight=weight)


def _full_name(part: Part) -> str:
    return f"{part.task}.{part.criterion or 'score'}"
