"""Give each completion its reward, and find out whose fault each failure is.

A policy learns whatever a failure earns, and an error's wording does not say who caused it. So the
cause is found by trial:

- The judge is at fault if it now fails on a case that it can grade. That raises.
- The completion is at fault if another one for its prompt can be graded. It gets the bottom.
- Otherwise all completions of the prompt get None. Trainers compare the completions of one
  prompt, so this favours none of them, even where None counts as 0.
"""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from itertools import cycle, islice
from math import inf, isfinite
from typing import Any, TypeAlias, TypeVar

from judgebench.errors import InputError, JudgebenchError, counted
from judgebench.runner.compiling import RunSetup
from judgebench.runner.reward_attempts import Attempt, Fault, attempts_of
from judgebench.runner.reward_formula import Formula, RewardFrom
from judgebench.runner.reward_rows import EASY, Rollout, Rows, laid_out, rollouts_of
from judgebench.runner.runner import Job

T = TypeVar("T")

Scores = list[float | None]
MakeJob = Callable[[Rows, bool], Job]
"""Takes rows, and whether they are a trial of our own, which the cache and the user do not see."""
_Rounds: TypeAlias = Generator[list[Job], None, T]

_TRIALS = 3  # after this many failures in a row, the engine waits for an outage to pass
_MOST_UNSCORED_PROMPTS = 100
_MOST_UNSCORED_AT_START = 10


