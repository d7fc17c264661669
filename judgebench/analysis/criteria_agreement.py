"""Agreement with people on several criteria, some with classes and some with scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from judgebench import stats
from judgebench.analysis.label_join import Compared, join
from judgebench.analysis.shares import judge_of, worded
from judgebench.hooks.aggregator import Aggregator
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Table
from judgebench.stats.agreement import coincidences
from judgebench.stats.correlation import coefficients
from judgebench.stats.resampling import resampled

_LEVELS = {"categorical": "nominal", "graded": "ordinal", "continuous": "interval"}


class CriteriaAgreement(Aggregator):
    """`cohen_kappa` for classes and the correlations for scores, each the mean over its criteria.

    A case's fields give its `criterion`; its `kind`, which is categorical, graded or continuous;
    the `ratings` of single people, for `human_alpha`; and the `instance` that criteria share.
    """

    compare_by = "by_verdict"

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        judge = judge_of(judgments)
        labelled = [j for j in judgments if j.labels]
        classed = [j for j in labelled if j.labels[0].kind == "class"]
        scored = [j for j in labelled if j.labels[0].kind != "class"]
        for cases, metrics in (
            (classed, ["cohen_kappa"]),
            (scored, ["spearman", "pearson", "kendall"]),
        ):
            for metric in metrics if cases else ():
                estimate = self._mean(metric, join(cases, "class" if cases is classed else "score"))
                yield Figure.over(cases, judge, metric, estimate, metric == metrics[0])
        alphas = [_human_alpha(cases) for cases in _by_criterion(judgments).values()]
        if known := [alpha for alpha in alphas if np.isfinite(alpha)]:
            yield Figure(judge, "human_alpha", stats.Estimate(float(np.mean(known))), len(labelled))

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        names = {"cohen_kappa": "kappa on classes", "spearman": "Spearman on scores"}
        if said := [
            f"{names[f.metric]} is {worded(f.estimate, '', 2)}" for f in figures if f.headline
        ]:
            yield f"Against the labels, {' and '.join(said)}."

    def _mean(self, metric: str, found: Sequence[Compared]) -> stats.Estimate:
        if not found:
            return stats.Estimate(None)
        cases = [one.cases[0] for one in found]
        criteria = np.unique(
            [str(_fields(j).get("criterion")) for j in cases], return_inverse=True
        )[1]
        values = [(one.judged.value, one.votes[0]) for one in found]
        if metric == "cohen_kappa":
            pairs = np.unique(values, return_inverse=True)[1].reshape(-1, 2)
        else:
            pairs = np.array(values, float)

        def statistic(rows: np.ndarray) -> float:
            parts = (pairs[rows[criteria[rows] == number]] for number in np.unique(criteria))
            return float(np.mean([_coefficient(metric, part) for part in parts]))

        by_id = {j.id: str(_fields(j).get("instance", j.id)) for j in cases}
        instances = [by_id.get(j.question_id, j.question_id) for j in cases]
        return resampled(statistic, instances, draws=200, seed=self._seed)


def _fields(judgment: Judgment) -> Mapping[str, Any]:
    return judgment.item.fields if judgment.item else {}


def _by_criterion(judgments: Sequence[Judgment]) -> dict[str, list[Judgment]]:
    grouped: dict[str, list[Judgment]] = {}
    for judgment in judgments:
        grouped.setdefault(str(_fields(judgment).get("criterion")), []).append(judgment)
    return grouped


def _coefficient(metric: str, pairs: np.ndarray) -> float:
    if metric != "cohen_kappa":
        return coefficients(pairs)[("pearson", "spearman", "kendall").index(metric)]
    table = np.zeros((pairs.max(initial=0) + 1,) * 2)
    np.add.at(table, tuple(pairs.T), 1)
    return float(stats.cohen_kappa(table))


def _human_alpha(cases: Sequence[Judgment]) -> float:
    given = (
        [x for x in _fields(j).get("ratings") or () if x is not None and x == x] for j in cases
    )
    ratings = [own for own in given if len(own) > 1]
    values = sorted({value for own in ratings for value in own})
    if len(values) < 2:
        return np.nan
    places = {value: place for place, value in enumerate(values)}
    table = sum(coincidences([places[x] for x in own], len(values)) for own in ratings)
    level: Any = _LEVELS.get(str(_fields(cases[0]).get("kind")), "nominal")
    return float(stats.krippendorff_alpha(np.asarray(table), level, values))
