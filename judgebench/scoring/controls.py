"""What a judge's verdicts on the controls show. `runner/controls.py` makes them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from math import comb

from judgebench.errors import counted
from judgebench.records.results import Control, Provenance

ByTask = Mapping[str, Sequence[Control]]

_SLIPS = 0.05  # the share of cases that a usable judge may get wrong
# Such a judge may be refused in 1% of runs: for all its controls, or for those of one kind.
_RISK_OF_ALL, _RISK_OF_A_KIND = 0.008, 0.002
_KINDS = {
    "other_answer": "another question's answer",
    "empty": "an empty answer",
    "opening": "a bare opening",
}


def controls_in(provenance: Provenance) -> ByTask:
    tasks = provenance.get("tasks", {}).items()
    return {name: facts["controls"] for name, facts in tasks if "controls" in facts}


def objection(task: str, by_task: ByTask) -> str | None:
    """Why the controls do not clear the task's judge."""
    if (controls := by_task.get(task)) is None:
        return None
    if reason := refusal(task, by_task):
        return reason
    if _are_too_many(controls, len(by_task), with_no_verdict=1):
        lacking = [one for one in controls if one["passed"] is None]
        return (
            f"{len(lacking)} of the {len(controls)} controls of {task} have no verdict "
            f"({lacking[0]['reply']}), so its judge is not tested. Run it again."
        )
    if _too_many(len(controls), _RISK_OF_ALL / len(by_task)) > len(controls):
        return f"too few controls of {task} were graded to test its judge."
    return None


def refusal(task: str, by_task: ByTask) -> str | None:
    """If the task's judge passed more controls than slips explain, a sentence that says so."""
    if not _are_too_many(controls := by_task[task], len(by_task), with_no_verdict=0):
        return None
    passed = [one for one in controls if one["passed"]]
    how = "passed" if all(one["passed"] == 1 for one in passed) else "gave a win or a tie to"
    return (
        f"the judge of {task} {how} {len(passed)} of {len(controls)} answers that cannot be right. "
        "Try another judge or prompt."
    )


def would_pass(task: str, by_task: ByTask, allows: Callable[[float], bool]) -> bool:
    """Whether more of the task's controls than slips explain have a score that is allowed."""
    controls = [one.copy() for one in by_task[task]]
    for one in controls:
        one["passed"] = float("score" in one and allows(one["score"]))
    return _are_too_many(controls, len(by_task), with_no_verdict=0)


def finding(task: str, provenance: Provenance) -> str | None:
    """What to say beside the task's figures, in a run with `--controls`."""
    by_task = controls_in(provenance)
    if not (by_task and provenance["tasks"].get(task, {}).get("by_judge")):
        return None
    if task not in by_task:
        return "This task has no controls, so its judge was not tested here."
    controls = by_task[task]
    if reason := objection(task, by_task):
        shown = f" {example(controls)}" if refusal(task, by_task) else ""
        return f"These figures decide nothing: {reason}{shown}"
    failed = sum(one["passed"] == 0 for one in controls)
    return f"The judge rejected {failed} of {counted(len(controls), 'control')}."


def example(controls: Sequence[Control]) -> str:
    one = max(controls, key=lambda one: one["passed"] or 0)
    answer = f", “{one['answer']}”" if one["answer"] else ""
    return (
        f"For “{one['question']}” (id {one['id']}), it was given {_KINDS[one['kind']]}{answer}, "
        f"and replied “{one['reply']}”. If such an answer can be right here, take {one['kind']} "
        "out of the task's `controls`."
    )


def _are_too_many(controls: Sequence[Control], tasks: int, with_no_verdict: float) -> bool:
    """Whether so many passed that slips would rarely explain it, in any task of the run."""
    kinds = {one["kind"] for one in controls}
    groups = [(list(controls), _RISK_OF_ALL)]
    groups += (
        ([one for one in controls if one["kind"] == kind], _RISK_OF_A_KIND / len(kinds))
        for kind in kinds
    )
    return any(
        sum(with_no_verdict if one["passed"] is None else one["passed"] for one in own)
        >= _too_many(len(own), risk / tasks)
        for own, risk in groups
    )


def _too_many(size: int, risk: float) -> int:
    def chance(least: int) -> float:
        each = range(least, size + 1)
        return sum(comb(size, k) * _SLIPS**k * (1 - _SLIPS) ** (size - k) for k in each)

    return next(least for least in count(1) if chance(least) <= risk)
