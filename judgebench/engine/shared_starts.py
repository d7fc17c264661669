"""Find the long starts that prompts share, so that a provider's prompt cache can keep them.

To store a start costs more than to send it, so only one that other calls will use is marked.
"""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import zip_longest

from judgebench.records.messages import Request

_SHORTEST = 4_000  # characters. Providers keep no start of under about 1,000 tokens
_STEP = 256
_MOST_MARKS = 4  # at Anthropic and OpenAI
_REMEMBERED = 20_000


@dataclass(slots=True)
class _Start:
    seen: int = 0
    undecided: int = 0
    """How many of the requests that have it are yet to be marked."""
    is_marked: bool = False
    stored: asyncio.Event | None = None
    """Set when the first call that marks it has ended."""


_Place = tuple[_Start, int, int]
"""A start, with the number of the message in which it ends, and where."""


class SharedStarts:
    """Of one endpoint."""

    def __init__(self) -> None:
        self._starts = OrderedDict[int, _Start]()

    @asynccontextmanager
    async def in_turn(self, request: Request) -> AsyncIterator[Request]:
        """Gives it with its marks. One call stores a start, and the others wait to read it."""
        if not (places := self._arrive(request)):
            yield request
            return
        await asyncio.sleep(0)  # the other requests of its round arrive now
        chosen = _choose(places)
        earlier = [start.stored for start, _, _ in chosen if start.stored]
        stored = asyncio.Event()
        for start, _, _ in chosen:
            start.stored = start.stored or stored
        try:
            for event in earlier:
                await event.wait()
            yield _marked(request, chosen)
        finally:
            stored.set()

    def together(self, requests: Mapping[str, Request]) -> dict[str, Request]:
        """With their marks, for a batch job."""
        places = {key: self._arrive(request) for key, request in requests.items()}
        return {key: _marked(requests[key], _choose(found)) for key, found in places.items()}

    def _arrive(self, request: Request) -> list[_Place]:
        places = []
        for digest, number, end in _starts_of(request):
            start = self._starts[digest] = self._starts.pop(digest, _Start())
            start.seen += 1
            start.undecided += 1
            places.append((start, number, end))
        while len(self._starts) > _REMEMBERED:
            self._starts.popitem(last=False)
        return places


def _starts_of(request: Request) -> Iterator[tuple[int, int, int]]:
    """They end with a line, in case a server puts a line break between the parts of a text."""
    size = sum(len(m.content) + _SHORTEST * len(m.images) for m in request.messages)
    if size < _SHORTEST:
        return
    digest, size = hash(str(request.params.get("response_format"))), 0  # a schema comes first
    for number, message in enumerate(request.messages):
        text, end = message.content, 0
        digest = hash((digest, message.role, message.images, message.tool_calls))
        size += _SHORTEST * len(message.images)
        while (begin := end) < len(text):
            end = text.find("\n", begin + _STEP) + 1 or len(text)
            digest, size = hash((digest, text[begin:end])), size + end - begin
            if size >= _SHORTEST:
                yield digest, number, end


def _choose(places: list[_Place]) -> list[_Place]:
    """Each place after which fewer prompts agree, if a later call is likely to share it."""
    chosen = []
    for place, following in zip_longest(places, places[1:]):
        start = place[0]
        is_last = not following or following[0].seen < start.seen
        if start.is_marked or (is_last and (start.undecided > 1 or start.seen > 2)):
            start.is_marked = True
            chosen.append(place)
        start.undecided -= 1
    return chosen[-_MOST_MARKS:]


def _marked(request: Request, places: list[_Place]) -> Request:
    messages = list(request.messages)
    for _, number, end in places:
        message = messages[number]
        messages[number] = replace(message, shared_until=(*message.shared_until, end))
    return replace(request, messages=tuple(messages)) if places else request
