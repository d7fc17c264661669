"""Line up a judge's outcomes with the labels. Everything that compares the two starts here."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import combinations
from statistics import fmean
from typing import Any

from judgebench.errors import InputError
from judgebench.records.cases import Judgment, points_for
from judgebench.records.outcomes import AnyOf, Kind, Outcome, by_criterion
from judgebench.records.rows import column_name
from judgebench.records.rubrics import Class, Criterion

TIE_MARGIN = 0.1
"""Two scores that are this close are a tie."""
_MET = {Criterion.MET: 1.0, Criterion.NOT_MET: 0.0, "": None}


@dataclass(frozen=True, slots=True)
class Compared:
    """One outcome of the judge, and what the labels say of the same thing."""

    judged: Outcome
    cases: tuple[Judgment, ...]
    """One case, or the two cases of answers that were scored alone and then compared."""
    votes: Sequence[Any]
    """The labels' values, in the same terms as the judge's value."""
    labels: Sequence[Outcome]
    """The labels behind the votes. A rater's two scores can make one vote on a winner."""

    @property
    def kind(self) -> Kind:
        return self.judged.kind

    @property
    def question_id(self) -> str:
        return self.cases[0].question_id

    @property
    def models(self) -> tuple[str, ...]:
        return (self.judged.model, self.judged.opponent)[: 1 + (self.kind == "winner")]

    @property
    def matches(self) -> list[bool]:
        return [is_match(self.judged.value, vote) for vote in self.votes]

    @property
    def disagrees(self) -> bool:
        """Whether any label differs from the judge."""
        return not all(self.matches)


def is_match(judged: Any, vote: Any) -> bool:
    """A class has to match only as far down the taxonomy as the label goes."""
    if isinstance(vote, AnyOf):
        return any(is_match(judged, path) for path in vote)
    return Class(vote).covers(judged) if isinstance(vote, str) else bool(judged == vote)


def outcomes_of(case: Judgment) -> Iterator[Outcome]:
    """All that a scored case says. A ranking says who wins each pair of its answers."""
    if not case.ok:
        return
    if is_checklist(case):
        for number, verdict in enumerate(case.claims, 1):
            found = _outcome(case, "criterion", _MET[verdict], case.models[0], "", str(number))
            yield found if verdict else replace(found, status="missing")
    if case.choice:
        yield _outcome(case, "class", case.choice, case.models[-1])
    if case.winner:
        duels = (_duel(case, case, *pair) for pair in combinations(case.models, 2))
        yield from filter(None, duels)
    if len(case.models) <= 2 or not case.winner:
        for model, score in case.scores.items():
            others = [other for other in case.models if other != model]
            opponent = others[0] if len(others) == 1 else ""
            for name, value in by_criterion(score).items():
                yield _outcome(case, "score", value, model, opponent, name)


def as_labels(
    judgments: Iterable[Judgment], are_by_people: bool, unwanted: Collection[Kind] = ()
) -> list[Outcome]:
    """The verdict of each judgment, as labels for another judge.

    A case may have a score beside its class or checklist. That is used if those are `unwanted`.
    """
    labels = []
    for case in judgments:
        if case.status == "failed":
            failed = _outcome(case, "score", None, case.models[-1])
            labels.append(replace(failed, status="failed", note=case.error or ""))
        said = list(outcomes_of(case))
        said = [x for x in said if x.kind not in unwanted] or said
        note = "".join(call.reply or "" for call in case.calls) if are_by_people else ""
        # Another checklist may have the same criteria in another order, so give their texts.
        criteria = Criterion.listed_in(case.item) if case.item and is_checklist(case) else ()
        texts = {one.name: one.description for one in criteria}
        where = case.item.where if case.item and criteria else ""
        labels += (
            replace(x, criterion=texts.get(x.criterion, x.criterion), note=note, where=where)
            for x in said
            if x.kind == said[0].kind
        )
    return labels


def is_checklist(case: Judgment) -> bool:
    return bool(case.claims) and set(case.claims) <= _MET.keys()


def has_labels(judgments: Iterable[Judgment], kind: Kind) -> bool:
    return any(label.kind == kind for case in judgments for label in case.labels)


def kind_to_compare(judgments: Sequence[Judgment]) -> Kind:
    """Which kind to compare, besides classes. It is `winner` if either side has winners."""
    if has_labels(judgments, "criterion"):
        return "criterion"
    is_about_winners = any(case.winner for case in judgments) or has_labels(judgments, "winner")
    return "winner" if is_about_winners else "score"


