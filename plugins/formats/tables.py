"""Judgments as a flat table, with one row for each model of each case."""

from pathlib import Path

from judgebench import Format, Recorded, Table
from judgebench.files import replacing
from judgebench.table_writers import encodable, write_csv


class Csv(Format):
    suffix = ".csv"
    is_flat = True

    def export(self, recorded: Recorded, path: Path) -> None:
        columns = recorded.columns()
        write_csv(path, Table("", list(columns), list(zip(*columns.values(), strict=True))))


class Parquet(Format):
    suffix = ".parquet"
    is_flat = True

    def export(self, recorded: Recorded, path: Path) -> None:
        import pyarrow
        from pyarrow import parquet

        columns = {
            encodable(name): [encodable(cell) if isinstance(cell, str) else cell for cell in cells]
            for name, cells in recorded.columns().items()
        }
        with replacing(path) as scratch:
            parquet.write_table(pyarrow.table(columns), scratch)
