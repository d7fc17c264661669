"""The panels that take an analysis of their own: the win matrix, the labels, and biases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from judgebench.analysis.battles import battles, has_numbers
from judgebench.analysis.label_join import by_kind_of_label
from judgebench.analysis.win_rate import win_rates
from judgebench.errors import InputError, counted, listed
from judgebench.records.cases import Judgment
from judgebench.records.figures import Cell, Table
from judgebench.records.results import Summary
from judgebench.render.report.panel import Panel
from judgebench.render.report.task_runs import TaskRuns
from judgebench.render.sheets import Row, by, scored_of, with_texts
from judgebench.scoring import figures
from judgebench.scoring.judged_task import JudgedTask

_MOST_IN_MATRIX = 30
_FEWEST_FOR_BIAS = 8
_MOST_PAIRS = 100_000
_MOST_CASES = 30_000
_MOST_LISTED = 5_000
_ROWS_IN_VIEW = 10


def panels(
    runs: TaskRuns,
    order: Sequence[str],
    is_about_judge: bool,
    has_labels: bool,
    is_corrected: bool,
    is_brief: bool,
) -> Iterator[Panel]:
    """`order` is that of the leaderboard. A brief card has only what was found about its judge."""
    task, judgments = runs.tasks[0], runs.with_dropped
    if not (is_about_judge or is_brief) and 2 < len(runs.models) <= _MOST_IN_MATRIX:
        subset, caveats = _subset(runs, runs.by_question(runs.judgments))
        rates = win_rates(battles(subset)) if has_numbers(subset) else {}
        # Where each model has met only the baseline, the matrix adds nothing.
        if rates and sum(map(len, rates.values())) // 2 >= len(rates):
            yield _matrix(rates, order, runs, caveats)
    if has_labels and any(judgment.labels for judgment in judgments):
        yield from agreement(runs)
        if not is_corrected and not is_about_judge:
            corrected = _analysed(task, runs.judgments, "corrected")
            if any(row["value"] is not None or "not_random_in" in row for row in corrected.metrics):
                said = [conclusion["text"] for conclusion in corrected.conclusions]
                yield Panel("Corrected by the labels", said)
    named = {m if isinstance(m, str) else m["name"] for m in task.compiled.spec.metrics}
    subset, caveats = _subset(runs, runs.by_question(judgments))
    if "bias" not in named and len(subset) >= _FEWEST_FOR_BIAS and task.compiled.protocol().asks:
        biases = _analysed(task, subset, "bias")
        if not is_brief or any(row["value"] is not None for row in biases.metrics):
            yield from _panel("The judge's biases", biases, caveats)


def agreement(runs: TaskRuns) -> list[Panel]:
    cases = runs.with_dropped
    kinds = by_kind_of_label(cases) if any(case.labels for case in cases) else {}
    found = (_analysed(runs.tasks[0], own, name) for name, own in kinds.items())
    return [panel for one in found for panel in _panel("Agreement with the labels", one)]


def listings(runs: TaskRuns) -> Iterator[Panel]:
    """The whole of each table that the results have shortened. Each row leads to its case."""
    for aggregator in runs.tasks[0].metrics.aggregators:
        with suppress(InputError):
            yield from (_listing(x, runs) for x in aggregator.listings(runs.judgments) if x.rows)


def _listing(whole: Table, runs: TaskRuns) -> Panel:
    """The cases with the most rows come first."""
    times = Counter(id(case) for _, case in whole.rows)
    rows = sorted(whole.rows, key=lambda row: -times[id(row[1])])[:_MOST_LISTED]
    lines = [
        [
            Cell(text or "(empty)", runs.opening(case)),
            case.models[-1],
            case.id + f", turn {case.turn}" * (case.turn > 1),
        ]
        for text, case in rows
    ]
    said = f"There {'are' if lines[1:] else 'is'} {len(whole.rows):,}"
    said += f", in {counted(len(times), 'answer')}" * (len(times) < len(whole.rows)) + "."
    said += f" This table has the first {len(rows):,}." * (len(rows) < len(whole.rows))
    table = Table("", [*whole.columns, "model", "id"], lines)
    return Panel(
        whole.title, [said], tables=[table], is_wide=True, is_long=len(rows) > _ROWS_IN_VIEW
    )


def of_figures(
    title: str, sentences: Sequence[str], rows: Sequence[Row], tables: Sequence[Mapping[str, Any]]
) -> Panel:
    laid_out = [*_figures(rows), *(Table(t["title"], t["columns"], t["rows"]) for t in tables)]
    is_wide = any(len(table.columns) > 6 for table in laid_out)
    return Panel(title, sentences, tables=laid_out, is_wide=is_wide)


def _subset(runs: TaskRuns, judgments: Sequence[Judgment]) -> tuple[Sequence[Judgment], list[str]]:
    """Take a random part of a large run's questions, to keep the report quick."""
    models = len(runs.models)
    widest = max(len(judgment.models) for judgment in judgments)
    each = max(1, (models - 1) / 2 if widest == 1 else widest * (widest - 1) / 2)
    each *= max(judgment.sample for judgment in judgments) or 1
    if (share := min(_MOST_PAIRS / each, _MOST_CASES) / len(judgments)) >= 1 or not runs.is_listed:
        return judgments, []
    subset = [j for j in judgments if _draw(j.id) < share]
    said = (
        f"This uses a random subset of the questions: {len(subset):,} of {len(judgments):,} cases."
    )
    return subset, [said]


