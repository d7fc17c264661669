"""What the report says about one task: its conclusion, leaderboard, charts and analyses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from judgebench.analysis.stored import Part, Stored
from judgebench.cases import Judgment
from judgebench.contracts import Table
from judgebench.errors import InputError
from judgebench.output import figures, table
from judgebench.output.results import Results
from judgebench.output.sheets import Row, by, scored_of, with_texts
from judgebench.pages import charts

_MOST_TO_COMPARE = 12  # models; every pair of them is tested
_MOST_IN_MATRIX = 30
_FEWEST_FOR_BIAS = 8


@dataclass
class Panel:
    """One block under the leaderboard."""

    title: str
    sentences: Sequence[str] = ()
    chart: Mapping[str, Any] | None = None
    tables: Sequence[Table] = ()
    numbers: Table | None = None
    """What the chart shows, for those who cannot see it."""


@dataclass
class Section:
    title: str
    conclusion: str
    boards: list[dict[str, Any]]
    panels: list[Panel] = field(default_factory=list)

    @property
    def has_charts(self) -> bool:
        return any(panel.chart for panel in self.panels)


def section(task: str, results: Results, stored: Stored, judgments: Sequence[Judgment]) -> Section:
    rows = with_texts([row for row in results.metrics if row["task"] == task])
    headlines = list(dict.fromkeys(row["metric"] for row in rows if row["headline"]))
    said = [found["text"] for found in results.conclusions if found["task"] == task]
    part = next(iter(stored.by_task().get(task, ())), None)
    is_about_judge = (
        not part
        or not part.method.spec.panel
        or not {r["model"] for r in rows}
        & {model for judgment in judgments for model in judgment.models}
    )
    leaders = [row for row in rows if row["headline"] and row["metric"] == headlines[0]]
    is_contest = not part and len(leaders) > 1  # the cards of several judges
    if said and not is_contest and (is_about_judge or part.recorded_as.get("stopped_early")):  # type: ignore[union-attr]
        conclusion = said.pop(0 if is_about_judge else -1)
    else:
        conclusion = _conclusion(leaders, stored, part, judgments)
    boards = [_board(metric, [r for r in rows if r["metric"] == metric]) for metric in headlines]
    made = Section(table.title(results, task), conclusion, boards)
    others = [row for row in rows if row["group"] == "all" and not row["headline"]]
    own_tables = [_table(found) for found in results.tables if found["task"] == task]
    if said or others or own_tables:
        made.panels.append(Panel("Other figures", said, tables=[*_figures(others), *own_tables]))
    made.panels[:0] = _charted(rows, headlines, [] if is_about_judge else judgments, part)
    if part:
        made.panels += _analyses(stored, part, judgments, is_about_judge)
    return made


def _charted(
    rows: Sequence[Row], headlines: Sequence[str], judgments: Sequence[Judgment], part: Part | None
) -> Iterator[Panel]:
    found = [chart for metric in headlines for chart in charts.by_group(rows, metric)]
    found += charts.outcomes(judgments, part.method.context if part else {})
    return (Panel(title, chart=chart, numbers=numbers) for title, chart, numbers in found)


def _conclusion(
    leaders: Sequence[Row], stored: Stored, part: Part | None, judgments: Sequence[Judgment]
) -> str:
    ranked = sorted((r for r in leaders if r["value"] is not None), key=lambda r: -r["value"])
    if not ranked:
        return "No case was scored, so there is no figure."
    best, name = ranked[0], ranked[0]["metric"].replace("_", " ")
    figure = best["text"] + (f" ({best['interval']})" if best["low"] is not None else "")
    if len(ranked) == 1:
        return f"The {name} of {best['model']} is {figure}."
    second = ranked[1]
    if second["value"] == best["value"]:
        return f"{best['model']} and {second['model']} share the highest {name}, {figure}."
    sentence = f"{best['model']} has the highest {name}, {figure}"
    if not part or len(ranked) > _MOST_TO_COMPARE or stored.stopped_early:
        return f"{sentence}."
    names = {f"{a['model']} - {b['model']}" for a, b in ((best, second), (second, best))}
    pairs = [[a["model"], b["model"]] for n, a in enumerate(ranked) for b in ranked[:n]]
    tests = _analysed(stored, part, judgments, "difference", pairs=pairs).metrics
    for test in (t for t in tests if t["model"].removesuffix(f": {t['of']}") in names):
        if test["of"] == best["metric"] and test["value"] > 0:
            chance = "p < 0.001" if test["p"] < 0.001 else f"p = {test['p']:.3f}"
            verdict = (
                "and its lead over {} is real"
                if test["p"] < 0.05
                else "but cannot be told apart from {}"
            )
            return f"{sentence}, {verdict.replace('{}', second['model'])} ({chance})."
    return f"{sentence}."


def _board(metric: str, rows: Sequence[Row]) -> dict[str, Any]:
    """The rows of one leaderboard, each with the places of its marks as percentages of the axis."""
    overall = [row for row in rows if row["group"] == "all"]
    overall.sort(key=lambda row: float("inf") if row["value"] is None else -row["value"])
    ends = [row[end] for row in overall for end in ("value", "low", "high") if row[end] is not None]
    ticks = charts.ticks(min(ends, default=0), max(ends, default=1))

    def place(value: float | None) -> float | None:
        return (
            None if value is None else round(100 * (value - ticks[0]) / (ticks[-1] - ticks[0]), 2)
        )

    lines = [
        {
            **row,
            "scored": scored_of(row),
            "at": {end: place(row[end]) for end in ("value", "low", "high")},
        }
        for row in overall
    ]
    marks = [(f"{tick:g}", place(tick)) for tick in ticks]
    return {"metric": metric.replace("_", " "), "rows": lines, "ticks": marks}


def _analyses(
    stored: Stored, part: Part, judgments: Sequence[Judgment], is_about_judge: bool
) -> Iterator[Panel]:
    named = {m if isinstance(m, str) else m["name"] for m in part.method.spec.metrics}
    models = {model for judgment in judgments for model in judgment.models}
    if not is_about_judge and len(models) <= _MOST_IN_MATRIX:
        for found in _analysed(stored, part, judgments, "win_matrix").tables:
            if len(found["rows"]) > 2:
                yield Panel("Win matrix", chart=charts.matrix(found), numbers=_table(found))
    if stored.labels and any(judgment.labels for judgment in judgments):
        is_classed = any(label.choice for j in judgments for label in j.labels)
        name = "classification" if is_classed else "agreement"
        yield from _panel("Agreement with the labels", _analysed(stored, part, judgments, name))
    if "bias" not in named and len(judgments) >= _FEWEST_FOR_BIAS and part.method.protocol().asks:
        yield from _panel("The judge's biases", _analysed(stored, part, judgments, "bias"))


def _analysed(
    stored: Stored, part: Part, judgments: Sequence[Judgment], aggregator: str, **options: Any
) -> Results:
    """Empty where the judgments do not allow the analysis."""
    found = Results([], {}, {}, {})
    try:
        built = stored.aggregator(part, aggregator, **options)
        figures.add_figures(found, part.task, judgments, [built], by_group=False)
    except InputError:
        return Results([], {}, {}, {})
    return found


def _panel(title: str, found: Results) -> Iterator[Panel]:
    if found.metrics:
        tables = [*_figures(with_texts(found.metrics)), *map(_table, found.tables)]
        yield Panel(title, [found.conclusions[0]["text"]], tables=tables)


def _figures(rows: Sequence[Row]) -> Iterator[Table]:
    """Metrics go down for one model, and across for several that have few."""
    models, metrics = by("model", rows), list(by("metric", rows))
    if len(models) > 1 and len(metrics) <= 6:
        cells = [{row["metric"]: row["text"] for row in own} for own in models.values()]
        lines = [
            [m, *(own.get(name, "-") for name in metrics)]
            for m, own in zip(models, cells, strict=True)
        ]
        yield Table("", ["model", *(name.replace("_", " ") for name in metrics)], lines)
        return
    for model, own in models.items():
        lines = [
            [r["metric"].replace("_", " "), r["text"], r["interval"], scored_of(r)] for r in own
        ]
        yield Table(model * (len(models) > 1), ["metric", "value", "95% interval", "scored"], lines)


def _table(found: Mapping[str, Any]) -> Table:
    sheet = Table(found["title"], found["columns"], found["rows"])
    return Table(sheet.title, sheet.columns, table.cells_of(sheet))
