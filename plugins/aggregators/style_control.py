"""Win rates against a baseline, with the effect of length and markdown taken out."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from math import nan
from typing import Any

import numpy as np

from judgebench import Aggregator, Figure, InputError, Judgment, Measure, from_cell, stats
from judgebench.analysis.grouping import by_model
from judgebench.analysis.shares import worded
from judgebench.analysis.win_rate import percent_won
from judgebench.stats.logistic import sigmoid
from judgebench_plugins.aggregators.style_counts import markdown_counts, token_counter

_METRIC = "style_controlled_win_rate"
_FEWEST = 30
_MOST_STEPS = 30
_NEARLY_ZERO = 1e-4  # in percent. The fit of a model that never wins stops below this


@dataclass(frozen=True, eq=False)
class _ControlledRate(Measure):
    """With few wins, the fit and its redraws both err towards 0, so their interval is too low.

    Its longer side, in log odds, is therefore used for both. One that reaches 0 or 100 has no end.
    """

    def figure(self) -> Figure:
        figure = super().figure()
        value, low, high = astuple(figure.estimate)
        if low is None or min(low, 100 - high) < _NEARLY_ZERO:
            return replace(figure, estimate=stats.Estimate(value))
        middle, *ends = (np.log(x / (100 - x)) for x in (value, low, high))
        reach = max(abs(end - middle) for end in ends)
        low, high = 100 * sigmoid(np.array([middle - reach, middle + reach]))
        return replace(figure, estimate=stats.Estimate(value, float(low), float(high)))


class StyleControl(Aggregator):
    """One logistic fit of all models' battles on their leads in length, headers, lists and bold.

    Lengths are in tokens: `tokenizer` is an asset in tiktoken's format, which goes with `pattern`.
    If it cannot be had, they are read from `stored_length`, a dotted path into each answer's row.
    """

    metrics = (_METRIC,)

    def __init__(
        self,
        asset: Callable[[str], Any],
        tokenizer: str,
        pattern: str,
        stored_length: str | None = None,
        baseline: str | None = None,
        seed: int = 0,
    ) -> None:
        self._asset, self._tokenizer, self._pattern = asset, tokenizer, pattern
        self._stored, self._baseline, self._seed = stored_length, baseline, seed
        self._problem = ""
        self._styles: dict[str, list[int]] = {}

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        entrants = self._entrants(judgments)
        scored = {model: [case for case in own if case.ok] for model, own in entrants.items()}
        battles = [(model, case) for model, own in scored.items() for case in own]
        styles = [[self._style(c, name) for name in (m, str(self._baseline))] for m, c in battles]
        if not battles or not all(map(all, styles)):
            return
        fit = _Fit(scored, np.array(styles, float))
        for model, cases in entrants.items():
            measure = _ControlledRate(model, _METRIC, cases, percent_won, (0, 100), seed=self._seed)
            refit = partial(self._beside_others, model, judgments)
            yield replace(measure, statistic=fit, plain_metric="win_rate", refit=refit)

    def _beside_others(
        self, model: str, judgments: Sequence[Judgment], own: Sequence[Judgment]
    ) -> Iterator[Measure]:
        others = [case for case in judgments if model not in case.models]
        return (measure for measure in self.measures([*others, *own]) if measure.model == model)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        measures = list(self.measures(judgments))
        note = (
            f"{_METRIC} comes from one fit over {', '.join(m.model for m in measures)}. It depends "
            "on which models are in that fit, so compare it only with figures from the same fit."
        )
        return (replace(measure.figure(), extra={"note": note}) for measure in measures)

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        if not figures and self._problem:
            yield (
                f"There is no {_METRIC}: {self._problem} Once the tokenizer is at hand, "
                "`judgebench score` gives the figure with no calls."
            )
        elif not figures:
            yield (
                f"Style control takes one baseline, and at least {_FEWEST} scored questions with "
                "their answers."
            )
        elif all(figure.estimate.value is None for figure in figures):
            yield f"There is no {_METRIC}: style cannot be told from quality in these battles."
        else:
            rates = "; ".join(f"{f.model} {worded(f.estimate, '', 1)}" for f in figures)
            yield f"With style control: {rates}."
            yield figures[0].extra["note"]
            if self._problem:
                yield f"The tokenizer is not at hand, so each length is the file's {self._stored}."

    def _entrants(self, judgments: Sequence[Judgment]) -> dict[str, list[Judgment]]:
        """The battles of each model that has enough of them."""
        battles = [
            case
            for case in judgments
            if len(case.models) == 2 and self._baseline in case.models
            if case.winner or not case.ok
        ]
        return {
            model: cases
            for model, cases in by_model(battles, without=self._baseline).items()
            if len({case.question_id for case in cases if case.ok}) >= _FEWEST
        }

    def _style(self, case: Judgment, model: str) -> list[int] | None:
        """Tokens, headers, list items and bold spans. None if they cannot be known."""
        if not case.item or len(turns := case.item.answers.get(model, ())) < case.turn:
            return None
        text = turns[case.turn - 1]
        if self._count_tokens:
            if text not in self._styles:
                self._styles[text] = [self._count_tokens(text), *markdown_counts(text)]
            return self._styles[text]
        length: Any = case.item.transcript(model).fields
        for part in (self._stored or "").split("."):
            length = from_cell(length.get(part)) if isinstance(length, Mapping) else None
        return [length, *markdown_counts(text)] if isinstance(length, int) else None

    @cached_property
    def _count_tokens(self) -> Callable[[str], int] | None:
        try:
            return token_counter(self._asset(self._tokenizer), self._pattern)
        except InputError as error:  # the calls are paid for by now, so give what can be had
            self._problem = str(error).splitlines()[0].rstrip(".") + "."
            return None


class _Fit:
    """A model's controlled win rate, on any draw of its cases.

    The other models' battles are drawn along with them, question by question. The rate is that at
    the mean style of the battles drawn, since that mean varies with the questions too.
    """

    def __init__(self, scored: Mapping[str, Sequence[Judgment]], styles: np.ndarray) -> None:
        battles = [(model, case) for model, own in scored.items() for case in own]
        self._models = list(scored)
        self._rows = {_key(model, case): row for row, (model, case) in enumerate(battles)}
        self._owner = np.repeat(np.arange(len(scored)), list(map(len, scored.values())))
        self._question = np.unique([case.question_id for _, case in battles], return_inverse=True)[
            1
        ]
        # A model's answers to one question count as one, as they do in its plain win rate.
        sizes = Counter((model, case.id, case.turn) for model, case in battles)
        self._played = np.array([c.strength / sizes[m, c.id, c.turn] for m, c in battles])
        self._points = np.array([case.points(model) for model, case in battles])
        self._leads = _leads(styles[:, 0], styles[:, 1])
        self._known: dict[int, np.ndarray] = {}

    def __call__(self, cases: Sequence[Judgment], model: str) -> float:
        place, size = self._models.index(model), len(self._rows)
        is_own, rows = self._owner == place, [self._rows[_key(model, case)] for case in cases]
        had, drawn = (np.bincount(self._question[some], minlength=size) for some in (is_own, rows))
        # A question that this model has no score on cannot be drawn, and counts once.
        times = np.where(had, drawn / np.maximum(had, 1), 1)[self._question]
        # Its own outcomes are those of `cases`, in which labels may have replaced the verdicts.
        own_points = np.bincount(rows, [case.points(model) for case in cases], size)
        played = self._played * np.where(is_own, np.bincount(rows, minlength=size), times)
        won = self._played * np.where(is_own, own_points, self._points * times)
        # Models that have the same questions get the same draws, and so share each fit.
        if (key := hash(np.append(played, won).round(9).tobytes())) not in self._known:
            models = np.eye(len(self._models))[self._owner]
            design = np.hstack([models, _standardised(self._leads, played)])
            self._known[key] = _win_rates(design, played, won, len(self._models))
        return float(self._known[key][place])


def _key(model: str, case: Judgment) -> Hashable:
    return model, case.id, case.turn, case.sample


def _leads(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Each row of the two has an answer's tokens, and then its markdown counts."""
    length = (ours[:, 0] - theirs[:, 0]) / np.maximum(ours[:, 0] + theirs[:, 0], 1)
    one, other = (side[:, 1:] / (side[:, :1] + 1) for side in (ours, theirs))
    return np.column_stack([length, (one - other) / (one + other + 1)])


def _standardised(features: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each row stands for `counts` battles. A feature that never varies is dropped."""
    varying = features[:, np.ptp(features[counts > 0], axis=0) > 1e-12]
    centred = varying - counts @ varying / counts.sum()
    return np.asarray(centred / np.sqrt(counts @ centred**2 / (counts.sum() - 1)))


def _win_rates(design: np.ndarray, played: np.ndarray, won: np.ndarray, models: int) -> np.ndarray:
    """By Newton's method, with no penalty. The first columns of `design` are the models'.

    A model that wins every battle comes to 100. If style explains the battles perfectly, its
    effect grows without end, and there are no rates.
    """
    fit = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        chance = sigmoid(design @ fit)
        curvature = (design.T * (played * chance * (1 - chance))) @ design
        step = np.linalg.lstsq(curvature, design.T @ (won - played * chance))[0]
        before = sigmoid(fit[:models])
        fit += step / max(1, np.abs(step).max() / 2)  # a long step can overshoot
        rates = sigmoid(fit[:models])
        if np.abs(np.append(rates - before, step[models:])).max() < 1e-7:
            return np.asarray(100 * rates)
    return np.full(models, nan)