def join(
    judgments: Sequence[Judgment], kind: Kind | None = None, with_unlabelled: bool = False
) -> list[Compared]:
    """The outcomes of one kind, with their labels. By default, classes and `kind_to_compare`."""
    if kind is None:
        return [*join(judgments, "class"), *join(judgments, kind_to_compare(judgments))]
    if kind == "winner":
        found = _battles(judgments, with_unlabelled)
    else:
        cases = (case for case in judgments if case.labels or with_unlabelled)
        found = (one for case in cases for one in within(case) if one.kind == kind)
        found = (one for one in found if not _is_on_reference(one.judged, one.cases[0]))
    return [one for one in found if one.votes or with_unlabelled]


def within(case: Judgment) -> Iterator[Compared]:
    """The case's scores, class and criteria, with their labels. A reference's score is included."""
    for judged in outcomes_of(case):
        if judged.ok and judged.kind != "winner":
            labels = tuple(label for label in case.labels if _is_on(label, judged, case))
            yield Compared(judged, (case,), tuple(label.value for label in labels), labels)


def by_verdict(case: Judgment) -> list[list[Outcome]]:
    """The case's labels, with one list for each rater. They have the judge's names for things.

    A checklist that is labelled in full also gives the score that its points add up to.
    """
    verdicts: dict[tuple[str, int], list[Outcome]] = {}
    for one in within(case) if case.labels else ():
        times = Counter[str]()  # one rater, such as the unnamed one, may label a thing twice
        for label in one.labels:
            times[label.rater] += 1
            said = replace(one.judged, value=label.value, rater=label.rater)
            verdicts.setdefault((label.rater, times[label.rater]), []).append(said)
    for own in verdicts.values():
        met = [x.worded(x.value) for x in own if x.kind == "criterion"]
        if case.item and met and len(met) == len(case.claims):
            score = Criterion.percent_earned(Criterion.listed_in(case.item), met)
            if score is not None:
                own.append(replace(own[0], kind="score", value=score, criterion=""))
    return list(verdicts.values())


def by_raters(judgments: Sequence[Judgment], pattern: str | None) -> Sequence[Judgment]:
    if not pattern:
        return judgments
    kept = (tuple(x for x in case.labels if fnmatchcase(x.rater, pattern)) for case in judgments)
    pairs = zip(judgments, kept, strict=True)
    return [replace(case, labels=own) if case.labels else case for case, own in pairs]


def by_kind_of_label(judgments: Sequence[Judgment]) -> dict[str, Sequence[Judgment]]:
    """Group the cases by the aggregator for their labels: `classification` or `agreement`."""
    if not has_labels(judgments, "class"):
        return {"agreement": judgments}
    found: dict[str, Sequence[Judgment]] = {}
    for name, is_class in (("classification", True), ("agreement", False)):
        own = [j for j in judgments if any((x.kind == "class") == is_class for x in j.labels)]
        found |= {name: own} if own and (is_class or join(own, kind_to_compare(own))) else {}
    return found


def once_per_label(judgments: Sequence[Judgment], criterion: str = "") -> list[Judgment]:
    """Each case, repeated once for each of its labels. `criterion` filters the labels."""
    names = ("", column_name(criterion))
    labels = ((case, label) for case in judgments for label in case.labels)
    return [case for case, x in labels if not criterion or column_name(x.criterion) in names]


def votes_on(cases: tuple[Judgment, ...], model: str, opponent: str) -> tuple[Outcome, ...]:
    """What the labels say of one battle, which is within one case or between two."""
    battle = _outcome(cases[0], "winner", None, model, opponent)
    battle = replace(battle, opponent_sample=cases[-1].sample)
    return tuple(replace(battle, value=vote) for vote in _voted(battle, cases).votes)


def unused(judgments: Sequence[Judgment]) -> Counter[str]:
    """How many labels `join` does not use, by the reason."""
    seen = {id(label) for one in join(judgments) for label in one.labels}
    kind, reasons = kind_to_compare(judgments), Counter[str]()
    for case in judgments:
        for label in case.labels:
            if id(label) not in seen:  # one label may be on several cases
                seen.add(id(label))
                reasons[_why_unused(label, case, kind)] += 1
    return reasons


def _why_unused(label: Outcome, case: Judgment, kind: Kind) -> str:
    if not case.ok:
        return "on a case that the judge gave no result for"
    if label.kind == kind == "winner":
        return "on two answers that the judge did not put in order"
    if label.kind == "score" and kind == "winner":
        return "with no score by the same rater for a second answer, so no winner"
    if label.kind == kind == "score" and _is_on_reference(label, case):
        return f"on the reference answer ({label.model}), which is not under test"
    if label.kind == kind == "score" and label.criterion:
        return f"for {label.criterion}, which the judge did not score"
    return f"with a {label.kind}, where the judge's {'class' if case.choice else kind} is compared"


