"""What a judge's verdicts on the controls show. `runner/controls.py` makes them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from math import comb

from judgebench.errors import counted, listed
from judgebench.records.results import Control, Provenance

_SLIPS = 0.05  # the share of cases that a usable judge may get wrong
_FALSE_ALARMS = 0.01  # the share of runs in which such a judge may be refused
_KINDS = {
    "other_answer": "another question's answer",
    "empty": "an empty answer",
    "opening": "a bare opening",
}


def objection(task: str, provenance: Provenance) -> str | None:
    """Why the controls do not clear the task's judge."""
    by_task = controls_in(provenance)
    if (controls := by_task.get(task)) is None:
        return None
    if reason := refusal(task, by_task):
        return reason
    lacking = [one for one in controls if one["passed"] is None]
    if _passes(controls) + len(lacking) >= (limit := _too_many(len(controls), len(by_task))):
        return (
            f"{len(lacking)} of the {len(controls)} controls of {task} have no verdict "
            f"({lacking[0]['reply']}), so its judge is not tested. Run it again."
        )
    if limit > len(controls):
        return f"too few controls of {task} were graded to test its judge."
    return None


def refusal(task: str, by_task: Mapping[str, Sequence[Control]]) -> str | None:
    """If the task's judge passed more controls than slips explain, a sentence that says so."""
    controls = by_task[task]
    if _passes(controls) < _too_many(len(controls), len(by_task)):
        return None
    passed = [one for one in controls if one["passed"]]
    how = "passed" if all(one["passed"] == 1 for one in passed) else "gave a win or a tie to"
    return (
        f"the judge of {task} {how} {len(passed)} of {len(controls)} answers that cannot be right, "
        f"such as {_example(controls)}. Try another judge or prompt."
    )


def finding(task: str, provenance: Provenance) -> str | None:
    """What to say beside the task's figures, in a run with `--controls`."""
    by_task, facts = controls_in(provenance), provenance.get("tasks", {}).get(task, {})
    if not (by_task and facts.get("by_judge")):
        return None
    if task not in by_task:
        return "This task has no controls, so its judge was not tested here."
    if reason := objection(task, provenance):
        if refusal(task, by_task):
            reason += (
                f" Its reply was “{_worst(by_task[task])['reply']}”. If such an answer can be "
                "right here, take it out of the task's `controls`."
            )
        return f"These figures decide nothing: {reason}"
    controls, kinds = by_task[task], Counter(one["kind"] for one in by_task[task])
    failed = sum(one["passed"] == 0 for one in controls)
    text = f"The judge rejected {failed} of {counted(len(controls), 'control')}."
    if untried := [_KINDS[kind] for kind in facts["spec"]["controls"] if not kinds[kind]]:
        text += f" It could not be tried on {listed(untried)}."
    return text


def controls_in(provenance: Provenance) -> dict[str, list[Control]]:
    tasks = provenance.get("tasks", {}).items()
    return {name: facts["controls"] for name, facts in tasks if "controls" in facts}


def _worst(controls: Sequence[Control]) -> Control:
    return max(controls, key=lambda one: one["passed"] or 0)


def _example(controls: Sequence[Control]) -> str:
    one = _worst(controls)
    answer = f", “{one['answer']}”," if one["answer"] else ""
    return f"{_KINDS[one['kind']]}{answer} to “{one['question']}” (id {one['id']})"


def _passes(controls: Sequence[Control]) -> float:
    return sum(one["passed"] or 0 for one in controls)


def _too_many(size: int, tasks: int) -> int:
    """The fewest passes that slips alone would rarely give, in any task of the run."""

    def chance(least: int) -> float:
        each = range(least, size + 1)
        return sum(comb(size, k) * _SLIPS**k * (1 - _SLIPS) ** (size - k) for k in each)

    return next(least for least in count(1) if chance(least) <= _FALSE_ALARMS / tasks)
