"""The contract of a protocol, and what it uses to ask a judge. Nothing here does I/O."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import count, islice
from statistics import fmean
from typing import Any, TypeAlias, TypeVar

from judgebench.errors import CaseFailed, Unreadable
from judgebench.hooks.parser import Parser
from judgebench.records.cases import Call, Case, Judgment, Verdict
from judgebench.records.messages import IMAGINED, Message, ReadRequest, Reply, Request
from judgebench.records.thinking import answer_start

T = TypeVar("T")

Steps: TypeAlias = Generator[list[Request], list[Reply], T]
"""Yields rounds of requests, receives their replies in the same order, and returns a T."""

Render = Callable[[Case, tuple[str, ...], Mapping[str, Any]], tuple[Message, ...]]

_TRIAL_SAMPLES = 3

ABNORMAL_ENDS = {
    "length": "the reply was cut by the token limit; raise max_tokens",
    "refusal": "the model refused",
    "content_filter": "the provider's content filter blocked the reply",
}


@dataclass(frozen=True, slots=True)
class Stage:
    """How one kind of call is written and read."""

    parser: Parser
    render: Render = lambda *_: ()
    params: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class JudgeSetup:
    """How a task uses one judge. Judges of one jury can differ in all of this."""

    name: str
    protocol: "Protocol"
    stages: Mapping[str, Stage]
    """By the name of the task's step. That of the task's own prompt is empty."""
    ask_again: bool = True
    follow_up: str | None = None

    def stage(self, step: str = "") -> Stage:
        return self.stages.get(step) or self.stages.get(step.partition("/")[0]) or self.stages[""]


@dataclass(frozen=True, slots=True)
class Judge:
    """A judge, as a protocol sees it during one case. Every call is recorded for the judgment."""

    _setups: Sequence[JudgeSetup]
    _index: int = 0
    sample: int = 0
    role: str = ""
    _calls: list[Call] = field(default_factory=list)
    _variables: Mapping[str, Any] = field(default_factory=dict)
    _heard: Sequence[Call] = ()
    _part: tuple[int, str] = (0, "")
    _part_texts: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self._setups[self._index].name

    @property
    def panel(self) -> list["Judge"]:
        """All judges of the run, in the order given."""
        return [replace(self, _index=index) for index in range(len(self._setups))]

    @property
    def said(self) -> list[Call]:
        """The readable calls so far of this judge, in this role and sample."""
        me = (self.name, self.role, self.sample, None)
        return [c for c in self._calls if (c.judge, c.role, c.sample, c.error) == me]

    def parser(self, case: Case, step: str = "") -> Parser:
        parser = self._setups[self._index].stage(step).parser.for_case(case)
        return parser.for_parts(self._part_texts) if self._part_texts else parser

    def samples(self, number: int) -> list["Judge"]:
        """This judge `number` times over, each drawing replies of its own."""
        return [replace(self, sample=self.sample * number + index) for index in range(number)]

    def given(self, **variables: Any) -> "Judge":
        """This judge, with more variables for all of its prompts."""
        return replace(self, _variables={**self._variables, **variables})

    def about(self, number: int, text: str = "") -> "Judge":
        """This judge, with its calls recorded as being about one claim or criterion, from 1."""
        return replace(self, _part=(number, text))

    def acting(self, role: str, heard: Sequence[Call] = ()) -> "Judge":
        """This judge in a role. Its prompts get, as `discussion`, those of the calls in `heard`
        that were about the same order and step.
        """
        return replace(self, role=", ".join(filter(None, (self.role, role))), _heard=heard)

    def ask(
        self, case: Case, order: Sequence[str] | None = None, *, step: str = "", **variables: Any
    ) -> Steps[Call]:
        """Show the answers of the models in `order`, and return the call that could be read.

        `variables` reach the prompt's template. `step` labels the call in the record; if the task
        has a step of that name, or of the part before a `/`, its prompt and parser are used.
        Raises `CaseFailed` if no readable reply can be had.
        """
        setup, parser = self._setups[self._index], self.parser(case, step)
        shown = case.models if order is None else tuple(order)
        graded = self._graded(case, shown)
        request = first = self._request(case, shown, step, variables, parser, graded)
        for attempt in count(1):
            [reply] = yield [request]
            reply = replace(reply, graded=graded)
            if parser.samples > 1 and _lacks_probabilities(parser, reply):
                return (yield from self._sampled(request, reply, parser))
            call = self._record(request, reply, parser, _lacks_probabilities(parser, reply))
            if call.error is None:
                return call
            if not (setup.ask_again and _worth_asking_again(reply, request.attempt)):
                break
            if setup.follow_up and attempt == 1:
                said = Message("assistant", _without_thinking(reply.text))
                more = (said, Message("user", setup.follow_up))
                request = replace(first, messages=first.messages + more, attempt=attempt)
            else:
                request = replace(first, attempt=attempt)
        raise CaseFailed(call.error)

    def ask_together(
        self, case: Case, first: int, claims: Sequence[str], *, step: str, **variables: Any
    ) -> Steps[Call]:
        """Ask once about `claims`, which the prompt gets. `first` is the number of the first.

        The call has an `error` if its reply is unreadable, and the protocol must then ask in
        another way. Raises `CaseFailed` only if no reply came.
        """
        judge = replace(self, _part=(first, ""), _part_texts=tuple(claims))
        parser, graded = judge.parser(case, step), judge._graded(case, case.models)
        variables["claims"] = list(claims)
        request = judge._request(case, case.models, step, variables, parser, graded)
        [reply] = yield [request]
        call = judge._record(request, replace(reply, graded=graded), parser)
        if reply.error:
            raise CaseFailed(reply.error)
        return call

    def _graded(self, case: Case, shown: Sequence[str]) -> tuple[str, ...]:
        """Each answer, with its earlier turns, tool use, passages and the claims asked about.

        The user's words are left out.
        """
        texts: list[str] = []
        for model in shown:
            transcript = case.item.transcript(model, case.turn)
            texts += case.item.answers.get(model, ())[: case.turn]
            texts += (one.text for one in transcript.messages if one.role in ("assistant", "tool"))
            texts += transcript.passages
        texts += filter(None, (self._part[1], *self._part_texts))
        return tuple(dict.fromkeys(texts))

    def _request(
        self,
        case: Case,
        shown: tuple[str, ...],
        step: str,
        variables: Mapping[str, Any],
        parser: Parser,
        graded: tuple[str, ...],
    ) -> Request:
        stage = self._setups[self._index].stage(step)
        discussion = [
            {"speaker": call.role, "text": _without_thinking(call.reply or "")}
            for call in self._heard
            if (call.order, call.step, call.part_texts) == (shown, step, self._part_texts)
        ]
        messages = stage.render(
            case, shown, {"discussion": discussion, **self._variables, **variables}
        )
        return ReadRequest(
            messages,
            stage.params,
            parser.labels,
            self.sample,
            to=self.name,
            order=shown,
            step=step,
            role=self.role,
            labels_optional=parser.samples > 0,
            can_read=lambda reply: _read(parser, replace(reply, graded=graded))[1] is None,
            samples=parser.samples,
        )

    def _sampled(self, first: Request, reply: Reply, parser: Parser) -> Steps[Call]:
        """The mean over replies, of which `reply` is one. At least half must be readable."""
        draws = (replace(first, labels=(), attempt=n) for n in count(first.attempt + 1))
        calls = [self._record(first, reply, parser, sampled=True)]
        while True:
            # Until one can be read, only a few are paid for.
            is_trial = len(calls) < _TRIAL_SAMPLES and all(call.error for call in calls)
            size = min(_TRIAL_SAMPLES, parser.samples) if is_trial else parser.samples
            requests = list(islice(draws, size - len(calls)))
            replies = yield requests
            calls += [
                self._record(request, replace(drawn, graded=reply.graded), parser, sampled=True)
                for request, drawn in zip(requests, replies, strict=True)
            ]
            readable = [call for call in calls if call.error is None]
            if lost := next((drawn.error for drawn in replies if drawn.error), None):
                raise CaseFailed(lost)  # a rerun fills the gap, and so gives the same mean
            if readable and len(calls) < parser.samples:
                continue
            if 2 * len(readable) >= parser.samples:
                return replace(readable[0], reading=fmean(call.reading for call in readable))
            if not all(drawn.cached for drawn in replies):
                raise CaseFailed(
                    f"{len(calls) - len(readable)} of {len(calls)} replies were unreadable"
                )
            calls = []  # an earlier run's failure: a rerun tries it again

    def _record(
        self, request: Request, reply: Reply, parser: Parser, sampled: bool = False
    ) -> Call:
        reading, error = _read(parser, reply)
        call = Call(
            judge=request.to,
            sample=request.sample,
            order=request.order,
            reply=None if reply.error else reply.text,
            reading=reading,
            step=request.step,
            attempt=request.attempt,
            error=error,
            finish_reason=None if reply.finish_reason == "stop" else reply.finish_reason,
            served=reply.model,
            logprobs=reply.logprobs,
            key=reply.key,
            role=self.role,
            part=self._part[0],
            part_text=self._part[1],
            part_texts=self._part_texts,
            sampled=sampled,
            stand_in=error is None and _is_stand_in(parser, reply, reading),
            cost_usd=reply.cost_usd,
        )
        self._calls.append(call)
        return call


def _without_thinking(text: str) -> str:
    start = answer_start(text, careful=True)
    return text[start:].lstrip() if start else text


def _lacks_probabilities(parser: Parser, reply: Reply) -> bool:
    is_real = reply.finish_reason in ("stop", "length") and bool(reply.text.strip())
    return bool(parser.labels) and not reply.logprobs and is_real


def _read(parser: Parser, reply: Reply) -> tuple[Any, str | None]:
    if reply.error:
        return None, reply.error
    if reply.finish_reason in ("refusal", "content_filter"):
        return None, ABNORMAL_ENDS[reply.finish_reason]
    try:
        imagined = reply.finish_reason == IMAGINED
        reading = parser.placeholder(reply.text) if imagined else parser.read(reply)
        if reading is None:
            raise Unreadable("no result found")
    except Unreadable as why:
        # No token limit is to blame where only the first token is read.
        is_cut = reply.finish_reason == "length" and not (parser.labels and reply.logprobs)
        return None, ABNORMAL_ENDS["length"] if is_cut else f"unreadable reply: {why}"
    return reading, None


def _is_stand_in(parser: Parser, reply: Reply, reading: Any) -> bool:
    """Whether the reading is the parser's fallback. Parse again without the fallback to tell."""
    if parser.otherwise is None or reading != parser.otherwise:
        return False
    strict = copy(parser)
    object.__setattr__(strict, "otherwise", None)
    is_fixed = _read(strict, Reply(""))[0] == reading
    return is_fixed or _read(strict, reply)[1] is not None


