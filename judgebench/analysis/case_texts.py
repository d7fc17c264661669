"""The texts behind a case, for people who read a list of cases."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from judgebench.records.cases import Call, Item, Judgment
from judgebench.records.rubrics import Criterion


def question_of(case: Judgment) -> str | None:
    if not case.item:
        return None
    # Another tool's file may show only the question of the turn that was judged.
    shown = case.item.fields.get("question")
    return _of_turn(case.item.questions, case) or (shown if isinstance(shown, str) else None)


def question_in_short(case: Judgment, most: int = 50) -> str:
    """Its first turn, on one line."""
    text = " ".join((question_of(replace(case, turn=1)) or "").split())
    return text if len(text) <= most else text[: most - 1] + "…"


def answer_of(case: Judgment, model: str) -> str | None:
    return _of_turn(case.item.answers.get(model, ()), case) if case.item else None


def answers_with_calls(item: Item) -> dict[str, tuple[str, ...]]:
    """By model. Two answers are the same only if their tool calls are the same too."""
    own = (model for model in item.transcripts if model in item.answers)
    return item.answers | {model: item.transcript(model).answers_with_calls for model in own}


def background_of(case: Judgment, model: str) -> dict[str, str]:
    """What led to the model's answer, where there is any: its own context, and its use of tools."""
    if not case.item:
        return {}
    own = case.item.transcript(model, case.turn)
    texts = {"context": "\n\n".join(own.passages), "tool_use": own.all_tool_use}
    return {name: text for name, text in texts.items() if text}


def reference_of(case: Judgment) -> str | None:
    return _of_turn(case.item.references, case) if case.item else None


def checklist_of(case: Judgment) -> Sequence[Criterion]:
    """The case's criteria, if it was judged on a checklist."""
    if not (case.claims and set(case.claims) <= {Criterion.MET, Criterion.NOT_MET}):
        return ()
    criteria = Criterion.listed_in(case.item or Item(case.id, ()))
    return criteria if len(criteria) == len(case.claims) else ()


def reasons_in(calls: Iterable[Call]) -> str | None:
    """The replies as one text. Each gets a heading if its judge, step or order matters."""
    replies = [call for call in calls if call.reply]
    has_judges = len({call.judge for call in replies}) > 1
    has_orders = len({call.order for call in replies}) > 1
    parts = []
    for call in replies:
        facts = [call.judge * has_judges, call.role, call.step]
        if len(call.order) > 1 or has_orders:  # a reply knows the answers only as A and B
            facts.append(f"shown: {', then '.join(call.order)}")
        heading = "; ".join(filter(None, facts))
        parts.append(f"({heading})\n{call.reply}" if heading else str(call.reply))
    return "\n\n---\n\n".join(parts) or None


def _of_turn(texts: Sequence[str], case: Judgment) -> str | None:
    turn = case.turn or len(texts)
    return texts[turn - 1] if 1 <= turn <= len(texts) else None
