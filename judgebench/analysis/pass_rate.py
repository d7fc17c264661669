"""How many answers pass everything, and on how many questions every sample does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgebench.analysis.grouping import by_model
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure

PASS_RATE, ALL_PASS_RATE, ERROR_RATE = "pass_rate", "all_pass_rate", "error_rate"


class PassRate(Aggregator):
    """Each case is an answer, and scores 100 or 0. Unless it `leads`, no figure is a headline."""

    metrics = (PASS_RATE, ALL_PASS_RATE)

    def __init__(self, leads: bool = True, counts_errors: bool = False) -> None:
        self._leads, self._counts_errors = leads, counts_errors

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        for model, cases in by_model(judgments).items():
            yield Measure(model, PASS_RATE, cases, _score, (0, 100), headline=True)
            if any(case.sample for case in cases):
                worst = _worst_samples(cases, model)
                yield Measure(model, ALL_PASS_RATE, worst, _score, (0, 100), headline=True)
            if self._counts_errors:
                known = [replace(case, status="ok") for case in cases]  # whatever the judge did
                yield Measure(
                    model, ERROR_RATE, known, _error, (0, 100), True, lower_is_better=True
                )

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for figure in super().figures(judgments):
            yield (
                figure if self._leads else replace(figure, headline=False, extra={"implied": True})
            )


def _score(case: Judgment, model: str) -> float:
    return float(case.scores[model])


def _error(case: Judgment, _: str) -> float:
    return 100.0 * case.fails_answer


def _worst_samples(cases: Sequence[Judgment], model: str) -> list[Judgment]:
    """One failing sample decides a question. Otherwise one with no score leaves it open."""

    def rank(case: Judgment) -> float:
        return _score(case, model) if case.ok else 50

    worst: dict[tuple[str, int], Judgment] = {}
    for case in cases:
        worst[case.id, case.turn] = min(worst.get((case.id, case.turn), case), case, key=rank)
    return [replace(case, sample=0) for case in worst.values()]
