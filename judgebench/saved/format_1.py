"""What it takes to open the files of earlier releases. The rest of the code knows only today's."""

import re
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from judgebench.records.cases import Item
from judgebench.records.results import Provenance, Summary, TaskFacts
from judgebench.records.transcripts import answer_in, answer_with_calls

_NUMBERED_STEP = re.compile(r"(claim|criterion)/([0-9]+)[^:]*(?:: (.+))?", re.S)
_SIGNS_OF_A_CUT = ("so it probably cut the prompt", "so its middle was cut")


def manifest(data: Mapping[str, Any]) -> dict[str, Any]:
    """Runs had no id."""
    return {**data, "id": data.get("id", ""), "provenance": data.get("provenance", {})}


def time_in_name(folder: Path) -> datetime | None:
    """Runs did not record when they started, but a default folder's name has the local time."""
    with suppress(IndexError, ValueError):
        stamp = re.findall(r"-([0-9]{8}-[0-9]{6})", folder.name)[-1]
        return datetime.strptime(stamp, "%Y%m%d-%H%M%S").astimezone(UTC)
    return None


def has_seed_in_keys(provenance: Provenance) -> bool:
    """False for a run whose cache keys have no seed. It must be resumed without one."""
    return provenance.get("seed_in_keys", False)


def summary(saved: Summary) -> Summary:
    """Older runs did not list their warnings from before scoring. Rebuild that list."""
    early = [text for text in saved.warnings if " failed and are left out" not in text]
    saved.provenance.setdefault("warnings", early)
    return saved


def scored_cut_prompts(provenance: Provenance) -> bool:
    """Whether an older run scored cut prompts. Only its warnings record that."""
    return any(sign in text for text in provenance.get("warnings", ()) for sign in _SIGNS_OF_A_CUT)


def was_cut_short(facts: TaskFacts, provenance: Provenance) -> bool:
    """Whether an older run took the first questions, as `--limit` did."""
    return bool(facts.get("is_subset") and provenance.get("limit"))


def judge_arguments(recorded: list[dict[str, Any]], judges: int) -> list[dict[str, Any]]:
    """Older commands could give a key twice, or name the model among its arguments."""
    if judges == 1:
        recorded = [dict(ChainMap(*reversed(recorded)))]
    return [{k: v for k, v in one.items() if k not in ("model", "pretrained")} for one in recorded]


def answers(item: Item) -> dict[str, tuple[str, ...]]:
    """Older runs added the tool calls to an answer's text. Return the text without them."""
    found = dict(item.answers)
    for model, own in item.transcripts.items():
        if own.turns and model in found:
            plain = {answer_with_calls(turn): answer_in(turn) for turn in own.turns}
            found[model] = tuple(plain.get(text, text) for text in found[model])
    return found


def judgment_row(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Fill in `part` from an older step's name. Returns the same object if nothing changed."""
    calls = list(map(_call_row, row["calls"]))
    return row if calls == row["calls"] else {**row, "calls": calls}


def _call_row(call: Mapping[str, Any]) -> Mapping[str, Any]:
    if "part" in call or not (found := _NUMBERED_STEP.fullmatch(call.get("step", ""))):
        return call
    kind, number, text = found.groups("")
    return {**call, "part": int(number), "part_text": text if kind == "claim" else ""}
