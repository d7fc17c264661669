"""How often each class is given."""

from collections.abc import Iterator, Sequence

from judgebench import Aggregator, Class, Figure, Judgment, Table, stats
from judgebench_plugins.aggregators.grouping import by_model
from judgebench_plugins.aggregators.shares import share
from judgebench_plugins.protocols.readings import class_named


class ClassRates(Aggregator):
    """`CLASS_rate` for each top class, and a table of those below. `report` is the headline.

    With `ignoring`, `decided_CLASS_rate` gives it again without the answers in that class.
    Each class in `claims` gets `CLASS_claim_rate`, its share of all the claims.
    """

    def __init__(
        self,
        report: str | None = None,
        ignoring: str | None = None,
        only: list[str] | None = None,
        claims: list[str] | None = None,
        classes: Sequence[Class] = (),
        seed: int = 0,
    ) -> None:
        self._classes, self._seed = classes, seed
        self._tops = [class_named(n, classes) for n in only or ()] or [
            c for c in classes if not c.depth
        ]
        self._of_claims = [class_named(name, classes) for name in claims or ()]
        self._report = class_named(report, classes) if report else None
        self._ignoring = class_named(ignoring, classes) if ignoring else None

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for model, cases in by_model(judgments).items():
            for one in self._tops:
                estimate = self._rate(one, cases)
                yield Figure.over(cases, model, f"{one.name}_rate", estimate, one == self._report)
            for one in self._of_claims:
                seen = [(j.id, float(one.covers(path))) for j in cases for path in j.claims]
                estimate = share("", "", seen, self._seed).estimate
                yield Figure.over(cases, model, f"{one.name}_claim_rate", estimate)
            if self._ignoring and self._tops:
                one = self._report or self._tops[0]
                kept = [j for j in cases if not self._ignoring.covers(j.choice or "")]
                yield Figure.over(kept, model, f"decided_{one.name}_rate", self._rate(one, kept))

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[Table]:
        chosen = {
            m: [j.choice for j in cases if j.choice] for m, cases in by_model(judgments).items()
        }
        rows = [
            [_titled(one), *(sum(map(one.covers, paths)) for paths in chosen.values())]
            for one in self._classes
            if one.depth
        ]
        if rows := [row for row in rows if any(row[1:])]:
            yield Table("Answers in each class that was given", ["class", *chosen], rows)

    def _rate(self, one: Class, cases: Sequence[Judgment]) -> stats.Estimate:
        seen = [(j.id, float(one.covers(j.choice))) for j in cases if j.choice]
        return share("", "", seen, self._seed).estimate


def _titled(one: Class) -> str:
    return " / ".join(one.path.split("/")[1:]) + (
        f" {one.description}"[:41] if one.description else ""
    )
