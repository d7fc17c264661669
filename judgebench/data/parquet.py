"""Read a Parquet file, and refuse a cell that is too large before it is unpacked."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from judgebench.data.json_rows import MAX_RECORD_CHARACTERS, too_large
from judgebench.data.tables import Records, check_repeats
from judgebench.errors import InputError

_BATCH = 1024  # rows
_CELLS_IN_PAGE = 1024  # Arrow writes this many before it looks at a page's size
_LARGE_PAGE = 128 * 2**20


def parquet_records(file: IO[bytes], path: Path) -> Records:
    from pyarrow import ArrowException, parquet

    line = 1
    try:
        table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**20)
        for group, size in enumerate(_batch_sizes(file, table.metadata, path)):
            for batch in table.iter_batches(size, [group], use_threads=False):
                _check_cells(batch, path, line)
                yield from enumerate(batch.to_pylist(), line)
                line += len(batch)
    except MemoryError:
        raise InputError(
            f"{path}:{line}: the rows from here on do not fit in memory. Shorten any cell that is "
            "over the limit of 32 MB, or save the file as JSON Lines."
        ) from None
    except (ArrowException, OSError) as error:
        raise InputError(f"{path}: this Parquet file is cut off or damaged ({error}).") from error


def _batch_sizes(file: IO[bytes], metadata: Any, path: Path) -> list[int]:
    """How many rows of each row group can be unpacked at once. Refuses what is too large."""
    sizes, line, unpacked = [], 1, 0
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        row_bytes = group.total_byte_size // max(group.num_rows, 1)
        for column in map(group.column, range(group.num_columns)):
            name = f"a cell of {column.path_in_schema!r}"
            if _has_huge_pages(column):
                raise InputError(
                    f"{path}: in rows {line} to {line + group.num_rows - 1}, {name} seems to be "
                    "over the limit of 32 MB. Shorten it, or if none is, save smaller row groups."
                )
            first = line
            for cells in _dictionary_cell_sizes(file, metadata, index, column):
                if cells.max() > MAX_RECORD_CHARACTERS:
                    raise too_large(f"{path}:{first + cells.argmax()}", name)
                first, unpacked = first + len(cells), unpacked + cells.sum()
                row_bytes = max(row_bytes, int(cells.max()))
        sizes.append(max(1, min(_BATCH, MAX_RECORD_CHARACTERS // (row_bytes + 1))))
        line += group.num_rows
    check_repeats(path, unpacked)
    return sizes


def _has_huge_pages(column: Any) -> bool:
    """Arrow unpacks a page whole. Its size is estimated from the column's mean cell."""
    size = column.total_uncompressed_size
    cell = size / max(column.num_values, 1)
    # A large page that hardly packs can be a thousand ordinary images.
    is_suspect = size > 10 * column.total_compressed_size or cell > MAX_RECORD_CHARACTERS
    return bool(is_suspect and min(size, cell * _CELLS_IN_PAGE) > _LARGE_PAGE)


def _dictionary_cell_sizes(
    file: IO[bytes], metadata: Any, group: int, column: Any
) -> Iterator[Any]:
    """The bytes in each cell, by batch, without making a copy of a text for each of its repeats."""
    import numpy
    from pyarrow import compute, parquet, types

    encodings = " ".join(column.encodings)
    if column.physical_type != "BYTE_ARRAY" or "DICT" not in encodings or "DELTA" in encodings:
        return
    names, entries = [column.path_in_schema], None
    table = parquet.ParquetFile(
        file, metadata=metadata, read_dictionary=names, pre_buffer=False, buffer_size=2**20
    )
    for batch in table.iter_batches(_BATCH, [group], names, use_threads=False):
        values, rows = batch.column(0), numpy.arange(len(batch))
        while values.type.num_fields:
            if types.is_struct(values.type):
                values = values.field(0)
            elif types.is_list(values.type) or types.is_large_list(values.type):
                values, rows = values.flatten(), rows[values.value_parent_indices().to_numpy()]
            else:
                return
        if not types.is_dictionary(values.type):
            return
        lengths = compute.binary_length(values.dictionary).take(values.indices).fill_null(0)
        yield numpy.bincount(rows, lengths.to_numpy(), len(batch))
        if entries and len(values.dictionary) > entries:
            return  # the writer's dictionary was full, and the other cells are stored in full
        entries = len(values.dictionary)


def _check_cells(batch: Any, path: Path, line: int) -> None:
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if column.get_total_buffer_size() <= MAX_RECORD_CHARACTERS:
            continue
        if hasattr(column, "dictionary"):  # its size is that of all its cells, measured before
            continue
        for index in range(len(column)):
            if column.slice(index, 1).nbytes > MAX_RECORD_CHARACTERS:
                raise too_large(f"{path}:{line + index}", f"a cell of {name!r}")
