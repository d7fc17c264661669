"""Which cases the report lists. The figures always cover all of them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from heapq import nsmallest
from itertools import chain, islice, zip_longest
from math import inf
from statistics import fmean

from judgebench.errors import counted, listed
from judgebench.records.cases import Judgment
from judgebench.records.results import OVERALL
from judgebench.render.report.answer_list import Answer
from judgebench.render.report.task_runs import TaskRuns
from judgebench.scoring.side_by_side import Entry

MOST_CASES = 50_000
MOST_TEXT_BYTES = 100_000_000
MOST_IMAGE_BYTES = 30_000_000


def questions(by_task: Sequence[TaskRuns]) -> list[list[Entry]]:
    """The cases to list, by question. The most important questions come first.

    A question is kept whole, so that its answers can be set side by side.
    """
    kinds = ([(c, judgment.id) for judgment in kind] for c in by_task for kind in _to_keep(c))
    in_turn = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*kinds))))
    places = {key: place for place, key in enumerate(islice(in_turn, MOST_CASES))}
    sizes = Counter(
        place
        for runs in by_task
        for judgment in runs.with_dropped
        if (place := places.get((runs, judgment.id))) is not None
    )
    found: list[list[Entry]] = []
    room = MOST_CASES
    while len(found) < len(places) and (sizes[len(found)] <= room or not found):
        room -= sizes[len(found)]
        found.append([])
    for runs in by_task:
        for entry in runs.all_entries():
            place = places.get((runs, entry.shown.id), len(found))
            if place < len(found) and len(found[place]) < MOST_CASES:
                found[place].append(entry)
    if not any(runs.tasks[1:] for runs in by_task):
        return found
    # From run to run, a question may get another id, and an id another question.
    same: dict[tuple[TaskRuns, Hashable], list[Entry]] = {}
    for (runs, _), entries in zip(places, found, strict=False):
        for entry in entries:
            same.setdefault((runs, runs.question_of(entry.task, entry.plain)), []).append(entry)
    return list(same.values())


def left_out(by_task: Sequence[TaskRuns], kept: Iterable[Sequence[Entry]]) -> str | None:
    """What the page says of the cases that it does not list."""
    shown = {id(entry.shown) for question in kept for entry in question}
    statuses, lowest = Counter[str](), inf
    for judgment in chain.from_iterable(runs.with_dropped for runs in by_task):
        if id(judgment) not in shown:
            statuses[judgment.status] += 1
            lowest = min(lowest, _score(judgment) if judgment.scores else inf)
    if not statuses:
        return None
    names = {"ok": "scored", "failed": "failed", "missing": "missing"}
    kinds = listed(f"{statuses[key]:,} {name}" for key, name in names.items() if statuses[key])
    floor = f" None of those scores below {lowest:.4g}." * (len(by_task) == 1 and lowest < inf)
    if floor and by_task[0].name == OVERALL:
        floor = " None of those fails a check or a task." * (lowest > 0)
    return (
        f"The figures cover all {counted(len(shown) + statuses.total(), 'case')}, but this page "
        f"lists only {len(shown):,}. Its limit is {MOST_CASES:,} cases or "
        f"{MOST_TEXT_BYTES / 1e6:g} MB of text. It keeps the questions with a failure, a label or "
        f"the lowest scores. Left out: {kinds}.{floor} `judgebench export` writes every case."
    )


def _to_keep(runs: TaskRuns) -> Iterator[Iterable[Judgment]]:
    """Three kinds of case, taken in turn: failed, labelled, and lowest scored."""
    judgments = runs.with_dropped
    failed = (j for status in ("failed", "missing") for j in judgments if j.status == status)
    yield islice(failed, MOST_CASES)
    yield islice((j for j in judgments if j.labels), MOST_CASES)
    yield nsmallest(MOST_CASES, (j for j in judgments if j.ok), key=_rank)


def _rank(judgment: Judgment) -> float | tuple[float, ...]:
    """Answers that pass alike go by the scores of their tasks."""
    if isinstance(judgment, Answer):
        return _score(judgment), sum(_score(case) for case in judgment.row if case)
    return _score(judgment)


def _score(judgment: Judgment) -> float:
    """Of the case's last model, which is the one under test."""
    score = judgment.scores.get(judgment.models[-1])
    if isinstance(score, Mapping):
        return fmean(score.values()) if score else inf
    if score is None:
        return judgment.points(judgment.models[-1]) if judgment.winner else inf
    return float(score)
