"""How often each class is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice, zip_longest

from judgebench import Aggregator, Figure, Judgment, Measure, Table
from judgebench.analysis.grouping import by_model
from judgebench.hooks.readings import class_named
from judgebench.records.rubrics import Class
from judgebench_plugins.protocols.grounded import claims_in_class

_MOST_LISTED = 10
_LONGEST_CLAIM = 100
_NO_CLAIM_RATE, _EXPECTED_RATE = "no_claim_rate", "expected_rate"

Rule = Callable[[Judgment], bool]


class ClassRates(Aggregator):
    """`CLASS_rate` for each top class, and a table of those below. `report` is the headline.

    With `ignoring`, `decided_CLASS_rate` gives it again without the answers in that class.
    Each class in `claims` gets `CLASS_claim_rate`, its share of all the claims. `listing` is a
    class whose claims are shown in a table, where the protocol is `grounded`. The answers that
    make no claim are then counted and shown apart.

    If the protocol's `passing` is another class than `report`, models are compared in their share
    of passing answers. If it has none, `compare` needs `lower_is_better`.
    If each row says which class passes, the headline is `expected_rate`, the share of those.
    """

    compare_by = "by_verdict"

    def __init__(
        self,
        report: str | None = None,
        ignoring: str | None = None,
        only: list[str] | None = None,
        claims: list[str] | None = None,
        classes: Sequence[Class] = (),
        lower_is_better: bool | None = None,
        listing: str | None = None,
        is_as_expected: Rule | None = None,
    ) -> None:
        self._is_as_expected = is_as_expected
        if is_as_expected:  # no class is good or bad on every row
            report, lower_is_better = None, None
        self._listing = class_named(listing, classes) if listing else None
        self._classes, self._lower_is_better = classes, lower_is_better
        self._tops = [class_named(n, classes) for n in only or ()] or [
            c for c in classes if not c.depth
        ]
        self._of_claims = [class_named(name, classes) for name in claims or ()]
        self._report = class_named(report, classes) if report else None
        self._ignoring = class_named(ignoring, classes) if ignoring else None
        self.metrics = [
            *[_EXPECTED_RATE] * bool(is_as_expected),
            *(f"{one.name}_rate" for one in self._tops),
            *(f"{one.name}_claim_rate" for one in self._of_claims),
            *[_NO_CLAIM_RATE] * bool(self._listing),
            *(f"decided_{one.name}_rate" for one in self._tops if self._ignoring),
        ]

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        scored = [judgment for judgment in judgments if judgment.choice and judgment.scores]
        is_told = self._lower_is_better is not None
        is_fault = not is_told and not all(map(self._is_reported_if_passing, scored))
        lower_is_better = is_fault if scored and not is_told else self._lower_is_better
        for model, cases in by_model(judgments).items():
            measure = partial(Measure, model, cases=cases, scale=(0, 100), lower_is_better=None)
            if rule := self._is_as_expected:
                worth = partial(as_expected, rule)
                yield measure(_EXPECTED_RATE, value=worth, headline=True, lower_is_better=False)
            for one in self._tops:
                yield measure(
                    f"{one.name}_rate",
                    value=partial(_in_class, one, None),
                    headline=one == self._report and not is_fault,
                    lower_is_better=lower_is_better if one == self._report else None,
                )
            for one in self._of_claims:
                value = partial(_claims_in_class, one)
                yield measure(f"{one.name}_claim_rate", value=value, weight=lambda j: len(j.claims))
            if self._listing:
                yield measure(_NO_CLAIM_RATE, value=_makes_no_claim, lower_is_better=True)
            if self._ignoring and self._tops:
                one = self._report or self._tops[0]
                decided = partial(_in_class, one, self._ignoring)
                direction = lower_is_better if self._report else None
                yield measure(f"decided_{one.name}_rate", value=decided, lower_is_better=direction)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        reported = self._report and f"{self._report.name}_rate"
        reported = _EXPECTED_RATE if self._is_as_expected else reported
        for measure in self.measures(judgments):
            yield replace(measure.figure(), headline=measure.metric == reported)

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
        yield from (_first_few(whole) for whole in self.listings(judgments) if whole.rows)

    def listings(self, judgments: Sequence[Judgment]) -> Iterator[Table]:
        if not (one := self._listing):
            return
        cases = [case for own in by_model(judgments).values() for case in own if case.ok]
        failing = (case for case in cases if case.claims and one.covers(case.choice or ""))
        claims = [(claim, case) for case in failing for claim in claims_in_class(case, one)]
        yield Table(f"Claims that were judged {one.name}", ["claim"], claims)
        # Their texts show whether they decline, or the judge overlooked a claim.
        answers = [(_start_of_answer(case), case) for case in cases if not case.claims]
        yield Table("Answers that make no claim, and so do not pass", ["answer"], answers)

    def _is_reported_if_passing(self, case: Judgment) -> bool:
        """An answer scores above zero if it is in the passing class, and only then."""
        is_reported = self._report and self._report.covers(case.choice or "")
        return bool(is_reported) == any(case.scores.values())


def as_expected(rule: Rule, case: Judgment, model: str) -> float | None:
    """From the class and not from the score, so that a label's class can take its place."""
    return 100.0 * rule(case) if case.choice else None


def _in_class(one: Class, ignored: Class | None, case: Judgment, model: str) -> float | None:
    if not case.choice or (ignored and ignored.covers(case.choice)):
        return None
    return 100.0 * one.covers(case.choice)


def _claims_in_class(one: Class, case: Judgment, model: str) -> float:
    return 100 * sum(map(one.covers, case.claims)) / max(len(case.claims), 1)


def _makes_no_claim(case: Judgment, model: str) -> float:
    return 100.0 * (not case.claims)


def _start_of_answer(case: Judgment) -> str:
    turns = case.item.answers.get(case.models[0], ()) if case.item else ()
    return _shortened(" ".join("".join(turns[case.turn - 1 : case.turn]).split()))


def _first_few(whole: Table) -> Table:
    """The models take turns, so each is among them."""
    own = (list(rows) for _, rows in groupby(whole.rows, lambda row: row[1].models[0]))
    first = islice(filter(None, chain(*zip_longest(*own))), _MOST_LISTED)
    rows = [[_shortened(text), case.models[0], _place(case)] for text, case in first]
    more = f" ({len(rows)} of {len(whole.rows):,}; the report has all)"
    title = whole.title + more * (len(whole.rows) > len(rows))
    return Table(title, [*whole.columns, "model", "id"], rows)


def _place(case: Judgment) -> str:
    return case.id + (f", turn {case.turn}" if case.turn > 1 else "")


def _shortened(claim: str) -> str:
    return claim if len(claim) <= _LONGEST_CLAIM else f"{claim[: _LONGEST_CLAIM - 1]}…"


def _titled(one: Class) -> str:
    return " / ".join(one.path.split("/")[1:]) + (
        f" {one.description}"[:41] if one.description else ""
    )
