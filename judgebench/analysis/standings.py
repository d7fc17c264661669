"""Whether the order of the models is the same by a judge as by the labels."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean

import numpy as np

from judgebench.analysis.label_join import Compared
from judgebench.records.figures import Table
from judgebench.stats.differences import holm, paired_difference
from judgebench.stats.selection import unlike_the_rest

_SAME = 1e-9
_Values = Mapping[str, Sequence[float]]
"""By question, what the labels gave one model."""


def findings(judge: str, everything: Sequence[Compared]) -> Iterator[str | Table]:
    """`everything` includes the cases that have no votes."""
    everything = _between_models(everything)
    models = {model for case in everything for model in case.models}
    cases = [case for case in everything if case.votes]
    if len(models) < 2 or not cases:
        return
    seen: dict[str, list[tuple[float, float]]] = {}
    by_labels: dict[str, dict[str, list[float]]] = {}
    for question, model, ours, theirs in model_values(cases):
        seen.setdefault(model, []).append((ours, theirs))
        by_labels.setdefault(model, {}).setdefault(question, []).append(theirs)
    as_rates = len(cases[0].models) == 2
    unit = 100 if as_rates else 1
    means = {m: [unit * fmean(side) for side in zip(*own, strict=True)] for m, own in seen.items()}
    order = sorted(means, key=lambda model: -means[model][1])
    if len(order) > 1:
        rows = [[model, *means[model], means[model][0] - means[model][1]] for model in order]
        title = f"{'Win rates' if as_rates else 'Mean scores'} on the labelled cases"
        yield Table(title, ["model", judge, "labels", "shift"], rows)

    pairs = list(combinations(order, 2))
    are_picked = _are_picked(everything)
    chances = holm([_p(by_labels[a], by_labels[b], are_picked) for a, b in pairs])
    clear = [pair for pair, p in zip(pairs, chances, strict=True) if p < 0.05]
    overall = _by_judge(everything, {frozenset(case.models) for case in cases})
    swapped = [
        (a, b)
        for a, b in pairs
        if min(means[a][0] - means[b][0], overall[a] - overall[b]) < _SAME
        if means[a][1] > means[b][1]
    ]
    yield _verdict(judge, len(models), clear, swapped)


def model_values(cases: Sequence[Compared]) -> list[tuple[str, str, float, float]]:
    """(question id, model, by the judge, by the labels): each score, or each win rate on a row."""
    values: dict[tuple[str, str, str], list[tuple[float, float]]] = {}
    for case in _between_models(cases):
        pair = (case.judged.value, fmean(case.votes))
        for model, both in zip(case.models, (pair, (1 - pair[0], 1 - pair[1])), strict=False):
            values.setdefault((case.question_id, model, case.judged.question), []).append(both)
    if cases[0].kind == "score":
        return [(*key[:2], *pair) for key, pairs in values.items() for pair in pairs]
    return [
        (*key[:2], fmean(p[0] for p in pairs), fmean(p[1] for p in pairs))
        for key, pairs in values.items()
    ]


def _between_models(cases: Sequence[Compared]) -> list[Compared]:
    """A battle between two answers of one model says nothing about the model."""
    return [case for case in cases if case.judged.model != case.judged.opponent]


def _by_judge(cases: Sequence[Compared], lineups: Collection[frozenset[str]]) -> dict[str, float]:
    """Each model's mean on all cases. A win rate is against the opponents that the labels have."""
    values: dict[str, list[float]] = {}
    for case in (case for case in cases if frozenset(case.models) in lineups):
        for model, value in zip(
            case.models, (case.judged.value, 1 - case.judged.value), strict=False
        ):
            values.setdefault(model, []).append(value)
    return {model: fmean(own) for model, own in values.items()}


def _are_picked(cases: Sequence[Compared]) -> bool:
    """Whether some model's labelled cases are plainly not a random subset of its cases."""
    by_lineup: dict[tuple[str, ...], list[Compared]] = {}
    for case in cases:
        by_lineup.setdefault(case.models, []).append(case)
    return any(
        unlike_the_rest(
            [bool(case.votes) for case in own],
            [case.question_id for case in own],
            {"the judge's scores": [case.judged.value for case in own]},
            {},
            len(by_lineup),
        )
        for own in by_lineup.values()
    )


def _p(first: _Values, second: _Values, are_picked: bool) -> float:
    """The p-value. If labels are random, it also uses questions labelled for only one model."""
    questions = sorted(first.keys() & second.keys() if are_picked else first.keys() | second.keys())
    if not questions:
        return 1.0
    sums, counts = (
        [
            np.array([total(own.get(question, ())) for question in questions])
            for own in (first, second)
        ]
        for total in (sum, len)
    )
    return paired_difference(sums[0], sums[1], over=(counts[0], counts[1])).p


def _verdict(
    judge: str, models: int, clear: Sequence[tuple[str, str]], swapped: Sequence[tuple[str, str]]
) -> str:
    """The labels tell the `clear` pairs apart. The judge reverses or ties the `swapped` ones."""
    if against := [pair for pair in clear if pair in swapped]:
        return (
            f"The ranking does not survive: {judge} reverses or ties {len(against)} of the pairs "
            f"that the labels tell apart, such as {against[0][0]} and {against[0][1]}."
        )
    pairs = models * (models - 1) // 2
    if len(clear) == pairs:
        return (
            f"The ranking of the {models} models survives: the labels tell every pair apart, and "
            f"{judge} reverses none."
        )
    told = f"the labels tell apart {len(clear)} of the {pairs} pair{'s' * (pairs > 1)} of models"
    start = (
        f"The ranking is only partly tested: {told}, and {judge} agrees there."
        if clear
        else f"The ranking is untested: {told}."
    )
    doubt = f" Of the pairs that they do not, {judge} reverses or ties {len(swapped)}."
    return f"{start}{doubt * bool(swapped)} Label more cases."
