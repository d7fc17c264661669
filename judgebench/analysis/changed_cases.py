"""The cases on which two models differ, in the measure and the pairs that `compare` tests."""

from collections.abc import Iterator, Sequence
from typing import Any

from judgebench.analysis.case_texts import (
    answer_of,
    background_of,
    checklist_of,
    question_of,
    reasons_in,
    reference_of,
)
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import Judgment


def changed_cases(first: str, second: str, old: Measure, new: Measure) -> Iterator[dict[str, Any]]:
    """A case whose class, criteria or weight changed is listed, even if its value did not."""
    sign = -1 if new.lower_is_better else 1
    for later, earlier in new.paired_with(old):
        sides = ((old, earlier), (new, later))
        before, after = (measure.value_on([case]) for measure, case in sides)
        change = None if before is None or after is None else round(sign * (after - before), 9)
        weights = [m.weight(case) if m.weight else 1 for m, case in sides]
        criteria = "\n".join(_changed_criteria(earlier, later))
        is_level = before == after or change == 0
        if is_level and earlier.choice == later.choice and len(set(weights)) == 1 and not criteria:
            continue
        row: dict[str, Any] = {"id": later.id, "turn": later.turn, "metric": new.metric}
        row |= {"first": first, "second": second, "first_value": before, "second_value": after}
        row["difference"] = change
        if weights != [1, 1]:
            row |= _both("weight", weights)
        if earlier.choice or later.choice:
            row |= _both("class", [earlier.choice, later.choice])
        if criteria:
            row["changed_criteria"] = criteria
        row["question"] = question_of(later) or question_of(earlier)
        row |= _both("answer", [answer_of(case, m.model) for m, case in sides])
        row |= _both("reasons", [reasons_in(case.calls) for _, case in sides])
        for side, (measure, case) in zip(("first", "second"), sides, strict=True):
            row |= {f"{side}_{k}": text for k, text in background_of(case, measure.model).items()}
        if reference := reference_of(later):
            row["reference"] = reference
        opponents = [model for model in later.models if model not in (old.model, new.model)]
        if len(later.models) == 2 and opponents:
            row |= {"opponent": opponents[0], "opponent_answer": answer_of(later, opponents[0])}
        yield row


def _both(name: str, values: Sequence[Any]) -> dict[str, Any]:
    return {f"first_{name}": values[0], f"second_{name}": values[1]}


def _changed_criteria(earlier: Judgment, later: Judgment) -> Iterator[str]:
    if earlier.claims == later.claims:
        return
    texts = (criterion.description for criterion in checklist_of(earlier))
    before = dict(zip(texts, earlier.claims, strict=False))
    for criterion, verdict in zip(checklist_of(later), later.claims, strict=False):
        if before.get(criterion.description, verdict) != verdict:
            yield f"Now {verdict}: {criterion.description}"
