"""Votes and battles between two models: MT-Bench's, Chatbot Arena's, Arena-Hard's, or your own."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from judgebench import Call, Format, InputError, Judgment, Recorded, Row, from_cell
from judgebench.data.votes import item_of_conversations
from judgebench.records.cases import Item
from judgebench.records.cells import as_number
from judgebench.records.label_values import yes_or_no
from judgebench.records.rows import NAMES, is_empty
from judgebench_plugins.formats.fastchat import add_categories
from judgebench_plugins.formats.shared import (
    BadScores,
    note_of,
    number_in,
    own_kind,
    rater_of,
    task_of_label,
    turn_of,
)

_TASK = "pairwise"
_TEXTS = (NAMES["question"], ("response_a", "answer_a"), ("response_b", "answer_b"))


class Votes(Format):
    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        if own_kind(row):  # its file may hold other kinds of label too
            return False
        is_vote = {"model_a", "model_b"} <= row.keys() and ("winner" in row or _winner_columns(row))
        return bool(is_vote) or {"models", "X", "Y"} <= row.keys()

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        timed, skipped, bad = [], 0, BadScores()
        for row in rows:
            if "Y" in row.data:
                timed += [(0.0, battle) for battle in _counted(row)]
            elif row.require("model_a") == row.require("model_b"):
                skipped += 1
            else:
                timed.append((_time(row), _vote(row, bad)))
        votes = [vote for _, vote in sorted(timed, key=lambda pair: pair[0])]
        bad.refuse_if_all(votes)
        add_categories(votes)
        warning = f"{name}: {skipped:,} rows set a model against itself, and are left out."
        return Recorded(votes, [warning] if skipped else [], are_votes=True)


def _time(row: Row) -> float:
    stored = row.data.get("tstamp") or 0
    return as_number(stored) or number_in(row, "tstamp", stored)


def _vote(row: Row, bad: BadScores) -> Judgment:
    data = row.data
    models = (str(data["model_a"]).strip(), str(data["model_b"]).strip())
    id_ = row.id or row.where
    item = _item(row, id_, models)
    turn = turn_of(row) or (len(item.questions) if item else 0)
    if item and item.questions and not 1 <= turn <= len(item.questions):
        raise InputError(
            f"{row.where}: the field 'turn' is {turn}, but the conversations have "
            f"{len(item.questions)}."
        )
    if not item and (item := _item_of_columns(row, id_, models, turn)) and item.questions[1:]:
        turn = turn or len(item.questions)
    groups = {"turn": str(turn)} if data.get("turn") else {}
    vote = Judgment(task_of_label(row, _TASK), id_, turn, models, "ok", groups=groups, item=item)
    vote.sample = int(as_number(data.get("sample")) or 0)
    columns = {} if "winner" in data else _winner_columns(data)
    said = _marked(data, columns) if columns else data.get("winner")
    vote.winner, reading = _winner(said, models), None
    if vote.winner:
        sides = {models[0]: "A", models[1]: "B"}
        reading = "inconsistent" if "inconsistent" in str(said) else sides.get(vote.winner, "tie")
    elif columns:
        bad.fail(vote, row, ", ".join(columns), "hold a single 1", [data[c] for c in columns])
    else:
        bad.fail(vote, row, "winner", "be model_a, model_b, tie or a model's name", said)
    vote.calls = (Call(rater_of(row), 0, models, note_of(row), reading),)
    return vote


def _winner(stored: object, models: tuple[str, str]) -> str | None:
    said = "" if stored is None else str(stored).strip()
    if said in models:
        return said
    if said.lower().startswith("tie") or said.lower() == "both_bad":
        return "tie"
    return dict(zip("ab", models, strict=True)).get(said.lower().removeprefix("model_"))


def _winner_columns(row: Mapping[str, Any]) -> dict[str, str]:
    """Where each winner has a column, such as `winner_model_a`: the winner of each column."""
    named = (column for column in row if column.startswith("winner_"))
    columns = {c: c.removeprefix("winner_").removeprefix("model_") for c in named}
    known = {c: winner for c, winner in columns.items() if _winner(winner, ("a", "b"))}
    return known if {"a", "b"} <= set(known.values()) else {}


def _marked(row: Mapping[str, Any], columns: Mapping[str, str]) -> str | None:
    """The winner whose column holds 1, if all the others hold 0 or nothing."""
    marks = {c: yes_or_no(row[c]) for c in columns if str(row[c]).lower() not in ("none", "nan")}
    chosen = [c for c, mark in marks.items() if mark is not False and not is_empty(row[c])]
    if len(chosen) != 1 or not marks[chosen[0]]:
        return None
    winner = columns[chosen[0]]
    return f"model_{winner}" if winner in ("a", "b") else winner


def _item(row: Row, id_: str, models: tuple[str, str]) -> Item | None:
    if row.data.get("conversation_a"):
        columns = dict(zip(models, ("conversation_a", "conversation_b"), strict=True))
        return item_of_conversations(row, id_, columns)
    if isinstance(counts := from_cell(row.data.get("conv_metadata")), dict):
        style = {model: _style(counts, side) for model, side in zip(models, "ab", strict=True)}
        return Item(id_, (), {"style": style})
    return None


def _item_of_columns(row: Row, id_: str, models: tuple[str, str], turn: int) -> Item | None:
    """From a column for the prompt and for each answer, which hold a text or one for each turn."""
    cells = [row.get(*names) for names in _TEXTS]
    lists = list(map(from_cell, cells))
    if not all(isinstance(texts, list) for texts in lists):
        lists = [[cell] for cell in cells]
    if None in cells or len(set(map(len, lists))) > 1 or len(lists[0]) < max(turn, 1):
        return None
    questions, *answers = (tuple(str(text or "") for text in texts) for texts in lists)
    return Item(id_, questions, answers=dict(zip(models, answers, strict=True)), where=row.where)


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
