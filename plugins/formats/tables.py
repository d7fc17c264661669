"""Judgments as a flat table, with one row for each model of each case."""

import csv
from pathlib import Path
from typing import Any

from judgebench import Format, Recorded
from judgebench.analysis.case_writer import encodable, inert
from judgebench.storage import replacing


class Csv(Format):
    suffix = ".csv"

    def export(self, recorded: Recorded, path: Path) -> None:
        columns = _columns(recorded)
        rows = (list(columns), *zip(*columns.values(), strict=True))
        # The byte order mark makes Excel read the file as UTF-8.
        with replacing(path) as new, new.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(map(inert, row) for row in rows)


class Parquet(Format):
    suffix = ".parquet"

    def export(self, recorded: Recorded, path: Path) -> None:
        import pyarrow
        from pyarrow import parquet

        with replacing(path) as scratch:
            parquet.write_table(pyarrow.table(_columns(recorded)), scratch)


def _columns(recorded: Recorded) -> dict[str, list[Any]]:
    return {name: list(map(encodable, cells)) for name, cells in recorded.columns().items()}
