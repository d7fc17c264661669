"""Make one verdict of several."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any, Literal

from judgebench import Case, Verdict
from judgebench.records.rubrics import Criterion

Rule = Literal["vote", "mean"] | None
"""With None, winners are voted on and scores are averaged."""

_TIE_WITHIN = 0.005  # of an even share


def combined(
    verdicts: Sequence[Verdict],
    case: Case,
    weights: Sequence[float] | None = None,
    by: Rule = None,
) -> Verdict:
    """A shared lead is a tie between answers. Between classes, the lowest score settles it.

    If the classes have no scores, the earliest verdict does.
    """
    models, weights = case.models, weights or [1.0] * len(verdicts)
    if any(verdict.choice or verdict.claims for verdict in verdicts):
        harshest_first = sorted(zip(verdicts, weights, strict=True), key=lambda x: _total(x[0]))
        verdicts, weights = zip(*harshest_first, strict=True)

    def given(name: str) -> tuple[list[Any], list[float]]:
        pairs = [(getattr(v, name), w) for v, w in zip(verdicts, weights, strict=True)]
        kept = [(value, weight) for value, weight in pairs if value not in (None, {}, ())]
        return [value for value, _ in kept], [weight for _, weight in kept]

    def elected(winners: Sequence[str], votes: Sequence[float]) -> str:
        if by == "mean" and len(models) == 2:
            shares = [0.5 if name == "tie" else float(name == models[1]) for name in winners]
            return leader(models, fmean(shares, votes), _TIE_WITHIN)
        first, *others = _leaders(winners, votes)
        return "tie" if others else first

    scores, winners, choices = given("scores"), given("winner"), given("choice")
    orders, votes = given("by_order")
    preference, strength = None, 1.0
    winner = elected(*winners) if winners[0] else None
    if by != "vote" and all(v.preference is not None for v in verdicts):
        stakes = [v.strength * weight for v, weight in zip(verdicts, weights, strict=True)]
        preference, strength = fmean(given("preference")[0], stakes), sum(stakes) / sum(weights)
        winner = leader(models, preference)
    choice = _chosen(*choices) if choices[0] else None
    backing = [
        (v.winner == winner and _top(v.choice) == _top(choice))
        * (1 if v.confidence is None else v.confidence)
        for v in verdicts
    ]
    if choice:  # the score of a class must not contradict the class that was voted for
        agreeing = [v.scores for v in verdicts if _top(v.choice) == _top(choice) and v.scores]
        scores = agreeing, [1.0] * len(agreeing)
    # If the judges who decided found no claim, the answer makes none.
    has_claims = any(v.claims for v in verdicts if _top(v.choice) == _top(choice))
    claims, claim_texts = _claims(verdicts, weights, case) if has_claims else ((), ())
    return Verdict(
        averaged(*scores, middle=by == "vote") if scores[0] else {},
        winner,
        choice,
        preference,
        strength,
        by_order=tuple(elected(game, votes) for game in zip(*orders, strict=False)),
        claims=claims,
        claim_texts=claim_texts,
        confidence=fmean(backing, weights) if winner or choice else None,
    )


def leader(models: Sequence[str], share_of_last: float, margin: float = 0) -> str:
    return "tie" if abs(share_of_last - 0.5) <= margin else models[share_of_last > 0.5]


def averaged(
    scores: Sequence[Any], weights: Sequence[float] | None = None, middle: bool = False
) -> Any:
    """The mean or median of numbers, or key by key of mappings."""
    if len(scores) == 1:
        return scores[0]
    if isinstance(scores[0], Mapping):
        return {k: averaged([score[k] for score in scores], weights, middle) for k in scores[0]}
    return _median(scores, weights or [1] * len(scores)) if middle else fmean(scores, weights)


def _median(scores: Sequence[float], weights: Sequence[float]) -> float:
    def first_past_half(pairs: Sequence[tuple[float, float]]) -> float:
        passed = accumulate(weight for _, weight in pairs)
        return next(
            s for (s, _), total in zip(pairs, passed, strict=True) if 2 * total >= sum(weights)
        )

    rising = sorted(zip(scores, weights, strict=True))
    return (first_past_half(rising) + first_past_half(rising[::-1])) / 2


def _total(verdict: Verdict) -> float:
    return sum(score for score in verdict.scores.values() if not isinstance(score, Mapping))


def _claims(
    verdicts: Sequence[Verdict], weights: Sequence[float], case: Case
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The claims' classes and texts: a vote on each, or all of them if the judges' lists differ."""
    weights = [weight for one, weight in zip(verdicts, weights, strict=True) if one.claims]
    verdicts = [one for one in verdicts if one.claims]
    if len({(len(one.claims), one.claim_texts) for one in verdicts}) > 1:
        pooled = tuple(path for one in verdicts for path in one.claims)
        return pooled, tuple(text for one in verdicts for text in one.claim_texts)
    chosen = []
    for number, paths in enumerate(zip(*(one.claims for one in verdicts), strict=True)):
        is_split = set(_leaders(paths, weights)) == {Criterion.MET, Criterion.NOT_MET}
        if is_split and (criteria := Criterion.listed_in(case.item)[number:]):
            chosen.append(Criterion.MET if criteria[0].points < 0 else Criterion.NOT_MET)
        else:
            chosen.append(_chosen(paths, weights))
    return tuple(chosen), verdicts[0].claim_texts


def _leaders(names: Sequence[str], weights: Sequence[float]) -> list[str]:
    votes: Counter[str] = Counter()
    for name, weight in zip(names, weights, strict=True):
        votes[name] += weight  # type: ignore[assignment]
    return [name for name, total in votes.items() if total >= max(votes.values()) - 1e-9]


def _chosen(paths: Sequence[str], weights: Sequence[float]) -> str:
    """The top class first, so that two kinds of `unsafe` do not split its vote."""
    top = _leaders([_top(path) for path in paths], weights)[0]
    kept = [(path, w) for path, w in zip(paths, weights, strict=True) if _top(path) == top]
    return _leaders([path for path, _ in kept], [weight for _, weight in kept])[0]


def _top(path: str | None) -> str:
    return (path or "").partition("/")[0]
