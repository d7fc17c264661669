"""Write a table of models by tasks as Markdown, LaTeX or CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from judgebench.records.results import MetricRow
from judgebench.render.sheets import with_texts
from judgebench.scoring.leaderboard import Column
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


@dataclass(frozen=True)
class _Cell:
    value: str = ""
    """Empty where the model has no figure."""
    interval: tuple[str, str] | None = None
    is_best: bool = False
    is_partial: bool = False


def as_markdown(columns: Sequence[Column], digits: int | None = None) -> str:
    def written(cell: _Cell) -> str:
        value = f"**{cell.value}**" if cell.is_best else cell.value or "-"
        interval = f" [{', '.join(cell.interval)}]" if cell.interval else ""
        return value + "†" * cell.is_partial + interval

    rows = [
        ["Model", *(_markdown(": ".join(_heading(column))) for column in columns)],
        *([_markdown(model), *map(written, cells)] for model, cells in _body(columns, digits)),
    ]
    widths = [max(4, *map(len, cells)) for cells in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = [
        f"| {' | '.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])} |"
        for row in rows
    ]
    return "\n".join([*lines, "", *(f"- {_markdown(note)}" for note in _notes(columns))]) + "\n"


def as_latex(columns: Sequence[Column], digits: int | None = None) -> str:
    def written(cell: _Cell) -> str:
        value = rf"\textbf{{{cell.value}}}" if cell.is_best else cell.value
        interval = rf" {{\scriptsize [{', '.join(cell.interval)}]}}" if cell.interval else ""
        text = value + r"$^\dagger$" * cell.is_partial + interval
        return text.replace("-", "$-$") or "--"

    def line(*cells: str) -> str:
        return "    " + " & ".join(cells) + r" \\"

    tasks, metrics = zip(*map(_heading, columns), strict=True)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{_latex(' '.join(_notes(columns)))}}}",
        rf"  \begin{{tabular}}{{l{'r' * len(columns)}}}",
        r"    \toprule",
        line("", *map(_latex, tasks)),
        line("Model", *map(_latex, metrics)),
        r"    \midrule",
        *(line(_latex(model), *map(written, cells)) for model, cells in _body(columns, digits)),
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(columns: Sequence[Column], digits: int | None = None) -> str:
    """Without `digits`, nothing is rounded."""

    def cells(column: Column, model: str) -> list[object]:
        if not (row := column.rows.get(model)):
            return [None] * len(parts)
        ends = [row["value"], row["low"], row["high"]]
        ends = [end if end is None or digits is None else round(end, digits) for end in ends]
        counts = [row["n"], row["n"] + row["failed"] + row["missing"]]
        is_best = "true" if model == column.best else "false"
        return [*ends, is_best, *counts, "+".join(column.judges or ()), " ".join(column.notes)]

    parts = ("", " low", " high", " best", " scored", " total", " judge", " notes")
    titles = (f"{_heading(column)[0]}: {column.metric}" for column in columns)
    rows: list[list[object]] = [["model", *(title + part for title in titles for part in parts)]]
    rows += [[m, *(x for column in columns for x in cells(column, m))] for m in _models(columns)]
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return buffer.getvalue()


WRITERS: dict[str, Callable[[Sequence[Column], int | None], str]] = {
    "markdown": as_markdown,
    "latex": as_latex,
    "csv": as_csv,
}


def _models(columns: Sequence[Column]) -> list[str]:
    """In the order of the first column, the best first. Those that it lacks go by the next."""
    models: list[str] = []
    for column in columns:
        sign = 1 if column.lower_is_better else -1
        places = {m: (r["value"] is None, sign * (r["value"] or 0)) for m, r in column.rows.items()}
        models += sorted(places, key=places.__getitem__)
    return list(dict.fromkeys(models))


def _heading(column: Column) -> tuple[str, str]:
    task = column.task + " (sample data)" * column.is_sample
    return task, column.metric + " ↓" * column.lower_is_better


def _body(columns: Sequence[Column], digits: int | None) -> Iterator[tuple[str, list[_Cell]]]:
    cells = [dict(_cells(column, digits)) for column in columns]
    return ((model, [own.get(model, _Cell()) for own in cells]) for model in _models(columns))


def _cells(column: Column, digits: int | None) -> Iterator[tuple[str, _Cell]]:
    shown = with_texts(list(column.rows.values()))
    for (model, row), own in zip(column.rows.items(), shown, strict=True):
        places = len(own["text"].partition(".")[2]) if digits is None else digits
        ends = (row["value"], row["low"], row["high"])
        value, low, high = ("" if end is None else f"{end:z.{places}f}" for end in ends)
        yield (
            model,
            _Cell(value, (low, high) if low else None, model == column.best, _gaps(row) > 0),
        )


def _gaps(row: MetricRow) -> int:
    return row["failed"] + row["missing"]


def _notes(columns: Sequence[Column]) -> Iterator[str]:
    by_judge: dict[str, dict[str, None]] = {}
    for column in columns:
        if column.judges is not None:
            by_judge.setdefault(" and ".join(column.judges), {})[column.task] = None
    for judge, tasks in by_judge.items():
        said = f"judged by {judge}" if judge else "the source names no judge"
        yield f"{', '.join(tasks)}: {said}."
    if any(row["low"] is not None for column in columns for row in column.rows.values()):
        yield "Brackets hold 95% confidence intervals, over the choice of questions."
    if any(len(column.rows) > 1 for column in columns):
        yield (
            "A figure is bold only if it is better than every other in its column, by a paired "
            "test at the 5% level, with Holm's correction."
        )
    if any(column.lower_is_better for column in columns):
        yield "↓ Lower is better."
    if any(column.is_sample for column in columns):
        yield "Figures on sample data are not benchmark results."
    partial = dict.fromkeys(
        f"{model} on {column.task}, {row['n']:,} of {row['n'] + _gaps(row):,}"
        for column in columns
        for model, row in column.rows.items()
        if _gaps(row)
    )
    if partial:
        yield f"† Not all cases were scored: {'; '.join(partial)}."
    yield from dict.fromkeys(note for column in columns for note in column.notes)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    escaped = _one_line(text).translate(str.maketrans(_LATEX))
    return re.sub(r"-(?=-)", "-{}", escaped)  # or two hyphens would become a dash


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    text = _one_line(cell)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
