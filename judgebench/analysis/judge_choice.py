"""Which judge is the cheapest that the labels show to be within a margin of the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, inf, log10
from statistics import NormalDist
from typing import Literal

from judgebench.analysis.judge_marks import Marks
from judgebench.records.results import Candidate
from judgebench.stats.differences import Difference
from judgebench.stats.intervals import Estimate
from judgebench.stats.likelihood import Z

MOST_LABELS = 10_000
"""More than this is not a realistic number to ask for."""
_LEVEL = 0.05


@dataclass(frozen=True)
class _Test:
    """That a rival's lead is less than `allowed`."""

    lead: Difference
    allowed: float
    z: float

    @property
    def limits(self) -> tuple[float, float, float]:
        """The least lead, the lead that was seen, and the greatest."""
        value, low, high = self.lead.estimate.value, self.lead.estimate.low, self.lead.estimate.high
        if value is None or low is None or high is None:
            return -inf, value or 0, inf
        return value + (low - value) * self.z / Z, value, value + (high - value) * self.z / Z

    @property
    def passes(self) -> bool:
        return self.limits[2] < self.allowed

    def growth_needed(self) -> float:
        """By what share the labels must grow to settle it, if the true lead is the one seen."""
        room = replace(self.lead, estimate=Estimate(self.limits[1] - self.allowed))
        needed = room.questions_needed(2 * NormalDist().cdf(-self.z), by_interval=True)
        return inf if needed is None else needed / self.lead.questions - 1


def candidates(
    marks: Marks, costs: Mapping[str, float | None], objections: Sequence[str | None], margin: float
) -> list[Candidate]:
    """What the labels show of each judge. `costs` names them, in the order of `marks`.

    A judge must pass against every other, so it does not matter which one only looks the best.
    Any judge could pass by luck, so they all share the 5% chance of that (Bonferroni).
    """
    z = -NormalDist().inv_cdf(_LEVEL / len(costs))
    found: list[Candidate] = []
    for judge, (name, objection) in enumerate(zip(costs, objections, strict=True)):
        others = [rival for rival in range(len(costs)) if rival != judge]
        tests = [_Test(marks.behind(judge, rival), margin, z) for rival in others]
        _, behind, most = map(max, zip(*(test.limits for test in tests), strict=True))
        constant = _Test(marks.behind(judge, None), 0, z)
        # With a rare class, even a judge that misses most of it can be within the margin.
        leader = others[[test.limits[1] for test in tests].index(behind)]
        half = _Test(marks.behind(judge, leader, halfway=True), 0, z)
        tests += [constant, half]
        verdict: Literal["good enough", "worse", "undecided", "unfit"] = "undecided"
        if objection:
            verdict = "unfit"
        elif any(test.limits[0] > test.allowed for test in tests):
            verdict = "worse"
        elif all(test.passes for test in tests):
            verdict = "good enough"
        labels = int(marks.labels[marks.is_asked[judge]].sum())
        more = _more_labels(tests, labels) if verdict == "undecided" else None
        found.append(
            {
                "judge": name,
                "verdict": verdict,
                "cost_per_1000_usd": costs[name],
                "behind": behind,
                "behind_at_most": most if most < inf else None,
                "beats_constant": constant.passes,
                "keeps_half": half.passes,
                "labels": labels,
                "no_verdict": marks.lacking(judge),
                "more_labels": more,
                "objection": objection,
            }
        )
    return sorted(found, key=_by_cost)


def recommended(found: Sequence[Candidate]) -> Candidate | None:
    return next((one for one in found if one["verdict"] == "good enough"), None)


def meanwhile(found: Sequence[Candidate]) -> Candidate | None:
    """With no judge to recommend, the one that leads, if it is shown to be of any use."""
    usable = (one for one in found if one["verdict"] == "undecided" and one["beats_constant"])
    return min(usable, key=lambda one: one["behind"], default=None)


def _by_cost(one: Candidate) -> tuple[float, float]:
    cost = one["cost_per_1000_usd"]
    return inf if cost is None else cost, one["behind"]


def _more_labels(tests: Sequence[_Test], labels: int) -> int | None:
    """One test is enough to rule a judge out, but it must pass them all to be good enough."""
    failing = [test.growth_needed() for test in tests if test.limits[1] > test.allowed]
    growth = min(failing) if failing else max(t.growth_needed() for t in tests if not t.passes)
    if (more := max(growth * labels, 10)) > MOST_LABELS:
        return None
    step = 10 ** max(1, floor(log10(more)) - 1)
    return int(step * ceil(more / step))