class Rewards:
    """It lasts as long as its `Grader`, and several threads may use it."""

    def __init__(self, run: RunSetup, reward_from: RewardFrom) -> None:
        self.name = "+".join(task.name for task in run.tasks)
        self._run, self._formula = run, Formula(run, reward_from)
        self._asking = {task.name for task in run.tasks if task.asks}
        self._lock = threading.Lock()
        self._gradable = deque[Rollout](maxlen=_TRIALS)
        self._unscored_prompts: set[str] = set()
        self._has_worked = self._has_fitted = False
        self._lowest, self._told = inf, Counter[str]()

    def rounds(
        self,
        prompts: Sequence[Any],
        completions: Sequence[Any],
        columns: Mapping[str, Any],
        make: MakeJob,
        scores: Scores,
    ) -> Iterator[list[Job]]:
        """Yields jobs for the caller to finish, and in the end fills `scores`."""
        self._formula.check()
        if not (rollouts := rollouts_of(self._run, prompts, completions, columns)):
            return
        attempts = yield from self._tried(make, [rollouts])
        if rollouts[1:] and all(one.fault is Fault.UNFIT for one in attempts):
            attempts = yield from self._tried(make, [[one] for one in rollouts])  # one may be odd
        yield from self._try_lost_again(make, rollouts, attempts)

        groups = defaultdict[str, list[Attempt]](list)
        for rollout, attempt in zip(rollouts, attempts, strict=True):
            groups[rollout.group].append(attempt)
        examples = {rollout.group: rollout for rollout in rollouts}
        doubtful = [key for key, own in groups.items() if _unexplained(own, own)]
        controls: dict[str, Attempt] = {}
        for made_harmless in (Rollout.made_harmless, Rollout.made_harmless_with_a_tool):
            harmless = [[made_harmless(examples[key])] for key in doubtful]
            trials = yield from self._tried(make, harmless, is_trial=True)
            controls.update(zip(doubtful, trials, strict=True))
            doubtful = [key for key in doubtful if controls[key].fault is Fault.UNFIT]

        with self._lock:
            self._check_progress(groups)
            settled = {
                key: iter(self._settled(examples[key], own, controls.get(key)))
                for key, own in groups.items()
            }
        scores += (next(settled[rollout.group]) for rollout in rollouts)

    def _tried(
        self, make: MakeJob, batches: Sequence[Sequence[Rollout]], is_trial: bool = False
    ) -> _Rounds[list[Attempt]]:
        """One job for each batch. Returns an attempt for each rollout."""
        jobs, unfit = {}, {}
        for n, batch in enumerate(batches):
            try:
                rows, places = laid_out(self._run, batch)
                jobs[n] = make(rows, is_trial), places
            except (InputError, RecursionError) as error:  # a tool's arguments may nest deeply
                unfit[n] = [Attempt(Fault.UNFIT, str(error))] * len(batch)
        if jobs:
            yield [job for job, _ in jobs.values()]
        attempts = []
        for n, batch in enumerate(batches):
            attempts += (own := unfit.get(n) or attempts_of(*jobs[n], self._formula))
            with self._lock:
                for rollout, attempt in zip(batch, own, strict=True):
                    self._note(rollout, attempt, is_trial)
        return attempts

    def _note(self, rollout: Rollout, attempt: Attempt, is_trial: bool) -> None:
        self._has_fitted |= not is_trial and attempt.fault is not Fault.UNFIT
        if attempt.value is not None:
            self._has_worked = True
            self._lowest = min(self._lowest, attempt.value)
            if attempt.judged == self._asking and not is_trial:
                self._gradable.append(rollout)

    def _try_lost_again(
        self, make: MakeJob, rollouts: Sequence[Rollout], attempts: list[Attempt]
    ) -> _Rounds[None]:
        """Once the judge is seen to work, since what failed them may have passed."""
        lost = [n for n, attempt in enumerate(attempts) if attempt.is_lost]
        is_unread = any(one.fault is Fault.UNREADABLE for one in attempts)
        if lost or (is_unread and not any(one.is_fresh for one in attempts)):
            yield from self._check_judge(make, attempts)
        # Each goes alone, since one can make the engine stop its whole job.
        again = yield from self._tried(make, [[rollouts[n]] for n in lost])
        for n, attempt in zip(lost, again, strict=True):
            attempts[n] = attempt

    def _check_judge(self, make: MakeJob, suspect: Sequence[Attempt]) -> _Rounds[None]:
        with self._lock:
            known = list(self._gradable)
        for rollout in islice(cycle(known or [EASY]), _TRIALS):
            [trial] = yield from self._tried(make, [[rollout]], is_trial=True)
            is_unknown = trial.fault is Fault.UNFIT  # there is no case to try, so trust the engine
            if stop := next((x.stop for x in (suspect if is_unknown else [trial]) if x.stop), None):
                raise stop
            if not trial.failed:
                return
        cases = "cases that it had graded before" if known else "an easy case"
        raise JudgebenchError(
            f"the judge cannot be used: {_TRIALS} tries on {cases} all failed: "
            f"{trial.error.rstrip('.')}. Check its server, or try another judge or prompt."
        )

    def _check_progress(self, groups: Mapping[str, Sequence[Attempt]]) -> None:
        """One prompt may be odd, but many in a row point to the set-up or the judge."""
        attempts = [attempt for own in groups.values() for attempt in own]
        if any(one.fault in (None, Fault.NO_VERDICT) for one in attempts):
            self._unscored_prompts.clear()
            return
        self._unscored_prompts.update(groups)
        has_started = self._has_worked and self._has_fitted
        most = _MOST_UNSCORED_PROMPTS if has_started else _MOST_UNSCORED_AT_START
        if (number := len(self._unscored_prompts)) >= most:
            raise (InputError if attempts[-1].fault is Fault.UNFIT else JudgebenchError)(
                f"the completions of the last {number:,} prompts all failed: "
                f"{attempts[-1].error.rstrip('.')}. Check the data, or try another judge."
            )

    def _settled(self, example: Rollout, own: Sequence[Attempt], control: Attempt | None) -> Scores:
        """The rewards of one prompt's completions."""
        every = [*own, control] if control else own
        if innocent := _unexplained(own, every):
            self._warn("could not be graded, and got None", len(own), example, innocent[0])
            return [None] * len(own)
        if not (blamed := [one for one in own if one.fault]):
            return [one.value for one in own]
        self._warn("failed, and got the lowest reward", len(blamed), example, blamed[0])
        bottom = min((one.bottom for one in every if one.bottom is not None), default=inf)
        bottom = self._lowest - 1 if bottom == -inf else bottom  # a reward model has no scale
        return [(bottom if isfinite(bottom) else None) if x.fault else x.value for x in own]

    def _warn(self, fate: str, number: int, example: Rollout, attempt: Attempt) -> None:
        """Each time that the count doubles, so that a long run is neither silent nor flooded."""
        before, self._told[fate] = self._told[fate], self._told[fate] + number
        if self._told[fate].bit_length() > before.bit_length():
            self._run.reporter.say(
                f"warning: {self.name}: so far {counted(self._told[fate], 'completion')} {fate}. "
                f"The latest, for the prompt {example.excerpt!r}: {attempt.error}"
            )


def _unexplained(own: Sequence[Attempt], evidence: Sequence[Attempt]) -> list[Attempt]:
    return [one for one in own if one.fault and not one.is_to_blame(evidence)]
