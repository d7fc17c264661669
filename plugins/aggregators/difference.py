"""Paired differences between models."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import nan

from judgebench import Aggregator, Criterion, Figure, InputError, Judgment, Table, stats
from judgebench_plugins.aggregators.shares import worded

Outcomes = dict[tuple[str, int, str], tuple[float, float]]
"""A numerator and a denominator, by id, turn and opponent."""

LEVEL = 0.05


@dataclass(frozen=True)
class _Comparison:
    first: str
    second: str
    metric: str
    name: str
    changes: dict[str, float]
    """Each question's own difference, by id."""
    cases: int
    left_out: int
    difference: stats.Difference


class Differences(Aggregator):
    """The second model of each pair minus the first, on the cases that both have a score for.

    By default, each model against the baseline if that was graded too, or else all pairs.
    """

    def __init__(
        self,
        pairs: list[tuple[str, str]] | None = None,
        baseline: str | None = None,
        models: Sequence[str] = (),
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
        score_name: str = "mean_score",
        seed: int = 0,
    ) -> None:
        self._pairs, self._score_name = pairs, score_name
        self._places = {model: place for place, model in enumerate(models)}
        self._baseline = baseline
        self._spans = {c.name: c.scale[1] - c.scale[0] for c in criteria} | {
            score_name: scale[1] - scale[0],
            "win_rate": 100,
        }
        self._seed = seed

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())  # a test for each group would multiply the false findings

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        comparisons = list(self._comparisons(judgments))
        corrected = stats.holm([c.difference.p for c in comparisons])
        for c, p in zip(comparisons, corrected, strict=True):
            needed = c.difference.questions_needed(LEVEL / len(comparisons))
            more = 0 if p < LEVEL else needed and max(needed - len(c.changes), 1)
            extra = {
                "of": c.metric,
                "p": p,
                "p_uncorrected": c.difference.p,
                "questions_needed": more,
            }
            yield Figure(
                c.name,
                "difference",
                c.difference.estimate,
                c.cases,
                c.left_out,
                headline=True,
                extra=extra,
            )

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        if not figures:
            return
        paired = list(zip(self._comparisons(judgments), figures, strict=True))
        top, figure = min(paired, key=lambda pair: pair[0].difference.p)
        if moved := _moved_most(top, judgments):
            columns = ["id", "change", "question"][: 3 if any(row[2] for row in moved) else 2]
            rows = [row[: len(columns)] for row in moved]
            yield Table(f"The questions that moved most: {top.name}", columns, rows)
        if len(paired) == 1:
            yield _conclusion(top, figure)
            return
        real = sum(f.extra["p"] < LEVEL for f in figures)
        clearest = f" The clearest: {_conclusion(top, figure)}" if real else ""
        yield (
            f"{real} of the {len(figures)} differences {'is' if real == 1 else 'are'} real, "
            f"allowing for that many tests.{clearest}"
        )

    def _comparisons(self, judgments: Sequence[Judgment]) -> Iterator[_Comparison]:
        outcomes = _outcomes(judgments, self._score_name)
        totals = Counter(model for judgment in judgments for model in judgment.models)
        for first, second in self._pairs or self._default_pairs(outcomes):
            for metric, ours in outcomes.get(first, {}).items():
                theirs = outcomes.get(second, {}).get(metric, {})
                keys = [
                    (key, other)
                    for key in sorted(ours)
                    if (other := _counterpart(key, first, second)) in theirs
                ]
                if not keys:
                    raise InputError(f"{first} and {second} have no scored case in common.")
                (a, a_over), (b, b_over) = (
                    zip(*rows, strict=True)
                    for rows in ([ours[k] for k, _ in keys], [theirs[k] for _, k in keys])
                )
                ids = [key[0] for key, _ in keys]
                found = stats.paired_difference(
                    a, b, ids, over=(a_over, b_over), span=self._spans.get(metric), seed=self._seed
                )
                name = f"{second} - {first}" + (f": {metric}" if len(outcomes[first]) > 1 else "")
                before, after = _by_question(ids, a, a_over), _by_question(ids, b, b_over)
                left_out = max(totals[first], totals[second]) - len(keys)
                yield _Comparison(
                    first,
                    second,
                    metric,
                    name,
                    {id_: after[id_] - before[id_] for id_ in before},
                    len(keys),
                    left_out,
                    found,
                )

    def _default_pairs(
        self, outcomes: Mapping[str, Mapping[str, Outcomes]]
    ) -> list[tuple[str, str]]:
        baseline = self._baseline or ""
        others = [model for model in outcomes if model != baseline]
        others.sort(key=lambda model: self._places.get(model, 0))
        # A baseline of battles is everybody's opponent, so the others are compared through it.
        if baseline in outcomes and (len(others) == 1 or "win_rate" not in outcomes[baseline]):
            return [(baseline, model) for model in others]
        if len(others) == 1:
            raise InputError(
                f"there is only {others[0]} here. Name two sources, or one with several models."
            )
        return list(combinations(others, 2))


