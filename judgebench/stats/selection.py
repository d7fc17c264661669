"""Whether some cases, such as those with labels, could be a random subset of all."""

from collections.abc import Hashable, Mapping, Sequence
from math import exp, log

import numpy as np

from judgebench.stats.correlation import ranks
from judgebench.stats.intervals import Numbers, numbered

_LEVEL = 0.05  # for a bound, so random subsets are refused far less often than this
_MOST_KINDS = 10
_TILTS = np.geomspace(0.03, 10, 30)  # times the best one for normal parts


def unlike_the_rest(
    chosen: Sequence[bool],
    questions: Sequence[Hashable],
    values: Mapping[str, Numbers],
    kinds: Mapping[str, Sequence[Hashable]],
    among: int = 1,
) -> str | None:
    """The name of the values or kinds in which the chosen cases plainly differ from the others.

    Values are compared in their level and their spread. The subset may have been drawn case by
    case, or question by question, and is unlike the rest only if neither would explain it.
    `among` is the number of times that this one subset is checked.
    """
    is_chosen, question = np.asarray(chosen, bool), numbered(questions)
    if is_chosen.all() or not is_chosen.any():
        return None
    traits, tests = [], 3 * len(values)
    for name, own in values.items():
        places = ranks(np.asarray(own, float)) / len(own)
        traits += [(name, trait) for trait in (np.asarray(own, float), places, abs(places - 0.5))]
    for name, named in kinds.items():
        kind = numbered(named)
        commonest = (np.argsort(-np.bincount(x))[:_MOST_KINDS] for x in (kind, kind[is_chosen]))
        traits += [(name, kind == number) for number in np.union1d(*commonest)]
        tests += kind.max() + 1 if kind.any() else 0
    least, found = _LEVEL / max(tests, 1) / among, None
    for name, trait in traits:
        excess = (trait - trait.mean()).round(9)
        total, share = float(excess[is_chosen].sum()), float(is_chosen.mean())
        chance = max(_bound(x, total, share) for x in (excess, np.bincount(question, excess)))
        if chance < least:
            least, found = chance, name
    return found


def _bound(parts: np.ndarray, total: float, share: float) -> float:
    """Chernoff's bound on the chance that a random `share` of `parts` adds up to as much as that.

    The parts add up to zero. Unlike a normal test, it holds where a few of them are large.
    """
    sizes, counts = np.unique(parts * np.sign(total), return_counts=True)
    if not (variance := share * (1 - share) * float(counts @ sizes**2)):
        return 0.0 if total else 1.0
    least = 0.0
    for tilt in _TILTS * abs(total) / variance:
        # One form draws each part by chance. The other draws a fixed number, and is closer for few.
        by_chance = np.logaddexp(log(1 - share), log(share) + tilt * sizes) @ counts
        mean = np.exp(tilt * (sizes - sizes[-1])) @ counts / len(parts)
        by_number = share * len(parts) * (tilt * sizes[-1] + log(mean))
        least = min(least, min(by_chance, by_number) - tilt * abs(total))
    return 2 * exp(least)
