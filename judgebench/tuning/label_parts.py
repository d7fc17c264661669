"""Split labelled cases by question, so that a change is tested on questions that it never met."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from judgebench.errors import InputError, counted
from judgebench.records.cases import Judgment
from judgebench.records.outcomes import Kind
from judgebench.scoring.judged_task import JudgedTask
from judgebench.stats.intervals import FEWEST_QUESTIONS
from judgebench.terminal import Reporter
from judgebench.tuning.label_errors import rated

FEWEST_TO_TEST = 2 * FEWEST_QUESTIONS


@dataclass(frozen=True)
class LabelParts:
    kind: Kind
    questions: dict[str, int]
    """For each id, the place of its question in the drawn order."""
    teaching: list[Judgment]
    """Examples and guidance are drawn from these."""
    choosing: list[Judgment]
    """The changes are compared on these."""
    held_out: list[Judgment]
    """The one change that was chosen is tested on these. With too few labels there are none."""

    @property
    def tuning(self) -> list[Judgment]:
        return self.teaching + self.choosing

    def count(self, judgments: Sequence[Judgment]) -> int:
        """How many questions they are on."""
        return len({self.questions[judgment.id] for judgment in judgments})


def split(task: JudgedTask, held_share: float, seed: int, reporter: Reporter) -> LabelParts:
    cases, kind = _comparable(task, reporter)
    keys = {case.id: ascii(case.question_id) for case in cases}
    # By hash, so that most questions stay in their part when more are labelled.
    order = sorted(set(keys.values()), key=lambda key: sha256(f"{seed} {key}".encode()).digest())
    places, total = {key: place for place, key in enumerate(order)}, len(order)
    questions = {id_: places[key] for id_, key in keys.items()}
    held = min(max(round(held_share * total), FEWEST_QUESTIONS), total - FEWEST_QUESTIONS)
    tuned = total - held if total >= FEWEST_TO_TEST else total
    cases.sort(key=lambda case: questions[case.id])

    def between(start: int, end: int) -> list[Judgment]:
        return [case for case in cases if start <= questions[case.id] < end]

    parts = between(0, tuned // 2), between(tuned // 2, tuned), between(tuned, total)
    return LabelParts(kind, questions, *parts)


def _comparable(task: JudgedTask, reporter: Reporter) -> tuple[list[Judgment], Kind]:
    labelled = [judgment for judgment in task.judgments if judgment.labels]
    kinds = [found[0].kind if (found := rated(judgment)) else None for judgment in labelled]
    if not any(kinds):
        raise InputError(
            f"no scored case of {task.name} has a label of the judge's kind. `tune` needs scores "
            "for scores (a column for each criterion), winners for pairs, or classes for classes."
        )
    [(kind, number)] = Counter(filter(None, kinds)).most_common(1)
    if number < len(labelled):
        reporter.warn(
            f"Left out: {counted(len(labelled) - number, 'labelled case')} that the judge gave no "
            f"{kind} for, or whose labels give none."
        )
    return [case for case, own in zip(labelled, kinds, strict=True) if own == kind], kind
