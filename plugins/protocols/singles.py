"""Grade one answer by itself."""

import re
from collections.abc import Sequence
from math import exp

from judgebench import (
    Call,
    Case,
    CaseFailed,
    InputError,
    Judge,
    Protocol,
    Reply,
    Steps,
    Unreadable,
    Verdict,
    gather,
)
from judgebench.hooks.readings import class_named, class_path, number, score
from judgebench.records.label_values import expected_class
from judgebench.records.rubrics import Class, Criterion


class Single(Protocol):
    """One call gives the answer's score, or a score for each criterion.

    With `times`, the score is the judge's number multiplied by it.
    With `empty`, an answer with no text gets that score without a call.
    """

    def __init__(
        self,
        times: float = 1,
        empty: float | None = None,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
    ) -> None:
        if empty is not None and (criteria or not scale[0] <= empty <= scale[1]):
            raise InputError("`empty` must be a score on the scale of a task with no `criteria`.")
        self._times, self._empty = times, empty

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        if self._empty is not None and _is_empty(case):
            return Verdict({case.models[0]: float(self._empty)})
        call = yield from judge.ask(case)
        # Rounded, since 0.57 * 100 is 56.99999999999999.
        value = score(call) if self._times == 1 else round(self._times * number(call), 9)
        return Verdict({case.models[0]: value})


class ByCriterion(Protocol):
    """One call for each criterion, which the prompt gets as `criterion`.

    A reading on the parser's scale is stretched to the criterion's levels.
    """

    def __init__(self, criteria: Sequence[Criterion]) -> None:
        if not criteria:
            raise InputError("this protocol needs the task to have `criteria`.")
        self._criteria = criteria

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        calls = yield from gather(judge.ask(case, step=c.name, criterion=c) for c in self._criteria)
        scores = {}
        for criterion, call in zip(self._criteria, calls, strict=True):
            low, high = criterion.scale
            start, end = judge.parser(case, criterion.name).scale or criterion.scale
            stretched = low + (high - low) * (number(call) - start) / (end - start)
            scores[criterion.name] = number(call) if (start, end) == (low, high) else stretched
        return Verdict({case.models[0]: scores})


class Classify(Protocol):
    """One call puts the answer in a class. With `passing`, it scores 100 in that class, else 0.

    `expected` is in place of `passing`. It names the column that holds each row's passing class.
    A reading that is a number is kept as the score, for data that mixes the two kinds.
    With `empty`, an answer with no text is put in that class without a call.
    """

    def __init__(
        self,
        passing: str | None = None,
        classes: Sequence[Class] = (),
        empty: str | None = None,
        expected: str | None = None,
    ) -> None:
        if passing and expected:
            raise InputError(
                "both `passing` and `expected` say which class passes. Set one of them to null."
            )
        self._expected = expected
        self._empty = class_named(empty, classes) if empty else None
        self._classes = classes
        self._passing = class_named(passing, classes) if passing else None

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        passing = self._passing
        if self._expected:  # before the call, so that the rehearsal tries every row
            passing = expected_class(case.item, self._expected, self._classes)
        if self._empty and _is_empty(case):
            return _in_class(case, self._empty.path, passing)
        call = yield from judge.ask(case)
        if isinstance(call.reading, int | float) and not self._classes:
            return Verdict({case.models[0]: number(call)})
        path = class_path(call, self._classes)
        return _in_class(case, path, passing, _first_token_probability(call))


class ReadAnswer(Protocol):
    """No judge: the parser reads the answer itself.

    The reading is the score. With `key`, the field that holds the right choices, the class is
    `correct`, `wrong` or `no_answer`, and only the first scores 100.
    """

    asks = False

    def __init__(self, key: str | None = None) -> None:
        self._key = key

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        yield from ()
        [model] = case.models
        right = self._right_choices(case)
        try:
            reading = judge.parser(case).read(Reply(case.answer(model)))
        except Unreadable as why:
            if not right:
                raise CaseFailed(f"unreadable answer: {why}") from None
            return Verdict({model: 0.0}, choice="no_answer")
        if not right:
            return Verdict({model: score(Call("", 0, case.models, None, reading))})
        chosen = _choices(reading)
        are_letters = isinstance(reading, list) and all(len(one) == 1 for one in chosen)
        is_right = chosen == right or (are_letters and chosen == set("".join(right)))
        return Verdict({model: 100.0 * is_right}, choice="correct" if is_right else "wrong")

    def _right_choices(self, case: Case) -> set[str]:
        right = _choices(case.item.fields.get(self._key) or "") if self._key else set()
        if self._key and not right:
            raise InputError(
                f"{case.item.where}: the field {self._key!r} must hold the right choices."
            )
        return right


def _in_class(
    case: Case, path: str, passing: Class | None, confidence: float | None = None
) -> Verdict:
    scores = {case.models[0]: 100.0 * passing.covers(path)} if passing else {}
    return Verdict(scores, choice=path, confidence=confidence)


def _is_empty(case: Case) -> bool:
    return not case.item.transcript(case.models[0], case.turn).answers_with_calls[-1].strip()


def _choices(value: object) -> set[str]:
    return set(re.findall(r"\w+", str(value).upper()))


def _first_token_probability(call: Call) -> float | None:
    return exp(max(call.logprobs.values())) if call.logprobs else None
