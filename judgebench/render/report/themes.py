"""What the report shows of the themes of failures, with the addresses of their cases."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from judgebench.analysis.case_texts import question_in_short
from judgebench.analysis.themes import themes_of
from judgebench.records.figures import Cell
from judgebench.render.report.panel import Panel
from judgebench.render.report.task_runs import TaskRuns
from judgebench.render.sheets import Row, by

_MOST_EXAMPLES = 4


def shares(rows: Sequence[Row], runs: TaskRuns) -> Iterator[Row]:
    """A board's line for each theme of each model, the earlier run first. `of` is the model."""
    own = by("model", [row for row in rows if "examples" in row])
    models = dict.fromkeys(case.models[0] for case in runs.judgments)
    for row in (row for model in models for row in own.get(model, ())):
        address = runs.address(row["model"], f"theme={row['theme']}") if row["failures"] else ""
        counts = {"scored": f"{row['failures']:,} of {row['n']:,}", "failing": row["failures"]}
        yield {**row, **counts, "of": row["model"], "model": row["theme"], "address": address}


def examples(lines: Sequence[Row], runs: TaskRuns) -> Iterator[Panel]:
    """One for each theme, in the order of the last board."""
    cases, meanings = {case.id: case for case in runs.judgments}, themes_of(runs.judgments[0])
    last_first = sorted(lines, key=lambda line: line["of"] != lines[-1]["of"])
    for theme, own in by("theme", last_first).items():
        in_turn = chain(*zip_longest(*(line["examples"] for line in own)))
        links = [
            Cell(
                f"{case.id}: {question_in_short(case, 80)}",
                runs.opening(case, **{"by.theme": theme}),
            )
            for case in islice(filter(None, map(cases.get, in_turn)), _MOST_EXAMPLES)
        ]
        said = [meanings.get(theme, ""), "No failure is counted here." * (not links)]
        yield Panel(theme, list(filter(None, said)), links=links)
