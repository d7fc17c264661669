"""What became of one try at grading a completion."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from judgebench.errors import CallError, JudgebenchError, WillFailAgain
from judgebench.records.cases import NOT_REACHED, Judgment
from judgebench.runner.reward_formula import Formula
from judgebench.runner.runner import Job
from judgebench.scoring import controls

_TRIES_OF_CONTROLS = 3


class Fault(Enum):
    UNFIT = auto()
    """Its row could not be put to the judge."""
    NO_REPLY = auto()
    TURNED_AWAY = auto()
    """The server never looked at it."""
    UNREADABLE = auto()
    NO_VERDICT = auto()
    """The task found nothing to grade in it."""


@dataclass(frozen=True)
class Attempt:
    fault: Fault | None = None
    error: str = ""
    value: float | None = None
    bottom: float | None = None
    """The least that any completion of its prompt can earn."""
    judged: frozenset[str] = frozenset()
    """The tasks in which the judge was asked, and could be read."""
    failed: frozenset[str] = frozenset()
    """The tasks in which the judge failed."""
    is_fresh: bool = False
    """Whether the judge graded it just now, and not only in the cache."""
    stop: Exception | None = None
    """Why the engine gave up on its job."""

    @property
    def is_lost(self) -> bool:
        return self.fault in (Fault.NO_REPLY, Fault.TURNED_AWAY)

    def is_to_blame(self, others: Sequence["Attempt"]) -> bool:
        """Whether another completion of the prompt got through where this one did not."""
        if self.fault in (None, Fault.TURNED_AWAY):
            return False
        return any(x.fault is not Fault.UNFIT and self.failed <= x.judged for x in others)


def attempts_of(job: Job, places: Sequence[tuple[str, int]], formula: Formula) -> list[Attempt]:
    """One for each model and row number. Raises a stop that no completion can have caused."""
    stop = job.engine.stopped_by
    if stop and not (isinstance(stop, WillFailAgain) or isinstance(stop.__cause__, CallError)):
        raise stop
    _check_controls(job)
    job.warn_of_replies()
    lines = {task.name: task.lines for task in job.plan.tasks}
    by_row = defaultdict[tuple[str, int | None], list[Judgment]](list)
    for judgment in job.log.judgments():
        model = judgment.models[-1]
        by_row[model, lines[judgment.task].get((model, judgment.id))].append(judgment)
    return [_attempt(job, by_row[place], formula) for place in places]


def _check_controls(job: Job) -> None:
    """Controls that get no verdict are tried again, since the server may only have been down."""
    graded = {name: one.graded for name, one in job.plan.controls.items()}
    for name, own in job.plan.controls.items():
        if reason := controls.refusal(name, graded):
            raise JudgebenchError(f"there are no rewards: {reason} {controls.example(own.graded)}")
        reason = controls.objection(name, graded) if own.tries >= _TRIES_OF_CONTROLS else None
        if reason and any(judgment.ok for judgment in job.log.judgments()):
            raise JudgebenchError(f"there are no rewards: {reason}")


def _attempt(job: Job, judgments: Sequence[Judgment], formula: Formula) -> Attempt:
    for one in judgments:
        if one.status == "missing" and one.error != NOT_REACHED:
            return Attempt(Fault.UNFIT, one.error or "")
    asking, stop = {task.name for task in job.plan.run.tasks if task.asks}, job.engine.stopped_by
    asked = [one for one in judgments if one.task in asking]
    failures = list(filter(_judge_failed, asked))
    failed = frozenset(one.task for one in failures)
    fault, unscored = None, failures or [one for one in judgments if not one.ok]
    if any(one.status == "missing" or any(c.reply is None for c in one.calls) for one in failures):
        fault = Fault.TURNED_AWAY if _was_turned_away(stop) else Fault.NO_REPLY
    elif unscored:
        fault = Fault.UNREADABLE if failures else Fault.NO_VERDICT
    error = (unscored[0].error or "unreadable reply") if unscored else ""
    return Attempt(
        fault,
        str(stop) if error == NOT_REACHED else error,
        value=None if fault else formula.value(judgments),
        bottom=formula.value(judgments, at_worst=True),
        judged=frozenset(one.task for one in asked if one.calls) - failed,
        failed=failed,
        is_fresh=not fault and any(c.key in job.uncached for one in asked for c in one.calls),
        stop=stop,
    )


def _judge_failed(judgment: Judgment) -> bool:
    """A parser's fallback counts too: a completion must not earn a tie by confusing the judge."""
    if judgment.status == "failed":
        return any(call.error for call in judgment.calls)
    return judgment.is_unscored


def _was_turned_away(stop: Exception | None) -> bool:
    cause = stop and stop.__cause__
    return isinstance(cause, CallError) and cause.turned_away
