"""Test a tuned judge on the labels that were held out, and say plainly what that shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from judgebench import stats
from judgebench.analysis.shares import side
from judgebench.errors import counted
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, decimal_places
from judgebench.records.outcomes import Kind
from judgebench.stats.differences import Difference, paired_difference
from judgebench.task.calibration import Calibration
from judgebench.task.compiled import CompiledTask
from judgebench.tuning.calibrating import applied
from judgebench.tuning.label_errors import Constant, error_of, rated, score_name
from judgebench.tuning.label_parts import FEWEST_TO_TEST, LabelParts

GAIN = "held_out_gain"


@dataclass(frozen=True)
class TestResult:
    figures: list[Figure]
    sentences: list[str]
    is_real: bool = False
    """Whether it beats both the original judge and a constant."""


def metric_of(kind: Kind) -> str:
    return "mean_absolute_error" if kind == "score" else "agreement"


def as_metric(error: float, kind: Kind) -> float:
    return error if kind == "score" else 100 - error


def untested(parts: LabelParts, is_changed: bool) -> TestResult:
    figure = Figure("tuned", GAIN, stats.Estimate(None), 0, headline=True, extra={"p": 1.0})
    number = counted(parts.count(parts.tuning), "question")
    sentence = (
        f"There are too few labels to tell whether the judge can be improved. They cover {number}, "
        f"and a test takes at least {FEWEST_TO_TEST}. About 100 is a good number."
    )
    if len(parts.questions) > parts.count(parts.tuning):
        sentence += " Ids with the same question count as one."
    if is_changed:
        sentence += " The calibration was fitted on all of the labels, and is not tested."
    return TestResult([figure], [sentence])


def tested(
    parts: LabelParts, judged: Sequence[Judgment], calibration: Calibration, task: CompiledTask
) -> TestResult:
    """`judged` is `parts.held_out` itself, or the same cases as a changed prompt judged them."""
    tuned = applied(judged, calibration)
    is_changed = bool(calibration) or judged is not parts.held_out
    pairs = [(old, new) for old, new in zip(parts.held_out, tuned, strict=True) if new.ok]
    constant, kind = Constant(parts.tuning), parts.kind
    errors = {
        "tuned": [error_of(new) for _, new in pairs],
        "original": [error_of(old) for old, _ in pairs],
        "constant": [constant.error_on(old) for old, _ in pairs],
    }
    questions = [parts.questions[old.id] for old, _ in pairs]
    span, from_constant = _spans(parts, constant, calibration, task)
    gain = paired_difference(errors["tuned"], errors["original"], questions, span=span)
    lead = paired_difference(errors["tuned"], errors["constant"], questions, span=from_constant)
    if not is_changed:
        gain = replace(gain, estimate=stats.Estimate(0.0, 0.0, 0.0))
    metric, figures = metric_of(kind), []
    for name, difference in ((GAIN, gain), ("gain_over_constant", lead)):
        figure = Figure.over(tuned, "tuned", name, difference.estimate, headline=name == GAIN)
        figures.append(replace(figure, extra={"of": metric, "p": difference.p}))
    shown = {}
    for name, own in errors.items():
        values = [as_metric(error, kind) for error in own]
        estimate = stats.mean(values, questions, scale=(0, span))
        figures.append(Figure.over(tuned, name, metric, estimate))
        mean, (usual, unit) = fmean(values), (2, "") if kind == "score" else (1, "%")
        shown[name] = f"{mean:.{decimal_places(usual, mean)}f}{unit}"
    measure = "the mean absolute error" if kind == "score" else "agreement with the labels"
    start = f"On the {counted(len(set(questions)), 'question')} held out, {measure}"
    if not is_changed:
        facts = f"{start} is {shown['original']}, and {constant} gets {shown['constant']}."
        return TestResult(figures, ["There is no gain: keep the original task.", facts])
    facts = (
        f"{start} goes from {shown['original']} to {shown['tuned']}, a gain of "
        f"{_worded(gain, kind)}. For comparison, {constant} gets {shown['constant']}; the gain "
        f"over that is {_worded(lead, kind)}."
    )
    is_real = side(gain.estimate) > 0 and side(lead.estimate) > 0
    verdict = "The gain is real." if is_real else _doubt(gain, lead, len(set(questions)))
    return TestResult(figures, [verdict, facts], is_real)


def _spans(
    parts: LabelParts, constant: Constant, calibration: Calibration, task: CompiledTask
) -> tuple[float, float]:
    """The most that the tuned judge's error can differ from the original's, and the constant's.

    Two errors differ by no more than the two scores do.
    """
    if parts.kind != "score":
        return 100, 100
    names = {score_name(one) for case in parts.held_out for one in rated(case)}
    scales = {name: task.scales.get(name, task.scale) for name in names}
    given = {**scales, **{name: tuple(curve.values()) for name, curve in calibration.items()}}
    return (
        max(high - low for low, high in scales.values()),
        max(constant.farthest_from(name, given[name]) for name in names),
    )


def _doubt(gain: Difference, lead: Difference, questions: int) -> str:
    if (gain.estimate.value or 0) <= 0:
        return "There is no real gain: keep the original task."
    if (lead.estimate.value or 0) <= 0:
        return "There is no real gain: the tuned judge does no better than one that reads nothing."
    needed = max(one.questions_needed(by_interval=True) or 0 for one in (gain, lead))
    beaten = "one that reads nothing" if side(gain.estimate) > 0 else "the original"
    more = f" If it does, about {needed:,} held-out questions would show it." * (needed > questions)
    if gain.p < 0.05 and side(gain.estimate) <= 0:
        more += " Go by the interval and not by p: it allows for a rare large error."
    return (
        "No real gain is shown: there are too few labels to tell whether the tuned judge beats "
        f"{beaten}.{more}"
    )


def _worded(difference: Difference, kind: Kind) -> str:
    estimate, usual = difference.estimate, 2 if kind == "score" else 1
    form = f"z.{decimal_places(usual, estimate.value, estimate.low, estimate.high)}f"
    value = f"{estimate.value:{form}}{'' if kind == 'score' else ' points'}"
    if estimate.low is None:
        return value
    return f"{value} ({estimate.low:{form}} to {estimate.high:{form}})"