def _outcome(
    case: Judgment, kind: Kind, value: Any, model: str, opponent: str = "", criterion: str = ""
) -> Outcome:
    place = (case.task, case.id, case.turn, case.sample, case.sample if opponent else 0)
    return Outcome(kind, value, model, opponent, criterion, "+".join(case.judges), *place)


def _is_on_reference(outcome: Outcome, case: Judgment) -> bool:
    """Of two answers that are scored together, the first is the reference."""
    return outcome.kind == "score" and len(case.models) == 2 and outcome.model == case.models[0]


def _is_on(label: Outcome, judged: Outcome, case: Judgment) -> bool:
    if label.kind != judged.kind or label.model not in ("", judged.model):
        return False
    if label.kind == "score" and bool(label.criterion) != bool(judged.criterion):
        criteria = by_criterion(case.scores[judged.model])
        if label.criterion:
            columns = ", ".join(dict.fromkeys(x.criterion for x in case.labels))
            raise InputError(f"the labels need a `score` or `class` column. They have: {columns}.")
        if len(criteria) > 1:
            raise InputError(f"the labels need a column for each criterion: {', '.join(criteria)}.")
        return True
    return column_name(label.criterion) == column_name(judged.criterion)


def _battles(judgments: Sequence[Judgment], with_unlabelled: bool) -> Iterator[Compared]:
    labelled = {case.id for case in judgments if case.labels}
    alone: dict[tuple[str, str, int], dict[tuple[str, int], Judgment]] = {}
    for case in (j for j in judgments if j.ok and (with_unlabelled or j.id in labelled)):
        if len(case.models) == 1:
            answers = alone.setdefault((case.task, case.id, case.turn), {})
            answers[case.models[0], case.sample] = case
        for pair in combinations(case.models, 2):
            if judged := _duel(case, case, *pair):
                yield _voted(judged, (case,))
    for answers in alone.values():
        for first, second in combinations(answers.values(), 2):
            if not (with_unlabelled or first.labels):
                continue
            if judged := _duel(first, second, *first.models, *second.models):
                found = _voted(judged, (first, second))
                # Each model's n-th answer meets the others' n-th, unless a vote pairs them.
                is_usual = (first.sample or 1) == (second.sample or 1)
                if is_usual or any(label.kind == "winner" for label in found.labels):
                    yield found


def _duel(first: Judgment, second: Judgment, model: str, opponent: str) -> Outcome | None:
    """The judge's outcome on two answers, from one case or from two. None if it has none."""
    ours, theirs = first.scores.get(model), second.scores.get(opponent)
    if first.winner and len(first.models) == 2:
        points = points_for(model, first.winner)
    elif isinstance(ours, int | float) and isinstance(theirs, int | float):
        if len(first.models) > 2 and ours == theirs == 0:
            return None  # a judge that names only the best answer does not call the others a tie
        # On an open scale, no gap is known to be small.
        points = _points(ours, theirs, 0 if first.open_scale else TIE_MARGIN)
    else:
        return None
    found = _outcome(first, "winner", points, model, opponent)
    return found if first is second else replace(found, opponent_sample=second.sample)


def _points(ours: float, theirs: float, tie_margin: float) -> float:
    return 0.5 if abs(ours - theirs) <= tie_margin + 1e-9 else float(ours > theirs)


def _voted(judged: Outcome, cases: tuple[Judgment, ...]) -> Compared:
    """Each vote is the points of the judge's `model`."""

    def answer(model: str, sample: int) -> tuple[str, int]:
        return model, sample if len(cases) > 1 else 0  # within one case, names are enough

    sides = (answer(judged.model, judged.sample), answer(judged.opponent, judged.opponent_sample))
    votes, labels = [], []
    scores: dict[str, dict[tuple[str, int], list[Outcome]]] = {}
    # A vote on two answers that were scored alone is on both of their cases.
    given = [x for case in cases for x in case.labels if x.kind != "winner" or case is cases[0]]
    totals = [own[-1] for case in cases if is_checklist(case) for own in by_verdict(case)]
    for label in (*given, *totals):
        own = answer(label.model, label.sample)
        if label.kind == "winner" and (own in sides or not label.model):
            if not label.opponent or answer(label.opponent, label.opponent_sample) in sides:
                votes.append(label.value if own == sides[0] else 1 - label.value)
                labels.append(label)
        elif label.kind == "score" and own in sides and not label.criterion:
            scores.setdefault(label.rater, {side: [] for side in sides})[own].append(label)
    for by_side in scores.values():  # scores that name no rater count as one rater's
        if all(by_side.values()):
            ours, theirs = (fmean(label.value for label in by_side[side]) for side in sides)
            votes.append(_points(ours, theirs, TIE_MARGIN))
            labels += (label for side in sides for label in by_side[side])
    return Compared(judged, cases, tuple(votes), tuple(labels))
