"""Figures from rankings of several answers."""

from collections.abc import Iterator, Sequence

from judgebench import Aggregator, Figure, InputError, Judgment, stats
from judgebench_plugins.aggregators.grouping import by_model


class BestRate(Aggregator):
    """`best_rate` is how often a model's answer scores highest; k that are level get 1/k each.

    `mean_rank` gives level answers the mean of their places.
    """

    metrics = ("best_rate", "mean_rank")

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for model, cases in by_model(judgments).items():
            scored = [j for j in cases if j.ok]
            if not all(len(j.scores) > 1 for j in scored):
                raise InputError("best_rate needs the scores of several answers in each case.")
            ahead = [sum(s > j.scores[model] + 1e-9 for s in j.scores.values()) for j in scored]
            level = [
                sum(abs(s - j.scores[model]) <= 1e-9 for s in j.scores.values()) for j in scored
            ]
            pairs, ids = list(zip(ahead, level, strict=True)), [j.id for j in scored]
            firsts = [100 / same if not better else 0.0 for better, same in pairs]
            ranks = [better + (same + 1) / 2 for better, same in pairs]
            most = max(len(j.models) for j in cases)
            best = stats.mean(firsts, ids, scale=(0, 100), seed=self._seed)
            yield Figure.over(cases, model, "best_rate", best, headline=True)
            rank = stats.mean(ranks, ids, scale=(1, most), seed=self._seed)
            yield Figure.over(cases, model, "mean_rank", rank)
