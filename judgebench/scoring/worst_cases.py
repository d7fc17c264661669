"""The cases that do most to fail a gate."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from heapq import nsmallest
from itertools import chain, islice, zip_longest

from judgebench.errors import InputError, one_line
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import CHECKS, Judgment
from judgebench.records.results import OVERALL, GateOutcome, MetricRow, is_row_of
from judgebench.scoring.gates import Gate
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.overall import with_overall

_MOST_CASES = 5
_MOST_CHARACTERS = 300


def worst_cases(gate: Gate, rows: Sequence[MetricRow], tasks: Sequence[JudgedTask]) -> list[str]:
    """Lines about the cases of these figures. None, if they are not made of single cases."""
    sign = 1 if gate.sign.startswith(">") else -1
    if any(row["task"] == OVERALL for row in rows):
        tasks = with_overall(tasks)
    found = []
    for row in rows:
        is_share = row.get("is_share", False)
        for measure in _measures(row, tasks):
            values = measure.observations
            is_verdict = is_share or row["task"] in (CHECKS, OVERALL) or "_rate" in measure.metric
            if is_verdict and not measure.per:  # after the cases that fail come good ones
                values = [pair for pair in values if not gate.allows(pair[1], is_share)]
            worst = nsmallest(_MOST_CASES, values, key=lambda pair: sign * pair[1])
            found.append(
                [_described(case, measure.model, value, is_share) for case, value in worst]
            )
    in_turn = filter(None, chain(*zip_longest(*found)))  # so that each figure has some
    return [line for lines in islice(in_turn, _MOST_CASES) for line in lines]


def worst_lines(outcome: GateOutcome) -> list[str]:
    return ["The worst cases:", *outcome["worst"]] if "worst" in outcome else []


def _measures(row: MetricRow, tasks: Sequence[JudgedTask]) -> Iterator[Measure]:
    model = row.get("name_in_run", row["model"])
    for task in tasks:
        if task.has_row(row):
            judgments = [j for j in task.comparable if is_in(j, row["group"])]
            with suppress(InputError):  # an analysis may be about a task that has no figures
                measures = task.metrics.measures(judgments)
                yield from (m for m in measures if m.model == model and is_row_of(row, m.metric))


def failed_cases(tasks: Sequence[JudgedTask]) -> Iterator[str]:
    failed = [judgment for task in tasks for judgment in task.judgments if not judgment.ok]
    for case in failed[:_MOST_CASES]:
        yield from _lines(case, case.models[-1], f"{case.status}, {case.error}")


def is_in(judgment: Judgment, group: str) -> bool:
    return group == "all" or group in (f"{name}={value}" for name, value in judgment.groups.items())


def _described(case: Judgment, model: str, value: float, is_share: bool) -> Iterator[str]:
    is_pass_or_fail = is_share or case.task in (CHECKS, OVERALL)
    verdict = (
        {0.0: "fails", 1 if is_share else 100: "passes"}.get(value) if is_pass_or_fail else None
    )
    return _lines(case, model, verdict or f"{value:.4g}")


def name_of(case: Judgment, model: str | None = None) -> str:
    turn = f" turn {case.turn}" if case.turn > 1 else ""
    sample = f" answer {case.sample}" if case.sample else ""
    return f"id {case.id}{turn}{sample} of {model or case.models[-1]}"


def _lines(case: Judgment, model: str, outcome: str) -> Iterator[str]:
    yield one_line(f"- {name_of(case, model)}: {outcome}")
    item, place = case.item, slice(case.turn - 1, case.turn)
    texts = {
        "question": item.questions[place] if item else (),
        "answer": item.answers.get(model, ())[place] if item else (),
    }
    said: dict[str, list[str]] = {}
    for call in (call for call in case.calls if call.reply):
        is_named = call.step and not call.judge  # a check, or a part of the overall verdict
        said.setdefault(call.step if is_named else "judge", []).append(str(call.reply))
    for name, parts in (*texts.items(), *said.items()):
        if parts:
            yield f"    {one_line(name)}: {shortened(' '.join(parts))}"


def shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}…"
