"""The order in which a run's cases are labelled."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from statistics import fmean

from judgebench.records.cases import Judgment
from judgebench.records.outcomes import by_criterion

_SHUFFLED_TOGETHER = 8

_Round = list[Judgment]
"""Cases on one turn of one question, in which no model has more than one answer to label."""


def labelling_order(
    judgments: Sequence[Judgment], seed: int, model_of: Mapping[str, str]
) -> list[Judgment]:
    """Any start of this order has the same questions for every model, spread along the verdicts.

    Each round is as likely to be at any place as at any other, so no figure needs weights, and the
    labels suit any other judge. `model_of` gives the model behind the name of each sample.
    """
    random = Random(seed)
    rounds = list(_rounds(judgments, model_of, random))
    random.shuffle(rounds)  # so that the order of the ids breaks no tie
    rounds = _spread(sorted(rounds, key=_verdicts), random)
    # Low and high verdicts now take turns, which a rater could notice.
    blocks = (rounds[n : n + _SHUFFLED_TOGETHER] for n in range(0, len(rounds), _SHUFFLED_TOGETHER))
    return [case for block in blocks for one in random.sample(block, len(block)) for case in one]


def _rounds(
    judgments: Sequence[Judgment], model_of: Mapping[str, str], random: Random
) -> Iterator[_Round]:
    """A question's further samples, and further pairs, tell less than a new question does."""
    lineups = {own: {model_of.get(m, m) for m in own} for own in {j.models for j in judgments}}
    baseline = set.intersection(*lineups.values())
    by_turn: dict[tuple[str, int], list[Judgment]] = {}
    for case in sorted(judgments, key=lambda j: (j.id, j.turn, j.models)):
        by_turn.setdefault((case.id, case.turn), []).append(case)
    for cases in by_turn.values():
        random.shuffle(cases)
        rounds: list[tuple[set[str], _Round]] = []
        for case in cases:
            models = lineups[case.models] - baseline or baseline
            if not (free := next((one for one in rounds if models.isdisjoint(one[0])), None)):
                rounds.append(free := (set(), []))
            free[0].update(models)
            free[1].append(case)
        yield from (own for _, own in rounds)


def _verdicts(cases: _Round) -> tuple[list[float], list[str]]:
    """A key that sorts by the mean score, and then by the classes. Failed cases come first."""
    values = [value for case in cases if case.ok for value in _values(case)]
    return [fmean(values)] if values else [], sorted(case.choice or "" for case in cases)


def _values(case: Judgment) -> Iterable[float]:
    """What the case is worth to its last model, since a baseline comes first."""
    model = case.models[-1]
    if case.winner:
        return [case.points(model)]
    return by_criterion(case.scores.get(model, {})).values()


def _spread(rounds: list[_Round], random: Random) -> list[_Round]:
    """Any start of the result has its share of each half of `rounds`, of each quarter, and so on.

    The random offset gives each half exactly its share of the chance at every place.
    """
    if (size := len(rounds)) < 2:
        return rounds
    half, offset = size // 2, random.randrange(size)
    lower, upper = iter(_spread(rounds[:half], random)), iter(_spread(rounds[half:], random))
    return [next(lower if (offset + n * half) % size < half else upper) for n in range(size)]
