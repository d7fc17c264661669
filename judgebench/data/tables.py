"""Read CSV, TSV and Excel files. A cell of text stays the text that it was."""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from judgebench.data.json_rows import MAX_RECORD_CHARACTERS, too_large
from judgebench.errors import InputError
from judgebench.records.rows import column_name
from judgebench.text_files import MAX_EXPANSION, MAX_UNPACKED_BYTES, check_expansion

Lines = Iterable[tuple[int, list[str]]]
Records = Iterator[tuple[int, dict[str, Any]]]

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20  # rows


def csv_records(file: IO[str], path: Path, known: Collection[str]) -> Records:
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    start = file.read(2**16)
    delimiter = max(_DELIMITERS, key=lambda mark: _table_fit(_preview(start, mark), known))
    preview = _preview(start, delimiter)
    header = preview[_best_header(preview, known)[1]] if preview else []
    # Typed by hand as "a, b, c": the space then belongs to the separator, and not to the text.
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": spaced}
    if delimiter == "\t" and not _uses_quotes(file, path):
        dialect["quoting"] = csv.QUOTE_NONE  # many programs write TSV with no quoting at all
    return _records(_csv_lines(file, path, dialect), path, known, ragged=False)


def excel_records(
    file: IO[bytes], path: Path, known: Collection[str], warn: Callable[[str], None]
) -> Records:
    from openpyxl import load_workbook

    sheets = {}
    try:
        _check_sizes(ZipFile(file), path)
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            rows = _sheet_rows(sheet, file, path, warn)
            if any(map(any, rows)):
                sheets[sheet.title] = rows
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot read this as an Excel workbook ({error}).") from error
    tables = [name for name, rows in sheets.items() if _best_header(rows, known)[0][0] >= 2]
    if len(tables := tables or list(sheets)) > 1:
        raise InputError(f"{path} has several sheets of data ({', '.join(tables)}). Keep one.")
    return _records(enumerate(sheets[tables[0]] if tables else [], 1), path, known, ragged=True)


def check_repeats(path: Path, unpacked: int) -> None:
    """Excel and Parquet store a text once, however many cells hold it."""
    if unpacked > (limit := max(MAX_UNPACKED_BYTES, MAX_EXPANSION * path.stat().st_size)):
        raise InputError(
            f"{path}: its repeated cells unpack to more than the limit of {limit // 2**20:,} MB. "
            "Shorten them, or split the file."
        )


def _check_sizes(book: ZipFile, path: Path) -> None:
    """openpyxl reads a cell whole. A long stretch of XML with no tag is a cell that is too long."""
    check_expansion(path, sum(part.file_size for part in book.infolist()))
    for part in book.infolist():
        with book.open(part) as xml:
            before = b""
            while len(piece := xml.read(MAX_RECORD_CHARACTERS)) == MAX_RECORD_CHARACTERS:
                if b"<" not in piece:
                    cell = re.match(rb'(?s).*<c r="(\w+)"', before)
                    what = f"cell {cell[1].decode()}" if cell else "the longest cell"
                    raise too_large(str(path), what)
                before = piece


def _sheet_rows(
    sheet: Any, file: IO[bytes], path: Path, warn: Callable[[str], None]
) -> list[list[str]]:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    rows, formatted, blanks = [], None, set()
    for cells in _cells(sheet):
        rows.append(list(map(_cell_text, cells)))
        formatted = formatted or next(filter(_looks_different, cells), None)
        for cell, text in zip(cells, rows[-1], strict=True):
            if len(text) > MAX_RECORD_CHARACTERS:
                raise too_large(str(path), f"cell {cell.coordinate}")
            if cell.value is None and cell.data_type == "n" and cell is not EMPTY_CELL:
                blanks.add(cell.coordinate)
    check_repeats(path, sum(map(len, chain.from_iterable(rows))))
    if blanks:  # openpyxl gives either values or formulas, so this takes a second reading
        written = chain.from_iterable(_cells(load_workbook(file, read_only=True)[sheet.title]))
        if formula := next((c for c in written if c.value and c.coordinate in blanks), None):
            warn(
                f"{path}: {formula.coordinate} is a formula with no result, and is read as empty. "
                "If it is text that starts with =, write it as text, or use CSV."
            )
    if formatted:
        warn(
            f"{path}: cells are read by value, so {formatted.coordinate} is "
            f"{_cell_text(formatted)} whatever it shows. Format a column as Text to keep that."
        )
    return rows


