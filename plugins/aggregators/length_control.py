"""The win rate that a model would have if its answers were as long as the baseline's."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from judgebench import Aggregator, Figure, InputError, Judgment, Measure
from judgebench.analysis.grouping import by_model
from judgebench.analysis.style import style_of
from judgebench.analysis.win_rate import percent_won
from judgebench.records.rows import text_id
from judgebench.stats.logistic import best_penalty, lasso_logistic, sigmoid

_FEWEST = 30


@dataclass(frozen=True)
class _Calibration:
    metric: str
    difficulty: dict[str, float]
    """By the id of each question, in the order of the benchmark's file."""
    anchors: np.ndarray
    """Rows of length term, difficulty, 0 for the intercept, and preference."""


class LengthControl(Aggregator):
    """Fits each model's points on its lead in length and on the question's difficulty.

    The asset `calibration` has `index` and `instruction_difficulty` for the rows of the asset
    `questions`. If it also has `preference` and `std_delta_len`, those rows join each fit at
    `anchor_weight`, which holds the effect of length steady. Each kind of fit has its own name.
    """

    metrics = ("lc_win_rate", "lc_noreg_win_rate", "lc_minimal_win_rate")

    def __init__(
        self,
        asset: Callable[[str], Any],
        calibration: str | None = None,
        questions: str = "questions",
        text: str = "instruction",
        anchor_weight: float = 0.1,
        baseline: str | None = None,
        seed: int = 0,
    ) -> None:
        self._asset, self._names = asset, (calibration, questions, text)
        self._anchor_weight, self._baseline, self._seed = anchor_weight, baseline, seed
        self._problem = ""

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        for model, cases in by_model(judgments, without=self._baseline).items():
            scored = [j for j in cases if j.ok and len(j.models) == 2 and style_of(j, model)]
            if len(scored) < _FEWEST:
                continue
            known = self._calibration
            if not all(j.id in known.difficulty for j in scored):
                known = _UNCALIBRATED
            places = {id_: place for place, id_ in enumerate(known.difficulty)}
            scored.sort(key=lambda j: places[j.id] if places else j.item.position)  # type: ignore[union-attr]
            yield Measure(
                model,
                known.metric,
                [*scored, *(case for case in cases if not case.ok)],
                percent_won,
                (0, 100),
                headline=known.metric == "lc_win_rate",
                statistic=_Fit(scored, model, known, self._anchor_weight),
                plain_metric="win_rate",
                seed=self._seed,
                refit=partial(self._of_model, model),
            )

    def _of_model(self, model: str, cases: Sequence[Judgment]) -> Iterator[Measure]:
        return (measure for measure in self.measures(cases) if measure.model == model)

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        if not figures:
            yield f"Length control takes at least {_FEWEST} scored questions, with their answers."
        elif self._names[0] and (metric := figures[0].metric) != "lc_win_rate":
            cause = self._problem or "its calibration file has no anchors, or other questions."
            yield f"{metric} is a simpler fit, and is not the leaderboard's lc_win_rate: {cause}"

    @cached_property
    def _calibration(self) -> _Calibration:
        name, questions, text = self._names
        if not name:
            return _UNCALIBRATED
        try:
            rows = self._asset(name)
            by_index = {int(r["index"]): float(r["instruction_difficulty"]) for r in rows}
            ids = [text_id([row[text]]) for row in self._asset(questions)]
            difficulty = {id_: by_index[index] for index, id_ in enumerate(ids)}
            anchors = [
                (
                    np.tanh(float(r["std_delta_len"])),
                    float(r["instruction_difficulty"]),
                    0,
                    float(r["preference"]),
                )
                for r in rows
                if r.get("preference")
            ]
        except InputError as error:  # the calls are paid for by now, so give what can be had
            self._problem = str(error).splitlines()[0]
            return _UNCALIBRATED
        except (LookupError, TypeError, ValueError) as error:
            self._problem = f"the asset {name} is not a calibration file ({error!r})."
            return _UNCALIBRATED
        metric = "lc_win_rate" if anchors else "lc_noreg_win_rate"
        return _Calibration(metric, difficulty, np.reshape(anchors, (-1, 4)))


_UNCALIBRATED = _Calibration("lc_minimal_win_rate", {}, np.empty((0, 4)))


class _Fit:
    """One model's length-controlled win rate, on any draw of its cases.

    The spread of its leads in length, and the penalty, are those of all its cases.
    """

    def __init__(
        self, cases: Sequence[Judgment], model: str, known: _Calibration, anchor_weight: float
    ) -> None:
        self._cases, self._model, self._known = cases, model, known
        self._anchor_weight = anchor_weight

    def __call__(self, cases: Sequence[Judgment], model: str) -> float:
        own = self._rows(cases)
        _, *slope, intercept = lasso_logistic(*self._design(own), self._penalty)
        rate = at_equal_length(intercept, sum(slope), own[:, 1], own[:, 4])
        return rate if model == self._model else 100 - rate

    @cached_property
    def _features(self) -> dict[tuple[Any, ...], tuple[float, ...]]:
        """The last is a weight, with which a model's answers to one question count as one."""
        cases = self._cases
        sizes = Counter((case.id, case.turn, case.models) for case in cases)
        weights = np.array([1 / sizes[c.id, c.turn, c.models] if c.sample else 1 for c in cases])
        leads = np.array([_lead_of_opponent(case, self._model) for case in cases])
        squares = weights * (leads - np.average(leads, weights=weights)) ** 2
        lengths = np.tanh(leads / (np.sqrt(squares.sum() / max(weights.sum() - 1, 1)) or 1))
        difficulty = self._known.difficulty
        return {
            _key(case): (length, difficulty.get(case.id, 0), 1, weight)
            for case, length, weight in zip(cases, lengths.tolist(), weights.tolist(), strict=True)
        }

    @cached_property
    def _penalty(self) -> float:
        places: dict[object, int] = {}
        own = [
            places.setdefault((case.id, case.turn) if case.sample else id(case), len(places))
            for case in self._cases
        ]
        anchors = len(self._known.anchors)
        units = np.array([*range(anchors), *(anchors + place for place in own)])
        return best_penalty(*self._design(self._rows(self._cases)), units)

    def _rows(self, cases: Sequence[Judgment]) -> np.ndarray:
        features = self._features
        rows = np.array([(*features[_key(case)], case.points(self._model)) for case in cases])
        return rows[:, [0, 1, 2, 4, 3]]  # as the anchors' rows, and then the weight

    def _design(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        table = np.vstack([self._known.anchors, own[:, :4]])
        columns = [0, 1, 2] if self._known.difficulty else [0, 2]
        weights = np.append(np.full(len(self._known.anchors), self._anchor_weight), own[:, 4])
        return table[:, columns], table[:, 3], weights


def at_equal_length(
    intercept: float, slope: float, difficulty: np.ndarray, weights: np.ndarray | None = None
) -> float:
    return float(100 * np.average(sigmoid(intercept + slope * difficulty), weights=weights))


def _key(case: Judgment) -> tuple[Any, ...]:
    return case.id, case.turn, case.models, case.sample


def _lead_of_opponent(judgment: Judgment, model: str) -> float:
    lengths = {name: (style_of(judgment, name) or [0])[0] for name in judgment.models}
    return sum(lengths.values()) - 2 * lengths[model]
