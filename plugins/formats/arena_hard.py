"""Arena-Hard's judgment files, in the layout of 2024 and the later one, of v0.1 and v2.0."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from judgebench import Call, Format, Judgment, Recorded, Row, from_cell
from judgebench.records.cases import Item
from judgebench.records.rows import normal_id
from judgebench.table_writers import write_json_lines
from judgebench_plugins.formats.shared import BadScores, judges_of, pairs_in
from judgebench_plugins.parsers.marks import verdict_of
from judgebench_plugins.protocols.pairs import pair_verdict

_UNNAMED = "?"
_FIRST_TASK, _HARD_TASK, _CREATIVE_TASK = "arena_hard", "arena_hard_v2", "arena_hard_creative"
_BASELINES = {
    _FIRST_TASK: "gpt-4-0314",
    _HARD_TASK: "o3-mini-2025-01-31",
    _CREATIVE_TASK: "gemini-2.0-flash-001",
}
_CATEGORIES = {
    _FIRST_TASK: "arena-hard-v0.1",
    _HARD_TASK: "hard_prompt",
    _CREATIVE_TASK: "creative_writing",
}
_TASKS = {category: task for task, category in _CATEGORIES.items()}
_LABELS = {"A>>B": "A>>B", "A": "A>B", "tie": "A=B", "B": "B>A", "B>>A": "B>>A"}


class ArenaHard(Format):
    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        return {"games", "model"} <= row.keys()

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        bad = BadScores()
        judgments = [_judgment(row, upstream_rules, bad) for row in rows]
        bad.refuse_if_all(judgments)
        [baseline, *others] = baselines = {judgment.models[0] for judgment in judgments}
        if _UNNAMED in baselines:  # the older files name none; the core names it, and says so
            return Recorded(judgments, overrides={"baseline": _BASELINES[_FIRST_TASK]})
        if not others:
            return Recorded(judgments, overrides={"baseline": baseline})
        if all(judgment.models[0] == _BASELINES[judgment.task] for judgment in judgments):
            return Recorded(judgments)
        return Recorded(judgments, _apart_by_baseline(judgments, name), {"baseline": None})

    def export(self, recorded: Recorded, path: Path) -> None:
        write_json_lines(path, map(_exported, pairs_in(recorded)))


def _apart_by_baseline(judgments: Sequence[Judgment], name: str) -> list[str]:
    """Give each baseline a group, in a task that has several. Returns a warning for each such."""
    warnings = []
    for task in dict.fromkeys(judgment.task for judgment in judgments):
        own = [judgment for judgment in judgments if judgment.task == task]
        if len(baselines := sorted({judgment.models[0] for judgment in own})) > 1:
            for judgment in own:
                judgment.groups = {"baseline": judgment.models[0]}
            warnings.append(
                f"{name}: {task} has the baselines {', '.join(baselines)}. A win rate over them "
                "all is not the benchmark's figure: see the one for each baseline."
            )
    return warnings


def _judgment(row: Row, upstream_rules: bool, bad: BadScores) -> Judgment:
    task, named = _TASKS.get(str(row.data.get("category")), _FIRST_TASK), row.data.get("baseline")
    if not named or named != named:
        named = _UNNAMED if task == _FIRST_TASK else _BASELINES[task]
    models = (str(named), str(row.require("model")))
    id_ = normal_id(row.require("question_id", "uid"))
    judgment = Judgment(task, id_, 1, models, "ok")
    as_in_2024 = upstream_rules and task == _FIRST_TASK
    games = from_cell(row.data.get("games"))
    if not isinstance(games, list) or [isinstance(g, dict | None) for g in games] != [True, True]:
        bad.fail(judgment, row, "games", "hold one game for each order", games)
        return judgment
    judge = str(row.data.get("judge", ""))
    calls = [
        Call(judge, 0, order, _text(game or {}), _reading(game or {}, as_in_2024))
        for order, game in zip((models, models[::-1]), games, strict=True)
    ]
    judgment.calls = tuple(calls)
    judgment.item = _shown(id_, models, _prompt(games[0] or {}))
    readable = [call for call in calls if call.reading]
    if len(readable) >= (1 if as_in_2024 else 2):
        judgment.conclude(pair_verdict(models, readable, "mean"))
    else:
        judgment.status, judgment.error = "failed", "no verdict was stored for one order"
    return judgment


def _text(game: Mapping[str, Any]) -> str | None:
    said = game.get("judgment")
    said = said.get("answer") if isinstance(said, dict) else said
    return said if isinstance(said, str) else None


def _prompt(game: Mapping[str, Any]) -> str:
    messages = game.get("prompt")
    last = messages[-1] if isinstance(messages, list) and messages else None
    return str(last.get("content") if isinstance(last, dict) else game.get("user_prompt"))


def _reading(game: Mapping[str, Any], as_in_2024: bool) -> str | None:
    label = str(game.get("score"))
    return None if as_in_2024 and label not in _LABELS.values() else verdict_of(label)


def _shown(id_: str, models: tuple[str, str], prompt: str) -> Item | None:
    question, *answers = prompt.removeprefix("<|User Prompt|>\n").split(
        "\n\n<|The Start of Assistant "
    )
    if len(answers) != 2:
        return None
    texts = [(text.partition("\n")[2].rpartition("\n<|The End of")[0],) for text in answers]
    return Item(id_, (question,), answers=dict(zip(models, texts, strict=True)))


def _exported(judgment: Judgment) -> dict[str, Any]:
    baseline, model = judgment.models
    games = []
    for number, order in enumerate((judgment.models, judgment.models[::-1])):
        calls = [call for call in judgment.calls if call.order == order and call.reply is not None]
        read = [call.reading for call in calls if call.reading is not None]
        if len(read) == 1 and str(read[0]) in _LABELS:
            label = _LABELS[read[0]]
        else:  # a jury or repeats played no single game, so the combined verdict stands in
            winner = judgment.by_order[number] if judgment.by_order else judgment.winner
            label = {order[0]: "A>B", order[1]: "B>A", "tie": "A=B"}.get(winner or "")  # type: ignore[assignment]
            label = None if calls and not read else label  # type: ignore[assignment]
        games.append({"judgment": calls[-1].reply if calls else "", "score": label})
    names = {"model": model, "baseline": baseline, "judge": judges_of(judgment)}
    ids = {"question_id": judgment.id, "uid": judgment.id}
    return {**ids, "category": _category(judgment), **names, "games": games}


def _category(judgment: Judgment) -> str:
    """Upstream's script takes only its own. A task that extends one of these has another name."""
    own = str(judgment.item.fields.get("category")) if judgment.item else ""
    return own if own in _TASKS else _CATEGORIES.get(judgment.task, _CATEGORIES[_FIRST_TASK])
