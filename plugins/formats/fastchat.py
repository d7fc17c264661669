"""FastChat's answer files, and its single and pairwise judgment files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from judgebench import Call, Format, InputError, Judgment, Recorded, Row
from judgebench.records.cases import Item
from judgebench.records.cells import as_number
from judgebench.records.rows import normal_id
from judgebench.table_writers import write_json_lines
from judgebench_plugins.formats.shared import (
    BadScores,
    judges_of,
    native_id,
    number_in,
    rater_of,
)

# The judgment files name no category, but MT-Bench numbers its questions by category, in tens.
_CATEGORIES = (
    "writing",
    "roleplay",
    "reasoning",
    "math",
    "coding",
    "extraction",
    "stem",
    "humanities",
)
_MT_BENCH = {str(81 + offset): _CATEGORIES[offset // 10] for offset in range(80)}
_FAILED_CALL = "$ERROR$"
_SIDES = ("model_1", "model_2")
_FIRST_QUESTION = re.compile(r"\[(?:User )?Question\]\n(.*?)\n\n\[The Start of ", re.S)
_LAST_QUESTION = re.compile(r".*### User:\n(.*?)\n\n### Assistant [AB]:\n", re.S)


class FastChat(Format):
    answers_layout = "FastChat's answers: `question_id` as id, `choices.0.turns` as answer"

    def holds_answers(self, row: Mapping[str, Any]) -> bool:
        choices = row.get("choices")
        first = choices[0] if isinstance(choices, list) and choices else None
        return isinstance(first, dict) and "turns" in first

    def read_answers(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if not self.holds_answers(row.data):
                raise InputError(
                    f"{row.where}: the field 'choices' must hold a choice with 'turns'."
                )
            first, *others = row.data["choices"]
            more = [other.get("turns") or [] for other in others if isinstance(other, dict)]
            found = {"answer": first["turns"], "other_samples": more}
            yield row._replace(data=row.data | found)

    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        return "question_id" in row and (_is_pair(row) or {"model", "judgment"} <= row.keys())

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        bad = BadScores()
        judgments = [(_pair if _is_pair(row.data) else _single)(row, bad) for row in rows]
        bad.refuse_if_all(judgments)
        recorded = Recorded(judgments)
        if len(judges := {call.judge for j in judgments for call in j.calls}) > 1:
            recorded.warnings.append(f"{name} mixes the judges {', '.join(sorted(judges))}.")
        if add_categories(judgments):
            cases = {(" and ".join(sorted(j.models)), j.id, j.turn) for j in judgments}
            for models, number in sorted(Counter(case[0] for case in cases).items()):
                if number < 160:
                    recorded.warnings.append(
                        f"{name} has {number} of MT-Bench's 160 cases for {models}."
                    )
        return recorded

    def export(self, recorded: Recorded, path: Path) -> None:
        judgments = [judgment for judgment in recorded.judgments if judgment.status != "missing"]
        write_json_lines(path, map(_exported, judgments))


def add_categories(judgments: Sequence[Judgment]) -> bool:
    """Returns whether the ids are MT-Bench's."""
    if not all(judgment.id in _MT_BENCH for judgment in judgments):
        return False
    for judgment in judgments:
        judgment.groups = {**judgment.groups, "category": _MT_BENCH[judgment.id]}
    return True


def _is_pair(row: Mapping[str, Any]) -> bool:
    return "g1_winner" in row or "g2_winner" in row


def _shown(row: Row, judgment: Judgment) -> Item | None:
    """The answers, as far as the recorded prompt shows them, for measuring their length."""
    prompt = str(row.data.get("user_prompt") or row.data.get("g1_user_prompt") or "")
    texts = []
    for who in ("Assistant A", "Assistant B") if len(judgment.models) == 2 else ("Assistant",):
        start, end = f"[The Start of {who}'s Answer]\n", f"\n[The End of {who}'s Answer]"
        if judgment.turn > 1:
            who = "Assistant A" if who == "Assistant" else who
            start, end = f"### {who}:\n", f"\n\n<|The End of {who}'s Conversation"
        if start not in prompt or end not in prompt:
            return None
        texts.append(prompt.partition(end)[0].rpartition(start)[2])
    turns = (("",) * (judgment.turn - 1) + (text,) for text in texts)
    # A prompt may not show every turn, so the question is only there to be read by people.
    asked = (_LAST_QUESTION.match if judgment.turn > 1 else _FIRST_QUESTION.search)(prompt)
    fields = {"question": asked[1]} if asked else {}
    return Item(judgment.id, (), fields, dict(zip(judgment.models, turns, strict=True)))


