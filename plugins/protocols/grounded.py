"""Check each claim of an answer against the answer's own context."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from judgebench import Call, Case, InputError, Judge, Judgment, Protocol, Steps, Verdict, gather
from judgebench.hooks.readings import class_named, class_path, texts
from judgebench.records.messages import Message
from judgebench.records.rubrics import Class
from judgebench.records.transcripts import Transcript
from judgebench_plugins.protocols.splitting import pieces, sentences

_SHORTEST_PIECE = 100
_MOST_TOGETHER = 20  # claims in one call, so that its reply fits in the token limit


class Grounded(Protocol):
    """An answer is `passing` only if it makes a claim, and each of its claims is `passing`.

    The step `claims` lists them. With `by_sentence`, they are the answer's sentences. The prompt
    gets each as `claim`, and the answer's passages and tool results as `passages`.

    If the prompt can show several `claims`, the step `together` checks them in one call. If that
    reply is unreadable, or `together` is false, each claim gets a call of its own.

    For a judge that reads little, `piece_length` cuts these into pieces of at most that many
    characters. A call then gets one piece, and a claim passes if any piece supports it.
    """

    def __init__(
        self,
        passing: str,
        failing: str,
        by_sentence: bool = False,
        piece_length: int | None = None,
        together: bool = True,
        classes: Sequence[Class] = (),
        prompt_variables: Collection[str] = (),
    ) -> None:
        if piece_length is not None and piece_length < _SHORTEST_PIECE:
            raise InputError(f"`piece_length` must be at least {_SHORTEST_PIECE} characters.")
        self._passing, self._failing = class_named(passing, classes), class_named(failing, classes)
        self._by_sentence, self._piece_length, self._classes = by_sentence, piece_length, classes
        can_group = "claims" in prompt_variables and not piece_length
        self._group_size = _MOST_TOGETHER if together and can_group else 1

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        [model] = case.models
        sources, case = _sources(case), with_all_text_as_answer(case)
        answer = case.answer(model)
        if self._by_sentence or not answer.strip():
            claims = sentences(answer)
        else:
            claims = texts((yield from judge.ask(case, step="claims")))
        groups = yield from gather(
            self._classed(case, judge, start + 1, claims[start : start + self._group_size], sources)
            for start in range(0, len(claims), self._group_size)
        )
        paths = [path for group in groups for path in group]
        passes = bool(paths) and all(map(self._passing.covers, paths))
        choice = (self._passing if passes else self._failing).path
        return Verdict(
            {model: 100.0 * passes}, choice=choice, claims=tuple(paths), claim_texts=tuple(claims)
        )

    def _classed(
        self, case: Case, judge: Judge, first: int, claims: list[str], sources: list[str]
    ) -> Steps[list[str]]:
        """The class of each claim. `first` is the number of the first."""
        if len(claims) > 1:
            step = f"together/claims {first} to {first + len(claims) - 1}"
            call = yield from judge.ask_together(
                case, first, claims, step=step, claim=None, passages=sources
            )
            if not call.error:
                paths = [(self._passing if x else self._failing).path for x in _verdicts(call)]
                call.reading = paths  # the record names classes, as it does for one claim
                return paths
        alone = (self._checked(case, judge, n, one, sources) for n, one in enumerate(claims, first))
        return (yield from gather(alone))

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
        (claim, call.judge, call.role, call.sample): reading
        for call in judgment.calls
        for _, claim, reading in call.claims
        if claim
    }
    leads: Counter[str] = Counter()
    for (claim, *_), reading in readings.items():
        leads[claim] += 1 if one.covers(str(reading)) else -1
    return [claim for claim, lead in leads.items() if lead >= 0]


def with_all_text_as_answer(case: Case) -> Case:
    """The case with all that the assistant wrote in this turn moved after its tool use.

    Its claims are then all in the answer, and its evidence all outside. Otherwise a result in the
    answer, or a claim among the calls, would support itself.
    """
    item, model, index = case.item, case.models[0], case.turn - 1
    turns = list(item.transcript(model).turns)
    if all(one.role == "assistant" for one in turns[index][1:]):  # it is all the answer already
        return case
    written = [one.content for one in turns[index] if one.role == "assistant" and one.content]
    steps = [
        replace(one, content="") if one.role == "assistant" else one
        for one in turns[index]
        if one.role != "assistant" or one.tool_calls
    ]
    while steps and steps[-1].role == "assistant":  # a call with no result would join the answer
        steps.pop()
    texts = list(item.answers[model])
    texts[index] = "\n".join(written)
    turns[index] = (*steps, Message("assistant", texts[index]))
    own = replace(item.transcripts.get(model) or Transcript(), turns=tuple(turns))
    answers, transcripts = item.answers | {model: tuple(texts)}, item.transcripts | {model: own}
    whole = item.whole and replace(item.whole, transcripts=transcripts)
    return replace(case, item=replace(item, answers=answers, transcripts=transcripts, whole=whole))


def _verdicts(call: Call) -> list[bool]:
    reading = call.reading if isinstance(call.reading, list) else []
    if list(map(type, reading)) != [bool] * len(call.part_texts):
        raise InputError(
            "the prompt shows `claims`, so the task needs a step `together` whose parser reads a "
            "verdict on each, such as `claims`. Add one, or add --set protocol.together=false"
        )
    return reading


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
