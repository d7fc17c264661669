"""Tell what belongs to a question from what belongs to one model's answer.

There is one rule, with or without a file of questions. The question has what its own row gives.
What it lacks, it takes from the answers' rows, unless they disagree. The rest stays with each
answer. What says how one answer came about, such as its context, is never lent to another.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from judgebench.data.entries import Entry
from judgebench.errors import InputError
from judgebench.records.cases import Item
from judgebench.records.messages import Message
from judgebench.records.rows import NAMES, is_empty
from judgebench.records.transcripts import MEASURES, OF_AN_ANSWER, Transcript, as_history, wins

T = TypeVar("T")
# Checks read these only from the answer, so it keeps them even where the question has the same.
_NEVER_SHARED = frozenset(chain(*MEASURES.values(), NAMES["tool_calls"]))


def question_item(id_: str, entry: Entry) -> Item:
    """From the question's own row."""
    assert entry.questions is not None
    item = Item(id_, entry.questions, entry.fields, {}, entry.references, None, entry.first_turn)
    item.where, history = entry.where, entry.history
    if history:
        item.fields = {**item.fields, "history": as_history(history)}
    has_tools = any(message.tool_calls or message.role == "tool" for message in history)
    if has_tools or any(len(turn) > 1 for turn in entry.turns):
        item.prompt = Transcript(history, entry.turns)
    return item


def shared_item(id_: str, entries: Mapping[str, Entry], per_answer: Collection[str] = ()) -> Item:
    """With no file of questions, the question's row is what all the answers' rows have."""
    if not (answered := _answered(entries)):
        rows = sorted(entries.values(), key=lambda row: not row.questions)
        return question_item(id_, replace(rows[0], questions=rows[0].questions or ("",)))
    entries = answered
    first, *others = rows = list(entries.values())
    has_own = per_answer and not _NEVER_SHARED.isdisjoint(first.fields)
    if not (others or first.turns or has_own):  # the usual row, read quickly
        item = question_item(id_, first)
        item.answers = dict.fromkeys(entries, first.answers or ())
        return item
    question = Entry(first.where, first.line, None, first.questions)
    question.first_turn = min(row.first_turn for row in rows)
    question.fields = {
        name: value
        for name, value in first.fields.items()
        if all(name in row.fields and row.fields[name] == value for row in others)
    }
    question.references = _the_one([row.references for row in rows]) or ()
    history = _the_one([row.history for row in rows])
    question.history = history or _the_one([_without_system(row.history) for row in rows]) or ()
    item = question_item(id_, question)
    add_answers(item, entries, per_answer)
    return item


def add_answers(
    item: Item,
    entries: Mapping[str, Entry],
    per_answer: Collection[str] = (),
    takes_references: bool = True,
) -> set[str]:
    """Returns the fields in which an answer differs from the question, whose value then wins.

    The columns in `per_answer` are not lent to other answers either.
    """
    entries = _answered(entries)
    rows = list(entries.values())
    takes_references = takes_references and not item.references
    overruled = set()
    if takes_references:
        item.references = _the_one([row.references for row in rows if row.references]) or ()
    elif any(row.references not in ((), item.references) for row in rows):
        overruled.add("reference")
    # `reference_texts` goes wherever the references go.
    are_shared = takes_references and bool(item.references)
    unshared = {*OF_AN_ANSWER, *per_answer, *(() if are_shared else ["reference_texts"])}
    if agreed := _agreed([row.fields for row in rows], unshared.union(item.fields)):
        item.fields = {**item.fields, **agreed}
    for model, row in entries.items():
        references = row.references if takes_references and not are_shared else ()
        own = {
            name: value
            for name, value in row.fields.items()
            if name not in item.fields
            or (name in _NEVER_SHARED and name in per_answer)
            or not (is_empty(value) or value == item.fields[name])
            if name != "image" and (name != "reference_texts" or references)
        }
        overruled.update(name for name in own.keys() - _NEVER_SHARED if wins(item.fields, name))
        add_answer(item, model, row, own, references)
    return overruled


def merged(known: Item | None, new: Item) -> Item:
    """Rows that bring their own cases can share an id. Each adds its models and later turns."""
    # Keep the history with each model, since rows that share an id may have different ones.
    fields = {name: value for name, value in new.fields.items() if name != "history"}
    item = known or replace(new, fields=fields, answers={}, transcripts={}, prompt=None, cases={})
    item.questions = _longer(item.questions, new.questions, item, new, "question")
    item.references = item.references or new.references
    for model, turns in new.answers.items():
        had = item.answers.get(model, ())
        item.answers[model] = _longer(had, turns, item, new, f"answer from {model}")
        own = new.transcripts.get(model) or Transcript()
        if len(turns) > len(had) and (own.turns or own.history or new.history):
            item.transcripts[model] = Transcript(own.history or new.history, own.turns)
    return item


def _longer(
    ours: tuple[str, ...], theirs: tuple[str, ...], item: Item, new: Item, what: str
) -> tuple[str, ...]:
    if ours[: len(theirs)] != theirs[: len(ours)]:
        raise InputError(
            f"{new.where}: id {new.id} has another {what} than at {item.where}. "
            "Give each case an id of its own."
        )
    return max(ours, theirs, key=len)


def add_answer(
    item: Item, model: str, row: Entry, fields: Mapping[str, Any], references: tuple[str, ...]
) -> None:
    item.answers[model] = row.answers or ()
    history, turns = row.history, row.turns
    if history and not _without_system(history):  # its own system prompt, and nothing else
        history += _without_system(item.history)
    if history and history == item.history:
        history = ()
    if turns and row.questions is None:  # the row holds only what followed the question
        asked = item.prompt and item.prompt.turns
        start = asked[0] if asked else (Message("user", item.questions[0]),)
        turns = tuple((*start, *turn[1:]) for turn in turns)
    is_only_text = all(len(turn) == 2 and not turn[1].tool_calls for turn in turns)
    if is_only_text and row.questions in (None, item.questions):
        turns = ()
    if history or turns or fields or references:
        item.transcripts[model] = Transcript(history, turns, fields, references)


def _answered(entries: Mapping[str, Entry]) -> Mapping[str, Entry]:
    return {name: entry for name, entry in entries.items() if not entry.missing}


def _agreed(rows: Sequence[Mapping[str, Any]], without: Collection[str]) -> dict[str, Any]:
    """The fields that have one value in all rows that have them. `image` takes the first of any."""
    agreed = {}
    for name in dict.fromkeys(name for row in rows for name in row if name not in without):
        values = [row[name] for row in rows if name in row]
        if name == "image":
            agreed[name] = next(filter(None, values), values[0])
        elif values.count(values[0]) == len(values):
            agreed[name] = values[0]
    return agreed


def _the_one(values: Sequence[T]) -> T | None:
    return values[0] if values and values.count(values[0]) == len(values) else None


def _without_system(messages: Iterable[Message]) -> tuple[Message, ...]:
    return tuple(message for message in messages if message.role not in ("system", "developer"))