def _blank(row: Row, task: str, models: tuple[str, ...]) -> tuple[Judgment, str]:
    turn = int(number_in(row, "turn", row.data.get("turn") or 1))
    id_ = normal_id(row.require("question_id"))
    judgment = Judgment(task, id_, turn, models, "ok", groups={"turn": str(turn)})
    judgment.item = _shown(row, judgment)
    return judgment, rater_of(row)


def _text(row: Row, field: str) -> str | None:
    text = row.data.get(field)
    return text if isinstance(text, str) and text != _FAILED_CALL else None


def _single(row: Row, bad: BadScores) -> Judgment:
    models = (str(row.require("model")),)
    is_japanese = str(row.data.get("user_prompt")).startswith("[指示]")
    judgment, judge = _blank(row, "mt_bench_ja" if is_japanese else "mt_bench", models)
    score = as_number(stored := row.data.get("score"))
    if score is None:
        bad.fail(judgment, row, "score", "hold a number", stored)
    elif score == -1:
        judgment.status, judgment.error = "failed", "no rating, stored as -1"
    else:
        judgment.scores = {models[0]: score}
    judgment.calls = (
        Call(judge, 0, models, _text(row, "judgment"), score if judgment.ok else None),
    )
    return judgment


def _pair(row: Row, bad: BadScores) -> Judgment:
    models = tuple(str(row.require(side)) for side in _SIDES)
    judgment, judge = _blank(row, "mt_bench_pairwise", models)
    names = {**dict(zip(_SIDES, models, strict=True)), "tie": "tie", "error": None}
    winners = []
    for game, order in (("g1", models), ("g2", models[::-1])):
        stored = row.data.get(field := f"{game}_winner")
        if (said := str(stored).strip().lower()) not in names:
            bad.fail(judgment, row, field, f"be one of {', '.join(names)}", stored)
        winners.append(names.get(said))
        reading = {order[0]: "A", order[1]: "B", "tie": "tie"}.get(winners[-1] or "")
        call = Call(judge, 0, order, _text(row, f"{game}_judgment"), reading)
        judgment.calls = (*judgment.calls, call)
    if None in winners:
        judgment.status = "failed"
        judgment.error = judgment.error or "no verdict in one order, stored as error"
    else:
        judgment.winner = winners[0] if winners[0] == winners[1] else "tie"
    return judgment


def _exported(judgment: Judgment) -> dict[str, Any]:
    models = judgment.models
    single = len(models) == 1
    if len(models) > 2:
        raise InputError("FastChat's files hold one answer or two. Use --format csv.")
    if judgment.ok and not (
        isinstance(judgment.scores.get(models[0]), int | float) if single else judgment.winner
    ):
        raise InputError(
            "FastChat's files hold one score or a winner for each case. Use --format csv."
        )
    guided = judgment.groups.get("category") in ("math", "reasoning", "coding")
    prompt = f"{'single' if single else 'pair'}-{'math-v1' if guided else 'v1' if single else 'v2'}"
    judges = judges_of(judgment)
    row: dict[str, Any] = {
        "question_id": native_id(judgment.id),
        "judge": [judges, prompt + "-multi-turn" * (judgment.turn > 1)],
        "turn": judgment.turn,
    }
    if single:
        score = judgment.scores[models[0]] if judgment.ok else -1
        return {**row, "model": models[0], "judgment": _last_text(judgment, models), "score": score}
    row |= dict(zip(_SIDES, models, strict=True))
    for game, order in (("g1", models), ("g2", models[::-1])):
        side = dict(zip(models, _SIDES, strict=True)).get(
            winner := _game_winner(judgment, order), winner
        )
        row |= {f"{game}_winner": side, f"{game}_judgment": _last_text(judgment, order)}
    return row


def _game_winner(judgment: Judgment, order: tuple[str, ...]) -> str:
    """With repeats or a jury there is no single game, so both get the combined verdict."""
    readings = [call.reading for call in judgment.calls if call.order == order and call.reading]
    if len({(call.judge, call.sample) for call in judgment.calls}) == 1 and readings:
        return {"A": order[0], "B": order[1], "tie": "tie"}.get(
            str(readings[0]), judgment.winner or "error"
        )
    return judgment.winner or "error"


def _last_text(judgment: Judgment, order: tuple[str, ...]) -> str:
    texts = [
        call.reply for call in judgment.calls if call.order == order and call.reply is not None
    ]
    return texts[-1] if texts else "" if judgment.ok else _FAILED_CALL
