"""How the verdicts are spread: wins and losses, classes, or scores."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil, floor, log10
from typing import Any

import numpy as np

from judgebench.records.cases import TIE, Judgment
from judgebench.records.figures import Cell, Table
from judgebench.render.report.panel import Panel
from judgebench.render.report.task_runs import TaskRuns

_MOST_SERIES = 8
_MOST_SHARES = 40
_MOST_BARS = 12
_MOST_ROUNDED = 40  # with more distinct scores than this, bars are for ranges


def ticks(low: float, high: float) -> list[float]:
    """Round numbers that span the range, in at most five steps."""
    if high - low < 1e-9:
        low, high = low - 0.5, high + 0.5
    unit = 10.0 ** floor(log10((high - low) / 5))
    for step in (unit * size for size in (1, 2, 2.5, 5, 10, 20)):
        if (last := ceil(high / step - 1e-9)) - (first := floor(low / step + 1e-9)) <= 5:
            break
    return [round(n * step, 10) for n in range(first, last + 1)]


def outcomes(runs: TaskRuns, order: Sequence[str], baseline: str | None) -> Iterator[Panel]:
    """`order` is that of the leaderboard."""
    verdicts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    classes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    scores: defaultdict[str, defaultdict[str, array[float]]]
    scores = defaultdict(lambda: defaultdict(lambda: array("d")))
    for judgment, model in _scored(runs.judgments):
        score = judgment.scores.get(model)
        if judgment.choice:
            classes[model][judgment.choice.partition("/")[0]] += 1
        elif judgment.winner and len(judgment.models) == 2:
            verdict = {TIE: "tied", model: "won"}.get(judgment.winner, "lost")
            verdicts[model][verdict] += judgment.weight
        elif score is not None:
            for criterion, value in score.items() if isinstance(score, Mapping) else [("", score)]:
                scores[criterion][model].append(value)
    verdicts.pop(baseline or "", None)
    for title, counts in (("Verdicts", verdicts), ("Classes", classes)):
        yield from _shares(title, _in_order(counts, order), runs)
    for criterion, by_model in scores.items():
        yield from _histogram(criterion, _in_order(by_model, order), runs)


def _scored(judgments: Sequence[Judgment]) -> Iterator[tuple[Judgment, str]]:
    """Skip a reference that is scored beside several models: its bars would dwarf theirs."""
    has_several = len({judgment.models[-1] for judgment in judgments}) > 1
    for judgment in (judgment for judgment in judgments if judgment.ok):
        skips_reference = has_several and len(judgment.models) == 2 and not judgment.winner
        yield from ((judgment, model) for model in judgment.models[skips_reference:])


def _in_order(by_model: Mapping[str, Any], order: Sequence[str]) -> dict[str, Any]:
    return {model: by_model[model] for model in (*order, *by_model) if model in by_model}


def _shares(title: str, by_model: Mapping[str, Counter[str]], runs: TaskRuns) -> Iterator[Panel]:
    if all(own.total() == 1 for own in by_model.values()):
        return
    is_battle = title == "Verdicts"
    names = ["won", "tied", "lost"] if is_battle else sorted(set[str]().union(*by_model.values()))
    models = list(by_model)[:_MOST_SHARES]
    cells = {
        name: [Cell(f"{by_model[m][name]:,}", runs.address(m, verdict=name)) for m in models]
        for name in names
    }
    series = [
        {
            "name": name,
            "value": [100 * by_model[m][name] / by_model[m].total() for m in models],
            "addresses": [cell.address for cell in cells[name]],
        }
        for name in names
    ]
    chart = {"kind": "shares", "labels": models, "series": series, "ordered": is_battle}
    title += f", for the first {_MOST_SHARES}" * (len(by_model) > _MOST_SHARES)
    lines = list(zip(models, *cells.values(), strict=True))
    yield Panel(title, chart=chart, numbers=Table("", ["model", *names], lines))


def _histogram(
    criterion: str, by_model: Mapping[str, Sequence[float]], runs: TaskRuns
) -> Iterator[Panel]:
    if all(len(own) == 1 for own in by_model.values()):
        return
    shown = {model: np.asarray(by_model[model]) for model in list(by_model)[:_MOST_SERIES]}
    starts, labels, is_rounded = _bins(np.unique(np.concatenate(list(shown.values()))))
    series, columns = [], []
    for model, scores in shown.items():
        places = np.searchsorted(starts, scores + 1e-9, side="right").clip(1) - 1
        bars = [scores[places == place] for place in range(len(starts))]
        addresses = [
            runs.address(model, criterion=criterion, least=_end(bar.min()), most=_end(bar.max()))
            if bar.size
            else ""
            for bar in bars
        ]
        series.append({"name": model, "value": [bar.size for bar in bars], "addresses": addresses})
        columns.append([Cell(f"{bar.size:,}", a) for bar, a in zip(bars, addresses, strict=True)])
    title = f"Scores for {criterion}" if criterion else "Scores"
    title += ", rounded" * is_rounded + f", for the first {len(shown)}" * (
        len(by_model) > len(shown)
    )
    chart = {"kind": "bars", "labels": labels, "series": series}
    lines = list(zip(labels, *columns, strict=True))
    yield Panel(title, chart=chart, numbers=Table("", ["score", *shown], lines))


def _bins(values: np.ndarray) -> tuple[list[float], list[str], bool]:
    """Where each bar starts, its label, and whether the labels round the scores."""
    low, high, has_fractions = float(values[0]), float(values[-1]), bool((values % 1).any())
    is_few = high - low < _MOST_BARS and len(values) <= _MOST_ROUNDED
    if is_few and (high - low >= 2 or not has_fractions):
        wholes = range(floor(low + 0.5), floor(high + 0.5) + 1)
        return [whole - 0.5 for whole in wholes], list(map(str, wholes)), has_fractions
    edges = ticks(low, high)
    step = (edges[1] - edges[0]) / 2
    starts = [round(edges[0] + n * step, 10) for n in range(2 * len(edges) - 2)]
    return starts, [f"{start:zg} to {round(start + step, 10):zg}" for start in starts], False


def _end(score: float) -> str:
    """With every digit, so that the filter keeps just the bar's cases."""
    return repr(float(score)).removesuffix(".0")