def _worth_asking_again(reply: Reply, attempt: int) -> bool:
    if reply.cached:  # an earlier run's failure: a rerun tries it again
        return True
    return (
        attempt == 0 and not reply.error and reply.finish_reason not in (*ABNORMAL_ENDS, IMAGINED)
    )


def attempted(branch: Steps[T]) -> Steps[T | CaseFailed]:
    """The branch's result, or its failure as a value, for a protocol that can do without it."""
    try:
        return (yield from branch)
    except CaseFailed as failure:
        return failure


def gather(branches: Iterable[Steps[T]]) -> Steps[list[T]]:
    """Run several branches side by side, sharing rounds, and return their results in order.

    If one raises `CaseFailed`, the others record the current round and then stop.
    """
    running = dict(enumerate(branches))
    results: list[Any] = [None] * len(running)
    inbox: dict[int, Any] = dict.fromkeys(running)
    while True:
        asked: dict[int, list[Request]] = {}
        failure = None
        for index, replies in inbox.items():
            try:
                asked[index] = running[index].send(replies)
            except StopIteration as finished:
                results[index] = finished.value
            except CaseFailed as error:
                failure = failure or error
        if failure:
            raise failure
        if not asked:
            return results
        answered = iter((yield [request for round_ in asked.values() for request in round_]))
        inbox = {index: [next(answered) for _ in round_] for index, round_ in asked.items()}


