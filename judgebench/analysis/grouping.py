"""Sort judgments by the model that they are about."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import Judgment

Measures = Callable[[Sequence[Judgment]], Mapping[str, Sequence[Measure]]]
"""Gives the task's headline measures, by the name of each model."""


def by_model(
    judgments: Iterable[Judgment], without: str | None = None
) -> dict[str, list[Judgment]]:
    grouped: dict[str, list[Judgment]] = {}
    for judgment in judgments:
        for model in judgment.models:
            if model != without or len(judgment.models) == 1:
                grouped.setdefault(model, []).append(judgment)
    return grouped
