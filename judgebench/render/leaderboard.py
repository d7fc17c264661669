"""A table of models by tasks, as Markdown, LaTeX or CSV."""

import io
from collections.abc import Iterator, Sequence

from judgebench import table_writers as writers
from judgebench.records.figures import Cell, Heading, Table
from judgebench.records.results import MetricRow
from judgebench.render.sheets import with_texts
from judgebench.scoring.leaderboard import Column


def written(columns: Sequence[Column], kind: str, digits: int | None = None) -> str:
    if kind == "csv":
        writers.print_csv(_numbers(columns, digits), text := io.StringIO(), "\n")
        return text.getvalue()
    cells = [dict(_cells(column, digits)) for column in columns]
    headings: list[Heading] = ["Model"]
    headings += [(_title(c), c.metric + " ↓" * c.lower_is_better) for c in columns]
    rows = [[model, *(own.get(model) for own in cells)] for model in _models(columns)]
    if kind == "latex":
        return writers.as_latex(Table(" ".join(_notes(columns)), headings, rows)) + "\n"
    notes = (f"- {writers.markdown_text(note)}" for note in _notes(columns))
    return "\n".join([writers.as_markdown(Table("", headings, rows), aligned=True), "", *notes, ""])


def _numbers(columns: Sequence[Column], digits: int | None) -> Table:
    """Without `digits`, nothing is rounded. Texts are on one line, as a terminal may show them."""

    def cells(column: Column, model: str) -> list[object]:
        if not (row := column.rows.get(model)):
            return [None] * len(parts)
        ends = [row["value"], row["low"], row["high"]]
        ends = [end if end is None or digits is None else round(end, digits) for end in ends]
        is_best = "true" if model == column.best else "false"
        texts = map(writers.squeezed, ("+".join(column.judges or ()), " ".join(column.notes)))
        return [*ends, is_best, row["n"], row["n"] + _gaps(row), *texts]

    parts = ("", " low", " high", " best", " scored", " total", " judge", " notes")
    names = [writers.squeezed(f"{_title(c)}: {c.metric}{part}") for c in columns for part in parts]
    rows = [
        [writers.squeezed(model), *(cell for column in columns for cell in cells(column, model))]
        for model in _models(columns)
    ]
    return Table("", ["model", *names], rows)


def _models(columns: Sequence[Column]) -> list[str]:
    """In the order of the first column, the best first. Those that it lacks go by the next."""
    models: list[str] = []
    for column in columns:
        sign = 1 if column.lower_is_better else -1
        places = {m: (r["value"] is None, sign * (r["value"] or 0)) for m, r in column.rows.items()}
        models += sorted(places, key=places.__getitem__)
    return list(dict.fromkeys(models))


def _title(column: Column) -> str:
    return column.task + " (sample data)" * column.is_sample


def _cells(column: Column, digits: int | None) -> Iterator[tuple[str, Cell]]:
    shown = with_texts(list(column.rows.values()))
    for (model, row), own in zip(column.rows.items(), shown, strict=True):
        places = len(own["text"].partition(".")[2]) if digits is None else digits
        ends = (own["value"], own["low"], own["high"])
        value, low, high = ("-" if end is None else f"{end:z.{places}f}" for end in ends)
        interval = () if row["low"] is None else (low, high)
        is_best, has_gaps = model == column.best, _gaps(row) > 0
        yield model, Cell(value, is_bold=is_best, has_dagger=has_gaps, interval=interval)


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
