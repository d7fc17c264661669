"""Rows that ask the same thing are one question, whatever their ids."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from judgebench.analysis.themes import COUNTING
from judgebench.records.cases import Item, Judgment
from judgebench.task.spec import TaskSpec
from judgebench.task.usage import usage_of

_CONTEXT = ("context", "evidence", "history")
# A prompt may show these, but they say how to judge, and not what was asked.
_FOR_THE_JUDGE = ("category", "checklist", "criterion", "ends", "labels", "rubric", "turn")
_NOTHING_ASKED = 0


def mark_same_questions(
    judgments: Sequence[Judgment], spec: TaskSpec, inputs: Collection[str] = ()
) -> None:
    """Sets `same_as` in one task's judgments. `inputs` are more columns of the questions."""
    firsts: dict[str, Judgment] = {}
    for judgment in judgments:
        if judgment.item and judgment.turn <= firsts.get(judgment.id, judgment).turn:
            firsts[judgment.id] = judgment
    cases = list(firsts.values())
    del firsts  # a large run needs the room
    items = [j.item for j in cases if j.item]
    places = first_rows_asking(items, (j.turn for j in cases), spec, inputs)
    repeats = np.flatnonzero(places != np.arange(len(cases)))
    same_as = {cases[place].id: cases[places[place]].id for place in repeats}
    for judgment in judgments:
        judgment.same_as = same_as.get(judgment.id, "")


def first_rows_asking(
    items: Sequence[Item], first_turns: Iterable[int], spec: TaskSpec, inputs: Collection[str]
) -> np.ndarray:
    """For each item, the place of the first one that asks the same."""
    shown = usage_of(spec).shown.difference(_FOR_THE_JUDGE)
    names = {*_CONTEXT, *(name for name in shown if not name.startswith(("answer", "reference")))}
    names.update(inputs)
    asked = (_asked(item, turn, names) for item, turn in zip(items, first_turns, strict=True))
    keys = np.fromiter(asked, np.int64, len(items))  # hashes, since the texts may not fit in memory
    # If every row has the same prompt, such as "Write a poem", tell rows apart by their answers.
    for place in np.flatnonzero((keys == _NOTHING_ASKED) | (keys == keys[:1]).all()).tolist():
        keys[place] = _answered(items[place], place)
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(firsts[which])


def _asked(item: Item, first_turn: int, names: Collection[str]) -> int:
    item = item.whole or item
    if COUNTING in item.fields:  # `explain` has a row for each failure
        return hash(str(item.fields[COUNTING]["question"]))
    histories: Iterable[Any] = ()
    if transcripts := item.transcripts:
        histories = (own.history for own in transcripts.values())
        # A context that differs between the models was retrieved for the answer, and not given.
        item = item.seen_with(list(transcripts))
    fields, questions = item.fields, item.questions
    given = [(name, fields[name]) for name in sorted(fields) if name in names and fields[name]]
    image = item.image.sha256 if item.image else _image_name(fields.get("image"))
    earlier = (turns[: first_turn - 1] for turns in item.answers.values()) if first_turn > 1 else ()
    before = item.prompt, frozenset(histories), frozenset(earlier)
    if not (any(questions) or given or image or any(before)):
        return _NOTHING_ASKED
    return hash((tuple(map(str.strip, questions)), repr(given), image, before[1:], repr(before[0])))


def _answered(item: Item, place: int) -> int:
    """A row whose texts are not known, or not yet written, is a question of its own."""
    item = item.whole or item
    if not (item.questions and item.answers):
        return hash((place,))
    return hash(repr((item.answers, item.references, item.transcripts)))


def _image_name(value: object) -> str:
    return str((value.get("path") if isinstance(value, dict) else value) or "")
