"""A run's tasks and checks as one task, so that the report lists each answer once."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from judgebench.records import flat
from judgebench.records.cases import Judgment
from judgebench.records.results import OVERALL
from judgebench.scoring.answer_rows import Row, has_verdict, passes
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.overall import AnswerRows, Overall


@dataclass(slots=True)
class Answer(Judgment):
    """It scores 100 or 0 if it passes or fails. Its status is the first bad one in its row."""

    row: Row = field(default=(), repr=False)
    _measures: tuple[tuple[str, float], ...] | None = None

    @property
    def measures(self) -> tuple[tuple[str, float], ...]:
        """Its latency and cost. They are kept, so that its texts are read only once."""
        if self._measures is None:
            self._measures = tuple(flat.measures_of(self, self.models[0]).items())
        return self._measures


def answer_lists(opened: OpenedSources) -> list[Overall]:
    """One for each source whose tasks grade the same answers. None if one task says it all.

    Unlike the overall task, it also has the answers that have nothing to pass or fail.
    """
    tasks = [*opened.tasks, *opened.unreached]  # no answer passes a task that was never reached
    sources = (AnswerRows.of(t for t in tasks if t.source is source) for source in opened.opened)
    found = list(filter(None, sources))
    if not any(rows.has_checks or rows.has_function or rows.tasks[1:] for rows in found):
        return []
    return [
        Overall(OVERALL, last.source, last.compiled, last.asset, list(_answers(rows)), rows=rows)
        for rows in found
        for last in rows.tasks[-1:]
    ]


def _answers(rows: AnswerRows) -> Iterator[Answer]:
    for row in rows:
        cases, passed = list(filter(None, row)), passes(row, rows.parts)
        last = cases[-1]
        worst = next((case for case in cases if not case.ok), last)
        made = Answer(OVERALL, last.id, max(c.turn for c in cases), last.models, worst.status)
        made.row, made.item, made.sample, made.error = row, last.item, last.sample, worst.error
        made.groups = {k: v for c in cases for k, v in c.groups.items()} if row[1:] else last.groups
        made.labels = tuple(label for case in cases for label in case.labels)
        made.fails_answer = any(case.fails_answer for case in cases)
        if passed is not None and has_verdict(row, rows.parts):
            made.scores = {last.models[0]: 100 * passed}
        yield made
