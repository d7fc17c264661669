"""Fit a calibration to labelled cases, and see what it would do to cases that it has not met."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from judgebench.records.cases import Judgment
from judgebench.stats.calibration import follows, rising_curve
from judgebench.task.calibration import Calibration, calibrated, on_curve
from judgebench.tuning.label_errors import rated, score_name

_FOLDS = 5

Scales = Mapping[str, tuple[float, float]]


def fitted(
    cases: Sequence[Judgment], scales: Scales, level: float
) -> dict[str, dict[float, float]]:
    """A curve for each score that follows its labels, and that the curve brings closer to them."""
    curves = {}
    for name, (judged, labelled) in _pairs(cases).items():
        if name not in scales or not follows(judged, labelled, level):
            continue
        low, high = scales[name]
        curve = {x: min(max(y, low), high) for x, y in rising_curve(judged, labelled).items()}
        gains = (
            abs(x - y) - abs(on_curve(x, curve) - y) for x, y in zip(judged, labelled, strict=True)
        )
        if fmean(gains) > 1e-3:
            curves[name] = curve
    return curves


def applied(cases: Sequence[Judgment], calibration: Calibration) -> list[Judgment]:
    return [replace(case, scores=calibrated(case.scores, calibration)) for case in cases]


def cross_validated(
    cases: Sequence[Judgment], names: Sequence[str], questions: Mapping[str, int]
) -> list[Judgment]:
    """Each case, calibrated by curves that were fitted without its question."""
    found = []
    for fold in range(_FOLDS):
        others = _pairs([case for case in cases if questions[case.id] % _FOLDS != fold])
        curves = {name: rising_curve(*others[name]) for name in names if name in others}
        found += applied([case for case in cases if questions[case.id] % _FOLDS == fold], curves)
    return found


def _pairs(cases: Sequence[Judgment]) -> dict[str, tuple[list[float], list[float]]]:
    """By name, the judge's scores and the labels' means."""
    pairs: dict[str, tuple[list[float], list[float]]] = {}
    for one in (one for case in cases for one in rated(case) if one.kind == "score"):
        judged, labelled = pairs.setdefault(score_name(one), ([], []))
        judged.append(one.judged.value)
        labelled.append(fmean(one.votes))
    return pairs
