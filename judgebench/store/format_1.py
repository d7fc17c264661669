"""What it takes to open the files of earlier releases. The rest of the code knows only today's."""

import re
from collections.abc import Mapping
from typing import Any

_NUMBERED_STEP = re.compile(r"(claim|criterion)/([0-9]+)[^:]*(?:: (.+))?", re.S)


def judgment_row(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """The same object, unless it had to change. A claim was only in the name of its step."""
    calls = list(map(_call_row, row["calls"]))
    return row if calls == row["calls"] else {**row, "calls": calls}


def _call_row(call: Mapping[str, Any]) -> Mapping[str, Any]:
    if "part" in call or not (found := _NUMBERED_STEP.fullmatch(call.get("step", ""))):
        return call
    kind, number, text = found.groups("")
    return {**call, "part": int(number), "part_text": text if kind == "claim" else ""}
