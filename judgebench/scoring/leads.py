"""Test which of a task's models are really ahead of which, in the metric of a leaderboard."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from judgebench import stats
from judgebench.hooks.aggregator import Measure
from judgebench.records.results import MetricRow, is_row_of
from judgebench.stats.differences import holm


@dataclass(frozen=True)
class Lead:
    """One model minus another, on the cases that both have."""

    estimate: stats.Estimate
    p: float
    """Allowing for the other tests that were made with it."""
    cases: int
    is_in_doubt: bool = False
    """Whether it looks real, but the cases with no score could undo it."""

    @property
    def side(self) -> int:
        """1 or -1 if the first is really higher or lower, and otherwise 0."""
        if self.p >= 0.05 or self.is_in_doubt or not self.estimate.value:
            return 0
        return 1 if self.estimate.value > 0 else -1


def behind(rows: Sequence[MetricRow], measures: Iterable[Measure]) -> dict[str, Measure]:
    """By model, the measure that each of these rows is the figure of."""
    by_model = {row["model"]: row for row in rows}
    return {
        measure.model: measure
        for measure in measures
        if measure.model in by_model and is_row_of(by_model[measure.model], measure.metric)
    }


def leads(
    measures: Mapping[str, Measure], pairs: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], Lead]:
    sizes = {
        (one, other): len(measures[one].paired_with(measures[other]))
        for one, other in pairs
        if one in measures and other in measures
    }
    found = {pair: measures[pair[0]].minus(measures[pair[1]]) for pair in sizes if sizes[pair]}
    corrected = holm([difference.p for difference in found.values()])
    tested = {}
    for (pair, difference), p in zip(found.items(), corrected, strict=True):
        lead = Lead(difference.estimate, p, sizes[pair])
        if lead.side:
            ends = measures[pair[0]].minus_at_ends(measures[pair[1]])
            others = [one.p for key, one in found.items() if key != pair]
            holds = ends is not None and all(
                Lead(end.estimate, holm([end.p, *others])[0], lead.cases).side == lead.side
                for end in ends
            )
            lead = replace(lead, is_in_doubt=not holds)
        tested[pair] = lead
    return tested