def _cells(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some writers state a wrong size
    return sheet.iter_rows()


def _looks_different(cell: Any) -> bool:
    is_formatted = cell.value is not None and not isinstance(cell.value, str)
    return is_formatted and not re.fullmatch(r"(?i)general|@|0+|yyyy-mm-dd.*", cell.number_format)


def _cell_text(cell: Any) -> str:
    value = cell.value
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return f"{value:0{len(cell.number_format)}}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value).replace("_x000D_", "")


def _preview(start: str, delimiter: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(start), delimiter=delimiter), _HEADER_WITHIN))


def _best_header(rows: list[list[str]], known: Collection[str]) -> tuple[tuple[int, int], int]:
    """The fit and index of the row most like a header, which a title may come before."""

    def fit(row: list[str]) -> tuple[int, int]:
        names = {column_name(cell[:100]) for cell in row} - {""}
        return sum(name in known for name in names), min(len(names), 2)

    fits = [fit(row) for row in rows[:_HEADER_WITHIN]] or [(0, 0)]
    return max(fits), fits.index(max(fits))


def _table_fit(rows: list[list[str]], known: Collection[str]) -> tuple[int, int, int]:
    """The header's fit, then how many rows are as wide as it: prose has commas too."""
    fit, index = _best_header(rows, known)
    return *fit, sum(len(row) == len(rows[index]) for row in rows[index:])


def _lines(file: IO[str], path: Path) -> Iterator[str]:
    """Each line from the start. The csv module would read one whole before it checks its limit."""
    file.seek(0)
    for number, line in enumerate(iter(partial(file.readline, MAX_RECORD_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_RECORD_CHARACTERS:
            raise too_large(f"{path}:{number}", "this line")
        yield line


def _uses_quotes(file: IO[str], path: Path) -> bool:
    """Quotes in a TSV are plain text if they are out of place, or would join whole rows."""
    tabs = Counter(line.count("\t") for line in _lines(file, path) if line.strip())
    reader = csv.reader(_lines(file, path), delimiter="\t", strict=True)
    try:
        rows = sum(any(map(str.strip, row)) for row in reader)
    except csv.Error as error:
        # These are left for the reader to report.
        return "unexpected end" in str(error) or ("field limit" in str(error) and len(tabs) > 1)
    return len(tabs) > 1 or rows >= tabs.total()


def _csv_lines(file: IO[str], path: Path, dialect: dict[str, Any]) -> Lines:
    reader = csv.reader(_lines(file, path), strict=True, **dialect)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "unexpected end" in str(error):
            problem = "a quoted cell never closes: the file is cut off, or a quote is missing"
        elif "field limit" in str(error):
            problem = "a cell is over the limit of 32 MB. Shorten it, or close its quotes"
        else:
            problem = 'a quote is out of place. Inside a quoted cell, write " as ""'
        raise InputError(f"{path}:{line}: {problem}.") from None


def _records(lines: Lines, path: Path, known: Collection[str], ragged: bool) -> Records:
    filled = (line for line in lines if any(cell.strip("\x1a \t\n") for cell in line[1]))
    start = list(islice(filled, _HEADER_WITHIN))
    if not start:
        return
    index = _best_header([cells for _, cells in start], known)[1]
    header_line, header = start[index]
    names = [column_name(cell) for cell in header]
    while not names[-1]:
        names.pop()
    # pandas writes a column twice if it is also the index.
    twins = [(names.index(name), n) for n, name in enumerate(names) if name and name in names[:n]]
    for line, cells in chain(start[index + 1 :], filled):
        if cells == header:  # files joined end to end
            continue
        if ragged:
            cells = (cells + [""] * len(names))[: len(names)]
        if len(cells) < len(names) or any(cell.strip() for cell in cells[len(names) :]):
            advice = "Quote cells that hold the separator."
            if len(cells) < len(names):
                advice = "The row is cut off, or a cell with a line break lacks quotes."
            raise InputError(
                f"{path}:{line}: this row has {len(cells)} cells, but the header has {len(names)}. "
                + advice
            )
        if twins and (twice := [names[a] for a, b in twins if cells[a] != cells[b]]):
            raise InputError(
                f"{path}:{header_line}: two columns are named {twice[0]!r}. Rename one."
            )
        yield line, {name: cell for name, cell in zip(names, cells, strict=False) if name}
