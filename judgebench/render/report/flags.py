"""What is odd about a judgment: it flipped with the order, or the labels disagree with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import Any

from judgebench.analysis.label_join import by_verdict, is_checklist, join
from judgebench.records.cases import TIE, Call, Judgment
from judgebench.records.outcomes import Outcome


def favoured_by(call: Call) -> str | None:
    """The model that one reading of several answers prefers."""
    reading = call.reading
    if len(call.order) > 2 and reading and isinstance(reading, str | list):
        return dict(zip(ascii_uppercase, call.order, strict=False)).get(str(reading[0]))
    if len(call.order) != 2 or not isinstance(reading, str | int | float | list) or reading == []:
        return None
    if isinstance(reading, list) and not isinstance(reading[0], str):
        lead = reading[0] - reading[1]
    elif isinstance(reading, int | float):
        lead = reading - 0.5
    elif (lead := {"A": 1, "B": -1, "t": 0}.get(reading[0][:1] if reading else "")) is None:
        return None
    return call.order[lead < 0] if lead else TIE


def flipped(judgment: Judgment) -> bool:
    if judgment.by_order:
        return len(set(judgment.by_order)) > 1
    seen: defaultdict[tuple[Any, ...], set[str]] = defaultdict(set)
    for call in judgment.calls:
        if not call.step and (favoured := favoured_by(call)):
            seen[call.judge, call.sample, call.role].add(favoured)
    marked = any(call.reading == "inconsistent" for call in judgment.calls)
    return marked or any(len(winners) > 1 for winners in seen.values())


def disputed(judgments: Sequence[Judgment]) -> set[int]:
    """The `id()` of each case on which a label differs from the judge, as in `agree --cases`."""
    return {id(case) for one in join(judgments) if one.disagrees for case in one.cases}


def worded_labels(case: Judgment) -> list[tuple[str, str]]:
    """Each rater, with all that they said of the case."""
    said: dict[str, list[str]] = {}
    for label in case.labels:
        said.setdefault(label.rater, []).extend(_worded(label, len(case.models) > 1))
    for verdict in by_verdict(case) if is_checklist(case) else ():
        said[verdict[-1].rater] = list(_worded(verdict[-1], False))
    return [(rater, "; ".join(texts) or "partly labelled") for rater, texts in said.items()]


def _worded(label: Outcome, needs_model: bool) -> Iterator[str]:
    if label.kind == "score":
        yield " ".join(
            filter(None, (label.model * needs_model, label.criterion, f"{label.value:.4g}"))
        )
    elif label.kind == "winner" and label.opponent:
        first, second = label.worded(1), label.worded(0)
        yield {1: f"{first} over {second}", 0: f"{second} over {first}"}.get(
            label.value, f"tie between {first} and {second}"
        )
    elif label.kind != "criterion":
        yield label.worded(label.value)
