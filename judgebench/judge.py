"""What a protocol uses to put questions to a judge. Nothing here does I/O."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from judgebench.cases import Call, Case
from judgebench.errors import CaseFailed, Unreadable
from judgebench.messages import Message, Reply, Request

if TYPE_CHECKING:
    from judgebench.contracts import Parser, Protocol

T = TypeVar("T")

Steps: TypeAlias = Generator[list[Request], list[Reply], T]
"""Yields rounds of requests, receives their replies in the same order, and returns a T."""

Render = Callable[[Case, tuple[str, ...], Mapping[str, Any]], tuple[Message, ...]]

ABNORMAL_ENDS = {
    "length": "the reply was cut by the token limit; raise max_tokens",
    "refusal": "the model refused",
    "content_filter": "the provider's content filter blocked the reply",
}


@dataclass(frozen=True, slots=True)
class Seat:
    """How a task uses one judge. Judges of one jury can differ in all of this."""

    name: str
    protocol: "Protocol"
    parser: "Parser"
    render: Render
    params: Mapping[str, Any]
    ask_again: bool = True


@dataclass(frozen=True, slots=True)
class Judge:
    """A judge, as a protocol sees it during one case. Every call is recorded for the judgment."""

    _seats: Sequence[Seat]
    _index: int = 0
    sample: int = 0
    _calls: list[Call] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self._seat.name

    @property
    def parser(self) -> "Parser":
        return self._seat.parser

    @property
    def panel(self) -> list["Judge"]:
        """All judges of the run, in the order given."""
        return [Judge(self._seats, i, self.sample, self._calls) for i in range(len(self._seats))]

    def samples(self, number: int) -> list["Judge"]:
        """This judge `number` times over, each drawing replies of its own."""
        first = self.sample * number
        return [Judge(self._seats, self._index, first + i, self._calls) for i in range(number)]

    def ask(
        self, case: Case, order: Sequence[str] | None = None, *, step: str = "", **variables: Any
    ) -> Steps[Call]:
        """Show the answers of the models in `order`, and return the call that could be read.

        `variables` reach the prompt's template, and `step` labels the call in the record.
        Raises `CaseFailed` if no readable reply can be had.
        """
        seat = self._seat
        shown = case.models if order is None else tuple(order)
        messages = seat.render(case, shown, variables)
        labels, about = seat.parser.labels, (shown, step)
        for attempt in count():
            request = Request(messages, seat.params, labels, self.sample, attempt, seat.name, about)
            [reply] = yield [request]
            call = self._record(request, reply)
            if call.error is None:
                return call
            if not (seat.ask_again and _worth_asking_again(reply, attempt)):
                break
        raise CaseFailed(call.error)

    @property
    def _seat(self) -> Seat:
        return self._seats[self._index]

    def _record(self, request: Request, reply: Reply) -> Call:
        reading, error = _read(self.parser, reply)
        call = Call(
            judge=request.to,
            sample=request.sample,
            order=request.about[0],
            reply=None if reply.error else reply.text,
            reading=reading,
            step=request.about[1],
            attempt=request.attempt,
            error=error,
            finish_reason=None if reply.finish_reason == "stop" else reply.finish_reason,
            served=reply.model,
            logprobs=reply.logprobs,
            key=reply.key,
        )
        self._calls.append(call)
        return call


def _read(parser: "Parser", reply: Reply) -> tuple[Any, str | None]:
    if reply.error:
        return None, reply.error
    if reply.finish_reason in ("refusal", "content_filter"):
        return None, ABNORMAL_ENDS[reply.finish_reason]
    try:
        reading = parser.read(reply)
        if reading is None:
            raise Unreadable("no result found")
    except Unreadable as why:
        return None, ABNORMAL_ENDS.get(reply.finish_reason or "", f"unreadable reply: {why}")
    return reading, None


def _worth_asking_again(reply: Reply, attempt: int) -> bool:
    if reply.cached:  # an earlier run's failure: a rerun tries it again
        return True
    return attempt == 0 and not reply.error and reply.finish_reason not in ABNORMAL_ENDS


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
