"""Votes and battles between two models: MT-Bench's, Chatbot Arena's, Arena-Hard's, or your own."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from judgebench import Call, Format, InputError, Item, Judgment, Recorded, Row, normal_id
from judgebench_plugins.formats.chat import conversation
from judgebench_plugins.formats.fastchat import add_categories
from judgebench_plugins.formats.shared import number_in, rater_of, task_of_label

_TASK = "pairwise"


class Votes(Format):
    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        return {"model_a", "model_b", "winner"} <= row.keys() or {"models", "X", "Y"} <= row.keys()

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        timed, skipped = [], 0
        for row in rows:
            if "Y" in row.data:
                timed += [(0.0, battle) for battle in _counted(row)]
            elif row.require("winner") in ("", None) or row.require("model_a") == row.require(
                "model_b"
            ):
                skipped += 1
            else:
                timed.append((number_in(row, "tstamp", row.data.get("tstamp") or 0), _vote(row)))
        votes = [vote for _, vote in sorted(timed, key=lambda pair: pair[0])]
        add_categories(votes)
        warning = (
            f"{name}: {skipped:,} rows have no winner, or set a model against itself, and are "
            "left out."
        )
        return Recorded(votes, [warning] if skipped else [], are_votes=True)


def _vote(row: Row) -> Judgment:
    data = row.data
    models = (str(data["model_a"]).strip(), str(data["model_b"]).strip())
    said = str(data["winner"]).strip()
    names = {
        "model_a": models[0],
        "a": models[0],
        "model_b": models[1],
        "b": models[1],
        "both_bad": "tie",
    }
    winner = (
        said
        if said in models
        else "tie"
        if said.lower().startswith("tie")
        else names.get(said.lower())
    )
    if winner is None:
        raise InputError(
            f"{row.where}: the field 'winner' must be model_a, model_b, tie or a model's "
            f"name, not {said!r}."
        )
    id_ = normal_id(data.get("question_id", data.get("id", row.where)))
    item = _item(row, id_, models)
    # 0 stands for a turn that is not named, which labels settle by the judgments that they join.
    turn = int(number_in(row, "turn", data.get("turn") or (len(item.questions) if item else 0)))
    if item and item.questions and not 1 <= turn <= len(item.questions):
        raise InputError(
            f"{row.where}: the field 'turn' is {turn}, but the conversations have "
            f"{len(item.questions)}."
        )
    reading = (
        "inconsistent"
        if "inconsistent" in said
        else {models[0]: "A", models[1]: "B"}.get(winner, "tie")
    )
    call = Call(rater_of(row), 0, models, None, reading)
    groups = {"turn": str(turn)} if data.get("turn") else {}
    return Judgment(
        task_of_label(row, _TASK),
        id_,
        turn,
        models,
        "ok",
        winner=winner,
        calls=(call,),
        groups=groups,
        item=item,
    )


def _item(row: Row, id_: str, models: tuple[str, str]) -> Item | None:
    if "conversation_a" in row.data:
        (questions, first), (others, second) = (
            _turns(row, f"conversation_{side}") for side in "ab"
        )
        if questions != others:
            raise InputError(
                f"{row.where}: the two conversations do not have the same user messages."
            )
        return Item(
            id_, questions, answers=dict(zip(models, (first, second), strict=True)), where=row.where
        )
    if isinstance(counts := row.data.get("conv_metadata"), dict):
        style = {model: _style(counts, side) for model, side in zip(models, "ab", strict=True)}
        return Item(id_, (), {"style": style})
    return None


def _turns(row: Row, field: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    messages = [message for message in conversation(row, field) if message["role"] != "system"]
    if [message["role"] for message in messages] != ["user", "assistant"] * (
        len(messages) // 2 or 1
    ):
        raise InputError(
            f"{row.where}: in the field {field!r}, user and assistant must take turns."
        )
    texts = tuple(message["content"] for message in messages)
    return texts[::2], texts[1::2]


def _style(counts: Mapping[str, Any], side: str) -> list[float]:
    parts = (counts.get(f"{kind}_count_{side}") or 0 for kind in ("header", "list", "bold"))
    markdown = (sum(part.values()) if isinstance(part, dict) else part for part in parts)
    return [counts.get(f"sum_assistant_{side}_tokens", 0), *markdown]


def _counted(row: Row) -> Iterator[Judgment]:
    """`X` holds pairs of indices into `models`, and `Y` their wins, losses and kinds of tie."""
    try:
        for pair, (wins, losses, *ties) in zip(row.data["X"], row.data["Y"], strict=True):
            models = tuple(row.data["models"][index] for index in pair)
            for winner, count in zip((*models, "tie"), (wins, losses, sum(ties)), strict=True):
                if count:
                    yield Judgment(
                        _TASK, f"{pair} {winner}", 1, models, "ok", winner=winner, weight=int(count)
                    )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{row.where}: the fields 'X' and 'Y' do not hold counts of battles ({error})."
        ) from None