def _draw(question: str) -> float:
    """A number from 0 to 1 that looks random, and is the same in every report."""
    return int.from_bytes(blake2b(ascii(question).encode(), digest_size=4).digest()) / 2**32


def _matrix(
    rates: dict[str, dict[str, float]], order: Sequence[str], runs: TaskRuns, caveats: Sequence[str]
) -> Panel:
    """In the leaderboard's order, so that the page has one first place."""
    models = [model for model in dict.fromkeys([*order, *rates]) if model in rates]

    def cell(model: str, other: str) -> Cell | str:
        if (rate := rates[model].get(other)) is None:
            return ""
        address = runs.address(model, against=other, sort="difference")
        return Cell(f"{rate:.0f}", address, (rate - 50) / 50)

    places = [f"#{n}" if model in order else "baseline" for n, model in enumerate(models, 1)]
    lines = [
        [f"{place} {model}", *(cell(model, other) for other in models)]
        for place, model in zip(places, models, strict=True)
    ]
    sentences = [
        "How often each row beats each column, in percent. A tie counts as half. The models are "
        "numbered by their place in the leaderboard.",
        *caveats,
    ]
    first = models[0]
    if upsets := [m for m in models if m in order and round(rates[m].get(first, 0)) > 50]:
        sentences.append(
            f"{first} loses more often than it wins against {listed(upsets)}. It is still #1: "
            "this table counts only the wins against one model, however small they are."
        )
    table = Table("", ["model", *places], lines)
    return Panel("Win matrix", sentences, tables=[table], is_wide=len(models) > 7)


def _analysed(task: JudgedTask, judgments: Sequence[Judgment], aggregator: str) -> Summary:
    """Empty where the judgments do not allow the analysis."""
    found = Summary([], {}, {}, {})
    try:
        built = [task.aggregator(aggregator)]
        figures.add_figures(found, figures.Analysis(task.name, judgments, built, by_group=False))
    except InputError:
        return Summary([], {}, {}, {})
    return found


def _panel(title: str, found: Summary, caveats: Sequence[str] = ()) -> Iterator[Panel]:
    if found.metrics:
        sentences = [found.conclusions[0]["text"], *caveats]
        yield of_figures(title, sentences, with_texts(found.metrics), found.tables)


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
