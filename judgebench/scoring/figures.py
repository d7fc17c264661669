"""Turn judgments into the figures, conclusions and tables of results.json."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from math import isfinite
from typing import cast

from judgebench.errors import counted
from judgebench.hooks.aggregator import Aggregator
from judgebench.records.cases import Judgment, natural_order
from judgebench.records.figures import Figure, Restatement
from judgebench.records.results import MetricRow, Summary, sampled_name
from judgebench.stats.intervals import FEWEST_QUESTIONS


@dataclass(frozen=True)
class Analysis:
    """Judgments, and the aggregators whose figures go under one task's name."""

    task: str
    judgments: Sequence[Judgment]
    aggregators: Sequence[Aggregator]
    by_group: bool = True


def add_figures(summary: Summary, *analyses: Analysis) -> None:
    for analysis in analyses:
        task, judgments, rows = analysis.task, analysis.judgments, []
        has_gaps = any(judgment.is_unscored for judgment in judgments)
        for aggregator in analysis.aggregators:
            overall = list(aggregator.figures(judgments))
            rows += [metric_row(task, "all", figure, has_gaps) for figure in overall]
            for finding in aggregator.findings(judgments, overall):
                if isinstance(finding, Restatement):
                    text = str(finding)
                    summary.conclusions.append({"task": task, "text": text, "restates": True})
                elif isinstance(finding, str):
                    summary.conclusions.append({"task": task, "text": finding})
                else:
                    summary.tables.append({"task": task, **asdict(finding)})
        for group, members in _groups(judgments if analysis.by_group else ()):
            figures = (f for one in analysis.aggregators for f in one.group_figures(members))
            rows += [metric_row(task, group, figure, has_gaps) for figure in figures]
        if any(judgment.call_facts.is_sampled for judgment in judgments):
            for row in (row for row in rows if "of" not in row):
                row["metric"] = sampled_name(row["metric"])
        if (said := _repeats(judgments)) and said not in (c["text"] for c in summary.conclusions):
            summary.conclusions.append({"task": task, "text": said})
        summary.metrics += sorted(rows, key=lambda row: natural_order(row["model"]))


def _repeats(judgments: Sequence[Judgment]) -> str | None:
    if not (repeats := len({j.id for j in judgments if j.question_id != j.id})):
        return None
    rows = len({j.id for j in judgments})
    return (
        f"The {rows:,} rows ask {counted(rows - repeats, 'question')}. Every row counts in the "
        "figures, but intervals and tests count the rows of one question as one."
        + f" An interval needs {FEWEST_QUESTIONS} questions."
        * (rows - repeats < FEWEST_QUESTIONS)
    )


def metric_row(task: str, group: str, figure: Figure, has_gaps: bool = False) -> MetricRow:
    value, low, high = _finite(figure)
    row: MetricRow = {
        "task": task,
        "model": figure.model,
        "metric": figure.metric,
        "group": group,
        "value": value,
        "low": low,
        "high": high,
        "n": figure.n,
        "failed": figure.failed,
        "missing": figure.missing,
        "headline": figure.headline and group == "all",
    }
    ends = figure.extremes() if has_gaps and figure.extremes else None
    # A figure copied from another metric carries that metric's extremes. Ignore them.
    if ends is not None and all(end.metric == figure.metric for end in ends):
        row["extremes"] = [
            dict(zip(("value", "low", "high"), _finite(end), strict=True), **end.extra)
            for end in ends
        ]
    return cast(MetricRow, {**row, **figure.extra})


def _finite(figure: Figure) -> list[float | None]:
    return [end if end is not None and isfinite(end) else None for end in astuple(figure.estimate)]


def uneven_panel(judgments: Sequence[Judgment]) -> str | None:
    """How many cases each judge was asked about and gave a result on, unless all are equal."""
    asked = Counter(name for j in judgments for name in j.judges)
    read = Counter(
        name for j in judgments for name in {c.judge for c in j.calls if c.reading is not None}
    )
    if len(asked) > 1 and len({*asked.values(), *(read[name] for name in asked)}) == 1:
        return None
    parts = (
        f"{name} was asked about {number:,}"
        + (f", and gave no result on {number - read[name]:,}" if read[name] < number else "")
        for name, number in asked.items()
    )
    return f"Of {counted(len(judgments), 'case')}, {'; '.join(parts)}." if asked else None


def _groups(judgments: Sequence[Judgment]) -> Iterator[tuple[str, Sequence[Judgment]]]:
    by_field: defaultdict[str, defaultdict[str, list[Judgment]]]
    by_field = defaultdict(lambda: defaultdict(list))
    for judgment in judgments:
        for name, value in judgment.groups.items():
            by_field[name][value].append(judgment)
    for name, members in by_field.items():
        for value in sorted(members, key=natural_order):
            yield f"{name}={value}", members[value]
