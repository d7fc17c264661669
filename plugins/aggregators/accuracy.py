"""How often a judge picks the answer that the labels say is better."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal

from judgebench import Aggregator, Figure, Judgment, Measure, stats
from judgebench.analysis.against_labels import with_extremes
from judgebench.analysis.shares import as_headline, judge_of, share, side, worded


class Accuracy(Aggregator):
    """`accuracy` is the mean over both orders, `both_right_rate` needs both, and
    `position_consistency` needs them to agree. `macro_accuracy` weighs each group of `macro` alike.

    With `orders: net`, a pair is right if more of its orders are right than wrong.
    """

    compare_by = "by_verdict"

    metrics = ("accuracy", "both_right_rate", "position_consistency", "macro_accuracy")

    def __init__(self, macro: str | None = None, orders: Literal["mean", "net"] = "mean") -> None:
        self._macro = macro
        self._credits = _net_credits if orders == "net" else credits

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        """Not a headline: it measures the judge, and headlines are for comparing models."""

        def value(case: Judgment, _: str) -> float | None:
            earned = list(self._credits(case))
            return 100 * fmean(earned) if earned else None

        def labels(case: Judgment) -> float:
            return len(list(self._credits(case)))

        yield Measure(judge_of(judgments), "accuracy", judgments, value, (0, 100), weight=labels)

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return with_extremes(self._rates, judgments)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return with_extremes(self._figures, judgments)

    def _figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        yield from self._rates(judgments)
        seen = [(j, credit) for j in judgments for credit in self._credits(j)]
        sizes = Counter(j.groups.get(self._macro or "") for j, _ in seen)
        if len(sizes) > 1:
            weights = [1 / sizes[j.groups.get(self._macro or "")] for j, _ in seen]
            values, ids = [credit for _, credit in seen], [j.question_id for j, _ in seen]
            estimate = stats.mean(values, ids, weights=weights, scale=(0, 1))
            yield Figure.over(judgments, judge_of(judgments), "macro_accuracy", estimate.times(100))

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        accuracy = figures[0].estimate
        if accuracy.value is not None and {len(j.models) for j in judgments} == {2}:
            versus = {1: "better than", 0: "not shown to be better than", -1: "worse than"}
            yield (
                f"{figures[0].model} picks the better answer {worded(accuracy)} of the time, "
                f"which is {versus[side(accuracy, 50)]} a coin."
            )

    def _rates(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        judge = judge_of(judgments)
        seen = [(j.question_id, credit) for j in judgments for credit in self._credits(j)]
        yield as_headline(share(judge, "accuracy", seen), judgments)
        if both := [j for j in judgments if j.ok and j.by_order]:
            right = [(j.question_id, float(credit == 1)) for j in both for credit in credits(j)]
            same = [(j.question_id, float(len(set(j.by_order)) == 1)) for j in both]
            yield share(judge, "both_right_rate", right)
            yield share(judge, "position_consistency", same)


def _net_credits(judgment: Judgment) -> Iterator[float]:
    """An order that gives a tie counts for neither answer."""
    if not judgment.by_order:
        yield from credits(judgment)
        return
    first, second = map(judgment.by_order.count, judgment.models)
    winner = "tie" if first == second else judgment.models[second > first]
    yield from (float(label.winner == winner) for label in judgment.labels if label.winner)


def credits(judgment: Judgment) -> Iterator[float]:
    """For each label that names a winner, how much of the judge's verdict agrees with it."""
    for label in judgment.labels if judgment.ok else ():
        if label.winner and judgment.by_order:
            yield judgment.by_order.count(label.winner) / len(judgment.by_order)
        elif label.winner == "tie" or (label.winner and not judgment.scores):
            yield float(judgment.winner == label.winner)
        elif label.winner:  # k answers that share the top score share the credit
            best = [m for m, s in judgment.scores.items() if s >= max(judgment.scores.values())]
            best = list(judgment.models) if judgment.winner == "tie" and len(best) == 1 else best
            yield (label.winner in best) / len(best)
