"""Follow another protocol several times, or with several judges."""

from collections.abc import Mapping, Sequence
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
    """

    uses_panel = True

    def __init__(
        self,
        of: Protocol,
        sure: float = 0.8,
        unsure_scores: tuple[float, float] | None = None,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
    ) -> None:
        super().__init__(of)
        self._sure = sure
        scales = {"": scale} | {criterion.name: criterion.scale for criterion in criteria}
        self._bands = {
            name: unsure_scores or (low + (high - low) / 4, high - (high - low) / 4)
            for name, (low, high) in scales.items()
        }

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        *cheaper, last = judge.panel
        for one in cheaper:
            outcome = yield from attempted(self.inner.judge(case, one))
            if isinstance(outcome, Verdict) and self._is_sure(outcome):
                return outcome
        return (yield from self.inner.judge(case, last))

    def _is_sure(self, verdict: Verdict) -> bool:
        if verdict.confidence is not None:
            return verdict.confidence >= self._sure
        if verdict.winner or verdict.choice:
            return verdict.winner != "tie"
        scores = (s if isinstance(s, Mapping) else {"": s} for s in verdict.scores.values())
        bands = [(self._bands.get(k, self._bands[""]), v) for s in scores for k, v in s.items()]
        return not any(low <= value <= high for (low, high), value in bands)


def _cast(judge: Judge, roles: Mapping[str, str]) -> list[tuple[Judge, str]]:
    if not roles:
        return [(one, "") for one in judge.panel]
    return [(one.given(persona=text), role) for one in judge.panel for role, text in roles.items()]
