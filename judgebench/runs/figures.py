"""Turn judgments into the rows of results.json."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from judgebench.cases import Judgment, natural_order
from judgebench.contracts import Aggregator
from judgebench.errors import counted


def metric_rows(
    task: str, judgments: Sequence[Judgment], aggregators: Sequence[Aggregator]
) -> list[dict[str, Any]]:
    rows = [
        {
            "task": task,
            "model": figure.model,
            "metric": figure.metric,
            "group": group,
            "value": figure.estimate.value,
            "low": figure.estimate.low,
            "high": figure.estimate.high,
            "n": figure.n,
            "failed": figure.failed,
            "missing": figure.missing,
            "headline": figure.headline and group == "all",
        }
        for group, members in _groups(judgments)
        for aggregator in aggregators
        for figure in aggregator.figures(members)
    ]
    return sorted(rows, key=lambda row: natural_order(row["model"]))


def status_counts(judgments: Sequence[Judgment]) -> dict[str, int]:
    statuses = Counter(judgment.status for judgment in judgments)
    return {"judged": statuses["ok"], "failed": statuses["failed"], "missing": statuses["missing"]}


def failure_warning(task: str, judgments: Sequence[Judgment]) -> str | None:
    failed = [judgment for judgment in judgments if judgment.status == "failed"]
    if not failed:
        return None
    examples = {judgment.error: judgment.id for judgment in reversed(failed)}
    reasons = Counter(judgment.error for judgment in failed).most_common(3)
    lines = [f"\n  {times:,} x {error} (such as id {examples[error]})" for error, times in reasons]
    total = counted(len(judgments), "case")
    return f"{task}: {len(failed):,} of {total} failed and are left out:{''.join(lines)}"


def _groups(judgments: Sequence[Judgment]) -> Iterator[tuple[str, Sequence[Judgment]]]:
    yield "all", judgments
    by_field: defaultdict[str, defaultdict[str, list[Judgment]]]
    by_field = defaultdict(lambda: defaultdict(list))
    for judgment in judgments:
        for name, value in judgment.groups.items():
            by_field[name][value].append(judgment)
    for name, members in by_field.items():
        for value in sorted(members, key=natural_order):
            yield f"{name}={value}", members[value]