def _outcomes(judgments: Sequence[Judgment], score_name: str) -> dict[str, dict[str, Outcomes]]:
    """By model, and by the metric that they add up to."""
    found: dict[str, dict[str, Outcomes]] = {}

    def put(
        j: Judgment, model: str, metric: str, top: float, bottom: float = 1, opponent: str = ""
    ) -> None:
        found.setdefault(model, {}).setdefault(metric, {})[j.id, j.turn, opponent] = (top, bottom)

    for j in (judgment for judgment in judgments if judgment.ok):
        model = j.models[-1]
        if len(j.models) > 2:
            for one in j.models:
                put(j, one, score_name, j.scores[one])
        elif j.winner:
            for one, other in (j.models, j.models[::-1]):
                put(j, one, "win_rate", 100 * j.points(one) * j.strength, j.strength, other)
        elif not j.scores:
            raise InputError(
                "these judgments have classes, and no scores to compare. Set the protocol's "
                "`passing`."
            )
        elif len(j.models) == 2:
            put(j, model, "relative_score", 100 * j.scores[model], j.scores[j.models[0]])
        else:
            score = j.scores[model]
            for metric, value in (
                score.items() if isinstance(score, Mapping) else [(score_name, score)]
            ):
                put(j, model, metric, value)
    return found


def _by_question(
    ids: Sequence[str], tops: Sequence[float], bottoms: Sequence[float]
) -> dict[str, float]:
    sums: dict[str, tuple[float, float]] = {}
    for id_, top, bottom in zip(ids, tops, bottoms, strict=True):
        so_far = sums.get(id_, (0, 0))
        sums[id_] = (so_far[0] + top, so_far[1] + bottom)
    return {id_: top / bottom if bottom else nan for id_, (top, bottom) in sums.items()}


def _counterpart(key: tuple[str, int, str], first: str, second: str) -> tuple[str, int, str]:
    """The other model's case: against the same opponent, or the other side of their own battle."""
    id_, turn, opponent = key
    if opponent == second:
        return id_, turn, first
    # A run's name is added to a model that is in several runs, and then to its opponents too.
    ours, theirs = (re.search(r" \([^()]*\)$", model) for model in (first, second))
    if ours and theirs and opponent.endswith(ours[0]):
        return id_, turn, opponent.removesuffix(ours[0]) + theirs[0]
    return key


def _moved_most(comparison: _Comparison, judgments: Sequence[Judgment]) -> list[list[object]]:
    texts = {
        j.id: " ".join(j.item.questions[0].split())
        for j in judgments
        if j.item and j.item.questions
    }
    changes = [change for change in comparison.changes.items() if abs(change[1]) > 1e-9]
    changes.sort(key=lambda change: -round(abs(change[1]), 9))
    shortened = {id_: text if len(text) <= 50 else text[:49] + "…" for id_, text in texts.items()}
    return [[id_, float(change), shortened.get(id_, "")] for id_, change in changes[:5]]


def _conclusion(comparison: _Comparison, figure: Figure) -> str:
    estimate, p, more = figure.estimate, figure.extra["p"], figure.extra["questions_needed"]
    chance = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    facts = f"{worded(estimate, '', 2)} in {comparison.metric}, {chance}"
    if p < LEVEL:
        verb = "better" if (estimate.value or 0) > 0 else "worse"
        return f"{comparison.second} is {verb} than {comparison.first}: the difference is {facts}."
    settle = (
        f"; if that is the true size, about {more:,} more questions would show it" if more else ""
    )
    return (
        f"{comparison.second} and {comparison.first} cannot be told apart: the difference is "
        f"{facts}{settle}."
    )
