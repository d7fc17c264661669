"""A verdict part by part, with the judge's reasons: a rubric, a checklist, or claims."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgebench.analysis.label_join import within
from judgebench.records.cases import Call, Judgment
from judgebench.records.rows import column_name
from judgebench.records.rubrics import Class, Criterion
from judgebench.records.thinking import answer_start
from judgebench.render.answers import checklist_of
from judgebench.render.markup import as_data
from judgebench.task.compiled import CompiledTask

_NOT_REASONS = ("score", "criteria_met", "claim", "supported")


@dataclass(frozen=True)
class Grade:
    about: str
    verdict: str
    tone: str
    """`good`, `bad`, or empty."""
    detail: str
    reasons: Sequence[tuple[Call, str]]
    labels: Sequence[tuple[str, str]] = ()


def grades(judgment: Judgment, calls: Sequence[Call], task: CompiledTask) -> Iterator[Grade]:
    calls = [call for call in calls if call.reply and call.reading is not None]
    criteria = checklist_of(judgment.item) if judgment.claims else ()
    if criteria and set(judgment.claims) <= {Criterion.MET, Criterion.NOT_MET}:
        yield from _of_checklist(judgment, calls, criteria)
    elif judgment.claims:
        yield from _of_claims(judgment, calls, task)
    elif counts_claims(judgment, task):
        why = (
            "It fails, since an answer must make at least one claim. Otherwise silence would pass."
        )
        yield Grade("The answer makes no claim.", str(judgment.choice), "bad", why, ())
    elif task.spec.expected and judgment.choice:
        tone = "good" if task.is_as_expected(judgment) else "bad"
        reasons = [(call, _reason(call, "", True)) for call in calls]
        about = f"The expected class is {task.expected(judgment).path}."
        yield Grade(about, judgment.choice, tone, "", reasons)
    elif len(judgment.models) == 1:
        yield from _of_rubric(judgment, calls, task)


def counts_claims(judgment: Judgment, task: CompiledTask) -> bool:
    """Whether a verdict without claims means that the answer makes none."""
    return judgment.ok and _protocol(task).get("name") == "grounded"


def _protocol(task: CompiledTask) -> Mapping[str, Any]:
    return task.spec.protocol if isinstance(task.spec.protocol, Mapping) else {}


def _of_rubric(judgment: Judgment, calls: Sequence[Call], task: CompiledTask) -> Iterator[Grade]:
    [model] = judgment.models
    if not isinstance(scores := judgment.scores.get(model), Mapping):
        return
    labels = _labels(judgment)
    for one in (one for one in task.criteria if one.name in scores):
        score, (low, high) = scores[one.name], one.scale
        reasons = [(call, _reason(call, one.name, call.step == one.name)) for call in calls]
        yield Grade(
            ": ".join(filter(None, (one.name, one.description))),
            f"{score:.3g} of {high}",
            {low: "bad", high: "good"}.get(score, ""),
            one.levels.get(score, ""),
            reasons,
            labels.get(one.name, ()),
        )


def _of_checklist(
    judgment: Judgment, calls: Sequence[Call], criteria: Sequence[Criterion]
) -> Iterator[Grade]:
    together = [call for call in calls if isinstance(call.reading, list)]
    labels = _labels(judgment)
    for number, (one, verdict) in enumerate(zip(criteria, judgment.claims, strict=False), 1):
        reasons = [(call, _reason(call, one.name, True)) for call in calls if call.part == number]
        reasons += [(call, _reason(call, one.name, False)) for call in together]
        worth = f"{one.points:+g} point{'s' * (abs(one.points) != 1)}"
        worth += ", as it is a fault" * (one.points < 0)
        yield Grade(
            one.description,
            verdict,
            "good" if (verdict == Criterion.MET) == (one.points >= 0) else "bad",
            " · ".join([worth] * bool(judgment.scores) + [*one.tags]),
            reasons,
            labels.get(one.name, ()),
        )


def _of_claims(judgment: Judgment, calls: Sequence[Call], task: CompiledTask) -> Iterator[Grade]:
    protocol = _protocol(task)
    passing = [one for one in task.classes if one.is_called(str(protocol.get("passing")))]
    field = judgment.item.fields.get(str(protocol.get("field"))) if judgment.item else None
    # Where no call has the claim's text, an earlier call or the row has the list of them.
    lists = [*(call.reading for call in calls), field]
    size = len(judgment.claims)
    texts = next((one for one in lists if isinstance(one, list) and len(one) == size), None)
    asked = [(call, *one) for call in calls for one in call.claims]
    stated = {(number, claim) for _, number, claim, _ in asked}
    if len(dict(stated)) < len(stated) or size > len(stated) > 0:
        # The judges of a panel found different claims, so nobody voted.
        for call, number, claim, reading in asked:
            path, reasons = str(reading), [(call, _on_claim(call, number))]
            yield Grade(claim or f"Claim {number}", path, _tone(path, passing), "", reasons)
        return
    for number, path in enumerate(judgment.claims, 1):
        text = dict(stated).get(number) or (str(texts[number - 1]) if texts else f"Claim {number}")
        reasons = [(call, _on_claim(call, number)) for call, n, _, _ in asked if n == number]
        yield Grade(text, path, _tone(path, passing), "", reasons)


def _on_claim(call: Call, number: int) -> str:
    """In a call about several claims, their numbers start at 1."""
    own = _reason(call, str(number - call.part + 1), False) if call.part_texts else ""
    return own or str(call.reply)


def _tone(path: str, passing: Sequence[Class]) -> str:
    if not passing:
        return ""
    return "good" if passing[0].covers(path) else "bad"


def _labels(judgment: Judgment) -> dict[str, list[tuple[str, str]]]:
    """By criterion, each rater with their label."""
    return {
        one.judged.criterion: [(x.rater, x.worded(x.value)) for x in one.labels]
        for one in within(judgment)
    }


def _reason(call: Call, name: str, is_only_about_it: bool) -> str:
    """The words of a JSON reply on one criterion. Empty if they cannot be told from the rest."""
    reply = str(call.reply)
    said = reply[answer_start(reply, careful=True) or 0 :]  # thinking may hold a draft
    found = as_data(said[said.find("{") : said.rfind("}") + 1])
    if isinstance(found, dict) and not is_only_about_it:
        found = next((v for k, v in found.items() if column_name(k) == column_name(name)), None)
    if not isinstance(found, dict):
        return reply * is_only_about_it
    return "\n".join(v for k, v in found.items() if isinstance(v, str) and k not in _NOT_REASONS)
