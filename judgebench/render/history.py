"""A history in words and tables, for the terminal, a pull request and the report."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from judgebench.errors import counted, listed
from judgebench.records.figures import Table
from judgebench.records.results import OVERALL, Summary
from judgebench.render.sheets import Row, with_texts
from judgebench.saved.run_listing import started
from judgebench.scoring.history import Run, verdict_of
from judgebench.table_writers import squeezed, terminal_lines

MARKS = {"worse": "▼", "better": "▲", "changed": "◆"}
_SHORTEST_SUBJECT = 16
_MOST_COLUMNS = 10

Column = tuple[str, Sequence[object]]
Figures = Mapping[tuple[str, str], str]
"""By task and metric, what a figure is called."""


def figures_of(runs: Sequence[Run]) -> Figures:
    """The pass rate comes first, and then the figures of the latest run."""
    keys = dict.fromkeys((r["task"], r["metric"]) for run in reversed(runs) for r in run.figures)
    times = Counter(metric for _, metric in keys)
    ordered = sorted(keys, key=lambda key: key[0] != OVERALL)
    return {key: " ".join(key) if times[key[1]] > 1 else key[1] for key in ordered}


def marked_changes(run: Run, figures: Figures) -> Iterator[tuple[list[Row], str]]:
    """The figures that moved in one way from one earlier run, and the words for how far."""
    has_models = len({row["model"] for row in run.figures}) > 1
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in run.figures:
        if verdict := than(row):
            groups.setdefault((verdict, row["change"]["from"]), []).append(row)
    for rows in groups.values():
        texts = []
        for size in with_texts([{**row, **row["change"]} for row in rows]):
            name = figures[size["task"], size["metric"]] + f" of {size['model']}" * has_models
            texts.append(f"{name} {'+' * (size['value'] > 0)}{size['text']}")
        p = max(row["change"]["p"] for row in rows)
        chance = "p < 0.001" if p < 0.001 else f"p {'≤' if rows[1:] else '='} {p:.3f}"
        yield rows, f"{listed(texts)} ({chance})"


def marked(row: Row) -> str:
    return f"{MARKS.get(verdict_of(row) or '', '')} {row['text']}".strip()


def quoted(run: Run) -> str:
    return f' ("{run.subject}")' if run.subject else ""


def than(row: Row) -> str:
    """Empty if there is nothing to say. A drop that `compare` would find is told, with no mark."""
    if not (verdict := verdict_of(row)):
        return "perhaps worse than" if "may_be_worse" in row.get("change", ()) else ""
    return "different from" if verdict == "changed" else f"{verdict} than"


def summary_of(runs: Sequence[Run], folder: Path, width: int) -> Summary:
    """Its tables and sentences, to be written as any results are."""
    figures, times = figures_of(runs), [started(run.path, run.provenance) for run in runs]
    days = dict.fromkeys(f"{t:%Y-%m-%d}" for t in [*filter(None, times)][:1] + times[-1:] if t)
    span = f", {' to '.join(days)}" if days else ""
    title = f"{counted(len(runs), 'run')} in {folder}, oldest first{span}"
    legend = ["▼ is really worse than the run before, and ▲ is really better."]
    legend += ["* had changes that were not committed."] * any("*" in run.commit for run in runs)
    legend += ["Runs that record no time come first, in the order of their names."] * (
        None in times
    )
    made = Summary([], {}, {}, {})
    made.tables = [{"task": title, **vars(x)} for x in _tables(runs, folder, figures, width)]
    made.conclusions = [{"task": title, "text": x} for x in (*legend, *_sentences(runs, figures))]
    return made


def _sentences(runs: Sequence[Run], figures: Figures) -> Iterator[str]:
    numbers = {str(run.path): number for number, run in enumerate(runs, 1)}
    for number, run in enumerate(runs, 1):
        name = f"#{number} {run.commit}".strip()
        for rows, text in marked_changes(run, figures):
            before = numbers[rows[0]["change"]["from"]]
            yield f"{name}{quoted(run)} is {than(rows[0])} #{before}: {text}."
        if run.problem:
            yield f"{name} is not tested: {run.problem}"
        if run.notes:
            yield f"{name}: {' '.join(run.notes)}"
    if dropped := [run for run in runs if run.marked("worse")]:
        paths = dropped[-1].marked("worse")[0]["change"]["from"], str(dropped[-1].path)
        yield f"For the cases of the last drop: judgebench compare {shlex.join(paths)} --cases FILE"


def _tables(runs: Sequence[Run], folder: Path, figures: Figures, width: int) -> Iterator[Table]:
    """The first names the runs. The figures that do not fit in it follow in others."""
    cells = _cells(runs)
    lines = [runs[place] for place, _ in cells]
    keys: list[Column] = [("#", [place + 1 for place, _ in cells])]
    keys += [("commit", [run.commit for run in lines])] * any(run.commit for run in runs)
    keys += [("model", [model for _, model in cells])] * (len({m for _, m in cells} - {""}) > 1)
    names = [run.path.relative_to(folder).as_posix() for run in lines]
    names = [folder.resolve().name if name == "." else name for name in names]
    rest = [(name, [own.get(key, "-") for own in cells.values()]) for key, name in figures.items()]

    def room(columns: Sequence[Column]) -> int:
        if len(columns) > _MOST_COLUMNS:
            return -1
        return width - max(len(line.text) for line in terminal_lines(_table(columns)))

    first = [keys[0], ("run", names), *keys[1:]]
    fits = len(rest) if room([*first, *rest]) >= 0 else 1
    first, rest = [*first, *rest[:fits]], rest[fits:]
    if (most := room(first) - 2) >= _SHORTEST_SUBJECT and any(run.subject for run in runs):
        subjects = (squeezed(run.subject) for run in lines)
        first.append(("subject", [x if len(x) <= most else x[: most - 1] + "…" for x in subjects]))
    yield _table(first)
    while rest:
        sizes = range(min(len(rest), _MOST_COLUMNS), 1, -1)
        fits = next((size for size in sizes if room([*keys, *rest[:size]]) >= 0), 1)
        whole, rest = _table([*keys, *rest[:fits]]), rest[fits:]
        yield Table("", whole.columns, [row for row in whole.rows if set(row[-fits:]) != {"-"}])


def _cells(runs: Sequence[Run]) -> dict[tuple[int, str], dict[tuple[str, str], str]]:
    """By a run's place and model, and then by task and metric."""
    cells: dict[tuple[int, str], dict[tuple[str, str], str]] = {}
    shown = iter(with_texts([row for run in runs for row in run.figures]))
    for place, run in enumerate(runs):
        for row in islice(shown, len(run.figures)):
            cells.setdefault((place, row["model"]), {})[row["task"], row["metric"]] = marked(row)
        if not run.figures:
            cells[place, ""] = {}
    return cells


def _table(columns: Sequence[Column]) -> Table:
    rows = zip(*(cells for _, cells in columns), strict=True)
    return Table("", [name for name, _ in columns], list(rows))
