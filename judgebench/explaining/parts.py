"""Which questions are for drafting, which for counting, and which for a test between two runs.

Questions are taken in the order of their keys, with those that passed. To set aside only failed
ones would lower the share of all answers in the run that they failed in.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from judgebench.explaining.failures import Answer, GradedRun
from judgebench.stats.intervals import FEWEST_QUESTIONS

_ONE_IN = 3
FEWEST_TO_SPLIT = FEWEST_QUESTIONS * _ONE_IN // (_ONE_IN - 1)


def failed_questions(answers: Iterable[Answer]) -> list[str]:
    return sorted({answer.question for answer in answers if answer.fails})


def to_draft_on(runs: Sequence[GradedRun], most: int) -> tuple[list[Answer], list[str]]:
    """The failures to show, and the keys for `drafted_on`. Each run has its turn."""
    failed = [failed_questions(run.answers) for run in runs]
    sizes = [min(-(-most // len(runs)), len(own) // _ONE_IN) for own in failed]
    last = max((own[size - 1] for own, size in zip(failed, sizes, strict=True) if size), default="")
    if either := sorted({*chain(*failed)}):  # a run with few failures must not use up the other's
        last = min(last, either[len(either) // _ONE_IN])
    taken = (list(_one_for_each_question(run, last)) for run in runs)
    shown = list(filter(None, chain(*zip_longest(*taken))))[:most]
    return shown, sorted({last, *(answer.question for answer in shown)})


def _one_for_each_question(run: GradedRun, last: str) -> Iterator[Answer]:
    """Each model and turn is shown about as often as the others."""
    failures, times = defaultdict[str, list[Answer]](list), Counter[tuple[str, int]]()
    for answer in (one for one in run.answers if one.fails and one.question <= last):
        failures[answer.question].append(answer)
    for question in sorted(failures):
        yield (one := min(failures[question], key=lambda one: times[one.model, one.case.turn]))
        times[one.model, one.case.turn] += 1


def to_count_in(
    runs: Sequence[GradedRun], drafted_on: Sequence[str], limit: int | None
) -> list[Answer]:
    answers = [answer for run in runs for answer in run.answers]
    if not {*drafted_on}.isdisjoint(answer.question for answer in answers):
        last = max(drafted_on)
        answers = [answer for answer in answers if answer.question > last]
    if limit and (beyond := failed_questions(answers)[limit:]):
        answers = [answer for answer in answers if answer.question < beyond[0]]
    return answers


def to_test_on(before: Sequence[Answer], after: Sequence[Answer]) -> list[Answer]:
    """The answers that chance could as well have put in the other run.

    So both runs keep as many samples, and a shared question keeps as many answers in each. The
    other questions are kept only if both runs have some.
    """
    samples = min(max((one.case.sample for one in own), default=0) or 1 for own in (before, after))
    turns = defaultdict[tuple[str, int], tuple[list[Answer], list[Answer]]](lambda: ([], []))
    for side, own in enumerate((before, after)):
        for answer in (one for one in own if one.case.sample <= samples and one.fails is not None):
            turns[answer.question, answer.case.turn][side].append(answer)
    shared = {one.question for one in before} & {one.question for one in after}
    paired = [
        one for (key, _), both in turns.items() if key in shared for one in zip(*both, strict=False)
    ]
    apart = [
        [one for (key, _), both in turns.items() if key not in shared for one in both[side]]
        for side in (0, 1)
    ]
    return list(chain(*paired, *apart * all(apart)))
