"""Follow another protocol several times, or with several judges."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import isfinite
from random import Random
from typing import Literal

from judgebench import (
    Call,
    Case,
    CaseFailed,
    InputError,
    Judge,
    Protocol,
    Steps,
    Verdict,
    attempted,
    gather,
)
from judgebench.hooks.readings import texts
from judgebench.records.rubrics import Criterion
from judgebench_plugins.protocols.combining import Rule, combined

_SURE = 0.8


class Wrapper(Protocol):
    """A protocol that follows another."""

    def __init__(self, of: Protocol) -> None:
        self.inner = of
        self.answers_per_case, self.asks = of.answers_per_case, of.asks
        self.uses_panel = self.uses_panel or of.uses_panel


class Repeat(Wrapper):
    """Several samples from one judge. The case fails unless every sample gives a verdict."""

    def __init__(self, of: Protocol, times: int) -> None:
        if times < 1:
            raise InputError("`times` must be at least 1.")
        super().__init__(of)
        self._times = times

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        branches = (self.inner.judge(case, one) for one in judge.samples(self._times))
        return combined((yield from gather(branches)), case)


class Jury(Wrapper):
    """Every judge of the run gives a verdict, once in each of `roles`.

    `more_roles` is a step that writes further roles for the question. `weights` are by judge or
    by role. With `quorum`, that many verdicts will do.
    """

    uses_panel = True

    def __init__(
        self,
        of: Protocol,
        roles: dict[str, str] | None = None,
        more_roles: str | None = None,
        by: Rule = None,
        weights: dict[str, float] | None = None,
        quorum: int | None = None,
    ) -> None:
        if any(weight < 0 for weight in (weights or {}).values()) or (quorum or 1) < 1:
            raise InputError("`weights` cannot be negative, and `quorum` must be at least 1.")
        super().__init__(of)
        self._roles, self._more_roles = roles or {}, more_roles
        self._by, self._weights, self._quorum = by, weights or {}, quorum

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        roles = dict(self._roles)
        if self._more_roles:
            written = texts((yield from judge.ask(case, (), step=self._more_roles)))
            roles |= {f"{self._more_roles} {n}": text for n, text in enumerate(written, 1)}
        jurors = self._weighed(_cast(judge, roles))
        outcomes = yield from gather(attempted(self.inner.judge(case, one)) for one, _ in jurors)
        heard = [
            (v, w) for v, (_, w) in zip(outcomes, jurors, strict=True) if isinstance(v, Verdict)
        ]
        if len(heard) < min(self._quorum or len(jurors), len(jurors)):
            raise next(outcome for outcome in outcomes if isinstance(outcome, CaseFailed))
        return combined([v for v, _ in heard], case, [w for _, w in heard], self._by)

    def _weighed(self, cast: Sequence[tuple[Judge, str]]) -> list[tuple[Judge, float]]:
        names = {name for juror, role in cast for name in (juror.name, role) if name}
        if unknown := self._weights.keys() - names:
            raise InputError(
                f"`weights` names {', '.join(sorted(unknown))}, which is not on the jury. "
                f"It has: {', '.join(sorted(names))}."
            )
        weighed = [
            (juror.acting(role), self._weights.get(juror.name, 1) * self._weights.get(role, 1))
            for juror, role in cast
        ]
        if not (paid := [pair for pair in weighed if pair[1]]):  # no weight, no call
            raise InputError("`weights` leaves nobody on the jury.")
        return paid


class Debate(Wrapper):
    """The judges, in each of `roles`, give verdicts over several rounds and hear each other.

    They speak `in_turn`, or `together`, hearing only earlier rounds. The last round decides.
    """

    uses_panel = True

    def __init__(
        self,
        of: Protocol,
        roles: dict[str, str] | None = None,
        rounds: int = 2,
        speak: Literal["in_turn", "together"] = "in_turn",
        by: Rule = None,
    ) -> None:
        if rounds < 1:
            raise InputError("`rounds` must be at least 1.")
        super().__init__(of)
        self._roles, self._rounds, self._speak, self._by = roles or {}, rounds, speak, by

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        # Speakers go by role and number: a model's name might sway the others.
        cast, panel = _cast(judge, self._roles), [one.name for one in judge.panel]
        named = [
            (one, f"{role or 'Judge'} {panel.index(one.name) + 1}" if len(panel) > 1 else role)
            for one, role in cast
        ]
        heard: list[Call] = []
        for number in range(1, self._rounds + 1):
            verdicts: list[Verdict] = []
            for group in [named] if self._speak == "together" else [[pair] for pair in named]:
                speakers = [
                    one.acting(f"{name or 'Judge'}, round {number}", tuple(heard))
                    for one, name in group
                ]
                verdicts += yield from gather(self.inner.judge(case, one) for one in speakers)
                heard += [call for one in speakers for call in one.said]
        return combined(verdicts, case, by=self._by)


class Cascade(Wrapper):
    """The judges are asked in the order given, until one is sure. The last always decides.

    A judge is unsure if it fails, if its confidence is under `sure`, or if its score is within
    `unsure_scores`, which by default is the middle half of the scale.

    With `agreement`, a run's pilot finds how sure is sure enough, so that the verdicts are the last
    judge's on at least that share of the cases.
    """

    uses_panel = True

    def __init__(
        self,
        of: Protocol,
        sure: float | None = None,
        unsure_scores: tuple[float, float] | None = None,
        agreement: float | None = None,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
        seed: int = 0,
        from_pilot: float | None = None,
    ) -> None:
        if agreement is not None and not 0.5 <= agreement < 1:
            raise InputError("`agreement` must be a share from 0.5 to under 1, such as 0.9.")
        if agreement and from_pilot is None:
            raise InputError("`agreement` works only where the cascade is the task's `panel`.")
        if agreement and (sure is not None or unsure_scores):
            raise InputError("`agreement` finds the threshold, so drop `sure` and `unsure_scores`.")
        super().__init__(of)
        self._sure, self._seed = _SURE if sure is None else sure, seed
        self._threshold = from_pilot if agreement else None
        self._scales = {"": scale} | {criterion.name: criterion.scale for criterion in criteria}
        self._unsure_scores = unsure_scores

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        *cheaper, last = judge.panel
        for one in cheaper:
            outcome = yield from attempted(self.inner.judge(case, one))
            if isinstance(outcome, Verdict) and self._is_sure(outcome, case):
                return outcome
        verdict = yield from self.inner.judge(case, last)
        if self._threshold is None:
            return verdict
        return replace(verdict, confidence=self._rank(verdict, case))  # for the pilot

    def _is_sure(self, verdict: Verdict, case: Case) -> bool:
        if self._threshold is not None:
            return self._rank(verdict, case) >= self._threshold
        if verdict.confidence is not None:
            return verdict.confidence >= self._sure
        if verdict.winner or verdict.choice:
            return verdict.winner != "tie"
        if self._unsure_scores:
            low, high = self._unsure_scores
            return not any(low <= value <= high for value, _ in self._scores(verdict))
        return self._from_the_middle(verdict) > 0.5

    def _rank(self, verdict: Verdict, case: Case) -> float:
        """A lot orders the verdicts that are equally sure, so that some of them can be taken."""
        sure = verdict.confidence
        if sure is None:
            sure = 1 if verdict.winner or verdict.choice else self._from_the_middle(verdict)
        if verdict.winner == "tie":  # another judge often sees a difference
            sure /= 2
        lot = Random(ascii((self._seed, case.item.id, case.turn, case.models))).random()
        return sure + 1e-9 * lot

    def _from_the_middle(self, verdict: Verdict) -> float:
        """Of the score nearest to the middle of its scale: 0 there, and 1 at an end."""
        scores = ((value, *scale) for value, scale in self._scores(verdict) if isfinite(scale[1]))
        return min((abs(2 * x - low - high) / (high - low) for x, low, high in scores), default=1)

    def _scores(self, verdict: Verdict) -> Iterator[tuple[float, tuple[float, float]]]:
        for score in verdict.scores.values():
            for name, value in (score if isinstance(score, Mapping) else {"": score}).items():
                yield value, self._scales.get(name, self._scales[""])


def _cast(judge: Judge, roles: Mapping[str, str]) -> list[tuple[Judge, str]]:
    if not roles:
        return [(one, "") for one in judge.panel]
    return [(one.given(persona=text), role) for one in judge.panel for role, text in roles.items()]
