"""The cases that do most to fail a gate."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest

from judgebench.records.cases import Judgment
from judgebench.records.results import MetricRow, is_row_of
from judgebench.scoring.deciding import name_of
from judgebench.scoring.gates import Gate
from judgebench.scoring.judged_task import JudgedTask

_MOST_CASES = 5
_MOST_CHARACTERS = 300


def worst_cases(gate: Gate, row: MetricRow, tasks: Sequence[JudgedTask]) -> Iterator[str]:
    """Lines about the cases of one figure. None, if the figure is not made of single cases."""
    sign = 1 if gate.sign.startswith(">") else -1
    for task in (task for task in tasks if task.name == row["task"]):
        judgments = [j for j in task.comparable if _is_in(j, row["group"])]
        for measure in task.metrics.measures(judgments):
            if measure.model != row["model"] or not is_row_of(row, measure.metric):
                continue
            worst = nsmallest(_MOST_CASES, measure.observations, key=lambda pair: sign * pair[1])
            for case, value in worst:
                yield from _described(case, measure.model, f"{value:.4g}")


def failed_cases(tasks: Sequence[JudgedTask]) -> Iterator[str]:
    failed = [judgment for task in tasks for judgment in task.judgments if not judgment.ok]
    for case in failed[:_MOST_CASES]:
        yield from _described(case, case.models[-1], f"{case.status}, {case.error}")


def _is_in(judgment: Judgment, group: str) -> bool:
    return group == "all" or group in (f"{name}={value}" for name, value in judgment.groups.items())


def _described(case: Judgment, model: str, outcome: str) -> Iterator[str]:
    yield f"- {name_of(case, model)}: {outcome}"
    item, place = case.item, slice(case.turn - 1, case.turn)
    texts = {
        "question": item.questions[place] if item else (),
        "answer": item.answers.get(model, ())[place] if item else (),
        "judge": [call.reply for call in case.calls if call.reply],
    }
    for name, parts in texts.items():
        if parts:
            yield f"    {name}: {_shortened(' '.join(parts))}"


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}…"
