"""Collect judgments as they end, and write them to the run folder in the order of their cases."""

from copy import copy
from pathlib import Path

from judgebench.files import json_line
from judgebench.records.cases import Judgment
from judgebench.saved.run_files import JUDGMENTS, MISSING, write_lines
from judgebench.store import Judgments, Store


class JudgmentLog:
    def __init__(self, store: Store) -> None:
        self._stored = Judgments(store)
        self._by_position: list[Judgment | None] = []

    def add(self, position: int, judgment: Judgment) -> None:
        line = json_line(judgment.to_json())
        self._by_position += [None] * (position + 1 - len(self._by_position))
        # A copy, since `on_judgment` may keep the original.
        self._by_position[position] = self._stored.add(copy(judgment), line)

    def judgments(self) -> list[Judgment]:
        return list(filter(None, self._by_position))

    def write(self, folder: Path) -> None:
        judgments, line = self.judgments(), self._stored.line
        write_lines(folder / JUDGMENTS, (line(j) for j in judgments if j.status != "missing"))
        if missing := [judgment for judgment in judgments if judgment.status == "missing"]:
            write_lines(folder / MISSING, map(line, missing))
        else:
            (folder / MISSING).unlink(missing_ok=True)
