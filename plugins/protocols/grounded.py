"""Check each claim of an answer against the answer's own context."""

import re
from collections import Counter
from collections.abc import Sequence

from judgebench import Case, InputError, Judge, Judgment, Protocol, Steps, Verdict, gather
from judgebench.hooks.readings import class_named, class_path, texts
from judgebench.records.rubrics import Class
from judgebench_plugins.protocols.splitting import pieces, sentences

_SHORTEST_PIECE = 100


class Grounded(Protocol):
    """An answer is `passing` only if it makes a claim, and each of its claims is `passing`.

    The step `claims` lists them. With `by_sentence`, they are the answer's sentences. The prompt
    gets each as `claim`, and the answer's passages and tool results as `passages`.

    For a judge that reads little, `piece_length` cuts these into pieces of at most that many
    characters. A call then gets one piece, and a claim passes if any piece supports it.
    """

    def __init__(
        self,
        passing: str,
        failing: str,
        by_sentence: bool = False,
        piece_length: int | None = None,
        classes: Sequence[Class] = (),
    ) -> None:
        if piece_length is not None and piece_length < _SHORTEST_PIECE:
            raise InputError(f"`piece_length` must be at least {_SHORTEST_PIECE} characters.")
        self._passing, self._failing = class_named(passing, classes), class_named(failing, classes)
        self._by_sentence, self._piece_length, self._classes = by_sentence, piece_length, classes

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        [model] = case.models
        sources, answer = _sources(case), case.answer(model)
        shown = case.item.transcript(model, case.turn).answers_with_calls[-1]
        if self._by_sentence or not shown.strip():
            claims = sentences(answer)
        else:
            claims = texts((yield from judge.ask(case, step="claims")))
        paths = yield from gather(
            self._checked(case, judge, number, claim, sources)
            for number, claim in enumerate(claims, 1)
        )
        passes = bool(paths) and all(map(self._passing.covers, paths))
        choice = (self._passing if passes else self._failing).path
        return Verdict({model: 100.0 * passes}, choice=choice, claims=tuple(paths))

    def _checked(
        self, case: Case, judge: Judge, number: int, claim: str, sources: list[str]
    ) -> Steps[str]:
        """The claim's class."""
        judge = judge.about(number, claim)
        views = [sources]
        if self._piece_length:
            views = [[piece] for piece in _likeliest_first(sources, self._piece_length, claim)]
        for index, shown in enumerate(views, 1):
            piece = f", piece {index}" if len(views) > 1 else ""
            step = f"claim/{number}{piece}: {claim}"
            call = yield from judge.ask(case, step=step, claim=claim, passages=shown)
            if self._passing.covers(path := class_path(call, self._classes)):
                break
        return path


def claims_in_class(judgment: Judgment, one: Class) -> list[str]:
    """The claims that `Grounded` put in a class. On a panel, at least half of the judges did."""
    # A judge's last reading of a claim is the one that counted.
    readings = {
        (call.part_text, call.judge, call.role, call.sample): call.reading
        for call in judgment.calls
        if call.reading is not None and call.part_text
    }
    leads: Counter[str] = Counter()
    for (claim, *_), reading in readings.items():
        leads[claim] += 1 if one.covers(str(reading)) else -1
    return [claim for claim, lead in leads.items() if lead >= 0]


def _sources(case: Case) -> list[str]:
    transcript = case.item.transcript(case.models[0], case.turn)
    if sources := [x for x in (*transcript.passages, *transcript.tool_results) if x.strip()]:
        return sources
    raise InputError(
        f"{case.item.where}: id {case.item.id} has no context to check the answer of "
        f"{case.models[0]} against. Give its passages in a column `context`, or its tool results "
        "in its messages."
    )


def _likeliest_first(sources: Sequence[str], length: int, claim: str) -> list[str]:
    """Trying first the pieces that share most words with the claim saves calls."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.lower()))

    wanted = words(claim)
    return sorted(pieces(sources, length), key=lambda piece: -len(wanted & words(piece)))
