"""Set today's figures beside the published ones. No score is converted between judges."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from judgebench.errors import listed
from judgebench.hooks.aggregator import Measure
from judgebench.records.results import MetricRow, Summary, is_row_of
from judgebench.scoring import deciding
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.leads import leads, measures_of


def add_published(summary: Summary, task: JudgedTask) -> None:
    if not (sets := task.facts.get("published")):
        return
    if not deciding.is_whole(task):
        text = "The published figures are not shown: they were judged on all the questions."
        summary.conclusions.append({"task": task.name, "text": text})
        return
    rows = [row for row in summary.rows(task.name) if row["value"] is not None]
    for row in rows:
        for metric, figure in sets.get(row["model"], {}).items():
            if is_row_of(row, metric):
                row["published"] = figure
    metrics = dict.fromkeys(metric for figures in sets.values() for metric in figures)
    boards = ([row for row in rows if is_row_of(row, metric)] for metric in metrics)
    board = next((board for board in boards if any("published" in row for row in board)), None)
    if not board:
        return
    board.sort(key=lambda row: -(row["value"] or 0))
    measures = measures_of(board, task.metrics.measures(task.comparable))
    known = [row for row in board if "published" in row]
    said = [_place(row, known, measures) for row in board if row["model"] not in sets]
    said += [_order(known, measures)] if len(known) > 1 else []
    judge = task.compiled.spec.published_judge or "another judge"
    said.append(f"The published figures were judged by {judge}, so compare places and not numbers.")
    for number, text in enumerate(said):
        summary.conclusions.append({"task": task.name, "text": text, "leads": not number})


def _place(own: MetricRow, known: Sequence[MetricRow], measures: Mapping[str, Measure]) -> str:
    def named(row: MetricRow) -> str:
        return f"{row['model']} (published {row['published']:g})"

    gaps = [(row, round((row["value"] or 0) - (own["value"] or 0), 9)) for row in known]
    above, level = [row for row, gap in gaps if gap > 0], [row for row, gap in gaps if not gap]
    below = [row for row, gap in gaps if gap < 0]
    if level:
        place = f"level with {named(level[0])}"
    elif above and below:
        place = f"between {named(above[-1])} and {named(below[0])}"
    elif below:
        place = f"above every published set, the highest being {named(below[0])}"
    else:
        place = f"below every published set, the lowest being {named(above[-1])}"
    tests = leads(measures, ((own["model"], row["model"]) for row in known))
    close = listed(other for (_, other), test in tests.items() if not deciding.lead(test))
    doubt = f" It cannot be told apart from {close}." if close else ""
    return f"By this judge, {own['model']} is {place}.{doubt}"


def _order(known: Sequence[MetricRow], measures: Mapping[str, Measure]) -> str:
    pairs = list(combinations(sorted(known, key=lambda row: -row["published"]), 2))
    changed = [
        (high["model"], low["model"])
        for high, low in pairs
        if high["published"] > low["published"]
        and (high["value"] or 0) < (low["value"] or 0) + 1e-9
    ]
    if not changed:
        return f"This judge keeps the published order of the {len(known)} sets."
    tests = leads(measures, ((high["model"], low["model"]) for high, low in pairs))
    clear = [pair for pair in changed if pair in tests and deciding.lead(tests[pair])]
    start = (
        f"This judge does not keep the published order: it reverses or ties {len(changed)} of the "
        f"{len(pairs)} pairs"
    )
    if clear:
        return f"{start}, and clearly puts {listed(f'{b} above {a}' for a, b in clear)}."
    return (
        f"{start}, though within chance: {listed((f'{a} and {b}' for a, b in changed), 4, '; ')}."
    )
