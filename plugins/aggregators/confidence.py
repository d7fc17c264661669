"""How far the confidence that a model states is from how often it is right."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from judgebench import Aggregator, Figure, InputError, Judgment, stats
from judgebench.analysis.grouping import by_model
from judgebench_plugins.parsers.json_objects import json_objects

_METRIC = "calibration_error"


class CalibrationError(Aggregator):
    """The root mean square gap between confidence and the share of right answers, in points.

    The confidence, from 0 to 100, is the member `key` of the judge's JSON reply. Answers are sorted
    by it, and cut into bins of `bin_size`. The last bin also takes the rest.

    `skip_last_bin` reproduces scripts that leave out the most confident answers. Like them, it lets
    the order of the rows decide which bin gets which of several equally confident answers.
    """

    metrics = (_METRIC,)

    def __init__(
        self, key: str = "confidence", bin_size: int = 100, skip_last_bin: bool = False
    ) -> None:
        if bin_size < 1:
            raise InputError("`bin_size` must be at least 1.")
        self._key, self._size, self._skips = key, bin_size, skip_last_bin

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for model, cases in by_model(judgments).items():
            scored = [case for case in cases if not case.is_unscored]
            if any(case.scores.get(model) not in (0, 100) for case in scored):
                raise InputError(f"{_METRIC} needs scores of 0 or 100, as a passing class gives.")
            if self._skips:
                scored.sort(key=lambda case: case.item.position if case.item else 0)
            stated = ((self._confidence(case), case.scores[model]) for case in scored)
            pairs = [(confidence, score) for confidence, score in stated if confidence is not None]
            # No figure from only some of the answers, since those may be the well calibrated ones.
            value = self._error(pairs) if pairs and len(pairs) == len(scored) else None
            yield replace(Figure.over(cases, model, _METRIC, stats.Estimate(value)), n=len(pairs))

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())  # a group fills too few bins

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        by_name = by_model(judgments)
        for figure in figures:
            scored = sum(not case.is_unscored for case in by_name[figure.model])
            if lacking := scored - figure.n:
                yield (
                    f"{figure.model} has no {_METRIC}, since {lacking:,} of the judge's replies "
                    f"are not JSON with a {self._key!r} from 0 to 100."
                )

    def _confidence(self, case: Judgment) -> float | None:
        """Several judges give their mean."""
        replies = (call.reply or "" for call in case.calls if call.reading is not None)
        stated = [x for x in map(self._stated, replies) if x is not None]
        return fmean(stated) if stated else None

    def _stated(self, reply: str) -> float | None:
        # The verdict is the fullest object. Thinking may hold an earlier draft of it.
        objects = [dict(pairs) for _, pairs in json_objects(reply)]
        last = max(reversed(objects), key=len).get(self._key, -1) if objects else -1
        return float(last) if type(last) in (int, float) and 0 <= last <= 100 else None

    def _error(self, pairs: Sequence[tuple[float, float]]) -> float | None:
        import numpy as np

        confidence, right = np.array(pairs).T
        if not self._skips:  # equally confident answers share their mean, so no order matters
            _, tie, sizes = np.unique(confidence, return_inverse=True, return_counts=True)
            right = (np.bincount(tie, right) / sizes)[tie]
        starts = range(self._size, len(pairs) - self._size + 1, self._size)
        bins = np.split((confidence - right)[np.argsort(confidence)], starts)
        if not (bins := bins[:-1] if self._skips else bins):
            return None
        return float(np.sqrt(sum(len(one) * one.mean() ** 2 for one in bins) / len(pairs)))
