"""Test which of a task's models are really ahead of which, in the metric of a leaderboard."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from judgebench.analysis.difference import PairedTest, paired_tests
from judgebench.hooks.aggregator import Measure
from judgebench.records.results import MetricRow, is_row_of

_MOST_TO_COMPARE = 12

Leads = dict[tuple[str, str], PairedTest]


def measures_of(rows: Sequence[MetricRow], measures: Iterable[Measure]) -> dict[str, Measure]:
    """By model, the measure that each of these rows is the figure of."""
    by_model = {row["model"]: row for row in rows}
    return {
        measure.model: measure
        for measure in measures
        if measure.model in by_model and is_row_of(by_model[measure.model], measure.metric)
    }


def leads(measures: Mapping[str, Measure], pairs: Iterable[tuple[str, str]]) -> Leads:
    """The first model of each pair minus the second, where both have cases in common."""
    known = [pair for pair in pairs if measures.keys() >= set(pair)]
    tests = paired_tests((measures[one], measures[other]) for one, other in known)
    return {pair: test for pair, test in zip(known, tests, strict=True) if test}


def leads_in_order(measures: Mapping[str, Measure], ranked: Sequence[str]) -> Leads:
    """Each model against each below it. With many models, only the first is tested."""
    if len(ranked) > _MOST_TO_COMPARE:
        return leads(measures, ((ranked[0], other) for other in ranked[1:]))
    return leads(measures, combinations(ranked, 2))
