"""How much a judge's readings vary when the same prompt is sent again."""

from collections.abc import Iterator, Mapping, Sequence
from math import isinf, sqrt
from statistics import variance
from typing import Any

from judgebench import Aggregator, Figure, Judgment, stats
from judgebench.analysis.grouping import by_model
from judgebench.records.rubrics import Criterion


class Stability(Aggregator):
    """`repeat_agreement` is the share of prompts whose samples all gave the same reading.

    `repeat_sd`, or `NAME_sd` for a criterion, is the pooled standard deviation between samples.
    """

    def __init__(
        self,
        baseline: str | None = None,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
    ) -> None:
        self._scales = {"repeat_sd": scale} | {f"{c.name}_sd": c.scale for c in criteria}
        self._baseline = baseline

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for model, cases in by_model(judgments, without=self._baseline).items():
            repeats = [
                (j.question_id, found)
                for j in cases
                if j.ok
                for found in _repeated_readings(j, model)
            ]
            if not repeats:
                continue
            same = [float(all(r == readings[0] for r in readings)) for _, readings in repeats]
            share = stats.mean(same, [id_ for id_, _ in repeats], scale=(0, 1))
            yield Figure.over(cases, model, "repeat_agreement", share.times(100))
            samples: dict[str, list[tuple[str, list[float]]]] = {}
            for id_, readings in repeats:
                for metric, values in _numbers(readings):
                    samples.setdefault(metric, []).append((id_, values))
            for metric, pairs in samples.items():
                pooled = stats.mean(
                    [float(variance(values)) for _, values in pairs],
                    [id_ for id_, _ in pairs],
                    scale=self._variances(metric, [values for _, values in pairs]),
                )
                ends = (pooled.value, pooled.low, pooled.high)
                roots = (None if end is None else sqrt(max(end, 0)) for end in ends)
                yield Figure.over(cases, model, metric, stats.Estimate(*roots))

    def _variances(self, metric: str, samples: list[list[float]]) -> tuple[float, float] | None:
        """The range of one prompt's variance. The most is with half its samples at each end."""
        if not (scale := self._scales.get(metric)) or isinf(scale[1]):
            return None
        if not all(scale[0] <= value <= scale[1] for values in samples for value in values):
            return None  # readings that are not scores, such as probabilities
        return 0, variance([scale[n % 2] for n in range(min(map(len, samples)))])


def _repeated_readings(judgment: Judgment, model: str) -> list[list[Any]]:
    by_prompt: dict[tuple[Any, ...], list[Any]] = {}
    for call in judgment.calls:
        if call.reading is not None and not call.sampled and model in call.order:
            is_list = isinstance(call.reading, list | tuple)
            by_position = is_list and call.reading and not isinstance(call.reading[0], str)
            reading = call.reading[call.order.index(model)] if by_position else call.reading
            prompt = (call.judge, call.order, call.step, call.role)
            for _, claim, own in call.claims if call.part_texts else [(0, "", reading)]:
                by_prompt.setdefault((*prompt, claim), []).append(own)
    return [readings for readings in by_prompt.values() if len(readings) > 1]


def _numbers(readings: list[Any]) -> Iterator[tuple[str, list[float]]]:
    if isinstance(readings[0], Mapping):
        for name in readings[0]:
            yield f"{name}_sd", [reading[name] for reading in readings]
    elif isinstance(readings[0], int | float):
        yield "repeat_sd", readings
