"""Sort judgments by the model that they are about."""

from collections.abc import Iterable

from judgebench import Judgment


def by_model(
    judgments: Iterable[Judgment], without: str | None = None
) -> dict[str, list[Judgment]]:
    grouped: dict[str, list[Judgment]] = {}
    for judgment in judgments:
        for model in judgment.models:
            if model != without or len(judgment.models) == 1:
                grouped.setdefault(model, []).append(judgment)
    return grouped
