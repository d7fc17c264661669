"""`--stop-when-decided`: judge questions in random order until the best model is known."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean

from judgebench.errors import InputError
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import Case, Item, Judgment
from judgebench.records.figures import Figure
from judgebench.records.results import Summary, TaskFacts, is_row_of
from judgebench.runner.loaded_task import LoadedTask
from judgebench.scoring.figures import metric_row
from judgebench.scoring.same_questions import first_places
from judgebench.stats.sequential import ConfidenceSequence

_SMALLEST_WAVE = 4
_WAVE_SHARE = 0.1  # of the questions so far, so at most about this share is judged in vain


class EarlyStopping(ABC):
    """Hands out one task's questions in waves, and is told their judgments in the same order.

    The tests need a mean of bounded values. They take the plain mean of the headline's values, and
    say so where the headline weighs them or is another statistic of them.
    """

    def __init__(self, task: LoadedTask, seed: int) -> None:
        self.task, self._metrics = task, task.metrics()
        questions: dict[int, list[Item]] = {}
        places = first_places(task.items, (item.first_turn for item in task.items), task.spec)
        for place, item in zip(places.tolist(), task.items, strict=True):
            questions.setdefault(place, []).append(item)
        self._total, self._asked = len(questions), 0
        self._order = random.Random(seed).sample(list(questions.values()), self._total)
        """Each question, as the rows that ask it."""
        self._is_last_row = (item is rows[-1] for rows in self._order for item in rows)
        self._of_question: list[Judgment] = []
        self._weights: set[float] = set()

    @property
    @abstractmethod
    def decided(self) -> bool: ...

    def add(self, judgments: Sequence[Judgment]) -> None:
        """Take in the cases of the next row."""
        self._of_question += judgments
        if next(self._is_last_row):
            self._add_question(self._of_question)
            self._of_question = []

    @abstractmethod
    def _add_question(self, judgments: Sequence[Judgment]) -> None: ...

    @abstractmethod
    def facts(self) -> TaskFacts:
        """What the run folder records of the stopping."""

    @abstractmethod
    def add_figures(self, summary: Summary) -> None:
        """The conclusion, and intervals that allow for the stopping."""

    def needs(self, model: str) -> bool:
        """Whether the model's answers to the next wave will be judged."""
        return True

    def wants(self, case: Case) -> bool:
        return all(map(self.needs, case.models))

    def waves(self) -> Iterator[list[Item]]:
        while self._asked < self._total and not self.decided:
            size = max(_SMALLEST_WAVE, int(_WAVE_SHARE * self._asked))
            wave = self._order[self._asked : self._asked + size]
            self._asked += len(wave)
            yield list(chain(*wave))
        asked = {item.id for rows in self._order[: self._asked] for item in rows}
        self.task.items = [item for item in self.task.items if item.id in asked]  # none is missing

    def _value(self, measure: Measure) -> float:
        """Of one model on one question."""
        self._weights.update(map(measure.weight, measure.cases) if measure.weight else ())
        return fmean(value for _, value in measure.observations)

    def _metric(self, measure: Measure) -> str:
        if len(self._weights) > 1 or len(set(map(len, self._order))) > 1:
            return f"unweighted_{measure.metric}"
        if measure.per or measure.statistic:
            return measure.plain_metric or f"mean_value_of_{measure.metric}"
        return measure.metric

    def _no_scale(self, models: Sequence[str]) -> InputError:
        return InputError(
            f"--stop-when-decided needs a metric with a scale, and {self.task.name} has none "
            f"for {' and '.join(models)}."
        )

    def _set_intervals(
        self, summary: Summary, metric: str, sequences: Mapping[str, ConfidenceSequence]
    ) -> None:
        for row in summary.rows(self.task.name):
            if row["model"] in sequences and is_row_of(row, metric):
                estimate = sequences[row["model"]].estimate
                row["low"], row["high"] = estimate.low, estimate.high


class BetterOfTwo(EarlyStopping):
    """Two models on one task, or one model and its baseline."""

    def __init__(self, task: LoadedTask, rehearsed: Sequence[Judgment], seed: int) -> None:
        super().__init__(task, seed)
        lineups = task.lineups
        if len(lineups) == 2 and len(lineups[0]) <= 2:
            self._models = [lineup[-1] for lineup in lineups]
        elif len(lineups) == 1 and len(lineups[0]) == 2:
            self._models = list(lineups[0])
        else:
            raise InputError(
                "--stop-when-decided needs at least two models, each scored alone or against one "
                f"baseline. {task.name} has {len(task.answers)} here"
                + (", which it judges together." if len(task.answers) > 2 else ".")
            )
        self._models.sort(key=[task.setup.compiled.baseline, *task.answers].index)
        self._measure: Measure | None = None
        self._gap: ConfidenceSequence | None = None
        self._each: list[ConfidenceSequence] = []
        if rehearsed and all(judgment.ok for judgment in rehearsed):
            self._measures(rehearsed)

    @property
    def decided(self) -> bool:
        return bool(self._gap and self._gap.side)

    @property
    def is_early(self) -> bool:
        return self.decided and self._asked < self._total

    def facts(self) -> TaskFacts:
        return {"stopped_early": self.is_early}

    def _add_question(self, judgments: Sequence[Judgment]) -> None:
        """A question that is not fully scored is passed over."""
        if not judgments or not all(judgment.ok for judgment in judgments):
            return
        measures = self._measures(judgments)
        if not all(measure.observations for measure in measures):
            return
        if not self._gap:
            self._measure = measures[1]
            low, high = self._measure.scale or (0, 0)
            self._gap = ConfidenceSequence(low - high, high - low)
            self._each = [ConfidenceSequence(low, high) for _ in measures]
        values = list(map(self._value, measures))
        self._gap.add(values[1] - values[0])
        for sequence, value in zip(self._each, values, strict=True):
            sequence.add(value)

    def add_figures(self, summary: Summary) -> None:
        if not (self._gap and self._measure):
            return
        name, metric, gap = self.task.name, self._metric(self._measure), self._gap.estimate
        if self.is_early:
            self._set_intervals(summary, metric, dict(zip(self._models, self._each, strict=True)))
        first, second = self._models
        figure = Figure(f"{second} - {first}", "difference", gap, self._gap.count)
        summary.metrics.append(metric_row(name, "all", replace(figure, extra={"of": metric})))
        is_second = (self._gap.side > 0) != bool(self._measure.lower_is_better)
        better = "higher" if self._measure.lower_is_better is None else "better"
        verdict = (
            f"{second if is_second else first} is" if self.decided else "neither is shown to be"
        )
        when = f"Stopped early, after {self._asked:,} of" if self.is_early else "After all"
        text = (
            f"{when} {self._total:,} questions, {verdict} {better}: {second} minus {first} is "
            f"{gap.value:.3g} in {metric.replace('_', ' ')} ({gap.low:.3g} to {gap.high:.3g}, an "
            "interval that allows for stopping)."
        )
        summary.conclusions.append({"task": name, "text": text, "leads": True})

    def _measures(self, judgments: Sequence[Judgment]) -> list[Measure]:
        found = self._metrics.headline_measures(judgments)
        known = [found[model][0] for model in self._models if model in found]
        if not known or not known[0].scale:
            raise self._no_scale(self._models)
        # A baseline has no figure of its own, but it stands in the other model's cases.
        return [found[m][0] if m in found else replace(known[0], model=m) for m in self._models]
