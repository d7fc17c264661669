"""One writer of tables for each format. In each, other people's text stays text."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from itertools import groupby
from pathlib import Path
from shutil import get_terminal_size
from textwrap import wrap
from typing import Any, NamedTuple, TextIO

from judgebench.errors import one_line
from judgebench.files import replacing
from judgebench.records.figures import Cell, Heading, Table, decimal_places
from judgebench.terminal import printable

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After the \\ that ends a row, LaTeX would take these for its arguments.
    **{character: f"{{{character}}}" for character in "[]*"},
    "†": r"\dag{}",
    "↓": r"$\downarrow$",
}
# An underscore inside a word is plain text in Markdown, and reads better with no backslash.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_FORMULA_STARTS = ("=", "+", "-", "@")
_NARROWEST = 12  # a column of text is not wrapped to less
_MANY_COLUMNS = 12


class Line(NamedTuple):
    """For a terminal."""

    text: str
    style: str = ""
    may_wrap: bool = False


def number(value: Any, is_large: bool = False) -> str:
    if isinstance(value, float):
        return f"{value:.{decimal_places(1 if is_large or abs(value) > 20 else 2, value)}f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def terminal_lines(table: Table, width: int | None = None) -> Iterator[Line]:
    """The widest column of text is wrapped to fit `width`.

    Figures are never wrapped, since one that is folded over two lines is misread.
    """
    from rich.cells import cell_len

    cells, is_text = _cells(table), _text_columns(table)
    headings = [[terminal_text(line) for line in _lines(name)] for name in table.columns]
    rows = [[terminal_text(cell.whole) for cell in row] for row in cells]
    widths = [
        max(map(cell_len, [*lines, *(row[n] for row in rows)])) for n, lines in enumerate(headings)
    ]
    widest = max(range(len(widths)), key=lambda n: widths[n] * is_text[n])
    if (excess := sum(widths) + 2 * (len(widths) - 1) - (width or 0)) > 0 and width:
        widths[widest] = min(widths[widest], max(widths[widest] - excess, _NARROWEST))

    def line(texts: Iterable[str]) -> str:
        gaps = ((text, " " * (widths[n] - cell_len(text))) for n, text in enumerate(texts))
        return "  ".join(t + gap if is_text[n] else gap + t for n, (t, gap) in enumerate(gaps))

    if table.title:
        yield Line(terminal_text(table.title))
    for place in range(-max(map(len, headings)), 0):
        yield Line(line(own[place] if -place <= len(own) else "" for own in headings), "bold")
    yield Line("─" * (sum(widths) + 2 * (len(widths) - 1)))
    for own, row in zip(cells, rows, strict=True):
        text = row[widest]
        for part in wrap(text, widths[widest]) if len(text) > widths[widest] else [text]:
            yield Line(line([*row[:widest], part, *row[widest + 1 :]]), "bold" * own[0].is_bold)
            row = [""] * len(row)


def print_lines(lines: Iterable[Line]) -> None:
    """In a pipe, nothing is wrapped."""
    from rich.console import Console
    from rich.text import Text

    out = Console()
    # Rich takes long over each call, so it gets many lines at once.
    for (style, may_wrap), same in groupby(lines, key=lambda line: line[1:]):
        text = Text("\n".join(line.text for line in same), style)
        out.print(text, soft_wrap=not (may_wrap and out.is_terminal))


def print_table(table: Table) -> None:
    print_lines(terminal_lines(table, get_terminal_size().columns if sys.stdout.isatty() else None))


def terminal_text(content: object) -> str:
    """On one line, so that a name or a category cannot pass for another line of output."""
    return one_line(printable(content)).expandtabs(1)


def as_markdown(table: Table, aligned: bool = False) -> str:
    def written(cell: Cell) -> str:
        text = markdown_text(cell.text)
        return (f"**{text}**" if cell.is_bold else text) + cell.suffix

    rows = [[markdown_text(_joined(name)) for name in table.columns]]
    rows += [list(map(written, row)) for row in _cells(table)]
    is_text = _text_columns(table)
    widths = [max(4, *map(len, cells)) * aligned for cells in zip(*rows, strict=True)]
    rule = ["---" if left else "---:" for left in is_text]
    rows.insert(1, [text.rjust(width, "-") for text, width in zip(rule, widths, strict=True)])
    pads = [str.ljust if left else str.rjust for left in is_text]
    lines = [
        f"| {' | '.join(pads[n](text, widths[n]) for n, text in enumerate(row))} |" for row in rows
    ]
    return "\n".join([f"**{markdown_text(table.title)}**\n", *lines] if table.title else lines)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", squeezed(text))


def as_latex(table: Table) -> str:
    """The title is the caption."""

    def text(plain: str) -> str:
        escaped = squeezed(plain).translate(str.maketrans(_LATEX))
        return re.sub(r"-(?=-)", "-{}", escaped)  # or two hyphens would become a dash

    def figure(cell: Cell) -> str:
        value = rf"\textbf{{{text(cell.text)}}}" if cell.is_bold else text(cell.text)
        interval = rf" {{\scriptsize [{', '.join(cell.interval)}]}}" if cell.interval else ""
        written = value + r"$^\dagger$" * cell.has_dagger + interval
        return "--" if written == "-" else written.replace("-", "$-$")

    def line(*cells: str) -> str:
        return "    " + " & ".join(cells) + r" \\"

    headings = [(name,) if isinstance(name, str) else name for name in table.columns]
    places = range(-max(map(len, headings)), 0)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{text(table.title)}}}",
        rf"  \begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}",
        r"    \toprule",
        *(line(*(text(h[n]) if -n <= len(h) else "" for h in headings)) for n in places),
        r"    \midrule",
        *(line(text(name.text), *map(figure, others)) for name, *others in _cells(table)),
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def as_html(table: Table) -> str:
    def content(cell: Cell) -> str:
        text = html_text(cell.whole)
        text = f'<a href="{escape(cell.address)}">{text}</a>' if cell.address else text
        return f"<strong>{text}</strong>" if cell.is_bold else text

    def written(cell: Cell) -> str:
        if cell.shade is None:
            return f"<td>{content(cell)}</td>"
        tone, depth = "low" if cell.shade < 0 else "high", round(45 * abs(cell.shade))
        return f'<td class="shaded {tone}" style="--shade: {depth}%">{content(cell)}</td>'

    headings = (f'<th scope="col">{html_text(_joined(name))}</th>' for name in table.columns)
    rows = (
        f'<tr><th scope="row">{content(name)}</th>\n' + "\n".join(map(written, others)) + "</tr>"
        for name, *others in _cells(table)
    )
    lines = [
        '<table class="dense">' if len(table.columns) > _MANY_COLUMNS else "<table>",
        f'<caption class="caption">{html_text(table.title)}</caption>' if table.title else "",
        *("<thead><tr>", *headings, "</tr></thead>", "<tbody>", *rows, "</tbody></table>"),
    ]
    return "\n".join(lines)


def html_text(text: str) -> str:
    """Spaces at its start are kept, since they indent a group under its model."""
    rest = text.lstrip(" ")
    return "&nbsp;" * (len(text) - len(rest)) + escape(printable(rest))


def print_csv(table: Table, file: TextIO, line_end: str = "\r\n") -> None:
    """Numbers are not rounded."""

    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        # A spreadsheet would run text that starts like a formula.
        return "'" * cell.lstrip().startswith(_FORMULA_STARTS) + encodable(cell)

    writer = csv.writer(file, lineterminator=line_end)
    writer.writerow(inert(_joined(name)) for name in table.columns)
    writer.writerows(map(inert, row) for row in table.rows)


def write_csv(path: Path, table: Table) -> None:
    # The byte order mark makes Excel read the file as UTF-8.
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        print_csv(table, file)


def write_json_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> int:
    """Returns the number of rows. If they raise an error, no file is written."""
    written = 0
    with replacing(path) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:
        for row in rows:
            file.write(json.dumps(row) + "\n")
            written += 1
    return written


def encodable(text: str) -> str:
    """Half a surrogate pair is legal in JSON, but not in UTF-8."""
    return text.encode("utf-8", "replace").decode()


def squeezed(text: str) -> str:
    """On one line, with single spaces."""
    return " ".join(printable(text).split())


def _cells(table: Table) -> list[list[Cell]]:
    """A table's fractions get the same number of places, unless one would be shown as zero."""
    is_large = any(isinstance(x, float) and abs(x) > 20 for row in table.rows for x in row)
    return [
        [x if isinstance(x, Cell) else Cell(number(x, is_large)) for x in row] for row in table.rows
    ]


def _text_columns(table: Table) -> list[bool]:
    """These are set to the left: the first column, and any that holds no figure."""

    def is_figure(cell: Any) -> bool:
        return not isinstance(cell, str) or bool(re.fullmatch(r"([-+*▼▲◆<$#%.,/ \d]| to )+", cell))

    places = range(len(table.columns))
    return [not n or not all(is_figure(row[n]) for row in table.rows) for n in places]


def _lines(heading: Heading) -> Iterable[str]:
    """A metric's name may break at its underscores, unlike a model's."""
    if not isinstance(heading, str):
        return heading
    is_ours = re.fullmatch(r"[a-z_]+|95% interval|scored /total", heading)
    return re.split("[_ ]", heading) if is_ours else [heading]


def _joined(heading: Heading) -> str:
    return heading if isinstance(heading, str) else ": ".join(heading)
