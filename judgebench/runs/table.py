"""Lay out results for the terminal."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

from judgebench.errors import counted
from judgebench.layout import console, plain_table, text
from judgebench.terminal import dollars

if TYPE_CHECKING:
    from judgebench.runs.results import Results

Rows = Sequence[Mapping[str, Any]]

_MARK = "*"


def as_text(results: "Results") -> str:
    buffer = io.StringIO()
    show(results, console(file=buffer, force_jupyter=False, force_terminal=False))
    return buffer.getvalue()


def show(results: "Results", out: Console | None = None) -> None:
    out = out or console()
    if results.estimate:
        out.print(text("\n".join(_estimate_lines(results.estimate))), soft_wrap=True)
    for task, rows in _by("task", results.metrics).items():
        if any(row["value"] is not None for row in rows):
            _show_task(task, rows, results.provenance, out)
        else:
            out.print(text(f"\n{task}: no case was scored, so there is no figure."))


def _show_task(task: str, rows: Rows, provenance: Mapping[str, Any], out: Console) -> None:
    judges = [judge["name"] for judge in provenance.get("judges", ())]
    is_sample = provenance.get("tasks", {}).get(task, {}).get("sample")
    title = task + (" (bundled sample)" if is_sample else "")
    out.print(text(f"\n{title}" + (f", judged by {', '.join(judges)}" if judges else ""), "bold"))
    headlines = list(dict.fromkeys(row["metric"] for row in rows if row["headline"]))
    headlines = headlines or [rows[0]["metric"]]
    models = dict(sorted(_by("model", rows).items(), key=lambda m: -_rank(m[1], headlines[0])))
    compact = len(models) > 2
    out.print(_figures(models, headlines, overall_only=compact))
    groups = [group for group in _by("group", rows) if group != "all"]
    for metric in headlines if compact and groups else ():
        out.print()
        out.print(_breakdown(models, groups, metric))
    legend = f"{_MARK} the figure to report. Intervals are 95%, from resampling questions"
    if any(r["low"] is None and r["value"] is not None for r in rows if r["metric"] in headlines):
        legend += "; a group of too few questions has none"
    out.print(text(legend + ".", "dim"), soft_wrap=True)


def _figures(models: Mapping[str, Rows], headlines: list[str], overall_only: bool) -> Table:
    metrics = dict.fromkeys([*headlines, *(r["metric"] for rows in models.values() for r in rows)])
    headers = [name for m in metrics for name in ([m, "95% interval"] if m in headlines else [m])]
    labels = ["model"] if overall_only else ["model", "group"]
    headers = [header.replace("_", "\n").replace(" ", "\n") for header in headers]
    table = plain_table(*labels, *headers, "scored\n/total", numeric_from=len(labels))
    for model, rows in models.items():
        for group, members in _by("group", rows).items():
            overall = group == "all"
            if overall or not overall_only:
                cells = [model if overall else "", group][: len(labels)]
                cells += _cells({row["metric"]: row for row in members}, metrics, headlines)
                table.add_row(
                    *map(text, cells), style="bold" if overall and not overall_only else ""
                )
    return table


def _cells(figures: Mapping[str, Any], metrics: Iterable[str], headlines: list[str]) -> list[str]:
    cells = []
    for metric in metrics:
        row = figures.get(metric, {})
        mark = f"{_MARK} " if row.get("headline") and row["value"] is not None else ""
        cells.append(mark + _number(row.get("value"), metric))
        if metric in headlines:
            low, high = (_number(row.get(end), metric) for end in ("low", "high"))
            cells.append("-" if row.get("low") is None else f"{low} to {high}")
    first = figures.get(headlines[0]) or next(iter(figures.values()))
    return [*cells, f"{first['n']}/{first['n'] + first['failed'] + first['missing']}"]


def _breakdown(models: Mapping[str, Rows], groups: list[str], metric: str) -> Table:
    """Models are columns here, under their rank, since their names rarely fit."""
    ranks = [f"#{rank}" for rank in range(1, len(models) + 1)]
    names = list(models) if sum(map(len, models)) < 45 else ranks
    title = metric if names != ranks else f"{metric}, models as above"
    table = plain_table(title, *names, numeric_from=1)
    values = [
        {r["group"]: r["value"] for r in rows if r["metric"] == metric} for rows in models.values()
    ]
    for group in groups:
        table.add_row(text(group), *(_number(column.get(group), metric) for column in values))
    return table


def _estimate_lines(estimate: Mapping[str, Any]) -> Iterator[str]:
    if example := estimate["example"]:
        yield f"One request to {example['to']}, exactly as it would be sent:"
        yield from request_lines(example)
    yield f"\nDry run: {counted(estimate['calls'], 'call')} to make, {estimate['cached']:,} cached."
    for name, part in estimate["by_endpoint"].items():
        yield f"  {name}: {counted(part['calls'], 'call')}; {part['price']}"
    if estimate["calls"]:
        most_tokens, cost, most = (
            estimate[k] for k in ("max_output_tokens", "cost_usd", "max_cost_usd")
        )
        limit = f" (at most {most_tokens:,})" if most_tokens else ""
        sent, written = estimate["input_tokens"], estimate["output_tokens"]
        yield f"Tokens: about {sent:,} in, {written:,} out{limit}."
        full = f"; {dollars(most)} if every reply runs to its limit" if most else ""
        yield "Cost: unknown." if cost is None else f"Cost: about {dollars(cost)}{full}."


def request_lines(request: Mapping[str, Any]) -> Iterator[str]:
    for message in request["messages"]:
        images = f" (with {counted(message['images'], 'image')})" if message["images"] else ""
        yield f"----- {message['role']}{images} -----\n{message['content']}"
    params = [f"{name}={value}" for name, value in request["params"].items()]
    params += [f"probabilities of {', '.join(request['labels'])}"] if request["labels"] else []
    yield f"----- {', '.join(params) or 'no parameters'} -----"


def _by(key: str, rows: Rows) -> dict[str, list[Mapping[str, Any]]]:
    grouped: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        grouped.setdefault(row[key], []).append(row)
    return grouped


def _rank(rows: Rows, metric: str) -> float:
    value = next((r["value"] for r in rows if r["metric"] == metric and r["group"] == "all"), None)
    return float("-inf") if value is None else float(value)


def _number(value: float | None, metric: str) -> str:
    if value is None:
        return "-"
    is_percentage = metric.endswith(("rate", "relative_score", "agreement")) or abs(value) > 20
    return f"{value:.1f}" if is_percentage else f"{value:.2f}"