class Protocol(ABC):
    """A way of judging a case. It does no I/O, and the same replies give the same verdict."""

    answers_per_case: int | None = 1
    """1: each model alone. 2: each model against the baseline, or all pairs. None: all at once."""
    uses_panel: bool = False
    """True if it asks all the run's judges itself, so that it is not run once for each."""
    asks: bool = True
    """False if it needs no judge, as when it reads the result out of the answer itself."""

    @abstractmethod
    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        """A generator built from `yield from judge.ask(...)` and `gather`."""


def judged(
    judgment: Judgment, case: Case, protocol: Protocol, setups: Sequence[JudgeSetup]
) -> Steps[Judgment]:
    """Fill in `judgment` by following the protocol."""
    calls: list[Call] = []
    try:
        verdict = yield from protocol.judge(case, Judge(setups, _calls=calls))
    except CaseFailed as failure:
        judgment.status, judgment.error = "failed", str(failure)
    else:
        judgment.conclude(verdict)
    judgment.calls = tuple(calls)
    return judgment


def played(
    steps: Steps[Any], reply_to: Callable[[Request], Reply] = lambda _: Reply("…", IMAGINED)
) -> Iterator[list[Request]]:
    """Each round of requests. It makes no call, and by default the replies are made up."""
    with suppress(StopIteration):
        requests = next(steps)
        while True:
            yield requests
            requests = steps.send(list(map(reply_to, requests)))
