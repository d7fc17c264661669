"""Arrange one task's figures into tables of text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from judgebench.records.cases import CHECKS
from judgebench.records.figures import Table, decimal_places
from judgebench.records.results import Candidate, Recommendation
from judgebench.table_writers import number
from judgebench.terminal import dollars

Row = Mapping[str, Any]
Models = Mapping[str, Sequence[Row]]

MARK = "*"
INDENT = "  "
_MOST_COLUMNS = 5
_ENDS = ("value", "low", "high", "published")
_EXTRAS = ("rank", "p", "questions_needed")
_PERCENTAGES = ("_rate", "_consistency", "_no_ties", "_preference", "precision", "recall", "f1")
_BESIDE = {
    "agreement": ("cohen_kappa", "human_agreement", "macro_f1"),
    "spearman": ("scale_shift",),
    "accuracy": ("cohen_kappa", "macro_f1", "precision", "recall"),
}
"""What a brief table shows beside each headline."""


def sheets(rows: Sequence[Row]) -> Iterator[Table]:
    rows = with_texts(rows)
    headlines = list(dict.fromkeys(row["metric"] for row in rows if row["headline"]))
    implied = list(dict.fromkeys(row["metric"] for row in rows if row.get("implied")))
    headlines = headlines or implied or [rows[0]["metric"]]
    models = dict(sorted(by("model", rows).items(), key=lambda m: -_standing(m[1], headlines[0])))
    metrics = list(dict.fromkeys([*headlines, *(row["metric"] for row in rows)]))
    groups = [group for group in by("group", rows) if group != "all"]
    if rows[0]["task"] == CHECKS and "of" not in rows[0] and len(models) == 1:
        yield from (_tall(model, figures) for model, figures in models.items())
        return
    # An analysis of a judge has many figures, each with a count of its own.
    if len(metrics) - len(headlines) > _MOST_COLUMNS or any("count" in row for row in rows):
        yield from (_tall(model, figures) for model, figures in models.items())
    else:
        shown = ["all", *groups] if len(models) <= 2 else ["all"]
        yield from (_wide(models, part, headlines, shown) for part in _fitting(metrics, headlines))
        if len(shown) > 1:
            return
    grouped = {row["metric"] for row in rows if row["group"] != "all"}
    yield from (_breakdown(models, groups, metric) for metric in headlines if metric in grouped)


def brief_sheets(rows: Sequence[Row]) -> Iterator[Table]:
    """One line for each judge, with its headline and the few figures that explain it."""
    rows = with_texts([row for row in rows if row["group"] == "all"])
    for headline, leading in by("metric", [row for row in rows if row["headline"]]).items():
        plain = headline.removesuffix("_sampled")
        wanted = [name + headline.removeprefix(plain) for name in _BESIDE.get(plain, ())]
        judges = by("model", leading)
        own = [r for r in rows if r["model"] in judges and r["metric"] in (headline, *wanted)]
        metrics = [headline, *(name for name in wanted if name in by("metric", own))]
        models = dict(sorted(by("model", own).items(), key=lambda m: -_standing(m[1], headline)))
        yield _wide(models, metrics, [headline], ["all"], "judge")


def choice_sheet(found: Recommendation) -> Table:
    def gap(points: float | None) -> str:
        if points is None:
            return "-"
        points = max(points, 0)
        return f"{points / 100:.3f}" if found["metric"] == "spearman" else f"{points:.1f}"

    def line(one: Candidate) -> list[str]:
        cost, verdict = one["cost_per_1000_usd"], str(one["verdict"])
        price = "unknown" if cost is None else dollars(cost)
        if verdict in ("worse", "undecided") and not one["beats_constant"]:
            verdict += ", may not beat chance"
        return [one["judge"], price, gap(one["behind"]), gap(one["behind_at_most"]), verdict]

    columns = ["judge", "cost of 1,000 cases", "behind the best", "at most", "verdict"]
    return Table("", columns, list(map(line, found["candidates"])))


def by(key: str, rows: Sequence[Row]) -> dict[str, list[Row]]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row[key], []).append(row)
    return grouped


def with_texts(rows: Sequence[Row]) -> list[Row]:
    """Adds `text`, `interval`, and the published figure as `then`, with its metric's places.

    A pass rate from 0 to 1 becomes a percentage, like the other pass rates.
    """
    rows = list(map(_as_percentage, rows))

    def kind(row: Row) -> str:
        return str(row.get("of", row["metric"])).removesuffix("_sampled")

    ends = ((kind(row), row[end]) for row in rows for end in ("value", "low", "high"))
    large = {name for name, value in ends if abs(value or 0) > 20 or name.endswith(_PERCENTAGES)}

    large |= {kind(row) for row in rows if row.get("is_percentage") or row.get("task") == CHECKS}

    def places(row: Row) -> int:
        return decimal_places(1 if kind(row) in large else 2, row["value"], row["low"], row["high"])

    def text(row: Row, end: str) -> str:
        if row.get(end) is None or kind(row).endswith("_usd"):
            return "-" if row.get(end) is None else dollars(row[end])
        return f"{row[end]:z.{places(row)}f}"

    def interval(row: Row) -> str:
        return "-" if row["low"] is None else f"{text(row, 'low')} to {text(row, 'high')}"

    return [
        {
            **row,
            "text": text(row, "value"),
            "interval": interval(row),
            "then": text(row, "published"),
        }
        for row in rows
    ]


def _as_percentage(row: Row) -> Row:
    if not row.get("is_share"):
        return row
    ends = {end: 100 * row[end] for end in _ENDS if row.get(end) is not None}
    return {**row, **ends, "is_share": False, "is_percentage": True}


def _fitting(metrics: list[str], headlines: list[str]) -> list[list[str]]:
    """Split the metrics over tables that fit in 80 columns. A headline takes two columns."""
    parts: list[list[str]] = [[]]
    for metric in metrics:
        if sum(1 + (name in headlines) for name in (*parts[-1], metric)) > _MOST_COLUMNS:
            parts.append([])
        parts[-1].append(metric)
    if len(parts) == 2 and len(headlines) <= 2 and len(metrics) - len(headlines) <= _MOST_COLUMNS:
        return [headlines, metrics[len(headlines) :]]
    return parts


def _wide(
    models: Models, metrics: list[str], headlines: list[str], groups: list[str], noun: str = "model"
) -> Table:
    extras = [name for name in _EXTRAS if any(name in r for rows in models.values() for r in rows)]
    published = {row["metric"] for rows in models.values() for row in rows if "published" in row}
    columns = [noun]
    for metric in metrics:
        columns += [metric, "95% interval"] if metric in headlines else [metric]
        columns += ["published"] * (metric in published)
    lines = []
    for model, rows in models.items():
        for group, members in by("group", rows).items():
            if group not in groups:
                continue
            figures = {row["metric"]: row for row in members}
            line = [model if group == "all" else INDENT + group]
            for metric in metrics:
                row = figures.get(metric)
                line += [_value(row), _interval(row)] if metric in headlines else [_value(row)]
                line += [row["then"] if row else "-"] * (metric in published)
            line += [_extra(name, members) for name in extras]
            lines.append([*line, scored_of(figures.get(headlines[0], members[0]))])
    return Table("", [*columns, *extras, "scored /total"], lines)


def _tall(model: str, rows: Sequence[Row]) -> Table:
    lines = [
        [r["metric"], _value(r), _interval(r), scored_of(r)] for r in rows if r["group"] == "all"
    ]
    return Table(model, ["metric", "value", "95% interval", "scored /total"], lines)


def _breakdown(models: Models, groups: list[str], metric: str) -> Table:
    """Models are columns here. If their names do not fit, they are numbered in order."""
    fits = sum(map(len, models)) < 45
    names = list(models) if fits else [f"#{place}" for place in range(1, len(models) + 1)]
    columns = [{r["group"]: r for r in rows if r["metric"] == metric} for rows in models.values()]
    lines = [[group, *(_value(column.get(group)) for column in columns)] for group in groups]
    return Table(
        metric if fits else f"{metric}, with the models in the order above",
        ["group", *names],
        lines,
    )


def _value(row: Row | None) -> str:
    if row is None or row["value"] is None:
        return "-"
    return f"{MARK} " * bool(row["headline"]) + str(row["text"])


def _interval(row: Row | None) -> str:
    return str(row["interval"]) if row else "-"


def _extra(name: str, rows: Sequence[Row]) -> str:
    value = next((row[name] for row in rows if name in row), None)
    if name == "p" and value is not None:
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return number(value)


def scored_of(row: Row) -> str:
    return f"{row['n']}/{row['n'] + row['failed'] + row['missing']}"


def _standing(rows: Sequence[Row], metric: str) -> float:
    value = next((r["value"] for r in rows if r["metric"] == metric and r["group"] == "all"), None)
    return float("-inf") if value is None else float(value)
