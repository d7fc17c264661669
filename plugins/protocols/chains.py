"""Protocols in which earlier calls feed later ones."""

import json
from collections.abc import Sequence
from contextlib import suppress

from judgebench import Case, CaseFailed, InputError, Judge, Protocol, Steps, Verdict, gather
from judgebench.hooks.readings import class_named, class_path, texts
from judgebench.records.rubrics import Class
from judgebench_plugins.protocols.grounded import with_all_text_as_answer
from judgebench_plugins.protocols.panels import Wrapper


class AfterSteps(Wrapper):
    """Each of `steps` is asked first, and later prompts get its reading under its name.

    Unless `with_answers`, a step sees only the question, so all models share its one call.
    Steps listed together, as in `[[a, b], c]`, are asked in one round.
    """

    def __init__(
        self, of: Protocol, steps: list[str | list[str]], with_answers: bool = False
    ) -> None:
        super().__init__(of)
        self._rounds = [[entry] if isinstance(entry, str) else entry for entry in steps]
        self._order = None if with_answers else ()

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        for names in self._rounds:
            calls = yield from gather(judge.ask(case, self._order, step=name) for name in names)
            judge = judge.given(**{call.step: call.reading for call in calls})
        return (yield from self.inner.judge(case, judge))


class Claims(Protocol):
    """Each claim is classed in a call of its own, whose prompt gets it as `claim`.

    The claims are in the row's `field`, or else `step` lists them. The score is the percentage
    that are `passing`. With `failing`, one such claim puts the whole answer in that class and
    scores it 0; any other answer scores 100. If the step lists none, the whole answer is checked.
    """

    def __init__(
        self,
        passing: str,
        failing: str | None = None,
        field: str | None = None,
        step: str = "claims",
        with_answers: bool = True,
        classes: Sequence[Class] = (),
    ) -> None:
        self._passing = class_named(passing, classes)
        self._failing = class_named(failing, classes) if failing else None
        self._field, self._step, self._classes = field, step, classes
        self._order = None if with_answers else ()

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        claims = self._given(case)
        if claims is None:
            if self._order is None:
                case = with_all_text_as_answer(case)
            answer = case.answer(case.models[0]).strip()
            claims = []
            if answer or self._order is not None:
                claims = texts((yield from judge.ask(case, self._order, step=self._step)))
            if not claims and self._failing:  # the answer must not pass unchecked
                if not answer:
                    raise CaseFailed("the answer is empty, so there is nothing to check")
                claims = [answer]
        if not claims and not self._failing:
            raise CaseFailed(f"there are no {self._step} to check")
        calls = yield from gather(
            judge.about(n, claim).ask(case, step=f"claim/{n}", claim=claim)
            for n, claim in enumerate(claims, 1)
        )
        paths = tuple(class_path(call, self._classes) for call in calls)
        score, choice = 100 * sum(map(self._passing.covers, paths)) / len(paths), None
        if self._failing:
            fails = any(map(self._failing.covers, paths))
            score, choice = 100.0 * (not fails), (self._failing if fails else self._passing).path
        return Verdict(
            {case.models[0]: score}, choice=choice, claims=paths, claim_texts=tuple(claims)
        )

    def _given(self, case: Case) -> list[str] | None:
        value = case.item.fields.get(self._field) if self._field else None
        if isinstance(value, str):  # a cell of a table: JSON, or one to a line
            cell, value = value, [line for line in value.splitlines() if line.strip()] or None
            with suppress(ValueError):
                value = json.loads(cell) if cell.startswith("[") else value
        if value is None or (isinstance(value, list) and all(isinstance(x, str) for x in value)):
            return value
        raise InputError(f"{case.item.where}: the field {self._field!r} must be a list of texts.")
