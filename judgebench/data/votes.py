"""Items from a file of votes, whose rows bring their own conversations and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from judgebench.data import sharing
from judgebench.data.chats import in_turns, messages_in
from judgebench.data.entries import Entry
from judgebench.data.task_files import TaskFiles
from judgebench.errors import InputError
from judgebench.hooks.formats import Format
from judgebench.records.cases import Item, Label
from judgebench.records.rows import Row
from judgebench.records.transcripts import answer_in


def item_of_conversations(row: Row, id_: str, columns: Mapping[str, str]) -> Item:
    """The item of one vote. `columns` names the column of each model's conversation."""
    entries = {model: _conversation(row, column) for model, column in columns.items()}
    if len({entry.questions for entry in entries.values()}) > 1:
        raise InputError(f"{row.where}: the two conversations do not have the same user messages.")
    return sharing.shared_item(id_, entries)


def _conversation(row: Row, column: str) -> Entry:
    history, turns = in_turns(messages_in(row, column))
    is_answered = turns and any(message.role == "assistant" for message in turns[-1])
    if not is_answered or any(message.role == "user" for message in history):
        raise InputError(
            f"{row.where}: in the field {column!r}, user and assistant must take turns."
        )
    questions, answers = tuple(turn[0].content for turn in turns), tuple(map(answer_in, turns))
    return Entry(row.where, row.line, None, questions, answers, (), history, turns)


def voted_items(source: str, files: TaskFiles, formats: Sequence[Format]) -> dict[str, Item]:
    """Each pair and turn is one case, however many people voted on it."""
    rows = files.rows(source, ("model_a", "model_b", "winner"))
    first = next(rows)
    known = next((f for f in formats if f.holds_judgments(first.data)), None)
    votes = known.read_judgments(chain([first], rows), source, False).judgments if known else []
    if not votes or not all(vote.item and vote.item.questions for vote in votes):
        raise InputError(
            f"{first.where}: each row needs question_id, model_a, model_b, winner, conversation_a "
            f"and conversation_b. This one has: {', '.join(first.data)}."
        )
    items: dict[str, Item] = {}
    for vote in votes:
        assert vote.item
        item = items.setdefault(
            vote.id, replace(vote.item, fields=dict(vote.groups), answers={}, cases={})
        )
        item.questions = _longer(item.questions, vote.item.questions, vote.item, "question")
        for model, turns in vote.item.answers.items():
            item.answers[model] = _longer(
                item.answers.get(model, ()), turns, vote.item, f"answer from {model}"
            )
        assert item.cases is not None
        case = (vote.turn, tuple(sorted(vote.models)))
        item.cases[case] = (*item.cases.get(case, ()), Label(vote.calls[0].judge, {}, vote.winner))
    return items


def _longer(known: tuple[str, ...], new: tuple[str, ...], item: Item, what: str) -> tuple[str, ...]:
    if known[: len(new)] != new[: len(known)]:
        raise InputError(f"{item.where}: id {item.id} has another {what} than in an earlier row.")
    return max(known, new, key=len)
